"""Each row's nearest rows, found a block at a time so that no n × n matrix is held."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from labelsieve._utils.hardware import openmp_library

DISTANCES_AT_ONCE = 2**22
MAX_EXACT_ROWS = 60_000  # exact search takes time in the square of the rows
MAX_EXACT_ROWS_ON_GPU = 2_000_000
_CELLS_SEARCHED = 16
_QUERIES_AT_ONCE = 4096

Found = tuple[Tensor, Tensor]


def nearest(points: Tensor, count: int) -> Iterator[Found]:
    """For each block of rows: squared distances to the nearest other rows, and their indices.

    Among very many rows the search is approximate.
    """
    points = points - points.mean(dim=0)  # far from the origin, the expansion below loses digits
    count = min(count, len(points) - 1)
    if len(points) > (MAX_EXACT_ROWS_ON_GPU if points.is_cuda else MAX_EXACT_ROWS):
        return _approximate(points, count)
    return _exact(points, torch.arange(len(points), device=points.device), count)


def _exact(points: Tensor, rows: Tensor, count: int) -> Iterator[Found]:
    squares = points.square().sum(dim=1)
    for block in rows.split(max(1, DISTANCES_AT_ONCE // len(points))):
        distances = torch.addmm(squares, points[block], points.T, alpha=-2)
        found = distances.scatter_(1, block[:, None], torch.inf).topk(count, largest=False)
        yield found.values + squares[block, None], found.indices


def _approximate(points: Tensor, count: int) -> Iterator[Found]:
    """Among the rows in the few k-means cells that are nearest to each row."""
    held = points.detach().float().cpu().contiguous()
    rows, cells = len(held), math.isqrt(4 * len(held))
    with openmp_library("faiss") as faiss:
        index = faiss.IndexIVFFlat(faiss.IndexFlatL2(held.shape[1]), held.shape[1], cells)
        index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 40
        index.nprobe = max(_CELLS_SEARCHED, math.ceil(4 * count * cells / rows))
        index.train(held.numpy())
        index.add(held.numpy())
    for block in torch.arange(rows).split(_QUERIES_AT_ONCE):
        with openmp_library("faiss"):
            distances, others = map(torch.from_numpy, index.search(held[block].numpy(), count + 1))
        # Among copies, the row itself need not come first, or at all.
        kept = (others == block[:, None]).int().argsort(dim=1, stable=True)[:, :count]
        distances, others = distances.gather(1, kept), others.gather(1, kept)
        short = (others < 0).any(dim=1)  # their cells held too few rows
        if short.any():
            found = zip(*_exact(held, block[short], count), strict=True)
            distances[short], others[short] = map(torch.cat, found)
        yield distances.to(points), others.to(points.device)


def tally(labels: Tensor, weights: Tensor, classes: int) -> Tensor:
    """For each row of neighbours' labels, the summed weight of each class."""
    return weights.new_zeros(len(labels), classes).scatter_add_(1, labels, weights)
