from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

import labelsieve
from labelsieve.estimation.judge import Vote, lend, weigh

ROWS = 1200
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=ROWS)
WRONG = RNG.random(ROWS) < 0.25
GIVEN = (TRUTH + WRONG) % 3


@pytest.fixture(scope="module")
def first():
    """The audit's model shares half of the errors, and makes some of its own."""
    rng = np.random.default_rng(1)
    seen = np.where(rng.random(ROWS) < 0.5, GIVEN, TRUTH)
    scores = np.exp(2 * np.eye(3)[seen] + rng.normal(size=(ROWS, 3)))
    return labelsieve.audit(None, GIVEN, pred_probs=scores / scores.sum(axis=1, keepdims=True))


def judged(first, votes, seed=0, answers=40):
    start = {"first_draw": np.array(np.random.default_rng(seed).random())}
    result = labelsieve.AuditResult(replace(first.record, evidence=first.evidence | start))
    if votes is not None:
        result = result.with_votes({row: votes[row] for row in result.next_for_model(500)})
    return result.with_reviews({row: TRUTH[row] for row in result.next_to_review(answers)})


def width_and_f1(result):
    flagged, wrong = result.rows["flagged"][~result.trusted], WRONG[~result.trusted]
    f1 = 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())
    return np.ptp(result.noise_rate_interval), f1


def test_a_good_judge_narrows_the_interval_and_finds_more(first):
    votes = np.where(np.random.default_rng(2).random(ROWS) < 0.9, TRUTH, (TRUTH + 2) % 3)
    alone, aided = (
        np.mean([width_and_f1(judged(first, one, seed)) for seed in range(3)], axis=0)
        for one in (None, votes)
    )
    assert aided[0] < 0.85 * alone[0] and aided[1] > alone[1] + 0.08


def test_a_judge_that_repeats_the_labels_changes_nothing(first):
    alone, aided = judged(first, None), judged(first, GIVEN)
    assert aided.rows.equals(alone.rows) and aided.noise_rate_interval == alone.noise_rate_interval


def test_people_correct_a_judge_that_misses_most_errors(first):
    votes = np.where(np.random.default_rng(3).random(ROWS) < 0.6, GIVEN, TRUTH)
    low, high = judged(first, votes, answers=200).noise_rate_interval
    assert (votes != GIVEN).mean() < low < WRONG.mean() < high


def test_votes_count_only_once_measured_but_lead_the_queue(first):
    voted = judged(first, TRUTH, answers=0)
    assert voted.rows.equals(first.rows) and WRONG[voted.next_to_review(40)[::4]].all()
    assert not judged(first, TRUTH, answers=9).review_model.votes.any()


def test_the_order_of_votes_and_answers_does_not_matter(first):
    votes = {row: TRUTH[row] for row in first.next_for_model(200)}
    answers = {row: TRUTH[row] for row in first.next_to_review(30)}
    one = first.with_votes(votes).with_reviews(answers)
    assert one.rows.equals(first.with_reviews(answers).with_votes(votes).rows)
    with pytest.raises(labelsieve.InputError, match="no label of this set"):
        first.with_votes({0: 7})


def test_votes_weigh_their_likelihood_ratio_and_random_ones_nothing():
    rng, odds = np.random.default_rng(4), np.full(ROWS, logit(0.25))
    alarms = rng.random(ROWS) < np.where(WRONG, 0.8, 0.1)
    votes = np.where(alarms, Vote.OTHER, Vote.AGREES)
    expected = np.log(np.where(alarms, 0.8 / 0.1, 0.2 / 0.9))
    assert weigh(votes, odds, WRONG * 1.0) == pytest.approx(expected, abs=0.3)
    assert not weigh(rng.permutation(votes), odds, WRONG * 1.0).any()


def test_a_row_without_a_vote_borrows_from_the_nearest():
    evidence, odds = np.array([2.0, 0, 0, -1, 0]), np.array([5.0, 4, 1, 0, -1])
    lent, uses = lend(evidence, odds, np.array([3, 0]), evidence == 0)
    assert lent.tolist() == [2, 2, -1, -1, -1] and uses.tolist() == [1, 0, 0, 2, 0]
