"""The number of wrong labels, from the first audit's belief and the answers, by Bayes' rule.

Three unknowns lie on a grid: the shift of the audit's odds, their slope, and the share of errors
that fall anywhere, unseen by the audit.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtri, softmax

from labelsieve.estimation.rates import ErrorModel, binned, shifts_for

_LOG_SLOPES, _SLOPE_SPREAD = np.linspace(-1.2, 1.2, 7), 0.7
_UNSEEN = np.linspace(0, 0.63, 22) ** 2
# The chances that there are unseen errors, and that the audit's belief about the rate is no guide.
# They grow with the random answers that can test them, so that one answer changes little.
_ANY_UNSEEN, _SURPRISE, _ANSWERS_FOR_HALF = 0.1, 0.02, 10
_FLATTENING = 0.5
_POINTS = (np.arange(400) + 0.5) / 400
_DEVIATIONS = ndtri((np.arange(7) + 0.5) / 7) * 1.1  # with a variance of 1


def likely_counts(
    model: ErrorModel, weights: np.ndarray, known: np.ndarray, eras: np.ndarray, drawn: int
) -> dict[int, np.ndarray]:
    """For each era, counts of wrong labels that are all equally likely, in rising order.

    `known` is 1 or 0 for each answered row and NaN for the others. `weights` are 0 for answers that
    say nothing of the rest, and `drawn` of the others were drawn at random. Rows of a later era
    came after some answers, and may be unlike those.
    """
    doubted, doubt = np.isfinite(model.odds), drawn / (drawn + _ANSWERS_FOR_HALF)
    shifts = _flattened(model.weights, doubt)
    unseen = np.append(1 - doubt * _ANY_UNSEEN, np.full(len(_UNSEEN) - 1, doubt * _ANY_UNSEEN))
    unseen[1:] /= len(_UNSEEN) - 1
    slopes = softmax(-((_LOG_SLOPES / _SLOPE_SPREAD) ** 2) / 2)
    prior = before = np.einsum("u,s,r->usr", unseen, slopes, shifts)
    counts = {}
    for era in np.unique(eras[doubted]).tolist():
        rows = doubted & (eras == era)
        own = replace(model, odds=model.odds[rows])
        counts[era], before = _posterior(own, (prior + before) / 2, weights[rows], known[rows])
    return counts


def added(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The equally likely sums of two independent counts."""
    return np.quantile(np.add.outer(first, second), _POINTS, method="inverted_cdf")


def blurred(counts: np.ndarray, spread: float, known: np.ndarray) -> np.ndarray:
    """With a normal error added, within what the `known` rows leave possible."""
    return added(counts, spread * _DEVIATIONS).clip(np.sum(known == 1), np.sum(known != 0))


def _flattened(weights: np.ndarray, doubt: float) -> np.ndarray:
    """With heavier tails, as the calibrator knows few sets. A narrow peak stays narrow."""
    flat = weights ** (1 - doubt * _FLATTENING)
    return flat / flat.sum() * (1 - doubt * _SURPRISE) + doubt * _SURPRISE / len(flat)


def _posterior(
    model: ErrorModel, prior: np.ndarray, weights: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Equally likely counts, and the chances on the grid."""
    wrong, rates, unseen = known == 1, model.counts() / len(known), _UNSEEN[:, None, None]
    knots, rest = binned(model.odds, weights == 0)
    found, confirmed = (binned(model.odds, weights * which)[1] for which in (wrong, ~wrong))
    odds = [shifts_for(s * model.odds, rates)[:, None] + s * knots for s in np.exp(_LOG_SLOPES)]
    seen = expit(odds).clip(1e-12, 1 - 1e-12)
    hits = seen[..., found > 0]
    fits = np.array([np.log(share + (1 - share) * hits) @ found[found > 0] for share in _UNSEEN])
    fits += np.log1p(-seen) @ confirmed + np.log1p(-unseen) * confirmed.sum()
    posterior = softmax(fits + np.log(prior + 1e-300))

    right = (1 - unseen) * ((1 - seen) @ rest)
    spreads = np.sqrt((right - (1 - unseen) ** 2 * ((1 - seen) ** 2 @ rest)).clip(0))
    means = wrong[weights > 0].sum() + rest.sum() - right
    counts = means[..., None] + spreads[..., None] * _DEVIATIONS
    possible = counts.clip(wrong.sum(), wrong.sum() + np.isnan(known).sum())
    probabilities = posterior[..., None] * np.where(np.abs(counts - possible) < 1, 1, 1e-30)
    return np.quantile(possible, _POINTS, weights=probabilities, method="inverted_cdf"), posterior
