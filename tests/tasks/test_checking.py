"""What `check` must do for every task that trains."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import labelsieve
from labelsieve.api.estimators import estimator_for
from labelsieve.estimation.drift import Reference
from labelsieve.io.reading import read_table
from labelsieve.io.writing import write_results
from labelsieve.review.session import Session
from labelsieve.tasks import TASKS
from tests.tasks.cases import case_of

TRAINED = [task for task in TASKS if case_of(task).trains]
pytestmark = [
    pytest.mark.parametrize("task", TRAINED, scope="module"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
NEW = 100  # the first rows are the batch, and the others are trained on


@pytest.fixture(scope="module")
def model(task, tmp_path_factory):
    case, folder = case_of(task), tmp_path_factory.mktemp("checked") / "model"
    estimator = estimator_for(task, effort="fast", **case.settings)
    estimator.fit(case.X[NEW:], pd.Series(case.given[NEW:], name="y", dtype=object)).save(folder)
    return folder


def wrong(result, cells, truths):
    kind, pairs = result.kind, zip(cells, truths, strict=True)
    return np.array([kind.differs(kind.parse(a), kind.parse(b)) for a, b in pairs])


def test_a_batch_from_the_same_source_has_its_errors_found_and_no_drift(task, model):
    case = case_of(task)
    result = labelsieve.check(model, case.X[:NEW], case.given[:NEW])
    low, high = result.noise_rate_interval
    assert f1_score(case.wrong[:NEW], result.rows["flagged"]) > 0.8 and low < 0.1 < high + 0.03
    assert wrong(result, result.rows["suggested"], case.truth[:NEW]).mean() < 0.05
    assert result.drift is False and len(result.outliers) < 3 and not result.new_classes
    clean = labelsieve.check(model, case.X[:NEW], case.truth[:NEW])
    assert clean.rows["flagged"].sum() < 2 and clean.noise_rate_interval[0] == 0


@pytest.mark.parametrize("rows", [slice(3, 4), slice(0, 5)])
def test_a_few_rows_are_judged_too(task, model, rows, tmp_path):
    case = case_of(task)
    result = labelsieve.check(model, case.X[rows], case.given[rows])
    # So few rows say little of the noise rate, which leaves a wrong one near an even chance.
    assert (result.rows["error_probability"] > 0.3).tolist() == case.wrong[rows].tolist()
    assert not result.rows["flagged"][~case.wrong[rows]].any() and not result.drift
    result.with_reviews({0: case.truth[rows][0]}).save(tmp_path / "audit")
    assert labelsieve.load_audit(tmp_path / "audit").drift is None


def test_a_batch_whose_labels_are_other_rows_has_drifted_or_fails_the_gate(task, model):
    case = case_of(task)
    result = labelsieve.check(model, case.X[:NEW], case.given[:NEW][::-1])
    assert not result.summary()["input_drift"]
    assert result.summary()["label_drift"] or result.noise_rate_interval[0] > 0.25


@pytest.mark.parametrize("labelled", [60, 0])
def test_a_file_is_checked_reviewed_and_corrected(task, model, labelled, command):
    case = case_of(task)
    frame = case.X[:NEW].assign(y=pd.Series(case.given[:labelled], dtype=object))
    write_results(frame if labelled else frame.drop(columns="y"), Path("new.jsonl"))
    command("check", model, "new.jsonl", "--out", "audit", "--fail-on-drift")
    summary = json.loads(Path("audit/summary.json").read_text())
    assert summary["labelled"] == labelled and summary["label_drift"] is (
        False if labelled else None
    )
    assert "No drift" in Path("audit/report.html").read_text()

    session = Session("audit")
    assert len(session.next("tab", 3, [], [])) == 3 * bool(labelled)
    session.decide("one", {item["row"]: item["suggested"] for item in session.rows([3, 70])})
    session.close()
    assert session.update_files().summary()["drift"] is False
    assert labelsieve.apply("audit", "fixed.jsonl").changes["row"].tolist() == [3, 70]
    fixed = read_table("fixed.jsonl").frame["y" if labelled else "label"][[3, 70]]
    assert not wrong(labelsieve.load_audit("audit"), fixed, [case.truth[3], case.truth[70]]).any()


def test_a_class_that_the_model_lacks_is_named_and_not_judged(task, model):
    case = case_of(task)
    first = case.truth[0]
    new = {"classification": "dog", "multilabel": ["dog"], "preference": "tie"}.get(task)
    new = ["B-NEW", *first[1:]] if task == "tokens" else new
    result = labelsieve.check(model, case.X[:20], [new, *case.truth[1:20]])
    assert len(result.new_classes) == (new is not None) and not result.rows["flagged"].any()
    assert result.rows["reason"].iloc[0].startswith("Not judged" if new else "No label")


def test_rows_unlike_any_in_training_are_not_judged_and_widen_the_interval(
    task, model, monkeypatch
):
    case, far = case_of(task), np.arange(30)
    monkeypatch.setattr(Reference, "compare", lambda *_: ([], far))
    result = labelsieve.check(model, case.X[:NEW], case.given[:NEW])
    assert not result.rows["error_probability"][far].any() and result.noise_rate_interval[1] > 0.35
    assert result.rows["reason"][3].startswith("Not judged. The row is unlike any in training")
    assert f1_score(case.wrong[30:NEW], result.rows["flagged"][30:]) > 0.7


def test_a_correction_is_spelled_as_the_batch_is(task, model, command):
    if task not in ("classification", "multilabel"):
        pytest.skip("its labels are no names")
    case = case_of(task)
    loud = [one.upper() if isinstance(one, str) else [*map(str.upper, one)] for one in case.given]
    write_results(case.X.assign(y=pd.Series(loud, dtype=object))[:NEW], Path("new.jsonl"))
    command("check", model, "new.jsonl", "--out", "audit")
    assert len(labelsieve.apply("audit", "fixed.jsonl", accept_above=0.2).changes) > 3
    assert all(map(str.isupper, read_table("fixed.jsonl").frame["y"].explode().dropna()))
