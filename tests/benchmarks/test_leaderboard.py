import sys

import pandas as pd
import pytest

from benchmarks import leaderboard, leaderboard_page
from labelsieve.bench.jobs import Settings
from labelsieve.bench.labelling import noisy_labels
from labelsieve.bench.store import Store


@pytest.fixture
def small(tmp_path, blobs, monkeypatch):
    """Runs the command on a small stand-in for clean_letter, and returns the runs by method."""
    (folder := tmp_path / "clean_letter").mkdir()
    for seed, split in enumerate(("train", "test")):
        X, _, truth = blobs(rows=150, seed=seed)
        frame = pd.DataFrame(X, columns=list("uvwxyz")).assign(label=truth, gold=truth)
        frame.to_parquet(folder / f"{split}.parquet")
    monkeypatch.setattr(leaderboard, "PROTOCOL", Settings(epochs=2))

    def run(*words):
        places = ["--data", str(tmp_path), "--out", str(tmp_path / "out")]
        monkeypatch.setattr(sys, "argv", ["leaderboard", "--sets", "letter_idn", *places, *words])
        with pytest.raises(SystemExit, match="0"):
            leaderboard.main()
        return {run["row"]["method"]: run for run in Store(tmp_path / "out").runs()}

    return run


def test_runs_and_features_are_kept_and_redo_repeats_only_those_named(small, monkeypatch):
    first = small("--methods", "mixup,mart")
    assert set(first) == {"ce", "mixup"}
    monkeypatch.setattr(leaderboard, "load_set", None)
    assert small("--methods", "mixup") == first
    again = small("--methods", "mixup", "--redo")
    assert again["ce"] == first["ce"] and again["mixup"] != first["mixup"]


def test_auto_gets_the_same_labels_with_its_own_inputs(small, tmp_path):
    seen = []
    for grid in leaderboard.grids(["auto"], ["letter_idn"], tmp_path, tmp_path / "out"):
        prepared = grid.shelf.get(grid.jobs[0].data)
        codes = noisy_labels(grid.jobs[0], prepared)[1]
        seen.append((len(prepared.benchmark.train.columns), codes.tolist()))
    assert seen == [(1, codes.tolist()), (6, codes.tolist())]


def test_the_page_marks_what_trails_and_gives_cost_against_ce(small, tmp_path):
    runs = small("--methods", "mixup")
    runs["ce"]["row"] |= {"accuracy": 0.9, "accuracy_last": 0.8, "cpu_seconds": 2}
    runs["mixup"]["row"] |= {"accuracy": 0.88, "accuracy_last": 0.85, "cpu_seconds": 5}
    runs["mixup"]["row"]["hardware"] = "another CPU"
    longer = {"row": {"method": "gce", "accuracy": 0.61, "accuracy_last": 0.52}}
    results = leaderboard_page.results(list(runs.values()))
    leaderboard_page.write(results, [longer], tmp_path / "page.md")
    page = (tmp_path / "page.md").read_text(encoding="utf-8")
    assert page.index(".900") < page.index(".880") < page.index("2.5×") < page.index("`gce` .610")
    assert "other hardware than the rest: mixup." in page
    mixup = pd.read_csv(tmp_path / "page.csv").set_index("method").loc["mixup"]
    assert mixup["cost"] == 2.5 and mixup["trails"] and "run is short" in mixup["remark"]
