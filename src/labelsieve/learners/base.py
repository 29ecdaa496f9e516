"""What every learner offers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from labelsieve.learners.folds import scoring_folds
from labelsieve.learners.terms import Term

SPLITS = 5  # pairs of folds
Weights = np.ndarray | None  # of each row, about 1 on average; None if all are equal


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


def cross_validate(
    predict: Callable[..., np.ndarray], folds: np.ndarray, width: int, each: Callable = map
) -> np.ndarray:
    """One view, from `predict(rows to train on, rows to score)` for each pair of folds."""
    split_of = scoring_folds(folds) % SPLITS
    scores = np.zeros((1, len(folds), width), np.float32)
    splits = [split_of == split for split in np.unique(split_of)]
    parts = each(lambda left_out: predict((folds >= 0) & ~left_out, left_out), splits)
    for left_out, part in zip(splits, parts, strict=True):
        scores[0, left_out] = part
    return scores


def weighted(values: np.ndarray, weights: Weights, rows: Any = slice(None)) -> np.ndarray:
    """`values` has a line for each of `rows`."""
    return values if weights is None else (values.T * weights[rows]).T


def weighted_mean(values: np.ndarray, weights: Weights, rows: Any = slice(None)) -> np.ndarray:
    if weights is None:
        return values.mean(axis=0, dtype=np.float64)
    return np.average(values.astype(np.float64), axis=0, weights=weights[rows])


def regression_targets(
    targets: np.ndarray, training: np.ndarray, weights: Weights = None
) -> np.ndarray:
    """Centred, and scaled by 1/√share so that a small class is not drowned by large ones."""
    share = weighted_mean(targets[training], weights, training)
    scale = 1 / np.sqrt(share + 1 / training.sum())
    return np.subtract(targets, share, dtype=np.float32) * scale.astype(np.float32)


def top_margins(scores: np.ndarray) -> np.ndarray:
    """How far each row's best class is ahead of its second."""
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return best - second
