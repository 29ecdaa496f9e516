"""Each label as an ordinary value, a slip of units, a wild value or another row's label."""

import numpy as np
from scipy import optimize
from scipy.special import betaln, softmax

from labelsieve.tasks.regression.values import Warp

# A cause is an index into FACTORS: a slipped label is the truth times its factor.
OUTLIER, PLACEHOLDER = 0, 1
FACTORS = np.array([np.nan, np.nan, -1, 10, 100, 1e3, 1e6, 0.1, 0.01, 1e-3, 1e-6])
_SLIPS = np.arange(2, len(FACTORS))
_FITTED_ROWS, _ROUNDS = 4000, 8
# Of the ordinary values' t: the shift and slope of its log-scale, its peak, skew and log-freedom.
_SHAPE, _BOUNDS = (0.3, 1, 0, 0, 2), ((-1, 2), (0, 1.5), (-1.2, 1.2), (-0.8, 0.8), (1.6, 3.4))
# Raised to these, a cause lives on its clear cases and cannot merely reshape the tails.
_POWERS = np.array([*[2.0] * (len(_SLIPS) + 2), 1.1])[:, None]
_BY_CHANCE, _UNSEEN = 1.0, 0.02  # rows that any cause may fit, and that each is credited with


def fit_mixture(
    values: np.ndarray,
    used: np.ndarray,
    warp: Warp,
    centre: np.ndarray,
    log_spread: np.ndarray,
    least: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The log-odds of a gross error, its cause, the mended value, and ordinary values' spread.

    Ordinary values follow a skewed t about `centre`. That and the spreads are warped;
    `log_spread` need be right only up to a slope and a shift.
    """
    factors = np.append(1, FACTORS[_SLIPS])[:, None]
    warped, offsets = warp(values), warp(values / factors) - centre
    jacobians = np.log(warp.slope(values / factors) / np.abs(factors) / warp.slope(values))
    jacobians[1:, values == 0] = -np.inf
    rows = np.flatnonzero(used)[:: used.sum() // _FITTED_ROWS + 1]
    log_spread = log_spread - np.median(log_spread[rows])
    usual, middle = max(np.median(np.abs(offsets[0, rows])), least), np.median(warped[rows])
    width = max(2 * np.median(np.abs(warped[rows] - middle)), 3 * usual)
    wild = log_t(warped - middle, width, dof=1)
    others = np.quantile(warped[rows], (np.arange(30) + 0.5) / 30)[:, None]
    swapped = np.logaddexp.reduce(log_t(warped - others, width / 4, dof=30)) - np.log(len(others))

    def scales(shape: np.ndarray) -> np.ndarray:
        return np.maximum(usual * np.exp(shape[0] + shape[1] * log_spread), least)

    def ordinary(shape: np.ndarray, offsets: np.ndarray, scale: np.ndarray) -> np.ndarray:
        *_, peak, skew, log_dof = shape
        z = offsets / scale - peak
        return log_t(z / (1 + skew * np.sign(z)), 1, np.exp(log_dof)) - np.log(scale)

    def joint(at: np.ndarray | slice) -> np.ndarray:
        near = ordinary(shape, offsets[:, at], scales(shape)[at]) + jacobians[:, at]
        return np.vstack([near, wild[at], swapped[at]]) + np.log(counts)[:, None]

    def cost(shape: np.ndarray, weights: np.ndarray) -> float:
        return -weights @ ordinary(shape, offsets[0, rows], scales(shape)[rows]) / len(rows)

    shape = np.array(_SHAPE)
    counts = len(rows) * np.array([1, *[0.002] * len(_SLIPS), 0.01, 0.05])
    for _ in range(_ROUNDS):
        shares = softmax(joint(rows), axis=0)
        counts = np.maximum((shares**_POWERS).sum(axis=1) - _BY_CHANCE, _UNSEEN)
        counts[0] = len(rows) - counts[1:].sum()
        shape = optimize.minimize(cost, shape, shares[0], bounds=_BOUNDS, options={"maxiter": 5}).x
    logs, spread = joint(slice(None)), scales(shape) * np.sqrt(1 + 2 / np.exp(shape[-1]))
    cause = np.append(_SLIPS, [OUTLIER, OUTLIER])[logs[1:].argmax(axis=0)]
    mended = np.where(cause == OUTLIER, warp.back(centre), values / FACTORS[cause])
    return np.logaddexp.reduce(logs[1:]) - logs[0], cause, mended, spread


def log_t(offsets: np.ndarray, scale: np.ndarray | float, dof: float) -> np.ndarray:
    constant = betaln(0.5, dof / 2) + np.log(scale * np.sqrt(dof))
    return -(dof + 1) / 2 * np.log1p((offsets / scale) ** 2 / dof) - constant
