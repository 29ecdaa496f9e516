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
# Of the ordinary values' t: shift, log-scale below and above, power of the spread, log-freedom.
_SHAPE, _BOUNDS = (0, 0.3, 0.3, 1, 2), ((-1.5, 1.5), (-1, 2), (-1, 2), (0, 1.5), (1.6, 3.4))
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

    `centre` and the spreads are warped; `log_spread` need be right only up to a slope and shift.
    """
    factors = np.append(1, FACTORS[_SLIPS])[:, None]
    warped, offsets = warp(values), warp(values / factors) - centre
    jacobians = np.log(warp.slope(values / factors) / np.abs(factors) / warp.slope(values))
    jacobians[1:, values == 0] = -np.inf
    rows = np.flatnonzero(used)[:: used.sum() // _FITTED_ROWS + 1]
    log_spread = log_spread - np.median(log_spread[rows])
    usual, middle = max(np.median(np.abs(offsets[0, rows])), least), np.median(warped[rows])
    width = max(2 * np.median(np.abs(warped[rows] - middle)), 3 * usual)
    wild = _log_t((warped - middle) / width, 1) - np.log(width)
    marks = np.quantile(warped[rows], (np.arange(30) + 0.5) / 30)[:, None]
    swapped = np.logaddexp.reduce(_log_t(4 * (warped - marks) / width, 30)) - np.log(7.5 * width)

    def scales(shape: np.ndarray) -> np.ndarray:
        return np.maximum(usual * np.exp(shape[3] * log_spread), least / np.exp(shape[1:3]).mean())

    def ordinary(shape: np.ndarray, offsets: np.ndarray, scale: np.ndarray) -> np.ndarray:
        z, sides = offsets / scale - shape[0], np.exp(shape[1:3])
        return _log_t(z / np.where(z < 0, *sides), np.exp(shape[4])) - np.log(scale * sides.mean())

    def joint(at: np.ndarray | slice) -> np.ndarray:
        near = ordinary(shape, offsets[:, at], scales(shape)[at]) + jacobians[:, at]
        return np.vstack([near, wild[at], swapped[at]]) + np.log(counts)[:, None]

    def cost(shape: np.ndarray, weights: np.ndarray) -> float:
        return -weights @ ordinary(shape, offsets[0, rows], scales(shape)[rows]) / len(rows)

    shape, counts = np.array(_SHAPE), len(rows) * np.array([1, *[0.002] * len(_SLIPS), 0.01, 0.05])
    for _ in range(_ROUNDS):
        shares = softmax(joint(rows), axis=0)
        counts = np.maximum((shares**_POWERS).sum(axis=1) - _BY_CHANCE, _UNSEEN)
        counts[0] = len(rows) - counts[1:].sum()
        shape = optimize.minimize(cost, shape, shares[0], bounds=_BOUNDS, options={"maxiter": 5}).x
    logs = joint(slice(None))
    cause = np.append(_SLIPS, [OUTLIER, OUTLIER])[logs[1:].argmax(axis=0)]
    mended = np.where(cause == OUTLIER, warp.back(centre), values / FACTORS[cause])
    spread = scales(shape) * np.exp(shape[1:3]).mean() * np.sqrt(1 + 2 / np.exp(shape[4]))
    return np.logaddexp.reduce(logs[1:]) - logs[0], cause, mended, spread


def _log_t(z: np.ndarray, dof: float) -> np.ndarray:
    constant = betaln(0.5, dof / 2) + np.log(dof) / 2
    return -(dof + 1) / 2 * np.log1p(z**2 / dof) - constant
