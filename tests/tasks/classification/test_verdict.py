"""Kinds of data on which a verdict is easily wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import f1_score, log_loss

from labelsieve import InputError, RobustClassifier, audit
from labelsieve.learners import trees


def covers(result, rate):
    low, high = result.noise_rate_interval
    return low - 0.005 <= rate <= high + 0.005


def customers(rows=3000, seed=0):
    """Who leaves is a matter of chance on one plan, and never happens on the other."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"plan": rng.choice(["basic", "locked"], rows), "age": rng.normal(size=rows)})
    return X, rng.random(rows) < np.where(X["plan"] == "basic", 0.75, 0)


@pytest.mark.parametrize("noise", [0, 0.03, 0.2, 0.4])
def test_plain_classes_get_a_narrow_interval_around_the_truth(blobs, noise):
    X, y, truth = blobs(rows=1200, noise=noise, gap=5, seed=3)
    result = audit(X, y)
    assert covers(result, (y != truth).mean())
    assert np.ptp(result.noise_rate_interval) < 0.03 + noise / 4
    assert result.noise_rate == pytest.approx(result.rows["error_probability"].mean())


def test_grades_are_hedged_and_left_alone():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 5))
    result = audit(X, pd.qcut(X[:, 0] + X[:, 1] + rng.normal(size=600), 4, labels=False))
    assert covers(result, 0) and result.rows["flagged"].mean() < 0.03
    assert result.rows["error_probability"].max() < 0.8


def test_a_rare_class_that_overlaps_is_not_surely_wrong_and_its_model_is_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 4))
    chances = 0.5 * expit(4 * X[:, 0] - 6) + 0.01
    y = rng.random(9000) < chances
    assert (audit(X[:5000], y[:5000]).rows["error_probability"] > 0.8).mean() < 0.005
    model = RobustClassifier().fit(X[:5000], y[:5000])
    predicted = model.predict_proba(X[5000:])[:, 1]
    assert predicted.mean() == pytest.approx(y.mean(), abs=0.01)
    assert log_loss(y[5000:], predicted) < 1.05 * log_loss(y[5000:], chances[5000:])
    assert model.comparison_.baseline == pytest.approx(1 - y.mean(), abs=0.02)
    assert f"largest class scores {model.comparison_.baseline:.1%}" in model.comparison_.verdict


@pytest.mark.parametrize("seed", range(3))
def test_inputs_of_few_values_do_not_make_overlap_pass_for_noise(seed):
    rng, truth = np.random.default_rng(seed), np.arange(900) % 3
    hint = np.where(rng.random(900) < 0.45, rng.integers(3, size=900), truth)
    y = np.where(rng.random(900) < 0.25, rng.integers(3, size=900), truth)
    assert covers(audit(pd.DataFrame({"hint": hint.astype(str)}), y), (y != truth).mean())


def test_of_outcomes_only_the_all_but_impossible_are_flagged():
    X, left = customers()
    planted = np.flatnonzero(X["plan"] == "locked")[:4]
    left[planted] = True
    result = audit(X, left, outcome=True)
    assert np.flatnonzero(result.rows["flagged"]).tolist() == planted.tolist()
    assert result.noise_rate < 0.015 and "taken for outcomes" in result.warnings[0]
    basic = RobustClassifier(outcome=True).fit(X, left).predict_proba(X[X["plan"] == "basic"])
    assert basic[:, 1].mean() == pytest.approx(0.75, abs=0.03)


def test_an_outcome_cannot_be_given_to_a_method_that_ignores_it():
    with pytest.raises(InputError, match="Leave out outcome or the method"):
        RobustClassifier("co-teaching", outcome=True).fit(*customers(100))


def test_many_small_classes_confused_with_their_neighbours():
    rng, truth = np.random.default_rng(0), np.arange(2400) % 120
    centres = rng.normal(size=(60, 40)).repeat(2, axis=0) + 0.8 * rng.normal(size=(120, 40))
    y = np.where(rng.random(2400) < 0.2, truth ^ 1, truth)
    result = audit(centres[truth] + rng.normal(size=(2400, 40)), y)
    assert result.noise_rate == pytest.approx((y != truth).mean(), abs=0.05)
    assert f1_score(y != truth, result.rows["flagged"]) > 0.85


def test_rows_of_no_class_are_not_said_to_fit():
    rng, truth = np.random.default_rng(0), np.arange(1500) % 50
    X = 1.2 * rng.normal(size=(50, 30))[truth] + rng.normal(size=(1500, 30))
    rows = audit(X, np.where(truth < 45, truth, rng.integers(45, size=1500))).rows
    fits = rows["reason"].str.contains("The label fits the inputs")
    assert fits[truth >= 45].mean() < 0.1 and fits[truth < 45].mean() > 0.9


@pytest.mark.parametrize("classes", [2, 3])
def test_even_odds_are_never_flagged(blobs, classes):
    X, y, _ = blobs(rows=900, classes=classes, noise=0.35)
    probabilities = 0.6 * softmax(3 * X[:, :classes], axis=1) + 0.4 / classes
    probabilities[:150] = 1 / classes
    flagged = audit(None, y, pred_probs=probabilities).rows["flagged"]
    assert not flagged[:150].any() and flagged[150:].mean() > 0.2


def test_what_cannot_be_judged_has_a_wide_interval(blobs):
    X, y, _ = blobs(noise=0.3)
    in_sample = audit(None, y, pred_probs=0.97 * np.eye(3)[y] + 0.01)
    unrelated = audit(X[:, 3:], y)
    assert covers(in_sample, 0.3) and covers(unrelated, 0.3)
    assert covers(in_sample, 0) and covers(unrelated, 0)
    for first in (in_sample, unrelated):
        after = first.with_reviews({0: (y[0] + 1) % 3})
        assert after.noise_rate < 0.02 and after.rows["flagged"].sum() == 1
        assert after.noise_rate_interval == first.noise_rate_interval
    assert audit(X[:, 3:], y, trusted=np.ones(len(y), bool)).noise_rate_interval == (0, 0)
    assert "cannot tell" in RobustClassifier().fit(X[:, 3:], y).warnings_[0]


@pytest.mark.parametrize("noise", [0, 0.25])
def test_forty_answers_tell_hard_from_noisy(blobs, noise):
    X, y, truth = blobs(rows=1500, classes=2, noise=noise, gap=1.2 + 3 * noise)
    result = audit(X, y)
    for _ in range(4):
        result = result.with_reviews({row: truth[row] for row in result.next_to_review(10)})
    low, high = result.noise_rate_interval
    assert low > 0.05 if noise else high <= 0.05
    assert covers(result, (y != truth).mean()) and high - low < 0.02 + noise / 2
    assert result.noise_rate == pytest.approx(result.rows["error_probability"].mean())


@pytest.mark.parametrize("noise", [0, 0.2])
def test_answers_that_agree_with_a_sure_audit_leave_it_sure(blobs, noise):
    X, y, truth = blobs(rows=900, noise=noise, gap=5)
    first = audit(X, y)
    for count in (1, 5, 15, 40):
        result = first.with_reviews({row: truth[row] for row in first.next_to_review(count)})
        assert np.ptp(result.noise_rate_interval) < np.ptp(first.noise_rate_interval) + 0.01


def test_a_model_gets_all_its_trees_where_the_audit_made_do_with_few(blobs, monkeypatch):
    X, y, _ = blobs(rows=600, gap=2)
    X = pd.DataFrame(X)
    full = RobustClassifier("plain").fit(X, y).predict_proba(X)
    monkeypatch.setattr(trees, "_PILOT_ROWS", 0)
    monkeypatch.setattr(trees, "_CLEAR_LEAD", -np.inf)
    assert RobustClassifier("plain").fit(X, y).predict_proba(X) == pytest.approx(full, abs=1e-6)
