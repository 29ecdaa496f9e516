import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from labelsieve.estimation.measuring import likely_counts
from labelsieve.estimation.rates import RATES, ErrorModel, estimate_of

ODDS = np.append(np.random.default_rng(0).normal(scale=3, size=2000), -np.inf)
ONE_ERA = np.zeros(len(ODDS), int)


@given(st.integers(20, 380), st.floats(0.05, 1))
def test_chances_add_up_to_the_expected_count_and_hedge_as_the_rate_does(place, noisy):
    weights = np.zeros(len(RATES))
    weights[[0, place]] = 1 - noisy, noisy
    chances = ErrorModel.of(ODDS, weights).probabilities()
    assert chances[:-1].mean() == pytest.approx(weights @ RATES, rel=0.02)
    assert (np.diff(chances[np.argsort(ODDS)]) >= 0).all()
    assert chances[-1] == 0 and chances.max() <= noisy + 0.01


@pytest.mark.parametrize(("scale", "held"), [(0.01, 0.92), (0.1, 0.86), (0.3, 0.8)])
def test_a_sharper_belief_has_more_of_its_weight_in_the_interval(scale, held):
    rates = np.linspace(0, 5, 20001)
    low, high = estimate_of(scale, rates, np.exp(-rates / scale)).interval
    assert low < 0.01 * scale + 1e-3
    assert np.exp(-low / scale) - np.exp(-high / scale) == pytest.approx(held, abs=0.015)
    assert estimate_of(2.0, rates, np.exp(-rates / scale)).high == 2


def test_answers_give_intervals_that_cover_as_often_as_they_say():
    rng, covered, widths = np.random.default_rng(1), [], []
    model = ErrorModel.of(ODDS, np.diff(RATES, prepend=0) * (RATES < 0.5))
    for shift in rng.choice(model.shifts, 60, p=model.weights):
        wrong, answered = rng.random(len(ODDS)) < expit(ODDS + shift), np.arange(len(ODDS)) < 100
        counts = likely_counts(
            model, 1.0 * answered, np.where(answered, wrong, np.nan), ONE_ERA, 100
        )[0]
        low, high = np.quantile(counts, [0.05, 0.95])
        covered.append(low <= wrong.sum() <= high)
        widths.append((high - low) / 2000)
    assert np.mean(covered) >= 0.82 and np.mean(widths) < 0.11


def test_answers_overrule_an_audit_that_was_sure():
    model, known = ErrorModel.of(0 * ODDS[:-1], 1.0 * (RATES < 1e-4)), np.full(2000, np.nan)
    known[:40] = np.arange(40) % 4 == 0
    counts = likely_counts(model, 1.0 * ~np.isnan(known), known, ONE_ERA[:-1], 40)[0]
    assert counts.mean() / 2000 == pytest.approx(0.25, abs=0.02)
