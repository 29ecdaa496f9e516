"""Each row's nearest rows, found a block at a time so that no n × n matrix is held."""

from collections.abc import Iterator

import torch
from torch import Tensor

from labelsieve.features.neighbours import nearest_in_blocks

MAX_ROWS_ON_GPU = 2_000_000
DISTANCES_AT_ONCE = 2**22
ROWS_AT_ONCE = 1024  # with a number for each class


def nearest(points: Tensor, count: int) -> Iterator[tuple[Tensor, Tensor]]:
    """For each block of rows: squared distances to the nearest other rows, and their indices."""
    if points.is_cuda and len(points) <= MAX_ROWS_ON_GPU:
        return on_device(points, min(count, len(points) - 1))
    return (
        (torch.from_numpy(squares).to(points), torch.from_numpy(others).to(points.device))
        for squares, others in nearest_in_blocks(points.detach().float().cpu().numpy(), count)
    )


def neighbourhoods(
    points: Tensor, labels: Tensor, count: int
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """For a few rows at a time: their labels, and the neighbours' squared distances and labels."""
    start = 0
    for distances, index in nearest(points, count):
        block = labels[start : (start := start + len(index))], distances, labels[index]
        yield from zip(*(values.split(ROWS_AT_ONCE) for values in block), strict=True)


def on_device(points: Tensor, count: int) -> Iterator[tuple[Tensor, Tensor]]:
    """An exact search on the GPU, which the faiss-cpu package cannot use."""
    points = points - points.mean(dim=0)  # far from the origin, the expansion below loses digits
    squares, rows = points.square().sum(dim=1), torch.arange(len(points), device=points.device)
    for block in rows.split(max(1, DISTANCES_AT_ONCE // len(points))):
        distances = torch.addmm(squares, points[block], points.T, alpha=-2)
        found = distances.scatter_(1, block[:, None], torch.inf).topk(count, largest=False)
        yield found.values + squares[block, None], found.indices


def tally(labels: Tensor, weights: Tensor, classes: int) -> Tensor:
    """For each row of neighbours' labels, the summed weight of each class."""
    return weights.new_zeros(len(labels), classes).scatter_add_(1, labels, weights)
