"""How many masks are wrong, from their scores and those of masks with slips."""

import numpy as np
from scipy.special import expit, logsumexp
from scipy.stats import norm, t

from labelsieve.estimation.rates import CLEAN, RATES, ROOT_EDGES, binned

_OFFSET = 0.5  # before the logarithm, which makes the scores of right masks symmetric
_SPREAD = (0.43, 0.2)  # of theirs: the usual one, and how far its logarithm varies
_DEGREES_OF_FREEDOM = 4  # roughly drawn outlines give right masks a heavy tail
_EASE = (0.15, 0.08)  # how much higher than slips real errors score, and how far that varies
_NARROWER = 0.7  # real errors are seldom as slight, or as gross, as the extremes of the slips
_CLEAN = 0.3  # the chance, before any score is seen, that no mask is wrong
_HIDDEN = 0.15  # the chance of errors that hide among the right masks
_SPREADS, _EASES = np.linspace(-1, 3, 17), np.linspace(-2, 2, 5)  # in standard deviations


def belief(scores: np.ndarray, wrong_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log-odds of being wrong, but for a shift, and the chance of each of `RATES`.

    Scores start at 0. They are a mixture of Student's t and a normal, which the slips tell.
    """
    if not len(scores) or not len(wrong_scores):
        return scores, np.diff(ROOT_EDGES**2)
    own, made = (np.log(one.clip(0) + _OFFSET) for one in (scores, wrong_scores))
    places, counts = (one.reshape(-1, 4) for one in binned(own))
    places, counts = places.mean(axis=1), counts.sum(axis=1)
    centres = np.quantile(own, np.linspace(0.1, 0.6, 11))
    centre, wide, ease = (one.reshape(-1, 1) for one in np.meshgrid(centres, _SPREADS, _EASES))
    spread = _SPREAD[0] * np.exp(_SPREAD[1] * wide)
    upper, upper_spread = made.mean() + _EASE[0] + _EASE[1] * ease, max(_NARROWER * made.std(), 0.2)
    right = t.pdf(places, _DEGREES_OF_FREEDOM, centre, spread) + 1e-4
    wrong = norm.pdf(places, upper, upper_spread) + 1e-4
    # The shapes are only roughly right, so that ever more rows would make the rate too sure.
    weights = counts * min(1, 300 / len(own))
    fits = np.stack([np.log(rate * wrong + (1 - rate) * right) @ weights for rate in RATES])
    fits -= (wide**2 + ease**2).ravel() / 2
    prior = (1 - _CLEAN) / len(RATES) + _CLEAN * (RATES < CLEAN) / np.sum(RATES < CLEAN)
    fits += np.log(prior)[:, None]
    best = logsumexp(fits, axis=0).argmax()
    slope = max((upper[best, 0] - centre[best, 0]) / spread[best, 0] ** 2, 1)
    chances = np.exp(logsumexp(fits, axis=1) - logsumexp(fits))
    roots = RATES[:, None] ** 0.5
    blur = expit((ROOT_EDGES[1:-1] - roots) / (0.003 + 0.03 * roots))
    chances = chances @ np.diff(blur, axis=1, prepend=0, append=1)
    # The more the right masks' scores overlap those of slips, the more errors can hide there.
    hidden = 0.01 + 0.4 * np.mean(made < centre[best, 0] + 2 * spread[best, 0])
    more = (RATES[:, None] <= RATES) * (RATES[:, None] + hidden >= RATES) * np.diff(ROOT_EDGES**2)
    more /= more.sum(axis=1, keepdims=True)
    return slope * own, (1 - _HIDDEN) * chances + _HIDDEN * chances @ more
