"""What every task must do. A new task needs only a `case.py` in its folder here."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import labelsieve
from labelsieve import DROP, InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.api.estimators import estimator_for
from labelsieve.io.reading import read_table
from labelsieve.io.writing import write_results
from labelsieve.review.session import Session
from labelsieve.tasks import TASKS, find_task
from tests.tasks.cases import case_of

pytestmark = pytest.mark.parametrize("task", TASKS, scope="module")


def settings(task):
    return {"task": task, "effort": "fast", **case_of(task).settings}


def wrong(result, cells, truths):
    kind = result.kind
    pairs = zip(cells, truths, strict=True)
    return np.array([kind.differs(kind.parse(a), kind.parse(b)) for a, b in pairs])


@pytest.fixture(scope="module", autouse=True)
def stand_ins(task):
    with pytest.MonkeyPatch.context() as patch:
        for name, stand_in in case_of(task).stand_ins.items():
            patch.setattr(name, stand_in)
        yield


@pytest.fixture(scope="module")
def result(task):
    return labelsieve.audit(case_of(task).X, case_of(task).given, **settings(task))


@pytest.fixture
def data(task, tmp_path):
    def write(name=None, labels=None):
        name = name or f"data.{case_of(task).suffixes[0]}"
        frame = case_of(task).X.assign(y=pd.Series(labels or case_of(task).given, dtype=object))
        if name.endswith(".csv"):  # not `write_results`, which would escape "=cow"
            frame.to_csv(tmp_path / name, index=False)
        else:
            write_results(frame, tmp_path / name)
        return [name, "--label", "y", "--task", task, *case_of(task).options]

    return write


def test_errors_are_found_counted_and_mended(task, result):
    case = case_of(task)
    rows, (low, high) = result.rows, result.noise_rate_interval
    assert list(rows) == ["given", "suggested", "error_probability", "flagged", "reason"]
    assert result.task == task and rows["given"].tolist() == case.given
    assert f1_score(case.wrong, rows["flagged"]) > 0.9
    assert wrong(result, rows["suggested"], case.truth).mean() < 0.02
    assert wrong(result, rows["suggested"], rows["given"]).tolist() == rows["flagged"].tolist()
    assert low <= case.wrong.mean() <= high < 0.4 and low > 0
    assert rows["error_probability"].mean() == pytest.approx(result.noise_rate)


def test_right_labels_are_left_alone(task):
    case = case_of(task)
    clean = labelsieve.audit(case.X, case.truth, **settings(task))
    assert clean.rows["flagged"].mean() <= 0.01 and clean.noise_rate_interval[0] == 0


def test_parts_agree_with_their_rows(task, result):
    if (parts := result.parts) is None:
        return
    assert list(parts) == ["row", "part", "given", "suggested", "error_probability", "flagged"]
    by_row = parts.groupby("row")
    assert by_row["flagged"].any().tolist() == result.rows["flagged"].tolist()
    assert (by_row["error_probability"].max() <= result.rows["error_probability"] + 1e-6).all()
    assert ((parts["given"] != parts["suggested"]) == parts["flagged"]).all()


def test_trusted_rows_are_not_doubted_and_unlabelled_ones_get_a_suggestion(task):
    case = case_of(task)
    y = [None] * 10 + case.given[10:]
    result = labelsieve.audit(case.X, y, trusted=np.arange(len(y)) == 13, **settings(task))
    rows = result.rows
    assert not rows["error_probability"][[*range(10), 13]].any() and not rows["flagged"][13]
    assert rows["given"][:10].isna().all()
    assert not wrong(result, rows["suggested"][:10], case.truth[:10]).any()


def test_a_users_own_predictions_need_no_inputs(task):
    case = case_of(task)
    X = case.beside_predictions
    result = labelsieve.audit(X, case.given, pred_probs=case.predictions, **settings(task))
    assert f1_score(case.wrong, result.rows["flagged"]) > 0.9
    with pytest.raises(InputError, match="rows"):
        labelsieve.audit(X, case.given, pred_probs=case.predictions[:-1], **settings(task))
    with pytest.raises(InputError, match="nothing to learn from"):
        labelsieve.audit(None, case.given, **settings(task))


def test_inputs_that_predict_nothing_give_no_flags_and_a_wide_interval(task):
    case = case_of(task)
    X = case.X[::-1] if case.blind is None else case.blind
    result = labelsieve.audit(X, case.truth, **settings(task))
    assert not result.conclusive and not result.rows["flagged"].any()
    assert result.noise_rate_interval == (0, 1) and "cannot tell" in result.warnings[-1]


def test_answers_settle_their_rows_and_narrow_the_interval(task, result):
    case = case_of(task)
    truth, asked = case.truth, result.next_to_review(min(80, len(result.rows) // 2))
    after = result.with_reviews({row: truth[row] for row in asked})
    rows = after.rows.iloc[asked]
    assert (
        rows["flagged"].tolist() == rows["error_probability"].tolist() == case.wrong[asked].tolist()
    )
    assert rows["suggested"].tolist() == [truth[row] for row in asked]
    assert np.ptp(after.noise_rate_interval) < max(np.ptp(result.noise_rate_interval), 0.08)
    assert after.noise_rate_interval[0] <= case.wrong.mean() <= after.noise_rate_interval[1]
    assert after.true_accuracy(truth).low > 0.85
    gap = labelsieve.evaluate(after, {"true": truth, "given": case.given}).differences.iloc[0]
    assert gap["low"] - 0.02 <= case.wrong.mean() <= gap["high"] + 0.02 and gap["difference"] > 0
    assert after.with_reviews(dict.fromkeys(asked)).rows.equals(result.rows)
    with pytest.raises(InputError, match="review of row 5"):
        result.with_reviews({5: case.unfit})


def test_a_saved_audit_comes_back_whole(task, result, tmp_path):
    case = case_of(task)
    reviewed = result.with_reviews({3: case.truth[3], 4: DROP, 5: case.truth[5]})
    reviewed.save(tmp_path / "audit")
    for loaded in (labelsieve.load_audit(tmp_path / "audit"), pickle.loads(pickle.dumps(reviewed))):
        pd.testing.assert_frame_equal(loaded.rows, reviewed.rows)
        assert loaded.summary() == reviewed.summary() and loaded.reviews == reviewed.reviews
    assert json.loads((tmp_path / "audit/summary.json").read_text())["task"] == task
    for page in ((tmp_path / "audit/report.html").read_text(), reviewed._repr_html_()):
        assert "look wrong" in page and "<b>bee" not in page


def test_the_model_beats_its_labels_and_comes_back_whole(task, result, tmp_path):
    case = case_of(task)
    if not case.trains:
        with pytest.raises(InputError, match=task):
            estimator_for(**settings(task)).fit(case.X, case.given)
        return
    model = estimator_for(**settings(task)).fit(case.X, case.given)
    assert wrong(result, model.predict(case.X), case.truth).mean() < 0.03
    assert model.score(case.X, case.truth) > 0.95 and "plain" in model.comparison_.verdict
    model.save(tmp_path / "model")
    for loaded in (labelsieve.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(loaded) is type(model)
        assert loaded.predict(case.X).tolist() == model.predict(case.X).tolist()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_from_a_file_to_its_corrected_copy(task, suffix, data, command):
    case, out = case_of(task), f"fixed.{suffix}"
    if suffix not in case.suffixes:
        pytest.skip(f"{suffix} cannot hold these rows")
    command("audit", *data(f"data.{suffix}"), "--effort", "fast", "--out", "audit")
    session = Session("audit")
    (item,) = session.rows([3])
    session.decide("one", {3: item["suggested"], 4: "drop", 5: session.rows([5])[0]["given"]})
    session.close()
    labelsieve.load_audit("audit").with_reviews({13: case.truth[13]}).save("audit")
    done, result = labelsieve.apply("audit", out), labelsieve.load_audit("audit")
    assert done.changes["row"].tolist() == [3, 4, 13]

    before, after = read_table(f"data.{suffix}").frame.drop(index=4), read_table(out).frame
    after = after.set_axis(before.index)
    assert after.drop(index=[3, 13]).map(str).equals(before.drop(index=[3, 13]).map(str))
    assert not wrong(result, after["y"][[3, 13]], [case.truth[3], case.truth[13]]).any()
    # Audited again, the copy has the decided labels, and so the decisions still stand.
    command("audit", out, *data(f"other.{suffix}")[1:], "--effort", "fast", "--out", "audit")
    assert sorted(labelsieve.load_audit("audit").reviews) == [3, 4, 12]


def test_an_audit_from_python_is_applied_to_a_file(task, result, data, command):
    case = case_of(task)
    name, out = data()[0], f"fixed.{case.suffixes[0]}"
    result.save("audit")
    labelsieve.apply("audit", out, data=name, accept_above=0.5)
    assert wrong(result, read_table(out).frame["y"], case.truth).mean() < 0.02


def test_from_a_clean_file_through_noise_to_predictions(task, result, data, command):
    case = case_of(task)
    name, *reading = data(labels=case.truth)
    noisy = f"noisy.{case.suffixes[0]}"
    command("corrupt", name, *reading, "--noise", "symmetric:0.1", "--out", noisy)
    assert wrong(result, read_table(noisy).frame["y"], case.truth).mean() == pytest.approx(
        0.1, abs=0.04
    )
    printed = command("audit", noisy, *reading, "--effort", "fast", "--out", "audit")
    if not case.trains:
        assert "labelsieve train" not in printed
        assert labelsieve.load_audit("audit").rows["flagged"].mean() > 0.05
        return
    command(*printed.splitlines()[-1].split()[1:])  # the train command that it suggests
    command("predict", "audit-model", name, "--out", "predicted.jsonl")
    predicted = read_table("predicted.jsonl").frame
    assert wrong(result, predicted["predicted"], case.truth).mean() < 0.05
    command("audit", noisy, *reading, "--pred-probs", "predicted.jsonl", "--out", "again")
    assert labelsieve.load_audit("again").rows["flagged"].mean() > 0.05


def test_near_copies_are_found_though_they_share_a_rare_label(task):
    case, rng = case_of(task), np.random.default_rng(0)
    if not case.any_columns:
        pytest.skip("its inputs are no matrix")
    X = np.hstack([case.X, rng.normal(size=(len(case.X), 9))])
    X = np.vstack([X, X[:40] + rng.normal(0, 1e-4, (40, 12))])
    dataset = make_dataset(X, case.given + case.given[:40], task=task)
    assert set(dataset.near_duplicates) == {(row, len(case.X) + row) for row in range(40)}


def test_a_column_that_restates_the_label_is_left_out(task, result):
    case = case_of(task)
    if not case.any_columns:
        pytest.skip("its inputs are no matrix")
    codes = pd.factorize(pd.Series(map(str, case.given)))[0]
    twin = 2 * np.array(case.given) if np.ptp(codes) > 20 else [f"k{code}" for code in codes]
    result = labelsieve.audit(case.X.assign(twin=twin), case.given, **settings(task))
    assert result.columns["twin"] == "left out: restates the label"


def test_labels_of_another_kind_are_refused_with_the_task_that_fits(task):
    for other in set(TASKS) - {task}:
        if (task, other) == ("classification", "preference"):  # columns' names are classes too
            continue
        with pytest.raises(InputError, match=f"--task {other}"):
            labelsieve.audit(case_of(other).X, case_of(other).truth, task=task)


def test_settings_of_another_task_are_refused(task):
    case = case_of(task)
    values = {"tolerance": 1.0, "outcome": True, "method": "aum", "annotations": "votes.csv"}
    for name in values.keys() - set(find_task(task).takes):
        with pytest.raises(InputError, match=f"{task} takes no {name}"):
            labelsieve.audit(case.X, case.given, task=task, **{name: values[name]})


def test_no_code_outside_its_folder_asks_for_the_task(task):
    package = Path(labelsieve.__file__).parent
    for file in package.rglob("*"):
        if file.suffix in (".py", ".js", ".j2") and package / "tasks" not in file.parents:
            text = file.read_text(encoding="utf-8")
            assert not any(f'{word} "{task}"' in text for word in ("==", "!=", "case")), file
