import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks import docs, figures, sets, suite, tables
from labelsieve import audit


def record(noise, interval):
    after = {"f1": 0.5 if noise else None, "estimate": noise + 0.01, "interval": (0, 1)}
    counts = {"rows": 100, "sure": 10, "sure and wrong": 9, "mended": 5}
    model = {"accuracy": 0.9, "plain": 0.8, "log loss": 0.3, "lightgbm": 0.2}
    found = {"ap": 0.123, "f1": 0.4, "flagged": 0.01, "estimate": 0.1, "interval": interval}
    return {"noise": noise, "answered": [after], **found, **counts, **model}


def test_results_are_reused_and_reach_the_page_only_when_complete(tmp_path, monkeypatch):
    page, calls = shutil.copy(docs.PAGE, tmp_path / "page.md"), []
    monkeypatch.setattr(suite, "score", lambda name, _: calls.append(name) or record(0.2, (0, 1)))

    def run(*arguments):
        calls.clear()
        places = ["--results", tmp_path / "results", "--page", page, "--tables", tmp_path]
        suite.main([*arguments, *map(str, places)])
        return calls

    assert run("--sets", "hausa") == run("--sets", "hausa", "--redo") == ["hausa"]
    assert run("--sets", "hausa") == []
    assert page.read_bytes() == docs.PAGE.read_bytes()
    assert len(run()) == len(sets.ALL) - 1
    lines = page.read_text(encoding="utf-8").splitlines()
    assert ".123" in next(line for line in lines if "Noisy sets: AP" in line)
    assert pd.read_csv(tmp_path / "noisy.csv", index_col="Set")["AP"]["hausa"] == 0.123


@pytest.mark.parametrize(
    ("noise", "interval", "expected"),
    [
        (0, (0.004, 0.05), [1, 1, 0]),
        (0, (0.06, 0.2), [0, 0, 1]),
        (0.2, (0, 0.04), [0, 0, 1]),
        (0.2, (0.05, 0.3), [1, 0, 0]),
        (0.07, (0, 0.04), [0, np.nan, np.nan]),
    ],
)
def test_coverage_and_the_gate_are_judged_against_the_truth(noise, interval, expected):
    judged = tables.by_set({"set": record(noise, interval)})
    judged = judged.reindex(columns=["covered", "right", "wrong"]).loc["set"]
    np.testing.assert_array_equal(judged, expected)


def test_a_table_without_a_test_split_is_scored_against_true_labels(blobs, monkeypatch):
    monkeypatch.setattr(figures, "_FOLDS", 2)
    X, y, gold = blobs(rows=900, gap=5)
    data = sets.LabelledSet("blobs", pd.DataFrame(X).add_prefix("x"), y, gold)
    result = audit(data.X, y)
    found = figures.audit_figures(data, result) | figures.model_figures(data, result)
    assert 0.5 * (y != gold).sum() < found["mended"] <= found["sure and wrong"] <= found["sure"]
    assert found["folded accuracy"] > 0.95
    assert found["folded log loss"] < found["folded lightgbm"]
