import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labelsieve.bench import running, scoring
from labelsieve.bench.jobs import Settings
from labelsieve.bench.planning import plan_grid
from labelsieve.bench.running import run_grid
from labelsieve.bench.sets import DataSpec
from labelsieve.bench.store import Store
from labelsieve.methods import fitting

SCORES = ["accuracy", "accuracy_last", "detection_f1", "realised_noise"]
PETS = DataSpec("pets.csv", label="label", gold="truth")


@pytest.fixture
def calls(monkeypatch):
    """The arguments of each training."""
    seen = []

    def spy(*arguments):
        seen.append(arguments)
        return fitting.fit_method(*arguments)

    monkeypatch.setattr(running, "fit_method", spy)
    return seen


def test_repeated_options_add_to_the_grid(bench, pets):
    words = f"{pets.words} --noise clean --noise pair:0.3 --method ce --method gce,ce --epochs 1"
    pets.frame[:300].to_csv("more, too.csv", index=False)
    results = bench(words, "--data", "more, too.csv").results
    assert len(results) == 8 and results[["data", "noise", "method"]].nunique().tolist() == [2] * 3


def test_a_grid_writes_results_tables_and_curves(bench, pets):
    words = f"{pets.words} --noise pair:0.30 --method ce,co-teaching --seeds 2 --epochs 6"
    results = bench(words, pictures=True).results
    assert list(results)[:9] == [
        *("data", "noise", "method", "seed", "realised_noise", "accuracy", "accuracy_last"),
        *("detection_f1", "seconds"),
    ]
    assert len(results) == 4 and (results.accuracy > 0.85).all()
    assert results.groupby("seed").realised_noise.nunique().tolist() == [1, 1]
    assert results.realised_noise.nunique() == 2
    assert results.noise_rate_told.equals(results.realised_noise)
    plain, robust = (results[results.method == name] for name in ("ce", "co-teaching"))
    assert plain.detection_f1.isna().all() and (robust.detection_f1 > 0.8).all()
    cell = f"{100 * plain.accuracy.mean():.2f} ± {100 * plain.accuracy.std():.2f}"
    assert cell in Path("out/table.md").read_text("utf-8")
    curves = pd.read_csv("out/curves.csv")
    assert curves.groupby("run").epoch.max().tolist() == [6] * 4
    chosen = curves[curves.chosen == 1].merge(results, on="run")
    assert np.allclose(chosen.test_accuracy, chosen.accuracy, atol=1e-5)
    assert [path.read_bytes()[1:4] for path in Path("out/curves").iterdir()] == [b"PNG"]


def test_training_sees_only_the_noisy_labels(bench, pets, calls):
    results = bench(f"{pets.words} --noise pair:1 --method ce --epochs 8 --trusted-rows 9").results
    rows = calls[0][1]
    assert np.array_equal(rows.labels, (PETS.load().gold + 1) % 3) and not rows.trusted.any()
    assert results.accuracy[0] < 0.1 and results.trusted_rows[0] == 0


def test_a_restart_makes_only_what_is_new_damaged_or_changed(bench, pets, calls):
    words = f"{pets.words} --epochs 1 --method"
    first = bench(words, "ce").results
    assert len(bench(words, "ce,ce[learning_rate=0.1]").results) == len(calls) == 2
    assert calls[1][3].learning_rate == 0.1
    Path(f"out/runs/{first.run[0]}.json").write_text('{"format_version": 1, "ke')
    assert bench(words, "ce").results[SCORES][:1].equals(first[SCORES]) and len(calls) == 3
    pets.frame.assign(x=pets.frame.x * 2).to_csv("pets.csv", index=False)
    assert bench(words, "ce").out.count("## pets") == 2 and len(calls) == 4


def test_a_changed_default_replaces_the_old_result(bench, pets, monkeypatch):
    bench(f"{pets.words} --method ce --epochs 1")
    monkeypatch.setattr(running.Recipe, "for_features", lambda rows: running.Recipe(batch_size=99))
    (recipe,) = bench(f"{pets.words} --method ce --epochs 1").results.recipe
    assert json.loads(recipe)["batch_size"] == 99


def test_a_killed_run_resumes_to_the_same_result(bench, pets, monkeypatch):
    words = f"{pets.words} --method co-teaching --epochs 4"
    bench(words, out="whole")
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    monitor, epochs = scoring.Curves.__call__, []

    def dying(self, run, stage):
        epochs.append(stage.clock.epoch)
        if epochs == [0, 1, 2]:
            raise SystemExit(9)
        return monitor(self, run, stage)

    monkeypatch.setattr(scoring.Curves, "__call__", dying)
    bench(words, status=9)
    bench(words)
    assert epochs == [0, 1, 2, 2, 3]
    assert Path("out/curves.csv").read_text() == Path("whole/curves.csv").read_text()
    assert not list(Path("out").rglob("*.safetensors"))


def test_a_failed_run_loses_nothing_else_and_is_tried_again(bench, pets, monkeypatch):
    def faulty(method, *rest):
        return 1 / 0 if type(method).__name__ == "CoTeaching" else fitting.fit_method(method, *rest)

    words = f"{pets.words} --method co-teaching,ce --epochs 1"
    with monkeypatch.context() as patch:
        patch.setattr(running, "fit_method", faulty)
        assert bench(words, status=1).results.method.tolist() == ["ce"]
    assert "ZeroDivisionError" in pd.read_csv("out/failures.csv").error[0]
    assert len(bench(words).results) == 2 and not Path("out/failures.csv").exists()


def test_a_diverged_run_is_a_clear_error(bench, pets):
    done = bench(f"{pets.words} --method ce --set learning_rate=1e30", status=2)
    assert "diverged" in done.err and done.results.empty


def test_a_job_that_another_process_holds_is_left_to_it(bench, pets, calls):
    grid, store = plan_grid([PETS], [], ["ce"], 2, Settings(epochs=1)), Store(Path("out"))
    finishing = run_grid(grid, store)
    with store.lock(grid.jobs[0].name):
        assert next(finishing)[0].seed == 1
        alone = running.run_job(pickle.loads(pickle.dumps(grid.jobs[0])))
        store.save(grid.jobs[0], alone)
    assert [stored["row"] for _, stored in finishing] == [alone["row"]] and len(calls) == 2


def test_auto_is_told_nothing(bench, pets):
    (row,) = bench(f"{pets.words} --method auto --trusted-rows 9").results.itertuples()
    assert np.isnan(row.noise_rate_told) and row.trusted_rows == 0
    assert row.accuracy > 0.9 and row.detection_f1 > 0.85


def test_without_gold_the_rate_is_estimated(bench, pets, calls):
    done = bench("--data pets.csv --label label --ignore truth --method co-teaching --epochs 1")
    assert done.results[["realised_noise", "noise_rate_told", "detection_f1"]].isna().all(axis=None)
    assert calls[0][4] == pytest.approx(0.2, abs=0.06) and "as given" in done.err


def test_images_train_from_scratch_under_each_kind_of_noise(bench, fashion, calls):
    noises = "idn:0.2,asymmetric:0.4,damaged:0.2,clean"
    done = bench(f"--data fashion-mnist --noise {noises} --method ce --epochs 1 --rows 120")
    assert set(done.results.network) == {"cnn"} and set(done.results.rows) == {120}
    assert all(call[1].are_images for call in calls)
    assert (done.results.realised_noise > 0).sum() == 3
    assert "88.54 ± 0.32" in done.out


def test_own_images_with_a_frozen_encoder_and_a_pool(bench, fashion, tiny_image_encoder, calls):
    from PIL import Image

    for i, (pixels, label) in enumerate(zip(*fashion["train"], strict=True)):
        path = Path("own" if label < 3 else "others", f"class{label}", f"{i}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    words = "--data own --noise open-set:0.25 --pool others --method ce,auto --epochs 1"
    results = bench(words, "--pretrained", "--image-encoder", tiny_image_encoder).results
    assert calls[0][1].source.shape == (24,) and results.realised_noise.tolist() == [0.25] * 2


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ("--method co-teachin", "Did you mean co-teaching"),
        ("--method ce --set ramp=0.1", "no option 'ramp'"),
        ("--method co-teaching[ramp=7]", "at most 1"),
        ("--method ce[epochs", "NAME[KEY=VALUE"),
        ("--method ce --noise worst", "Or name labels"),
        ("--method ce --noise open-set:0.2", "--pool"),
        ("--method ce --network cnn", "mlp"),
        ("--method ce --table 1", "not both"),
        ("", "--method"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(bench, pets, words, cure):
    assert cure in bench(f"{pets.words} {words}", status=2).err
    assert not Path("out").exists()


def test_other_peoples_results_are_not_replaced(bench, pets):
    Path("out").mkdir()
    Path("out/results.csv").write_text("mine\n1\n")
    assert bench(f"{pets.words} --method ce", status=2).results.mine.tolist() == [1]
