"""The statistics of the regression task, on small made-up tables."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from labelsieve._utils.effort import NORMAL
from labelsieve._utils.packing import Packer
from labelsieve.estimation.flags import choose_flags
from labelsieve.estimation.rates import CLEAN
from labelsieve.estimation.sketches import sketch_dense
from labelsieve.features import Features
from labelsieve.learners.terms import STORED_TYPES
from labelsieve.tasks.regression.learning import learn
from labelsieve.tasks.regression.mixture import FACTORS, PLACEHOLDER
from labelsieve.tasks.regression.scoring import score
from labelsieve.tasks.regression.training import Model, train
from labelsieve.tasks.regression.values import corrupt, default_tolerance

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
QUICK = replace(NORMAL, landmarks=60, tree_rounds=20)
N = 600
X = np.random.default_rng(0).normal(size=(N, 4))
E = np.random.default_rng(1).normal(size=N)
TRUTH = 50 + 6 * X[:, 0] + 3 * np.sin(2 * X[:, 1]) + E
HIT = np.arange(N) % 12 == 0


def table(x):
    return Features(len(x), {"table": x.astype(np.float32)}, table=x.astype(np.float32))


def audit(y, tolerance=None, features=None, trusted=None, groups=None, predictions=None):
    scores = score(
        table(X[: len(y)]) if features is None else features,
        y,
        np.zeros(len(y), bool) if trusted is None else trusted,
        np.arange(len(y)) if groups is None else groups,
        default_tolerance(y) if tolerance is None else tolerance,
        np.random.default_rng(0),
        QUICK,
        predictions,
    )
    model = scores.error_model
    errors = model.probabilities()
    flagged = choose_flags(errors, scores.disputed, model.noisy)
    return scores, flagged, model.rate(errors, np.isfinite(y))


def fit(y, x=X):
    features, nobody, rng = table(x[: len(y)]), np.zeros(len(y), bool), np.random.default_rng(0)
    scores = audit(y, features=features)[0]
    chances = scores.error_model.probabilities()
    return train(
        features, y, chances, scores.kept["suggested"], nobody, np.arange(len(y)), rng, QUICK
    )


def taught(scores, y, rows, truths, tolerance):
    sketch = sketch_dense(table(X), np.random.default_rng(0))
    return learn(scores.kept, sketch, y, rows, truths, tolerance)


def rmse(differences):
    return np.sqrt(np.mean(differences**2))


def test_the_default_tolerance_follows_scale_and_ignores_shift_and_placeholders():
    tolerance = default_tolerance(TRUTH)
    assert tolerance == pytest.approx(0.48 * TRUTH.std(), rel=0.1)
    assert default_tolerance(7 - 3 * TRUTH) == pytest.approx(3 * tolerance)
    assert default_tolerance(np.where(HIT, -999, TRUTH)) == pytest.approx(tolerance, rel=0.05)


@pytest.mark.parametrize(
    ("labels", "tolerance"),
    [([1, 2, 2, 3, np.nan], 0.5), ([0] * 9999 + [8], 4), ([5, 5], 0), ([0] * 90 + [4, 6, 8], 3)],
)
def test_the_default_tolerance_of_labels_with_ties(labels, tolerance):
    assert default_tolerance(np.array(labels, float)) == tolerance


@pytest.mark.parametrize("factor", [1000, 0.01, -1])
def test_a_slip_is_named_and_rescaled_and_the_interval_starts_near_its_rate(factor):
    scores, flagged, rate = audit(np.where(HIT, TRUTH * factor, TRUTH), 6)
    assert (flagged == HIT).all()
    assert (FACTORS[scores.kept["cause"][HIT]] == factor).all()
    assert scores.kept["suggested"][HIT] == pytest.approx(TRUTH[HIT])
    assert 0.07 < rate.low <= HIT.mean() <= rate.high < 0.3


@pytest.mark.parametrize("placeholder", [-999, 9999, 0, -200])
def test_a_placeholder_is_named_and_does_not_bend_the_model(placeholder):
    scores, flagged, _ = audit(np.where(HIT, placeholder, TRUTH), 6)
    assert (flagged == HIT).all()
    assert (scores.kept["cause"][HIT] == PLACEHOLDER).all()
    assert rmse(scores.kept["suggested"] - TRUTH) < 1.8


@pytest.mark.parametrize(
    "labels",
    [
        TRUTH + 8 * E * (X[:, 2] > 0.7),
        np.exp(9 + X[:, 0] + 0.6 * E),
        np.exp(3 + X[:, 0] / 2 + 0.3 * E) * (X[:, 1] > -1.2),
        np.exp(3 + X[:, 0] / 2 + 0.3 * E) * (np.arange(N) % 5 == 0),
        np.random.default_rng(2).poisson(np.exp(X[:, 0])).astype(float),
    ],
    ids=["noisy region", "prices", "some zeros", "mostly zeros", "counts"],
)
def test_right_labels_of_any_shape_are_left_alone(labels):
    _, flagged, rate = audit(labels)
    assert flagged.mean() <= 0.03
    assert rate.low < CLEAN


def test_ratings_piled_on_the_top_level_do_not_make_the_other_levels_errors():
    _, flagged, rate = audit((5.3 + X[:, 0] + E).round().clip(1, 5))
    assert flagged.mean() <= 0.05
    assert rate.low < CLEAN


def test_the_interval_allows_for_a_bias_that_leaves_no_residual():
    rate = audit(TRUTH + 2.7 * X[:, 2], 4)[2]
    assert rate.low == 0 and np.mean(np.abs(2.7 * X[:, 2]) > 4) < rate.high


def test_everyday_scatter_gets_a_wide_interval():
    noise = 3 * np.random.default_rng(3).normal(size=N)
    rate = audit(TRUTH + noise, 5)[2]
    assert rate.low < 0.01 < np.mean(np.abs(noise) > 5) < rate.high


def test_useless_inputs_are_inconclusive_but_placeholders_still_show():
    scores, flagged, _ = audit(np.where(HIT, -999, 50 + E))
    assert not scores.conclusive
    assert (flagged == HIT).all()


def test_trusted_and_unlabelled_rows_are_not_doubted_and_get_a_suggestion():
    y = TRUTH.copy()
    y[:20], y[20] = np.nan, 500
    scores = audit(y, trusted=np.arange(N) == 20)[0]
    assert np.isneginf(scores.error_model.odds[:21]).all() and not scores.disputed[:21].any()
    assert rmse(scores.kept["suggested"][:20] - TRUTH[:20]) < 2.5


def test_copies_do_not_vouch_for_each_other():
    groups = np.arange(N) // 10
    scores = audit(E[groups], features=table(X[groups]), groups=groups)[0]
    assert rmse(scores.kept["suggested"] - E[groups]) > 0.75 * E[groups].std()


def test_a_users_predictions_need_no_inputs():
    y = corrupt(TRUTH, 0.1, np.random.default_rng(0), 5)
    flagged = audit(y, 5, Features(N), predictions=TRUTH - E)[1]
    assert np.mean(flagged == (y != TRUTH)) > 0.98


def test_answers_teach_a_bias_that_follows_the_inputs():
    bias = 3 * X[:, 2]
    y, wrong = TRUTH + bias, np.abs(bias) > 4
    scores = audit(y, 4)[0]
    odds, suggested = taught(scores, y, np.arange(60), TRUTH[:60], 4)
    assert average_precision_score(wrong, scores.error_model.odds) < 0.4
    assert average_precision_score(wrong[60:], odds[60:]) > 0.9
    assert rmse((suggested - TRUTH)[wrong]) < 1.5


def test_few_answers_change_little_and_none_counts_for_its_own_row():
    y = corrupt(TRUTH, 0.1, np.random.default_rng(0), 3)
    scores = audit(y, 3)[0]
    first = scores.error_model.odds
    assert (taught(scores, y, np.zeros(0, int), np.zeros(0), 3)[0] == first).all()
    for count in (1, 5, 100):
        odds = taught(scores, y, np.arange(count), TRUTH[:count], 3)[0]
        before, after = (average_precision_score(y != TRUTH, x) for x in (first, odds))
        assert after > before - 0.03
    row = np.flatnonzero((y == TRUTH)[:100])[0]
    for answer in (np.nan, y[row] + 4):
        truths = np.where(np.arange(100) == row, answer, TRUTH[:100])
        assert taught(scores, y, np.arange(100), truths, 3)[0][row] < odds[row] + 1


def test_plain_training_wins_on_clean_labels():
    comparison = fit(TRUTH)[1]
    assert comparison.winner == "plain" and comparison.plain < comparison.baseline / 3


def test_robust_training_wins_on_gross_errors_and_is_stored_without_pickle():
    (model, comparison), arrays = fit(np.where(HIT, 1000 * TRUTH, TRUTH)), {}
    assert comparison.winner == "robust"
    assert rmse(model.predict(table(X)) - TRUTH) < 1.6
    packer = Packer("model", STORED_TYPES | {"trained": Model})
    loaded = packer.unpack(json.loads(json.dumps(packer.pack(model, arrays))), arrays)
    assert (loaded.predict(table(X)) == model.predict(table(X))).all()


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 10])
@pytest.mark.parametrize("labels", [TRUTH, np.full(N, 0.1), np.zeros(N)], ids=["any", "same", "0"])
def test_tiny_sets_train_and_the_same_way_each_time(rows, labels):
    first, second = (fit(labels[:rows], X[:, :1])[0].predict(table(X[:rows, :1])) for _ in range(2))
    assert (first == second).all()
    assert rmse(first - labels[:rows]) <= labels[:rows].std() + 1e-9


@pytest.mark.parametrize("labels", [TRUTH, (TRUTH / 6).round(), np.ones(N)])
def test_corrupt_makes_the_asked_share_wrong(labels):
    labels = np.where(np.arange(N) < 100, np.nan, labels)
    noisy = corrupt(labels, 0.2, np.random.default_rng(0), 1.5)
    assert np.isnan(noisy[:100]).all()
    assert np.sum(np.abs(noisy - labels) > 1.5) == np.sum(noisy[100:] != labels[100:]) == 100


@pytest.mark.parametrize("share", [0.4, 0.7])
def test_placeholders_are_found_even_where_they_are_most_labels(share):
    unknown = np.arange(N) < share * N
    assert (audit(np.where(unknown, -999, TRUTH))[1] == unknown).all()


def test_a_third_of_gross_errors_leaves_the_default_tolerance_alone():
    slipped = np.where(np.arange(N) % 3, TRUTH, 1000 * TRUTH)
    assert default_tolerance(slipped) == pytest.approx(default_tolerance(TRUTH), rel=0.1)


def test_a_tolerance_far_below_the_spread_does_not_flag_every_row():
    assert audit(TRUTH, 0.01)[1].mean() < 0.06


@pytest.mark.parametrize("count", [1, 3, 30])
def test_mistyped_answers_teach_no_bias(count):
    truths = TRUTH[:count] / np.where(np.arange(count) < 3, 1000, 1)
    suggested = taught(audit(TRUTH, 3)[0], TRUTH, np.arange(count), truths, 3)[1]
    assert rmse((suggested - TRUTH)[count:]) < 6
