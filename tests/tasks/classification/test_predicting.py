"""Sets with so many classes that rows × classes numbers are too many to hold."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pandas as pd

import labelsieve
from labelsieve.data import make_inputs
from labelsieve.tasks import find_task
from labelsieve.tasks.classification import checking


def clusters(classes, size):
    rng, y = np.random.default_rng(0), np.arange(classes * size) % classes
    return rng.normal(size=(classes, 12))[y] + 0.05 * rng.normal(size=(len(y), 12)), y


def test_only_the_likeliest_of_very_many_classes_are_written(monkeypatch):
    monkeypatch.setattr("labelsieve.tasks.classification.task._MOST_CLASS_COLUMNS", 30)
    X, y = clusters(31, 5)
    model = labelsieve.RobustClassifier("plain").fit(X, y)
    inputs, chances = make_inputs(X[:50], model.schema_), model.predict_proba(X[:50])
    table = find_task("classification").predictions(model.trained_, inputs)
    assert table.shape == (50, 10)
    np.testing.assert_array_equal(table["predicted"], model.predict(X[:50]))
    np.testing.assert_array_equal(table["predicted_2"], np.argsort(-chances, kind="stable")[:, 1])
    np.testing.assert_allclose(table.filter(like="confidence"), -np.sort(-chances)[:, :5])


def test_a_users_probabilities_are_neither_copied_nor_changed(monkeypatch):
    monkeypatch.setattr("labelsieve.learners.terms._CELLS_AT_ONCE", 2**17)
    monkeypatch.setattr("labelsieve.learners.mixing._SAMPLE_SCORES", 2**17)
    monkeypatch.setattr("labelsieve.data.probabilities._CELLS_AT_ONCE", 2**17)
    truth = np.arange(8000) % 1100
    y = np.where(np.arange(8000) % 13 == 0, np.random.default_rng(0).permutation(truth), truth)
    chances = np.full((8000, 1100), 1e-4, np.float32)
    chances[np.arange(8000), truth] = 0.89
    chances.flags.writeable = False
    labelsieve.audit(None, [0, 1] * 9, pred_probs=np.eye(2)[[0, 1] * 9])  # imports take memory too
    result, peak = peak_of(lambda: labelsieve.audit(None, y, pred_probs=chances))
    assert peak < chances.nbytes
    assert (result.rows["flagged"] == (y != truth)).mean() > 0.99


def test_a_named_method_keeps_a_few_classes_for_each_row():
    X, y = clusters(101, 5)
    options = {"noise_rate": 0.1, "epochs": 2}
    result = labelsieve.audit(X, y, method="co-teaching", options=options)
    assert result.probabilities.tocsr().nnz == 8 * len(y)
    flagged = result.rows[result.rows["flagged"]]
    assert len(flagged) and (flagged["suggested"] != flagged["given"]).all()


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_checked_batch_is_judged_as_if_all_its_probabilities_were_held(monkeypatch):
    monkeypatch.setattr("labelsieve.learners.terms._CELLS_AT_ONCE", 2**15)
    monkeypatch.setattr("labelsieve.estimation.slips._FITTED_CELLS", 2**15)
    X, truth = clusters(120, 15)
    model = labelsieve.RobustClassifier("plain").fit(X[:600], truth[:600])
    X, truth = X[600:], truth[600:]
    y = np.where(np.arange(1200) % 13 == 0, (truth + 7) % 120, truth)
    y[1] = 120  # a new class
    read = checking.Predicted.__getitem__
    with patch.object(checking.Predicted, "__getitem__", autospec=True, side_effect=read) as reads:
        held = labelsieve.check(model, X, y)
    assert reads.call_count == 1  # a network's passes are slow, and this batch is small
    monkeypatch.setattr(checking, "_MOST_HELD", 0)
    short = labelsieve.check(model, X, y)
    pd.testing.assert_frame_equal(short.rows, held.rows, atol=1e-5)
    monkeypatch.setattr("labelsieve.tasks.classification.checking.MAX_STACKED_CLASSES", 1000)
    whole = labelsieve.check(model, X, y)
    assert short.new_classes == (120,) and short.probabilities.values.shape == (1200, 8)
    assert short.rows["flagged"].sum() > 50
    pd.testing.assert_frame_equal(short.rows, whole.rows, atol=1e-5)


def test_votes_on_many_classes_take_no_number_for_each_row_and_class():
    rng, truth = np.random.default_rng(0), np.arange(6000) % 1500
    votes = np.where(
        rng.random((6000, 3)) < 0.1, rng.integers(1500, size=(6000, 3)), truth[:, None]
    )
    votes = pd.DataFrame(votes, columns=list("abc"))
    labelsieve.audit(None, truth[:20] % 2, annotations=votes[:20] % 2)  # imports take memory too
    result, peak = peak_of(lambda: labelsieve.audit(None, votes["a"], annotations=votes))
    assert peak < 6000 * 1500 * 4 / 2
    assert (result.rows["suggested"] == truth).mean() > 0.97


def test_a_batch_with_labelled_outliers_is_judged_once(blobs):
    X, y, _ = blobs(rows=400)
    model = labelsieve.RobustClassifier("plain", effort="fast").fit(X[100:], y[100:])
    X[:3] -= 50
    with patch.object(checking, "judge_parts", wraps=checking.judge_parts) as judge:
        result = labelsieve.check(model, X[:100], y[:100])
    assert {0, 1, 2} <= set(result.outliers) and not result.rows["error_probability"][:3].any()
    assert judge.call_count == 1
