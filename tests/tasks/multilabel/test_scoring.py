import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import average_precision_score

import labelsieve
from labelsieve._utils.effort import NORMAL
from labelsieve._utils.packing import Packer
from labelsieve.estimation.flags import choose_flags
from labelsieve.estimation.review_model import FirstAudit
from labelsieve.features import Features
from labelsieve.learners.terms import STORED_TYPES
from labelsieve.tasks.multilabel.corruption import corrupt
from labelsieve.tasks.multilabel.learning import as_parts, learn, parts_if_wrong
from labelsieve.tasks.multilabel.scoring import score
from labelsieve.tasks.multilabel.training import Model, train

QUICK = replace(NORMAL, landmarks=60, tree_rounds=10)


def rng(seed=0):
    return np.random.default_rng(seed)


def blobs(rows=800, classes=6, blur=0.2, share=0.25):
    gold = rng().random((rows, classes)) < share
    points = (gold + rng(1).normal(0, blur, gold.shape)).astype(np.float32)
    return Features(rows, {"x": points}), gold


def scored(features, marks, labelled=None, trusted=None, groups=None, probabilities=None):
    rows = np.arange(len(marks))
    labelled, trusted = rows >= 0 if labelled is None else labelled, rows < (trusted or 0)
    groups = rows if groups is None else groups
    return score(features, marks, labelled, trusted, groups, rng(), QUICK, probabilities)


def flags(scores):
    model = scores.error_model
    return choose_flags(model.probabilities(), scores.disputed, model.noisy)


def f1(guess, truth):
    return 2 * (guess & truth).sum() / max(guess.sum() + truth.sum(), 1)


def rate(scores):
    errors = scores.error_model.probabilities()
    return scores.error_model.rate(errors, errors >= 0)


def part_errors(scores):
    return parts_if_wrong(scores.part_odds) * scores.error_model.probabilities()[:, None]


def trained(features, marks):
    scores, rows = scored(features, marks), np.arange(len(marks))
    errors = part_errors(scores)
    return train(features, marks, rows >= 0, errors, rows < 0, rows, rng(), QUICK)


@pytest.fixture(scope="module")
def noisy():
    features, gold = blobs()
    marks = corrupt(gold, 0.2, rng(2))
    return features, gold, marks, scored(features, marks)


def test_slips_are_found_counted_and_mended(noisy):
    _, gold, marks, scores = noisy
    errors, flagged = scores.error_model.probabilities(), flags(scores)
    assert f1(flagged, (marks != gold).any(axis=1)) > 0.85
    assert 0.1 < rate(scores).low < 0.2 < rate(scores).high < 0.4
    chances = part_errors(scores)
    assert f1(chances > 0.5, marks != gold) > 0.85
    assert (chances <= errors[:, None]).all() and (chances.sum(axis=1) > errors - 1e-4).all()


def test_a_few_blatant_slips_are_flagged_and_little_else():
    features, gold = blobs(2000, blur=0.12)
    marks = corrupt(gold, 0.01, rng(2))
    assert f1(flags(scored(features, marks)), (marks != gold).any(axis=1)) > 0.8


@pytest.mark.parametrize("blur", [0.2, 0.5, 1.0])
def test_clean_sets_are_left_alone_and_hard_ones_get_a_wide_interval(blur):
    scores = scored(*blobs(blur=blur))
    assert scores.conclusive and flags(scores).mean() <= 0.01
    assert rate(scores).low == 0 and (rate(scores).high > 0.4) == (blur > 0.2)


@pytest.mark.parametrize("shape", [(12, 3), (60, 5), (300, 40), (1000, 3)])
def test_inputs_that_predict_nothing_are_inconclusive(shape):
    scores = scored(blobs(*shape)[0], rng(5).random(shape) < 0.2)
    assert not scores.conclusive and not scores.disputed.any() and scores.error_model.blind


def test_rare_classes_are_not_wrong(noisy):
    features, gold, marks, _ = noisy
    rare = np.zeros((len(gold), 3), bool)
    rare[:1, 0] = rare[1:4, 1] = rare[4:16, 2] = True
    scores = scored(features, np.hstack([marks, rare]))
    assert part_errors(scores)[(marks == gold).all(axis=1), -3:].max() < 0.5


def test_other_classes_reveal_what_the_inputs_do_not():
    features, gold = blobs(1500)
    twin = rng(3).random((1500, 1)) < 0.3
    marks = np.hstack([gold, twin, twin, twin])
    marks[:20, -1] ^= True
    assert np.isin(np.arange(20), np.argsort(-scored(features, marks).part_odds[:, -1])[:20]).all()


def test_trusted_and_unlabelled_rows_are_predicted_but_not_doubted(noisy):
    features, gold, marks, _ = noisy
    labelled = np.arange(800) < 700
    scores = scored(features, np.vstack([gold[:50], marks[50:]]) & labelled[:, None], labelled, 50)
    assert np.flatnonzero(np.isfinite(scores.error_model.odds)).tolist() == list(range(50, 700))
    assert not scores.disputed[:50].any() and not scores.disputed[700:].any()
    assert f1(scores.probabilities[700:] > 0.5, gold[700:]) > 0.95
    assert not part_errors(scores)[700:].any()


def test_copies_do_not_vouch_for_each_other():
    groups = np.arange(300) // 3
    features = Features(300, sparse={"x": sparse.identity(100, np.float32, "csr")[groups]})
    marks = (rng().random((100, 4)) < 0.3)[groups]
    assert scored(features, marks).conclusive
    assert not scored(features, marks, groups=groups).conclusive


def test_a_users_probabilities_need_no_features(noisy):
    features, gold, marks, _ = noisy
    own = expit(25 * (features.dense["x"] - 0.55))
    assert f1(flags(scored(Features(800), marks, probabilities=own)), (marks != gold).any(1)) > 0.85


def test_an_answer_moves_other_rows_but_not_its_own(noisy):
    features, gold, marks, scores = noisy
    first = FirstAudit(None, None, np.zeros(800), {"dense_sketch": features.dense["x"]})
    kept, rows = (scores.part_odds, first, marks), np.arange(60)
    row, right = np.abs(scores.error_model.odds[:60]).argmin(), gold[:60].copy()
    right[row] = marks[row]
    wrong = right.copy()
    wrong[row, scores.part_odds[row].argmax()] ^= True
    before, after = (learn(*kept, rows, truths) for truths in (right, wrong))
    assert abs(after[0][row] - before[0][row]) < 0.1 < (after[0] - before[0])[60:].max()
    assert np.allclose(after[1][row], before[1][row], atol=0.02)
    for count in (0, 1, 5):
        odds = learn(*kept, rows[:count], gold[:count])[0]
        assert np.corrcoef(odds, as_parts(scores.part_odds).row_odds())[0, 1] > 0.99


def test_answers_reveal_errors_that_look_like_hard_rows():
    features, gold = blobs(600, blur=0.5)
    marks = gold.copy()
    marks[:, 0] |= features.dense["x"][:, 1] > 0.6
    wrong = (marks != gold).any(axis=1)
    first = result = labelsieve.audit(features.dense["x"], marks, task="multilabel", effort="fast")
    for count in (20, 80):
        result = result.with_reviews({row: gold[row] for row in result.next_to_review(count)})
    before, after = (
        average_precision_score(
            wrong[~result.trusted], one.rows["error_probability"][~result.trusted]
        )
        for one in (first, result)
    )
    low, high = result.noise_rate_interval
    assert after > before + 0.2 and low < wrong.mean() < high


def test_plain_training_wins_on_clean_marks_and_robust_on_missing_ones():
    features, gold = blobs(1200, blur=0.25)
    assert trained(features, gold)[1].winner == "plain"
    model, comparison = trained(features, gold & (rng(4).random(gold.shape) > 0.35))
    assert comparison.winner == "robust" and comparison.baseline < 0.5
    assert f1(model.decide(model.probabilities(features)), gold) > 0.92


def test_a_model_with_trees_is_stored_without_pickle():
    features, gold = blobs(200, 2)
    features = replace(features, table=features.dense["x"])
    model, packer, arrays = trained(features, gold)[0], Packer("m", STORED_TYPES | {"m": Model}), {}
    stored = packer.unpack(json.loads(json.dumps(packer.pack(model, arrays))), arrays)
    assert "trees" in stored.predictor.terms
    assert (stored.probabilities(features) == model.probabilities(features)).all()
    assert f1(stored.decide(stored.probabilities(features)), gold) > 0.95


@pytest.mark.parametrize("columns", [[0], [0, 1, 2], [1], [2], [1, 2]])
@pytest.mark.filterwarnings("error")
def test_a_dozen_rows_with_one_feature_and_constant_classes(columns):
    x = np.float32(np.arange(12) % 2 + np.arange(12) / 100)[:, None]
    marks, features = np.hstack([x > 0.5, x > -1, x < -1])[:, columns], Features(12, {"x": x})
    first, second = (trained(features, marks)[0] for _ in range(2))
    assert (first.decide(first.probabilities(features)) == marks).all()
    assert (first.probabilities(features) == second.probabilities(features)).all()


@pytest.mark.filterwarnings("error")
def test_a_set_of_trusted_rows_has_nothing_to_doubt():
    scores = scored(*blobs(100), trusted=100)
    assert not scores.error_model.probabilities().any() and not scores.disputed.any()


@pytest.mark.parametrize(("classes", "share"), [(1, 0.5), (3, 0.0), (3, 1.0), (20, 0.1)])
def test_corruption_reaches_its_rate(classes, share):
    gold = blobs(500, classes, share=share)[1]
    marks = corrupt(gold, 0.3, rng())
    assert (marks != gold).any(axis=1).sum() == 150
    if classes == 20:
        kinds = 2 * (gold > marks).sum(axis=1) + (gold < marks).sum(axis=1)
        assert np.bincount(kinds)[1:].min() > 25


@pytest.mark.parametrize("blur", [0.0, 0.03, 0.1])
@pytest.mark.parametrize("rate", [0.0, 0.02, 0.3])
def test_slips_are_found_where_the_inputs_leave_no_doubt(blur, rate):
    features, gold = blobs(400, 4, blur)
    marks = corrupt(gold, rate, rng(2))
    assert (flags(scored(features, marks)) != (marks != gold).any(axis=1)).sum() <= 20 * rate
