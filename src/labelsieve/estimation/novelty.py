"""How unlike the training rows a row is, by its distance from the means of small cells of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from labelsieve.features import Features
from labelsieve.learners.ensemble import balanced_basis
from labelsieve.learners.terms import Hashed, in_chunks

FEWEST_IN_CELL = 5  # so that no row can be read from a mean
LOWEST = -20.0  # the novelty of a row that lies on a cell's mean
_MOST_NUMBERS, _MOST_CELLS = 2**19, 2400  # in all means; the cells
_WIDE, _WIDEST = 64, 1024  # a block that is compared by angle; all of them, folded
_PRIOR_ROWS = 8  # the weight of the usual radius in a cell's own
_PRIOR_SCATTER, _RIDGE = 30, 0.1  # likewise of the usual scatter in a stratum's; of a sphere
_NEAR = 1e-3  # a squared distance that counts as none, where the total variance is 1


@dataclass(frozen=True)
class Space:
    """Rows as points: table columns as they are, and embeddings as a direction and a length."""

    narrow: dict[str, float]  # each block's scale
    wide: dict[str, float]
    words: list[str]  # sparse blocks, which serve where no encoder read the texts

    @classmethod
    def of(cls, features: Features) -> Self:
        scales = balanced_basis(features, list(features.dense)).scales
        wide = [k for k in scales if k != "table" and features.dense[k].shape[1] >= _WIDE]
        encoded = any(key.startswith("text") for key in scales)
        return cls(
            {key: scale for key, scale in scales.items() if key not in wide},
            {key: scales[key] for key in wide},
            [key for key in features.sparse if not (encoded or key.startswith("chars:"))],
        )

    def points(self, features: Features) -> tuple[np.ndarray, int]:
        """And the column from which they hold a direction."""
        narrow, wide = (
            [features.dense[key] * np.float32(scale) for key, scale in blocks.items()]
            for blocks in (self.narrow, self.wide)
        )
        if self.words:
            wide.append(Hashed(self.words).expand(features, slice(None)))
        if not wide:
            return (points := _folded(np.hstack(narrow))), points.shape[1]
        joined = _folded(np.hstack(wide))
        lengths = np.linalg.norm(joined, axis=1, keepdims=True)
        first = _folded(np.hstack([*narrow, np.log(lengths + 0.1)]))
        return np.hstack([first, joined / (lengths + 1e-9)], dtype=np.float32), first.shape[1]


@dataclass(frozen=True)
class Cells:
    """Each holds rows of one stratum, such as a class. Strata too small for a cell share -1."""

    means: np.ndarray
    radii: np.ndarray  # squared
    strata: np.ndarray  # those of one stratum lie together
    metrics: np.ndarray | None  # for a narrow table: a matrix for each stratum, in that order

    @classmethod
    def of(cls, points: np.ndarray, direction: int, strata: np.ndarray, size: int) -> Self:
        """Of at least `size` points each. `direction` is as `Space.points` gives it."""
        strata = np.where(np.bincount(strata + 1)[strata + 1] >= size, strata, -1)
        waiting = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
        members = []
        while waiting:
            if len(rows := waiting.pop()) >= 2 * size:
                waiting += [rows[half] for half in _halves(points[rows], size)]
            elif len(rows) >= size:
                members.append(rows)
        sizes, rows = np.array([*map(len, members)]), np.concatenate(members)
        cells = np.arange(len(sizes)).repeat(sizes)
        shares = (1 / sizes[cells]).astype(np.float32), (cells, rows)
        means = sparse.csr_array(shares, (len(sizes), len(points))) @ points
        means[:, direction:] /= np.linalg.norm(means[:, direction:], axis=1, keepdims=True) + 1e-9
        offsets, own = points[rows] - means[cells], strata[[one[0] for one in members]]
        metrics, parts = None, np.flatnonzero(np.diff(own[cells])) + 1
        if direction == points.shape[1] < _WIDE and len(parts) * direction**2 < _MOST_NUMBERS / 2:
            metrics = _metrics(by_stratum := np.split(offsets, parts))
            offsets = np.vstack([*map(np.matmul, by_stratum, metrics)])
        squares = np.bincount(cells, (offsets**2).sum(axis=1))
        usual = squares.sum() / (sizes - 1).sum() + _NEAR
        radii = ((squares + _PRIOR_ROWS * usual) / (sizes - 1 + _PRIOR_ROWS)).astype(np.float32)
        return cls(means.clip(-6e4, 6e4).astype(np.float16), radii, own, metrics)

    def scores(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's novelty, and the stratum of its nearest cell.

        A point is novel if it is far from that cell for the cell's radius, and hardly nearer to it
        than to another stratum's.
        """
        novelty, nearest = np.empty(len(points)), np.empty(len(points), np.int32)
        for rows in in_chunks(len(points), len(self.means)):
            squares = self._squares(points[rows]).clip(_NEAR)
            cell, least = squares.argmin(axis=1), squares.min(axis=1)
            other = np.where(self.strata == self.strata[cell, None], np.inf, squares).min(axis=1)
            between = np.where(np.isfinite(other), least / other, 1)
            if self.metrics is None:
                between *= self._ambiguity(points[rows])
            far = np.log(least * between / np.sqrt(self.radii[cell]))
            novelty[rows], nearest[rows] = np.where(least > _NEAR, far, LOWEST), self.strata[cell]
        return novelty, nearest

    def _ambiguity(self, points: np.ndarray) -> np.ndarray | float:
        """The same ratio by whole strata, since in many dimensions a few rows' mean is noisy."""
        parts = np.split(self.means.astype(np.float32), np.flatnonzero(np.diff(self.strata)) + 1)
        if len(parts) < 2:
            return 1.0
        squares = _squared_distances(points, np.array([part.mean(axis=0) for part in parts]))
        least, second = np.partition(squares.clip(_NEAR), 1, axis=1)[:, :2].T
        return least / second

    def _squares(self, points: np.ndarray) -> np.ndarray:
        means = self.means.astype(np.float32)
        if self.metrics is None:
            return _squared_distances(points, means)
        parts = zip(
            np.split(means, np.flatnonzero(np.diff(self.strata)) + 1), self.metrics, strict=True
        )
        return np.hstack(
            [_squared_distances(points @ metric, own @ metric) for own, metric in parts]
        )


def _squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1)


def _metrics(offsets: list[np.ndarray]) -> np.ndarray:
    """For each stratum, what whitens its rows' offsets from their cells' means."""
    scatters = np.array([one.T @ one for one in offsets], float)
    sizes, identity = np.array([*map(len, offsets)])[:, None, None], np.eye(scatters.shape[1])
    pooled = scatters.sum(axis=0) / sizes.sum() + _NEAR * identity / len(identity)
    own = (scatters + _PRIOR_SCATTER * pooled) / (sizes + _PRIOR_SCATTER)
    own += _RIDGE * own.diagonal(0, 1, 2).mean(axis=1)[:, None, None] * identity
    return np.linalg.cholesky(np.linalg.inv(own) * pooled.diagonal().mean()).astype(np.float32)


def cell_size(points: np.ndarray) -> int:
    """The least that keeps the cells within their bounds."""
    most = min(_MOST_CELLS, _MOST_NUMBERS // points.shape[1])
    return max(FEWEST_IN_CELL, -(-len(points) // most))


def _halves(points: np.ndarray, size: int) -> list[np.ndarray]:
    """Cut along the first principal axis, where that explains the most variance."""
    points = points - points.mean(axis=0)
    axis = points[np.einsum("ij,ij->i", points, points).argmax()]
    for _ in range(2):
        axis = points @ (axis / (np.abs(axis).max() + 1e-20)) @ points
    places = points @ (axis / (np.abs(axis).max() + 1e-20))
    order, cuts = np.argsort(places, kind="stable"), np.arange(size, len(points) - size + 1)
    explained = np.cumsum(places[order], dtype=float)[cuts - 1] ** 2 / cuts / (len(points) - cuts)
    return np.split(order, [cuts[explained.argmax()] if explained.any() else len(points) // 2])


def _folded(points: np.ndarray) -> np.ndarray:
    """Very many columns, summed into fewer with about the same distances."""
    if (width := points.shape[1]) <= _WIDEST:
        return points
    signs = np.where(np.sin(np.arange(width) ** 2.0) > 0, 1, -1).astype(np.float32)
    return points @ sparse.csr_array((signs, (np.arange(width), np.arange(width) % _WIDEST)))
