"""How many of some parts are wrong, and which, from their likeness to parts made wrong."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp, xlogy
from sklearn.linear_model import LogisticRegression

from labelsieve.estimation.rates import shifts_for

_FOLDS, _ROUNDS, _FEWEST, _MOST_FITTED = 3, 4, 8, 50_000
_SHARES = np.array([0, 0.08, 0.2, 0.4, 0.6, 0.75, 0.87, 0.94])  # of the made errors, from the top
_POWERS = np.array([1.0, 1.15, 1.35, 1.7, 2.2, 3, 4.5, 7])
_LIKENESS = 8.0  # of real errors to made ones: the shape of a negative binomial
_LEANING = 0.25  # of the prior to larger counts; 0 is even in their logarithm
_UNKNOWN = -6.0  # the log-odds of a part, where too little is known


class Mixture(NamedTuple):
    odds: np.ndarray
    most: float  # of the parts that can be wrong


def unmix(real: np.ndarray, wrong: np.ndarray, right: np.ndarray | None = None) -> Mixture:
    """Each has a row of measures for each part. The `real` ones are a mix of the other two sorts.

    A logistic model tells `wrong` from the real ones, each weighted by its chance of being right.
    """
    if len(wrong) < _FEWEST or not len(real):
        return Mixture(np.full(len(real), _UNKNOWN), 0.0)
    right = wrong[:0] if right is None else right
    step = 1 + max(len(real), len(wrong)) // _MOST_FITTED
    wrong, right = wrong[::step], right[::step]
    every = np.vstack([real[::step], right, wrong])
    mean, scale = every.mean(0), every.std(0) + 1e-6
    every, real, wrong = ((one - mean) / scale for one in (every, real, wrong))
    is_wrong, weights = np.arange(len(every)) >= len(every) - len(wrong), np.ones(len(every))
    model, ranks = LogisticRegression(max_iter=300, warm_start=True), np.empty(len(real))
    folds = np.arange(len(real)) % _FOLDS
    for fold in np.unique(folds):  # or a few real errors would be learnt as right
        weights[: len(folds[::step])] = folds[::step] != fold
        scores = model.fit(every, is_wrong, weights + 1e-6).decision_function(real[folds == fold])
        ranks[folds == fold] = _ranks(scores, model.decision_function(wrong))
    count, most = _count(ranks)
    weights[: len(folds[::step])] = 1 - (share := np.array([min(count / len(real), 0.99)]))
    for _ in range(_ROUNDS):
        scores = model.fit(every, is_wrong, weights).decision_function(real)
        # The second is Bayes' rule, which keeps clear errors clear where the count is low.
        odds = scores + max(shifts_for(scores, share)[0], np.log(count / len(wrong) / step))
        weights[: len(odds[::step])] = expit(-odds[::step])
    return Mixture(odds, most)


def _ranks(real: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """The share of the `wrong` that score higher. Ties are spread out."""
    low, high = (np.sort(-wrong).searchsorted(-real, side) for side in ("left", "right"))
    return (low + (high - low) * (np.arange(1, len(real) + 1) * 0.618 % 1)) / len(wrong)


def _count(ranks: np.ndarray) -> np.ndarray:
    """The median and upper limit of the number of real errors.

    They spread evenly over the ranks of the made ones. Right parts thin out towards the top, by
    an unknown power, so a count that keeps falling there is no sign of errors.
    """
    seen = np.histogram(ranks, _SHARES)[0]
    errors = np.geomspace(0.05, len(ranks) + 4, 150)  # an expected count, which may exceed them
    slopes = _POWERS[:, None] * (logit(_SHARES) - logit(_SHARES[-1]))
    reach = np.linspace(-np.log(len(ranks)) - 4, 5, 60)[:, None, None]
    wrong = errors[:, None, None, None]
    means = wrong * np.diff(_SHARES) + (len(ranks) - wrong).clip(0) * np.diff(expit(reach + slopes))
    fits = xlogy(seen, means) - (seen + _LIKENESS) * np.log(means + _LIKENESS)
    belief = logsumexp(fits.sum(3), axis=(1, 2)) + _LEANING * np.log(errors)
    held = np.cumsum(np.exp(belief - logsumexp(belief)))
    return errors[held.searchsorted([0.5, 0.95])]
