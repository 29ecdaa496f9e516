"""Working within each given class: going through its rows, and drawing some of them."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from labelsieve.methods.parts.selection import ranks_in_classes
from labelsieve.training import Rows


def class_parts(labels: Tensor, most: float = math.inf) -> Iterator[Tensor]:
    """The rows of each class that has any. One of more than `most` comes in random equal parts."""
    for rows in labels.argsort(stable=True).split(labels.unique(return_counts=True)[1].tolist()):
        if len(rows) > most:
            shuffled = rows[torch.randperm(len(rows), device=rows.device)]
            yield from shuffled.tensor_split(math.ceil(len(rows) / most))
        else:
            yield rows


def even_chances(labels: Tensor, among: Tensor) -> Tensor:
    """Each row's chance, if a class is drawn evenly and then one of its rows in the mask."""
    sizes = torch.zeros(int(labels.max()) + 1, device=labels.device)
    chances = among / sizes.index_add_(0, labels, among.float())[labels].clamp(min=1)
    return chances / chances.sum()


def other_classes(labels: Tensor, allowed: Tensor) -> Tensor:
    """For each label, another of the sorted classes `allowed`; itself if it is the only one."""
    steps = torch.randint_like(labels, 1, max(2, len(allowed)))
    return allowed[(torch.searchsorted(allowed, labels) + steps) % len(allowed)]


class ClassDraws:
    """Random rows of given classes, from those in the mask `among`. Make one for each epoch."""

    def __init__(self, rows: Rows, among: Tensor | None = None) -> None:
        order = torch.randperm(len(rows), device=rows.labels.device)
        order = order if among is None else order[among[order]]
        self.order = order[rows.labels[order].argsort(stable=True)]
        self.sizes = torch.bincount(rows.labels[order], minlength=rows.classes)
        self.starts = self.sizes.cumsum(0) - self.sizes

    def draw(self, labels: Tensor, count: int = 1) -> Tensor:
        """`count` × labels. No row comes twice while its class, which must have one, has others."""
        turns = torch.arange(count, device=labels.device)[:, None]
        places = count * ranks_in_classes(labels, labels) + turns
        places += torch.randint_like(self.sizes, 2**31)[labels]
        return self.order[self.starts[labels] + places % self.sizes[labels]]
