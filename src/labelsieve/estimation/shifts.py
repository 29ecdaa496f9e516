"""Whether a batch differs from a reference sample, beyond chance and by enough to matter.

Sizes are effective ones: rows of one group are worth less than as many independent rows.
"""

import numpy as np
from scipy.special import gammaincc, ndtr, rel_entr

_SAME_ODDS = 1.5  # shares whose odds are closer than this count as the same
_SAME_MEAN = 0.2  # likewise means, in standard deviations
_LARGEST_GROUP = 20  # or a batch of nothing but copies would count as one row
_ROUNDING = 1e-3  # of a score, whose cells are stored in half precision


def effective_size(groups: np.ndarray) -> float:
    """Kish's, as if a group's rows were all the same."""
    sizes = np.unique(groups, return_counts=True)[1]
    return len(groups) ** 2 / max(float(sizes @ np.minimum(sizes, _LARGEST_GROUP)), 1)


def conformal_p_values(scores: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The chance of so high a score. `reference` holds rising out-of-sample scores."""
    return 1 - np.searchsorted(reference, scores - _ROUNDING) / (len(reference) + 1)


def share_rose(
    shares: np.ndarray, size: float, usual: np.ndarray, usual_size: float, odds: float = _SAME_ODDS
) -> np.ndarray:
    """One-sided p-values, by a G-test with Yates's correction, where the odds rose by `odds`."""
    notable = shares * (1 - usual) > odds * usual * (1 - shares)
    usual = np.minimum(usual + 0.5 / usual_size, 1)
    shares = np.maximum(notable * shares - 0.5 / size, usual)
    pooled = (size * shares + usual_size * usual) / (size + usual_size)
    halves = (
        rows * (rel_entr(own, pooled) + rel_entr(1 - own, (1 - pooled).clip(1e-300)))
        for own, rows in ((shares, size), (usual, usual_size))
    )
    return ndtr(-np.sqrt(2 * np.maximum(sum(halves), 0)))


def share_moved(
    shares: np.ndarray, size: float, usual: np.ndarray, usual_size: float
) -> np.ndarray:
    """Two-sided p-values."""
    fell = share_rose(1 - shares, size, 1 - usual, usual_size)
    return 2 * np.minimum(share_rose(shares, size, usual, usual_size), fell)


def tail_grew(p_values: np.ndarray, size: float, own: np.ndarray, usual_size: float) -> float:
    """The p-value of so many small conformal `p_values`, where the reference has its `own`.

    The statistic is the log-likelihood ratio if a tenth of the rows had p-values from Beta(0.4, 1).
    All share one reference, so their counts are Dirichlet-multinomial; a gamma with the same three
    moments stands for that.
    """

    def evidence(p: np.ndarray) -> np.ndarray:
        return np.log1p(0.12 * (p + 0.002) ** -0.6)

    usual = evidence(np.append(own, 1 / (len(own) + 1)))  # a new score may top them all
    spread, variance = usual.std() + 1e-3, 1 / size + 1 / usual_size
    excess = (evidence(p_values).mean() - usual.mean()) / spread
    if excess < _SAME_MEAN:
        return 1.0
    skew = np.mean(((usual - usual.mean()) / spread) ** 3) * variance * (variance + 1 / usual_size)
    shape = 4 / max(skew / variance**1.5, 0.01) ** 2
    return float(gammaincc(shape, shape + excess * np.sqrt(shape / variance)))
