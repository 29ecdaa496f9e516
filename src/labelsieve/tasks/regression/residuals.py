"""Out-of-sample models of each label's value and spread, which gross errors do not bend."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from labelsieve._utils.statistics import ranks_of
from labelsieve.tasks.regression.fitting import Regressors
from labelsieve.tasks.regression.mixture import PLACEHOLDER, fit_mixture
from labelsieve.tasks.regression.values import Warp, is_stand_in, spikes, typical_gap, typical_step

SURE, _LIKELY = 12.0, 2.0  # log-odds
_FENCE = 4.0  # in typical gaps from the median; the first model sees no value beyond
_FINEST = 0.02  # in typical gaps: the least spread, as an exact rule leaves none
_OF_STEP = 0.4  # the same, as a narrower peak would single out the commonest of rounded values
_SIGNIFICANT = 3.3  # standard errors
_MOST_UNKNOWN = 0.15  # of the labels; a commoner value among the others is a real one


@dataclass(frozen=True)
class Residuals:
    predicted: np.ndarray
    bend: np.ndarray  # the prediction less a linear model's
    spread: np.ndarray  # of right labels about the prediction
    surprise: np.ndarray  # the label less the prediction, in spreads
    gross: np.ndarray  # the log-odds of a stray value, slip or placeholder
    cause: np.ndarray
    mended: np.ndarray
    conclusive: bool


def fit_residuals(
    values: np.ndarray,
    trusted: np.ndarray,
    models_on: Callable[[np.ndarray], Regressors],
    predictions: np.ndarray | None,
) -> Residuals:
    labelled = np.isfinite(values)
    found = spikes(values[labelled])
    smooth = labelled & ~np.isin(values, list(found))
    if smooth.sum() < 3:
        found, smooth = {}, labelled
    warp, models = Warp.of(values[smooth]), models_on(smooth)
    values = np.where(labelled, values, np.median(values[smooth]))
    warped = warp(values)
    middle, gap = np.median(warped[smooth]), typical_gap(warped[smooth]) or abs(warped[0]) or 1.0
    least, fence = max(_FINEST * gap, _OF_STEP * typical_step(warped[smooth])), _FENCE * gap
    if predictions is None:
        centre = models.fit(warped.clip(middle - fence, middle + fence)).held_out
        trend = _trend(centre, _log_sizes(warped - centre, smooth, least), smooth)
        gross, _, mended, _ = fit_mixture(values, smooth, warp, centre, trend, least)
        # A trusted label that is far out would bend the model as much as a wrong one.
        share = expit(2 * gross) * (~trusted | (np.abs(warped - centre) > fence))
        targets = share * warp(mended) + (1 - share) * warped
        fit = models.fit(targets)
        guess, linear = fit.held_out, fit.linear
        centre = guess + _trend(guess, targets - guess, smooth)  # ratings level off at their ends
    else:
        guess = centre = linear = warp(predictions)
    # Strays stay in, or a noisy region that was first taken for errors would never be seen.
    sizes = _log_sizes(warped - centre, smooth, least)
    trend = _trend(centre, sizes, smooth)
    trend += models.fit(sizes - trend).held_out
    gross, cause, mended, spread = fit_mixture(values, smooth, warp, centre, trend, least)

    usual = predicted = warp.back(centre)
    surprise = (warped - centre) / spread
    for value, apart in found.items():
        rows = labelled & (values == value)
        expected, blatant = -np.abs(usual - value), apart and value != 0
        if predictions is None and not blatant:
            models = models if (models.used == labelled).all() else models_on(labelled)
            expected = models.fit(rows * 1.0).held_out
        # A value that the inputs foresee, as they do the zeros of many amounts, is a real one.
        real = (trusted & rows).any() or (not blatant and _related(expected, rows, labelled))
        odd = is_stand_in(value) and np.median(np.abs(surprise[rows])) > 1
        if real or not (apart or (odd and rows[labelled].mean() < _MOST_UNKNOWN)):
            gross[rows], surprise[rows] = -SURE / 2, 0
            predicted = np.where(expected > 0.5, value, predicted)
        else:
            gross[rows] = SURE if apart else _LIKELY
        cause[rows], mended[rows] = PLACEHOLDER, usual[rows]
    bend, conclusive = usual - warp.back(linear), _related(guess, warped, smooth)
    spread /= warp.slope(usual)
    return Residuals(predicted, bend, spread, surprise, gross, cause, mended, conclusive)


def _log_sizes(offsets: np.ndarray, used: np.ndarray, least: float) -> np.ndarray:
    usual = max(np.median(np.abs(offsets[used])), least)
    return np.log(np.abs(offsets).clip(0, 15 * usual) + usual / 2)


def _trend(centre: np.ndarray, sizes: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The `sizes` as a smooth function of the prediction."""
    ranks = ranks_of(centre) / len(centre) - 0.5
    design = ranks[:, None] ** np.arange(int(np.clip(used.sum() // 100, 1, 5)))
    return design @ np.linalg.lstsq(design[used], sizes[used])[0]


def _related(predicted: np.ndarray, actual: np.ndarray, used: np.ndarray) -> bool:
    """Whether their ranks go together beyond chance."""
    first, second = (ranks_of(x[used]) - (used.sum() + 1) / 2 for x in (predicted, actual))
    return bool(first @ second > _SIGNIFICANT * np.sqrt(first @ first * second.var()))
