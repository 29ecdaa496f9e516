"""What every learner offers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from labelsieve.learners.terms import Term

SPLITS = 5  # pairs of folds


class Fitted(Protocol):
    """One or more views of the rows, each a score per class from a model that left the row out.

    A `mix` holds a weight for each view and class.
    """

    def views(self, rows: np.ndarray) -> np.ndarray: ...  # views × rows × classes

    def held_out(self, mix: np.ndarray) -> np.ndarray: ...  # all rows × classes

    def term(self, mix: np.ndarray) -> Term: ...  # the same mix, trained on every fold


class Learner(Protocol):
    def fit(self, targets: np.ndarray) -> Fitted: ...  # targets: a distribution for each row


@dataclass
class Scored:
    """Views that are already computed for every row."""

    scores: np.ndarray  # views × rows × classes
    refit: Callable[[np.ndarray], Term] | None = None

    def views(self, rows: np.ndarray) -> np.ndarray:
        return self.scores[:, rows]

    def held_out(self, mix: np.ndarray) -> np.ndarray:
        return np.einsum("vnk,vk->nk", self.scores, mix.astype(np.float32))

    def term(self, mix: np.ndarray) -> Term:
        assert self.refit is not None, "probabilities brought by the user have no model"
        return self.refit(mix)


def regression_targets(targets: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Centred, and scaled by 1/√share so that a small class is not drowned by large ones."""
    share = targets[training].mean(axis=0, dtype=np.float64)
    scale = 1 / np.sqrt(share + 1 / training.sum())
    return (targets - share.astype(np.float32)) * scale.astype(np.float32)
