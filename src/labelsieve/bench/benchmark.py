"""A set with training and test rows, in the one form that runs take."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from labelsieve.data import Column, Inputs, Kind


@dataclass(frozen=True, eq=False)
class Benchmark:
    """Labels are positions in `classes`, or -1 where there is none."""

    train: Inputs
    test: Inputs
    classes: tuple[Hashable, ...]
    gold: np.ndarray | None  # the training rows' true labels
    test_labels: np.ndarray  # may go past `classes`, for a class that training never sees
    real_labels: Mapping[str, np.ndarray]  # by name; the first is the labels as given
    copies: np.ndarray  # as in `Dataset`
    groups: np.ndarray
    class_map: Mapping[int, int] | None = None  # for asymmetric noise, where no named map fits
    sampled_noise: float | None = None  # from a checked sample, for a set without `gold`
    open_set: bool = False  # -1 in `gold` marks a wrong label whose true class is not known
    image_size: int | None = None  # the side that its images are resized to, by convention
    mirrors: bool = False  # a mirrored image is known to keep its class
    listing: bytes = b""  # stands for the content of a set too large to read for a fingerprint
    warnings: tuple[str, ...] = ()

    @property
    def given(self) -> np.ndarray:
        return next(iter(self.real_labels.values()))

    @property
    def has_only_images(self) -> bool:
        return [column.kind for column in self.train.columns] == [Kind.IMAGE]

    def sample(self, rows: int | None) -> Benchmark:
        """With at most this many training rows: the same ones each time, in their own order."""
        if rows is None or rows >= len(self.train):
            return self
        return self.take(np.sort(np.random.default_rng(0).permutation(len(self.train))[:rows]))

    def take(self, kept: np.ndarray) -> Benchmark:
        """With only these training rows."""
        return replace(
            self,
            train=self.train.take(kept),
            gold=None if self.gold is None else self.gold[kept],
            real_labels={name: codes[kept] for name, codes in self.real_labels.items()},
            copies=pd.factorize(self.copies[kept])[0],
            groups=pd.factorize(self.groups[kept])[0],
            listing=self.listing and self.listing + kept.tobytes(),
        )

    @cached_property
    def fingerprint(self) -> str:
        """Covers everything but `real_labels`, of which a run uses only one."""
        digest = hashlib.sha256(repr((self.classes, self.sampled_noise)).encode() + self.listing)
        for values in (self.gold, self.test_labels, self.groups):
            digest.update(b"" if values is None else values.tobytes())
        for column in () if self.listing else (*self.train.columns, *self.test.columns):
            digest.update(column.name.encode(errors="replace") + _content(column))
        return digest.hexdigest()


def _content(column: Column) -> bytes:
    values = column.values
    if column.kind is Kind.IMAGE:
        if values.array is None:
            return b"".join(map(values.digest, range(len(values))))
        values = values.array
    if values.dtype == object:
        values = pd.util.hash_array(values)
    return hashlib.sha256(np.ascontiguousarray(values).data).digest()
