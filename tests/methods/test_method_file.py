import json
import pickle
import re
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import labelsieve
from labelsieve.bench.jobs import Settings
from labelsieve.bench.planning import plan_grid
from labelsieve.bench.running import run_job
from labelsieve.bench.sets import DataSpec
from labelsieve.bench.store import Store
from labelsieve.methods import checks, method_file
from labelsieve.methods.method_file import MethodFile

GUIDE = (Path(__file__).parents[2] / "docs" / "own-method.md").read_text(encoding="utf-8")
CODE = re.search(r"```python\n(.*?)```", GUIDE, re.S)[1]
STEP = "        losses = cross_entropy("
BENCH = ["bench", "--data", "digits", "--network", "mlp", "--rows", 60, "--epochs", 1, "--out", "g"]


@pytest.fixture
def write(tmp_path):
    def write(old="", new="", name="My Method.py", **saving):
        assert old in CODE
        (tmp_path / name).write_text(CODE.replace(old, new), **{"encoding": "utf-8"} | saving)
        return tmp_path / name

    return write


def test_bench_runs_a_file_once_and_again_after_an_edit(write, command):
    words = [*BENCH, "--methods", f"ce,{write(encoding='utf-8-sig', newline=chr(13) + chr(10))}"]
    assert "of which 0 are finished" in command(*words)
    assert set(pd.read_csv("g/results.csv")["method"]) == {"ce", "trimmed"}
    assert "of which 2 are finished" in command(*words)
    write(".values.mean()", ".values.sum()")
    assert "of which 1 are finished" in command(*words)
    assert len(pd.read_csv("g/results.csv")) == 2


def test_a_worker_needs_neither_the_file_nor_its_module(write, tmp_path):
    file, settings = write(), Settings(epochs=1, network="mlp")
    (job,) = plan_grid([DataSpec("digits", rows=60)], [], [f"{file}[kept=0.6]"], 1, settings).jobs
    sent = pickle.dumps(job)
    file.unlink()
    del sys.modules[job.file.record.method.__module__]
    method_file._record.cache_clear()
    assert json.loads(run_job(pickle.loads(sent))["row"]["options"]) == {"kept": 0.6}
    edited = replace(job, file=replace(job.file, code=CODE + "\n"))
    assert Store(tmp_path).checkpoints(job) != Store(tmp_path).checkpoints(edited)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("RECORD =", "OTHER =", "describes no method"),
        ("method=Trimmed", "method=TrimmedStage", "describes no method"),
        ('"trimmed"', '"gce"', "'gce' is taken"),
        ('"trimmed"', '"../up"', "small letters"),
        ("import Stage", "import Stagee", "line 7"),
        ("class Trimmed(Method):", "class Trimmed(Method)", "SyntaxError"),
        (".mean()", ".sum()", "both name their method"),
    ],
)
def test_a_faulty_file_is_refused_before_any_run(old, new, message, write, command):
    files = f"{write(old, new)},{write(name='other.py')}"
    assert message in command(*BENCH, "--method", files, status=2)
    assert not Path("g/runs").exists()


def test_an_estimator_never_runs_a_file_that_its_stored_settings_could_name(write, blobs):
    file = write("RECORD =", "raise SystemExit\nRECORD =")
    with pytest.raises(labelsieve.InputError, match="import its class"):
        labelsieve.RobustClassifier(str(file)).fit(*blobs()[:2])


def test_a_missing_file_is_named(command):
    assert "absent.py" in command("methods", "absent.py", status=2)


@pytest.mark.parametrize(
    ("step", "check", "message"),
    [
        ("self.kept *= 0.98", checks.a_killed_run_resumes_to_the_same_result, "resumed run"),
        (
            "self.run.rows.labels[batch.index] = 0",
            checks.an_empty_class_does_no_harm_and_rows_stay_unchanged,
            "run.rows was changed",
        ),
        (
            "batch.x = batch.x.lerp(batch.x.roll(1, 0), 0.1)",
            checks.it_trains_on_tokens_or_says_that_it_cannot,
            "READS_TOKENS",
        ),
        ("batch.y = batch.y * 0", checks.it_learns_digits_with_40_percent_noise, "Accuracy"),
    ],
)
def test_the_checks_catch_faults(step, check, message, write):
    with pytest.raises(AssertionError, match=message):
        check(MethodFile.read(write(STEP, f"        {step}\n{STEP}")).record)


def test_a_failed_check_shows_the_line_and_sets_the_exit_status(write, command):
    file = write(STEP, f"        1 / 0\n{STEP}")
    printed = command("methods", file, "--check", status=1)
    assert "ok      the record is complete" in printed and "ZeroDivisionError" in printed
    with pytest.raises(AssertionError, match="hard cases end finite"):
        checks.check_method(MethodFile.read(file).record)


def test_a_model_loads_without_its_methods_code(write, blobs, tmp_path):
    X, y, _ = blobs(rows=60)
    method = runpy.run_path(str(file := write()))["Trimmed"]
    model = labelsieve.RobustClassifier(method(), epochs=1).fit(X, y)
    model.save(tmp_path / "model")
    file.write_text("raise SystemExit")
    assert (labelsieve.load(tmp_path / "model").predict(X) == model.predict(X)).all()
