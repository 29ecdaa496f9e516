"""Rows that fit no class: far from all other rows, and from those that share their label."""

import numpy as np

from labelsieve.features import Features
from labelsieve.learners.ensemble import balanced_basis
from labelsieve.learners.terms import in_chunks
from labelsieve.learners.threads import in_parallel

_REFERENCE_ROWS = 512
_NEIGHBOUR = 5
_FENCE = 3.0  # interquartile ranges above the upper quartile
_MIN_ROWS = 30


def find_outliers(
    features: Features, codes: np.ndarray, readable: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Positions, the farthest first. A small class is not an outlier for being far from others."""
    rows = np.flatnonzero(readable)
    if not features.dense or len(rows) < _MIN_ROWS:
        return np.empty(0, np.int64)
    basis = balanced_basis(features, list(features.dense))
    reference = basis.joined(features, rng.permutation(rows)[:_REFERENCE_ROWS])
    slopes, lengths = -2 * reference.T, (reference**2).sum(axis=1)

    def distance(part: slice) -> np.ndarray:
        """Only one distance is wanted, which is twice as quick to find as the nearest rows."""
        points = basis.joined(features, rows[part])
        squares = points @ slopes
        squares += lengths
        squares.partition(_NEIGHBOUR, axis=1)  # the row itself may be one
        return np.sqrt((squares[:, _NEIGHBOUR] + np.einsum("ij,ij->i", points, points)).clip(0))

    distances = np.concatenate(in_parallel(distance, list(in_chunks(len(rows), 2048))))

    # Where most rows repeat one another the quartiles meet, so the fence has a floor.
    far = distances > max(_fence(distances), 0.5)
    for code in np.unique(codes[rows[far]]):
        members = codes[rows] == code
        far[members] &= distances[members] > _fence(distances[members])
    return rows[far][np.argsort(-distances[far], kind="stable")]


def _fence(values: np.ndarray) -> float:
    lower, upper = np.quantile(values, [0.25, 0.75])
    return float(upper + _FENCE * (upper - lower))
