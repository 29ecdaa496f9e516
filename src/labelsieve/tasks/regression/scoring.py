"""Each label's odds of being wrong, and a belief about how many are.

Gross errors show in the residuals. Everyday scatter does not: any share of the residuals may be
the labels' own noise or may be what the inputs fail to explain, so the belief spans both.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, logit, softmax, stdtr

from labelsieve._utils.effort import Effort
from labelsieve.estimation.rates import RATES, ROOT_EDGES, ErrorModel
from labelsieve.features import Features
from labelsieve.tasks.regression.fitting import Regressors
from labelsieve.tasks.regression.mixture import OUTLIER
from labelsieve.tasks.regression.residuals import SURE, Residuals, fit_residuals
from labelsieve.tasks.regression.values import SHORT_SCALE

_DOF = 6  # of the t that everyday noise follows
_SHARES = np.linspace(0.05, 0.85, 9)  # of the residual variance that may be everyday noise
_USUAL_RATE = 0.15  # of everyday errors, if any: a tolerance is set so that some labels pass it
_NOISY, _NOISY_RATINGS = 0.35, 0.9  # the chance that there is any everyday noise
_OTHER_FAULT = 0.03  # a share of gross errors that halves the first: most sets have one fault
_UNSEEN = 0.15  # the chance of errors that follow the inputs and leave no residual
_DISPUTED = 0.3  # the least chance of error for a flag, where there may well be no noise
_STRAY = 2.0  # and its least distance from the prediction, in spreads
_LONG_TAIL = 4.0  # in log-odds; a milder gross error may be a real value from a long tail
_PARTS = np.array([0, 0.8, 1, 1, 1.2])  # of those milder ones that are errors
_LEAST_HIDDEN, _VISIBLE_RATE = 0.2, 0.03  # a hidden bias's weight, which grows below this rate


@dataclass(frozen=True)
class Scores:
    error_model: ErrorModel
    disputed: np.ndarray
    conclusive: bool
    spread: np.ndarray  # of right labels about the prediction
    kept: dict[str, np.ndarray]  # by row, for `learn`


def score(
    features: Features,
    values: np.ndarray,
    trusted: np.ndarray,
    groups: np.ndarray,
    tolerance: float,
    rng: np.random.Generator,
    effort: Effort,
    predictions: np.ndarray | None = None,
) -> Scores:
    """`predictions`, if given, are out of sample and finite. At least one row has a label."""
    fitted = fit_residuals(
        values, trusted, partial(Regressors, features, groups, rng, effort), predictions
    )
    return judge(fitted, values, trusted, tolerance)


def judge(fitted: Residuals, values: np.ndarray, trusted: np.ndarray, tolerance: float) -> Scores:
    labelled, spread = np.isfinite(values), fitted.spread
    doubted = labelled & ~trusted
    far = np.abs(values - fitted.mended) > tolerance
    gross = np.where(far, fitted.gross, np.minimum(fitted.gross, 0) - SURE / 2)
    residual = fitted.surprise.clip(-6, 6) * spread
    # Where the spread is wider than usual, the excess is taken to be mostly real.
    own = np.minimum(np.median(spread[labelled]) / spread, 1) ** 1.5

    def noise(share: float) -> tuple[np.ndarray, np.ndarray]:
        """The mean and scatter of a label's noise, given its residual."""
        return share * own * residual, np.sqrt(share * own * (1 - share * own)) * spread

    rates = np.array([beyond(*noise(share), tolerance)[labelled].mean() for share in _SHARES])
    likely = softmax(2 * np.log(rates + 1e-300) - (rates / _USUAL_RATE) ** 2)
    pull, scatter = noise(likely @ _SHARES)
    # A flexible model learns a bias that follows the inputs, but a linear one may miss it.
    hidden = beyond(residual + fitted.bend, np.hypot(scatter, 0.4 * tolerance), tolerance)
    hidden *= min(1, likely @ rates / hidden.mean())
    weight = max(_LEAST_HIDDEN, 1 - likely @ rates / _VISIBLE_RATE)
    everyday = (1 - weight) * beyond(pull, scatter, tolerance) + weight * hidden
    odds = np.where(doubted, either(gross, everyday), -np.inf)

    # People's ratings nearly always scatter, and a tolerance of a step or more expects them to.
    levels, counts = np.unique(values[labelled & (gross <= 0)], return_counts=True)
    rated = 2 < len(levels) <= SHORT_SCALE and tolerance >= np.median(np.diff(levels))
    rated &= counts.min(initial=len(values)) > 2 + len(values) / 1000  # counts tail off instead
    weights = _belief(gross[doubted], rates, likely, rated)
    blatant = labelled & (gross > 0)
    suggested = np.where(blatant, fitted.mended, fitted.predicted)
    model = ErrorModel.of(odds, weights, central=True)
    # With a tolerance far below the spread, every label may be wrong and none stands out.
    stray = (model.probabilities() > _DISPUTED) & (np.abs(fitted.surprise) > _STRAY)
    disputed = blatant | (fitted.conclusive & (rated | stray))
    disputed &= doubted & (np.abs(values - suggested) > tolerance)
    cause = np.where(blatant, fitted.cause, OUTLIER).astype(np.int8)
    kept = {"odds": odds, "gross": gross, "cause": cause, "suggested": suggested}
    kept |= {"pull": pull, "scatter": scatter, "bend": fitted.bend, "predicted": fitted.predicted}
    return Scores(model, disputed, fitted.conclusive, spread, kept)


def _belief(gross: np.ndarray, rates: np.ndarray, likely: np.ndarray, rated: bool) -> np.ndarray:
    """The chance of each of RATES: gross errors alone, with everyday `rates`, or with unseen."""
    rows, chances = max(len(gross), 1), expit(gross)
    seen, clear = chances.sum() / rows, expit(gross - _LONG_TAIL).sum() / rows
    blur = np.sqrt(chances @ (1 - chances) + 0.25) / rows
    noisy = _NOISY_RATINGS if rated else _NOISY / (1 + (clear / _OTHER_FAULT) ** 2)
    weights = (1 - noisy) * _around(clear + (seen - clear) * _PARTS, blur).mean(axis=0)
    both = np.maximum(clear + (1 - seen) * rates, seen)
    weights += noisy * likely @ _around(both, blur + rates / 5)
    unseen = np.diff(ROOT_EDGES**2) * np.exp(-RATES / _USUAL_RATE) * (min(clear, 0.9) <= RATES)
    return (1 - _UNSEEN) * weights + _UNSEEN * unseen / unseen.sum()


def beyond(mean: np.ndarray, scatter: np.ndarray, tolerance: float) -> np.ndarray:
    """The chance that a label's noise passes the tolerance."""
    scale = scatter * np.sqrt(1 - 2 / _DOF)
    return stdtr(_DOF, (np.array([mean, -mean]) - tolerance) / scale).sum(axis=0)


def either(gross: np.ndarray, everyday: np.ndarray) -> np.ndarray:
    """The log-odds of a gross error or an everyday one."""
    return np.logaddexp(gross, logit(everyday.clip(1e-9, 0.99))).clip(max=40)


def _around(rates: np.ndarray, blur: np.ndarray | float) -> np.ndarray:
    below = expit((ROOT_EDGES[1:-1, None] ** 2 - rates) / (0.6 * blur)).T
    return np.diff(below, prepend=0, append=1)
