import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax

import labelsieve
from labelsieve.api.datasets import make_dataset
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.top_probabilities import TopProbabilities
from labelsieve.tasks.classification.scoring.many_classes import are_many


def many(classes=120, size=10, width=70, noise=0.2, spread=0.9):
    """X, labels of which half the errors go to the next class, and the truth."""
    rng = np.random.default_rng(0)
    truth = rng.permutation(classes * size) % classes
    X = spread * rng.normal(size=(classes, width))[truth] + rng.normal(size=(len(truth), width))
    steps = np.where(rng.random(len(truth)) < 0.5, 1, rng.integers(1, classes, len(truth)))
    return X, (truth + steps * (rng.random(len(truth)) < noise)) % classes, truth


def f1(result, wrong):
    flagged = result.rows["flagged"].to_numpy()
    return 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())


@pytest.fixture(scope="module")
def thousands():
    X, y, truth = many(classes=1100, size=8)
    return labelsieve.audit(X, y), X, y, truth


@pytest.mark.parametrize(
    ("rows", "classes", "expected"),
    [
        (200, 26, False),
        (600, 60, True),
        (50_000, 100, False),
        (50_000, 101, True),
        (1_000_000, 20, False),
        (1_000_000, 50, True),
    ],
)
def test_which_sets_have_many_classes(rows, classes, expected):
    labels = GivenLabels(np.arange(rows) % classes, np.zeros(rows, bool), classes)
    assert are_many(labels) == expected


def test_errors_are_found_counted_and_explained(thousands):
    result, _, y, truth = thousands
    flagged = result.rows[result.rows["flagged"]]
    assert isinstance(result.probabilities, TopProbabilities) and f1(result, y != truth) > 0.9
    assert result.noise_rate == pytest.approx((y != truth).mean(), abs=0.02)
    assert (flagged["suggested"] == truth[flagged.index]).mean() > 0.9
    first = flagged.iloc[0]
    assert first["reason"].startswith(f"The inputs point to '{first['suggested']}'")
    transition = result.transition.to_numpy()
    assert np.allclose(transition.sum(axis=1), 1)
    assert transition.diagonal(1).mean() == pytest.approx(0.1, abs=0.02)


def test_a_sparse_audit_is_reviewed_saved_and_restored(thousands, tmp_path):
    first, _, y, truth = thousands
    answers = {row: truth[row] for row in first.next_to_review(40)}
    result = first.with_reviews(answers | {0: labelsieve.DROP, 1: (truth[1] + 500) % 1100})
    low, high = result.noise_rate_interval
    assert low < (y != truth).mean() < high and f1(result, y != truth) > 0.9
    assert result.true_accuracy(truth).estimate > 0.85
    result.save(tmp_path)
    restored = labelsieve.load_audit(tmp_path)
    pd.testing.assert_frame_equal(restored.rows, result.rows)
    assert restored.summary() == result.summary()
    listed = json.loads((tmp_path / "summary.json").read_text())["transition"]
    stated = sparse.coo_array((listed["share"], (listed["true"], listed["given"])))
    assert stated.nnz < len(y) and np.allclose(stated.toarray(), result.transition.to_numpy())
    assert (tmp_path / "report.html").stat().st_size < 300_000


def test_no_array_of_rows_by_classes_is_held():
    X, y, _ = many(classes=2500, size=8)
    tracemalloc.start()
    try:
        labelsieve.audit(X, y, effort="fast")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 * len(y) * 2500


def test_up_to_a_thousand_classes_the_summary_holds_the_whole_matrix():
    X, y, truth = many()
    result = labelsieve.audit(X, y)
    assert np.shape(result.summary()["transition"]) == (120, 120)
    assert result.with_reviews({row: truth[row] for row in range(30)}).rows["flagged"].any()
    renamed = labelsieve.audit(X, [f"c{label * 7 % 120}" for label in y])
    assert renamed.rows["flagged"].equals(result.rows["flagged"])


def test_clean_labels_and_rare_classes_are_left_alone():
    X, y, _ = many(size=50, noise=0)
    kept = (y < 3) | (pd.Series(y).groupby(y).cumcount() < 1 + y % 8)
    assert labelsieve.audit(X[kept], y[kept]).rows["flagged"].mean() < 0.01


def test_inputs_that_say_nothing_give_no_verdict():
    X, y, _ = many(spread=0)
    result = labelsieve.audit(X, y)
    assert not result.conclusive and not result.rows["flagged"].any()


def test_a_class_that_is_one_group_keeps_its_right_labels():
    X, y, truth = many()
    groups = np.where(y < 20, -1 - y, np.arange(len(y)))
    flagged = labelsieve.audit(X, y, groups).rows["flagged"]
    assert flagged[(y < 20) & (y == truth)].mean() <= 0.02 and flagged[y >= 20].mean() > 0.15


def test_a_group_does_not_vouch_for_itself():
    X, y, truth = many()
    jitter = np.random.default_rng(1).normal(scale=0.01, size=(3 * len(y), X.shape[1]))
    groups = np.tile(np.arange(len(y)), 3)
    assert f1(labelsieve.audit(X[groups] + jitter, y[groups], groups), (y != truth)[groups]) > 0.9


def test_trusted_rows_stand_and_missing_labels_get_suggestions():
    X, y, truth = many()
    labels, trusted = pd.Series(y, dtype=object), np.arange(len(y)) >= 1100
    labels[:50] = None
    rows = labelsieve.audit(X, labels, trusted=trusted).rows
    assert not rows["error_probability"][trusted].any() and not rows["flagged"][:50].any()
    assert (rows["suggested"][:50] == truth[:50]).mean() > 0.9


def test_brought_probabilities_and_votes_serve_too():
    X, y, truth = many()
    logits = 5 * np.eye(120)[truth] + np.random.default_rng(1).normal(size=(len(y), 120))
    result = labelsieve.audit(None, y, pred_probs=softmax(logits, axis=1).round(2))
    assert f1(result, y != truth) > 0.9 and truth[result.similar(0, 1)] == truth[0]
    votes = pd.DataFrame({"row": range(600), "annotator": "a", "label": truth[:600]})
    assert f1(labelsieve.audit(X, y, annotations=votes), y != truth) > 0.8


@pytest.mark.filterwarnings("ignore:Classes with fewer")
@pytest.mark.parametrize("kind", ["vectors", "table", "words"])
def test_the_model_corrects_the_labels_and_survives_saving(kind, tmp_path):
    X, y, truth = many(width=20, spread=2) if kind == "table" else many()
    if kind == "table":
        X = pd.DataFrame(X).add_prefix("x")
    if kind == "words":
        words = 6 * truth[:, None] + np.random.default_rng(1).integers(6, size=(len(y), 4))
        words = np.column_stack([words, 1000 + np.arange(len(y))])
        places = np.repeat(np.arange(len(y)), 5), words.ravel()
        X = sparse.csr_matrix((np.ones(words.size), places))
    model = labelsieve.RobustClassifier().fit(X[:1000], y[:1000])
    assert model.comparison_.winner == "robust" and model.score(X[1000:], truth[1000:]) > 0.9
    model.save(tmp_path)
    probabilities = labelsieve.load(tmp_path).predict_proba(X[1000:])
    assert np.array_equal(probabilities, model.predict_proba(X[1000:]))
    assert np.array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X[1000:]))


def test_the_model_trains_on_a_reviewed_sparse_audit(thousands):
    result, X, y, truth = thousands
    audit = result.with_reviews({row: truth[row] for row in range(20)})
    model = labelsieve.RobustClassifier().fit_dataset(make_dataset(X, y), audit)
    assert model.score(X, truth) > 0.95
