"""The noise rate of some of the rows, which may have been labelled with more or less care."""

import numpy as np
from scipy.special import expit, logit, softmax

from labelsieve.estimation.measuring import likely_counts
from labelsieve.estimation.rates import (
    CLEAN,
    RATES,
    ErrorModel,
    Estimate,
    binned,
    estimate_of,
    shifts_for,
)
from labelsieve.estimation.review_model import ReviewModel

_OFFSETS = np.linspace(-8, 8, 81)  # of the subset's log-odds of error from those of all rows
_OFFSET_SCALE = 1.0  # for a small subset; one that is most of the rows cannot be far off
_MOST_EVIDENCE = 300  # rows' worth: their scores come from shared models, and err together
_LEVELS = (np.arange(40) + 0.5) / 40


def subset_rate(learnt: ReviewModel, subset: np.ndarray, conclusive: bool) -> Estimate:
    """Of the labelled rows that `subset` marks, given all answers."""
    first, count = learnt.first, (subset & learnt.first.labelled).sum()
    known = np.where(first.doubted, np.nan, 0)
    known[learnt.rows] = learnt.wrong
    least, unknown = np.nansum(known[subset]) / count, (subset & learnt.open).sum() / count
    if not conclusive or not unknown:
        return Estimate(float(least), float(least), float(least + unknown))
    rows = subset & first.doubted
    model = _subset_model(learnt, rows, known)
    counts = _counts(model, learnt.sample_weights[rows], known[rows])
    rates = (counts + known[subset & ~first.doubted].sum()) / count
    rate = estimate_of(float(rates.mean()), rates, np.ones(len(rates)), central=True)
    return rate if rate.low > CLEAN else rate._replace(low=float(least))


def _subset_model(learnt: ReviewModel, rows: np.ndarray, known: np.ndarray) -> ErrorModel:
    """The belief about all rows, moved by how the scores of these `rows` differ from the rest.

    Their own answers are not used yet. The move is that of a class prior under label shift.
    """
    first, weights = learnt.first, learnt.sample_weights * ~rows
    assert first.error_model
    odds, model, doubted = first.doubted_odds, first.error_model, first.doubted
    shifts = np.interp(_LEVELS, np.cumsum(model.weights) - model.weights / 2, model.shifts)
    if weights.any():
        whole = ErrorModel(odds[doubted], model.shifts, model.weights)
        counts = _counts(whole, weights[doubted], np.where(rows, np.nan, known)[doubted])
        shifts = shifts_for(odds[doubted], np.quantile(counts, _LEVELS) / doubted.sum())
    knots, sizes = binned(odds[doubted])
    usual = logit((expit(shifts[:, None] + knots) @ sizes / sizes.sum()).clip(1e-9, 1 - 1e-9))

    knots, sizes = binned(odds[rows])
    moved = shifts[:, None] + _OFFSETS
    fit = np.logaddexp(0, moved[..., None] + knots) @ sizes / sizes.sum()
    fit -= np.logaddexp(0, usual[:, None] + _OFFSETS)
    scale = _OFFSET_SCALE * (1 - rows.sum() / doubted.sum()) + 1e-3
    chances = softmax(fit * min(rows.sum(), _MOST_EVIDENCE) - abs(_OFFSETS) / scale, axis=1)
    places = np.searchsorted(shifts_for(odds[rows], RATES), moved).clip(max=len(RATES) - 1)
    return ErrorModel.of(odds[rows], np.bincount(places.ravel(), chances.ravel(), len(RATES)))


def _counts(model: ErrorModel, weights: np.ndarray, known: np.ndarray) -> np.ndarray:
    eras = np.zeros(len(known), np.int64)
    return likely_counts(model, weights, known, eras, int(np.count_nonzero(weights)))[0]
