"""Choosing the points that a kernel model measures similarity to."""

import numpy as np
from scipy import sparse

from labelsieve.features import Features
from labelsieve.learners.terms import Basis

_HARD_SHARE = 0.4
_MAX_POOL = 16_000


def choose_landmarks(
    features: Features,
    basis: Basis,
    training: np.ndarray,
    scores: np.ndarray | None,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Centres of small cells of rows, among those that a linear model's `scores` leave unsure.

    Landmarks near the boundaries between classes do the work of several times as many random ones.
    """
    pool = training
    if scores is not None and len(training) >= 6 * count:
        margins = top_margins(scores[training])
        pool = training[margins <= np.quantile(margins, _HARD_SHARE)]
    points = basis.joined(features, rng.permutation(pool)[:_MAX_POOL])
    seeds = points[:count]
    if len(points) == len(seeds):
        return seeds
    closeness = points @ seeds.T
    closeness -= np.einsum("ij,ij->i", seeds, seeds) / 2
    cells = np.unique(closeness.argmax(axis=1), return_inverse=True)[1]
    shares = (1 / np.bincount(cells)[cells]).astype(np.float32)
    return sparse.csr_matrix((shares, (cells, np.arange(len(cells))))) @ points


def top_margins(scores: np.ndarray) -> np.ndarray:
    """How far each row's best class is ahead of its second."""
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return best - second
