"""A classifier's predictions, a chunk of rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from labelsieve.data import Inputs
from labelsieve.features import Features, Featurizer

Chunks = Iterator[tuple[slice | np.ndarray, np.ndarray]]  # rows, and their probabilities


class Predicting(ABC):
    @property
    @abstractmethod
    def width(self) -> int:
        """The number of classes."""

    @abstractmethod
    def chunks_of(self, inputs: Inputs, features: Features) -> Chunks: ...

    def chunks(self, inputs: Inputs, featurizer: Featurizer) -> Chunks:
        return self.chunks_of(inputs, features_for(inputs, featurizer))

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


def features_for(inputs: Inputs, featurizer: Featurizer) -> Features:
    """Empty for a network that reads pixels or tokens."""
    return featurizer.transform(inputs) if featurizer.fitted else Features(len(inputs))


@dataclass(frozen=True)
class Predicted:
    """Reads like rows × classes of probabilities, and predicts the rows that are read."""

    model: Predicting
    inputs: Inputs
    features: Features

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.inputs), self.model.width

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        table = np.empty((len(rows), self.model.width), np.float32)
        for part, chunk in self.model.chunks_of(self.inputs.take(rows), self.features.take(rows)):
            table[part] = chunk
        return table
