"""A classifier's predictions, a chunk of rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from labelsieve.data import Inputs
from labelsieve.features import Featurizer

Chunks = Iterator[tuple[slice | np.ndarray, np.ndarray]]  # rows, and their probabilities


class Predicting(ABC):
    @property
    @abstractmethod
    def width(self) -> int:
        """The number of classes."""

    @abstractmethod
    def chunks(self, inputs: Inputs, featurizer: Featurizer) -> Chunks: ...

    def probabilities(self, inputs: Inputs, featurizer: Featurizer) -> np.ndarray:
        probabilities = np.empty((len(inputs), self.width))
        for rows, chunk in self.chunks(inputs, featurizer):
            probabilities[rows] = chunk
        return probabilities

    def likeliest(self, inputs: Inputs, featurizer: Featurizer) -> np.ndarray:
        return self.leading(inputs, featurizer, 1)[0][:, 0]

    def leading(
        self, inputs: Inputs, featurizer: Featurizer, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `count` likeliest classes and their probabilities, without holding all."""
        classes, chances = np.empty((len(inputs), count), np.int64), np.empty((len(inputs), count))
        for rows, chunk in self.chunks(inputs, featurizer):
            for place in range(count):
                best = np.arange(len(chunk)), chunk.argmax(axis=1)
                classes[rows, place], chances[rows, place] = best[1], chunk[best]
                chunk[best] = -1
        return classes, chances
