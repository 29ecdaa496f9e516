"""What each row's nearest labelled rows say, with no model between them."""

import numpy as np

from labelsieve.features import Features
from labelsieve.learners.ensemble import balanced_basis
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.terms import in_chunks
from labelsieve.learners.threads import in_parallel

_MAX_ROWS, _SAMPLE = 10_000, 3000  # the search is quadratic
_ROWS_PER_CLASS = 20  # in a sample, for a row to have neighbours of its class
_BARRED = 1e3  # a squared distance far beyond any real one
_WEIGHTS = 1 / np.arange(2, 22)  # by rank
MOST_AGAINST = _WEIGHTS.sum()


def neighbour_doubts(
    features: Features, labels: GivenLabels, groups: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """How many neighbours disagree, how far they are, and how much further the row's class is.

    A large set gets them for a sample, and NaN for its other labelled rows.
    """
    count = len(labels.labelled)
    too_many = count > _MAX_ROWS and labels.classes * _ROWS_PER_CLASS > _SAMPLE
    if not features.dense or count <= 2 * len(_WEIGHTS) or too_many:
        return {}
    chosen = np.sort(rng.permutation(count)[: _SAMPLE if count > _MAX_ROWS else None])
    rows = labels.labelled[chosen]
    points = balanced_basis(features, list(features.dense)).joined(features, rows)
    points = points - points.mean(axis=0)
    codes, groups, lengths = labels.codes[rows], groups[rows], (points**2).sum(axis=1)
    # Not `features.neighbours`: faiss cannot bar a row's group, needs a second pass for its class,
    # and settles ties, which tables of categories are full of, by the order of the file.
    against, near, own = np.empty((3, len(rows)))
    slopes = -2 * points.T

    def search(part: slice) -> None:
        squares = points[part] @ slopes
        squares += lengths
        squares += lengths[part, None]
        squares[groups[part, None] == groups] = _BARRED
        nearest = np.argpartition(squares, len(_WEIGHTS), axis=1)[:, : len(_WEIGHTS)]
        distances = np.take_along_axis(squares, nearest, axis=1)
        nearest = np.take_along_axis(nearest, distances.argsort(axis=1), axis=1)
        distances, agreeing = np.sort(distances, axis=1), codes[nearest] == codes[part, None]
        against[part] = ~agreeing @ _WEIGHTS
        near[part], own[part] = distances[:, :3].mean(axis=1), _three_nearest(distances, agreeing)
        far = np.flatnonzero(agreeing.sum(axis=1) < 3)  # only these need all rows searched
        own[part][far] = _three_nearest(squares[far], codes[part][far, None] == codes)

    in_parallel(search, list(in_chunks(len(rows), 4 * len(rows))))  # small, to stay in the cache
    unvouched = own > _BARRED / 4  # its class lies within its own group, so no row could agree
    near, own = np.log(np.array([near, own]).clip(0, 20) + 0.1 * np.median(near).clip(1e-3))
    doubts = np.full((3, count), np.nan)
    doubts[:, chosen] = against, near, own - near
    doubts[:, chosen[unvouched]] = np.median(doubts[:, chosen], axis=1, keepdims=True)
    return dict(zip(("neighbours", "remoteness", "class remoteness"), doubts, strict=True))


def _three_nearest(squares: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    return np.partition(np.where(allowed, squares, _BARRED), 2, axis=1)[:, :3].mean(axis=1)
