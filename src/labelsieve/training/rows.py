"""The rows that a run trains on, and batches of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from labelsieve.data.dataset import Votes
from labelsieve.training.augmentation import Augmentation, plain
from labelsieve.training.sources import Source

MIN_ROWS_TO_SPARE = 10
MIN_VALIDATION_ROWS = 20


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows, numbered from 0. Every tensor is on the training device."""

    source: Source
    positions: Tensor  # of each row in the source
    labels: Tensor  # int64, as given
    classes: int
    trusted: Tensor  # bool: the label is known to be right
    groups: Tensor  # int64: copies and rows of one group share a number
    confidences: Tensor | None = None  # the probability that each label is right, if known
    votes: Votes | None = None  # of several annotators, by position in the source

    @classmethod
    def of(
        cls,
        source: Source,
        labels: Tensor,
        classes: int,
        trusted: Tensor | None = None,
        groups: Tensor | None = None,
        confidences: Tensor | None = None,
    ) -> Rows:
        """The rows of `source` that have a label, which is to say one that is not negative."""
        positions = torch.arange(len(labels))
        trusted = torch.zeros(len(labels), dtype=torch.bool) if trusted is None else trusted
        groups = positions if groups is None else groups
        positions, labels, trusted, groups = (
            values.to(source.device) for values in (positions, labels, trusted, groups)
        )
        confidences = None if confidences is None else confidences.to(source.device)
        rows = cls(source, positions, labels, classes, trusted, groups, confidences)
        return rows.take(labels >= 0)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def are_images(self) -> bool:
        return len(self.source.shape) == 3

    @property
    def are_features(self) -> bool:
        return len(self.source.shape) == 1

    @property
    def are_tokens(self) -> bool:
        return not self.source.shape

    @cached_property
    def shares(self) -> Tensor:
        """Of each class among the given labels."""
        return torch.bincount(self.labels, minlength=self.classes) / len(self)

    def take(self, index: Tensor) -> Rows:
        return replace(
            self,
            positions=self.positions[index],
            labels=self.labels[index],
            trusted=self.trusted[index],
            groups=self.groups[index],
            confidences=None if self.confidences is None else self.confidences[index],
        )

    def batches(self, indices: Iterable[Tensor], augmentation: Augmentation) -> Iterator[Batch]:
        indices = list(indices)
        loaded = self.source.load(self.positions[index] for index in indices)
        for index, raw in zip(indices, loaded, strict=True):
            yield Batch(self, index, raw, augmentation)


class Batch:
    """Views are made when they are asked for, so that a method pays only for those it uses."""

    def __init__(self, rows: Rows, index: Tensor, raw: Tensor, augmentation: Augmentation) -> None:
        self.rows, self.index, self.raw, self.augmentation = rows, index, raw, augmentation
        self.y = rows.labels[index]

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def x(self) -> Tensor:
        """A weak view: the same one each time."""
        return self.weak()

    @cached_property
    def plain(self) -> Tensor:
        return plain(self.raw)

    @cached_property
    def trusted(self) -> Tensor:
        return self.rows.trusted[self.index]

    @cached_property
    def onehot(self) -> Tensor:
        zeros = torch.zeros(len(self), self.rows.classes, device=self.y.device)
        return zeros.scatter_(1, self.y[:, None], 1)

    def weak(self) -> Tensor:
        """A new weak view."""
        return self.augmentation.weak(self.raw)

    def strong(self) -> Tensor:
        """A new strong view."""
        return self.augmentation.strong(self.raw)

    def keep_trusted(self, targets: Tensor) -> Tensor:
        """Soft `targets`, with each trusted row's own label put back."""
        return torch.where(self.trusted[:, None], self.onehot, targets)


def hold_out(rows: Rows, share: float) -> tuple[Rows, Rows]:
    """Training and validation rows. Groups stay whole; trusted and rare rows are trained on."""
    _, group_of = rows.groups.unique(return_inverse=True)
    groups = int(group_of.max()) + 1
    chosen = (torch.randperm(groups) < share * groups).to(group_of.device)
    counts = torch.bincount(rows.labels, minlength=rows.classes)
    taken = torch.bincount(rows.labels[chosen[group_of]], minlength=rows.classes)
    # A class that lies in a few large groups could otherwise leave the training altogether.
    needed = rows.trusted | ((counts < MIN_ROWS_TO_SPARE) | (taken > 0.75 * counts))[rows.labels]
    chosen[group_of[needed]] = False
    held = chosen[group_of]
    # Too few rows would choose an epoch by chance, and too many would starve the training.
    if not MIN_VALIDATION_ROWS <= held.sum() <= (share + 0.2) * len(rows):
        held = torch.zeros_like(held)
    return rows.take(~held), rows.take(held)
