"""A belief about the noise rate, and what it makes of each label's chance of being wrong."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import expit, logit

ROOT_EDGES = np.linspace(0, 1, 401)  # rates are binned by their square roots: finely near zero
RATES = ((ROOT_EDGES[1:] + ROOT_EDGES[:-1]) / 2) ** 2
CLEAN = 0.0036  # a rate that counts as none: published labels hold a few errors too
_HELD, _PRICE_OF_WIDTH = (0.795, 0.925), 1.4
_KNOTS = 256
_HIDDEN = 0.3  # the chance of errors on hard rows, where no noise is proved
_SUREST = 1e-9
_ROUGH_SCALE = 0.05  # in the square root of a rate that no calibrator vouches for


class Estimate(NamedTuple):
    """A share, and its 90% interval."""

    estimate: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high


@dataclass(frozen=True)
class ErrorModel:
    """Labels are wrong with log-odds `odds` plus one unknown shift, common to all."""

    odds: np.ndarray  # by row; -inf where there is no label to doubt
    shifts: np.ndarray  # rising
    weights: np.ndarray  # the chance of each shift
    blind: bool | np.ndarray = False  # the audit may have seen nothing of the truth
    central: bool | np.ndarray = False  # its intervals cut 5% from each end; see `estimate_of`

    @classmethod
    def of(
        cls, odds: np.ndarray, weights: np.ndarray, rates: np.ndarray = RATES, central: bool = False
    ) -> ErrorModel:
        """`weights` are the chances of `rates`, as shares of the doubted labels."""
        return cls(
            odds,
            shifts_for(odds[np.isfinite(odds)], rates),
            weights / weights.sum(),
            central=central,
        )

    @classmethod
    def around(cls, errors: np.ndarray, doubted: np.ndarray) -> ErrorModel:
        """A wide belief about a count that was made in some other way."""
        root = np.sqrt(errors[doubted].sum() / max(doubted.sum(), 1))
        weights = np.diff(expit((ROOT_EDGES[1:-1] - root) / _ROUGH_SCALE), prepend=0, append=1)
        return cls.of(np.where(doubted, logit(errors.clip(1e-4, 1 - 1e-4)), -np.inf), weights)

    def widened(self) -> ErrorModel:
        """With even odds that any rate is as likely as any other."""
        return replace(self, weights=(self.weights + np.diff(ROOT_EDGES**2)) / 2, blind=True)

    def lowered(self) -> ErrorModel:
        """With the rate most likely only an upper limit, and any rate below it as likely."""
        below = np.cumsum((self.weights / ROOT_EDGES[1:] ** 2)[::-1])[::-1] * np.diff(ROOT_EDGES**2)
        return replace(self, weights=0.25 * self.weights + 0.75 * below)

    @property
    def noisy(self) -> float:
        """The chance that the set is not clean."""
        return float(self.weights @ (RATES > CLEAN))

    def rate(self, errors: np.ndarray, labelled: np.ndarray, conclusive: bool = True) -> Estimate:
        """The share of the `labelled` rows that are wrong, each with its chance in `errors`."""
        if not labelled.any():
            return Estimate(0.0, 0.0, 1.0)
        if not conclusive:
            return Estimate(0.0, 0.0, float(np.isfinite(self.odds)[labelled].mean()))
        centre, rates = float(errors[labelled].mean()), self.counts() / labelled.sum()
        rate = estimate_of(centre, rates, self.weights, bool(self.central))
        return rate if rate.low > CLEAN else rate._replace(low=0.0)

    def counts(self) -> np.ndarray:
        """The expected number of wrong labels under each shift."""
        knots, sizes = binned(self.odds[np.isfinite(self.odds)])
        return expit(self.shifts[:, None] + knots) @ sizes

    def probabilities(self) -> np.ndarray:
        """That each label is wrong. None is surer than the belief that the set is noisy at all."""
        doubted, chances = np.isfinite(self.odds), np.zeros(len(self.odds))
        knots, _ = binned(self.odds[doubted])
        curve = (self.weights @ expit(self.shifts[:, None] + knots)).clip(_SUREST, 1 - _SUREST)
        chances[doubted] = expit(np.interp(self.odds[doubted], knots, logit(curve)))
        return chances


def rate_weights(seen: float, proof: float, disputed: float) -> np.ndarray:
    """Slips on easy rows can be counted. Errors on hard rows, up to all `disputed`, cannot.

    The chances of `RATES`, given the share `seen` to be wrong. A `proof` above 1 shows noise.
    """

    def near(rate: float, scale: float) -> np.ndarray:
        return np.diff(expit((ROOT_EDGES[1:-1] - rate**0.5) / scale), prepend=0, append=1)

    def between(low: float, high: float) -> np.ndarray:
        weights = np.diff(ROOT_EDGES**2) * (low <= RATES) * expit((high - RATES) / 0.03)
        return weights / (weights.sum() + 1e-300)

    unseen, proved = between(0.3 * disputed, 1.3 * disputed), expit(6 * (proof - 1))
    if_proved = 0.8 * near(0.9 * seen, 0.03) + 0.2 * between(seen, max(disputed, seen))
    if_not = (1 - _HIDDEN) * near(0, CLEAN**0.5 / 6) + _HIDDEN * unseen
    return proved * if_proved + (1 - proved) * if_not


def binned(odds: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Even knots that span the `odds`, and the weight nearest to each."""
    low, high = (odds.min(), odds.max() + 1e-6) if len(odds) else (0, 1)
    places = np.rint((odds - low) / (high - low) * (_KNOTS - 1)).astype(int)
    return np.linspace(low, high, _KNOTS), np.bincount(places, weights, _KNOTS)


def shifts_for(odds: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """What to add to all `odds`, for each of `rates` to be their mean chance."""
    knots, sizes = binned(odds)
    tried = np.linspace(-knots[-1] - 20, -knots[0] + 20, 2 * _KNOTS)
    reached = expit(tried[:, None] + knots) @ sizes / max(len(odds), 1)
    reached, rates = (logit(shares.clip(_SUREST, 1 - _SUREST)) for shares in (reached, rates))
    return np.interp(rates, reached, tried)


def estimate_of(
    centre: float, rates: np.ndarray, weights: np.ndarray, central: bool = False
) -> Estimate:
    """With the interval that holds the most weight for its width, stretched to the centre.

    A sharp belief can afford to hold more than 90% and a diffuse one holds less. Over sets that the
    calibrator has not seen, this covers nine in ten with less width than a fixed share would.
    Nothing shows that of a belief made in another way, which gets the `central` 90%.
    """
    levels = np.linspace(0.005, 0.995, 100)
    ends = np.interp(levels, (np.cumsum(weights) - weights / 2) / weights.sum(), rates)
    held = levels - levels[:, None]
    worth = held - _PRICE_OF_WIDTH * (ends - ends[:, None])
    worth[(held < _HELD[0]) | (held > _HELD[1])] = -np.inf
    low, high = ends[list(divmod(worth.argmax(), len(levels)))]
    low, high = np.interp([0.05, 0.95], levels, ends) if central else (low, high)
    return Estimate(centre, float(min(low, centre)), float(max(high, centre)))


def calibrate(scores: np.ndarray, count: float) -> np.ndarray:
    """Probabilities in the order of the log-odds `scores`, shifted to add up to `count`."""
    if not len(scores):
        return scores
    count = float(np.clip(count, 1e-9, len(scores) - 1e-6))
    shift = scipy.optimize.brentq(lambda s: expit(scores + s).sum() - count, -200, 200, xtol=1e-9)
    return expit(scores + shift)
