import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelsieve.estimation.estimates import estimate_share
from labelsieve.estimation.sampling import Draws

ROWS = 600
ERRORS = np.linspace(0, 1, ROWS) ** 3
STARTS = (np.arange(300) + 0.5) / 300


def draws(start):
    return Draws(np.arange(ROWS), ERRORS, start)


def marked(*parts):
    return np.isin(np.arange(ROWS), np.concatenate(parts))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 200), st.floats(0, 1, exclude_max=True))
def test_every_row_comes_once(rows, start):
    errors = np.random.default_rng(rows).random(rows + 3).round()
    sequence = Draws(np.arange(3, rows + 3), errors, start).sequence
    assert sorted(sequence) == list(range(3, rows + 3))


@pytest.mark.parametrize("length", [40, 450])
def test_recorded_chances_are_how_often_rows_are_drawn(length):
    drawn, recorded = np.zeros((2, ROWS))
    for sequence in map(draws, STARTS):
        drawn[sequence.sequence[:length]] += 1
        recorded += sequence.inclusion_probabilities(np.arange(ROWS), length)
    assert np.abs(drawn - recorded).max() / len(STARTS) < 0.04
    assert drawn[-50:].sum() > 1.3 * drawn[:50].sum() > 0


def test_the_sample_passes_over_skipped_rows_and_leaves_out_free_picks():
    sequence = draws(0.3).sequence
    answered = np.delete(sequence[:40], [0, 1, 17])
    sample = draws(0.3).sample(marked(answered, sequence[45::9]))
    assert sample.rows.tolist() == answered.tolist()
    assert len(sample.skipped_probabilities) == 3


@pytest.mark.parametrize("rate", [0.02, 0.3])
@pytest.mark.parametrize("free", [0, 60])
def test_a_wrong_model_and_picked_errors_leave_the_estimate_unbiased(rate, free):
    wrong = np.random.default_rng(0).random(ROWS) < rate
    estimates = []
    for sequence in map(draws, STARTS):
        reviewed = marked(sequence.sequence[:60], np.flatnonzero(wrong)[:free])
        known, sample = np.where(reviewed, wrong, np.nan), sequence.sample(reviewed)
        estimates.append(estimate_share(wrong * 0.3, known, np.ones(ROWS, bool), sample))
    centres, lows, highs = np.transpose(estimates)
    assert centres.mean() == pytest.approx(wrong.mean(), abs=0.01)
    assert ((lows <= wrong.mean()) & (wrong.mean() <= highs)).mean() >= 0.85
    assert (highs - lows).mean() < 0.2


def test_a_sample_without_errors_leaves_room_for_some_and_skips_for_more():
    def estimate(rows):
        known, sample = np.where(marked(rows), 0, np.nan), draws(0.1).sample(marked(rows))
        return estimate_share(np.zeros(ROWS), known, np.ones(ROWS, bool), sample)

    sequence = draws(0.1).sequence
    steady, skipping = estimate(sequence[:60]), estimate(sequence[:75][np.arange(75) % 5 > 0])
    assert steady.estimate == steady.low == 0
    assert 0.03 < steady.high < 0.06 < skipping.high
