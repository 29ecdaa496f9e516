"""A rows × classes table of probabilities that keeps only a few classes for each row."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from labelsieve.learners.mixing import to_probabilities

LENGTH = 8


@dataclass(frozen=True, eq=False)
class TopProbabilities:
    """Reads like an array in which all other classes have 0: by row, or by rows and classes."""

    classes: np.ndarray  # rows × length: the given class if there is one, then the likeliest others
    values: np.ndarray  # rows × length
    width: int  # the number of classes

    @classmethod
    def of(
        cls, chunks: Iterable[tuple[np.ndarray, np.ndarray]], codes: np.ndarray, width: int
    ) -> TopProbabilities:
        """From chunks of rows and their logits, which it overwrites."""
        shape = (len(codes), min(LENGTH, width))
        classes, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        for rows, logits in chunks:
            belief, given, lines = to_probabilities(logits), codes[rows], np.arange(len(rows))
            for place in range(shape[1]):
                best = belief.argmax(axis=1)
                best = best if place else np.where(given >= 0, given, best)
                classes[rows, place], values[rows, place] = best, belief[lines, best]
                belief[lines, best] = -1
        return cls(classes, values, width)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer):
            return np.asarray(self[[key]])[0]
        if not isinstance(key, tuple):
            return TopProbabilities(self.classes[key], self.values[key], self.width)
        rows, classes = key
        if isinstance(rows, slice):  # `classes` is then a permutation
            return replace(self, classes=np.argsort(classes).astype(np.int32)[self.classes])[rows]
        wanted = self.classes[rows] == np.asarray(classes)[..., None]
        return (self.values[rows] * wanted).sum(axis=-1)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.tocsr().toarray(), dtype)

    def tocsr(self) -> sparse.csr_array:
        starts = np.arange(0, self.values.size + 1, self.values.shape[1])
        return sparse.csr_array((self.values.flatten(), self.classes.flatten(), starts), self.shape)

    def argmax(self, axis: int) -> np.ndarray:
        assert axis == 1
        return self.classes[np.arange(len(self)), self.values.argmax(axis=1)].astype(np.int64)

    def holding(self, values: np.ndarray) -> TopProbabilities:
        """The same classes with other values."""
        return replace(self, values=values.astype(np.float32, copy=False))

    def settled(self, rows: np.ndarray, truths: np.ndarray) -> TopProbabilities:
        """With `rows` certain to be of class `truths`, or of none where that is negative."""
        classes, values = self.classes.copy(), self.values.copy()
        values[rows] = 0
        rows, truths = rows[truths >= 0], truths[truths >= 0]
        listed = classes[rows] == truths[:, None]
        places = np.where(listed.any(axis=1), listed.argmax(axis=1), -1)
        classes[rows, places], values[rows, places] = truths, 1
        return TopProbabilities(classes, values, self.width)


ByClass = np.ndarray | TopProbabilities  # rows × classes


def values_of(scores: ByClass) -> np.ndarray:
    """The numbers that are held, a line for each row."""
    return scores.values if isinstance(scores, TopProbabilities) else scores


def classes_of(scores: ByClass) -> np.ndarray:
    """The class of each of `values_of(scores)`."""
    if isinstance(scores, TopProbabilities):
        return scores.classes
    return np.broadcast_to(np.arange(scores.shape[1]), scores.shape)


def holding(scores: ByClass, values: np.ndarray) -> ByClass:
    return scores.holding(values) if isinstance(scores, TopProbabilities) else values


def matrix_of(scores: ByClass) -> np.ndarray | sparse.csr_array:
    return scores.tocsr() if isinstance(scores, TopProbabilities) else scores


def unlisted(scores: ByClass) -> np.ndarray:
    """Each row's probability of the classes that are not held."""
    if isinstance(scores, TopProbabilities):
        return (1 - scores.values.sum(axis=1, dtype=float)).clip(0)
    return np.zeros(len(scores))


def settled(scores: ByClass, rows: np.ndarray, truths: np.ndarray) -> ByClass:
    """As `TopProbabilities.settled`. It may overwrite `scores`."""
    if isinstance(scores, TopProbabilities):
        return scores.settled(rows, truths)
    scores[rows] = truths[:, None] == np.arange(scores.shape[1])
    return scores


def own_and_rival(scores: ByClass, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score of each row's given class, and of the best other. It overwrites `scores`."""
    if isinstance(scores, TopProbabilities):
        return scores.values[:, 0], scores.values[:, 1]
    given = np.arange(len(codes)), codes
    own, scores[given] = scores[given], -np.inf
    return own, scores.max(axis=1)
