"""The one search for nearest neighbours, by Euclidean distance."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from labelsieve._utils.hardware import openmp_library

MAX_EXACT_ROWS = 60_000  # exact search takes time in the square of the rows
_CELLS_SEARCHED = 16
_QUERIES_AT_ONCE = 4096

Found = tuple[np.ndarray, np.ndarray]  # squared distances and positions, the nearest first


def nearest(points: Any, count: int, queries: np.ndarray | None = None) -> Found:
    """Each query's nearest points or, without queries, each point's nearest other points.

    There are fewer than `count` where the points run out.
    """
    if sparse.issparse(points):  # which faiss cannot hold
        from sklearn import config_context
        from sklearn.neighbors import NearestNeighbors

        with config_context(working_memory=64):
            distances, others = NearestNeighbors().fit(points).kneighbors(queries, count)
        return distances**2, others
    if queries is None:
        squares, others = zip(*nearest_in_blocks(points, count), strict=True)
        return np.concatenate(squares), np.concatenate(others)
    with openmp_library("faiss") as faiss:
        return faiss.knn(queries, points, min(int(count), len(points)))


def nearest_in_blocks(points: np.ndarray, count: int) -> Iterator[Found]:
    """`nearest` for a block of points at a time. Among very many it is approximate."""
    # Far from the origin, distances lose digits.
    points = np.ascontiguousarray(points - points.mean(axis=0), np.float32)
    count = min(count, len(points) - 1)
    index = _cell_index(points, count) if len(points) > MAX_EXACT_ROWS else None
    for rows in np.array_split(np.arange(len(points)), len(points) // _QUERIES_AT_ONCE + 1):
        if index is None:
            squares, others = nearest(points, count + 1, points[rows])
        else:
            with openmp_library("faiss"):
                squares, others = index.search(points[rows], count + 1)
            if (short := others[:, -1] < 0).any():  # their cells held too few points
                squares[short], others[short] = nearest(points, count + 1, points[rows[short]])
        # Among copies, the point itself need not come first, or at all.
        kept = (others == rows[:, None]).argsort(axis=1, kind="stable")[:, :count]
        yield np.take_along_axis(squares, kept, 1), np.take_along_axis(others, kept, 1)


def _cell_index(points: np.ndarray, count: int) -> Any:
    """Searches only the few k-means cells that are nearest to a query."""
    (rows, width), cells = points.shape, math.isqrt(4 * len(points))
    with openmp_library("faiss") as faiss:
        index = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, cells)
        index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 40
        index.nprobe = max(_CELLS_SEARCHED, math.ceil(4 * count * cells / rows))
        index.train(points)
        index.add(points)
    return index
