"""Transition matrices of class-conditional noise. `rate` is the chance that a label changes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError

_ROUNDING = 0.011  # a row typed as 0.33, 0.33, 0.33 is accepted


def symmetric_matrix(n_classes: int, rate: float) -> np.ndarray:
    """A wrong label is any *other* class, each as likely (Patrini et al., CVPR 2017)."""
    check_noise(n_classes, rate)
    return np.where(np.eye(n_classes, dtype=bool), 1 - rate, rate / (n_classes - 1))


def uniform_matrix(n_classes: int, rate: float) -> np.ndarray:
    """A share `rate` is redrawn from *all* classes, so only rate × (K − 1)/K of labels change."""
    check_noise(n_classes, rate)
    return (1 - rate) * np.eye(n_classes) + rate / n_classes


def pair_matrix(n_classes: int, rate: float) -> np.ndarray:
    """A wrong label is the next class, and the first after the last (Han et al., NeurIPS 2018)."""
    return asymmetric_matrix(n_classes, rate, {i: (i + 1) % n_classes for i in range(n_classes)})


def flip_matrix(n_classes: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Each class has one wrong label, chosen at random (Hendrycks et al., NeurIPS 2018)."""
    check_noise(n_classes, rate)
    targets = (np.arange(n_classes) + rng.integers(1, n_classes, n_classes)) % n_classes
    return asymmetric_matrix(n_classes, rate, dict(enumerate(targets)))


def asymmetric_matrix(n_classes: int, rate: float, targets: Mapping[int, int]) -> np.ndarray:
    """Class i becomes `targets[i]`, and other classes never change (Patrini et al., CVPR 2017)."""
    check_noise(n_classes, rate)
    if not {*targets, *targets.values()} <= set(range(n_classes)):
        raise InputError(f"The map must hold class codes from 0 to {n_classes - 1}.")
    transition = np.eye(n_classes)
    for source, target in targets.items():
        transition[source, source] -= rate
        transition[source, target] += rate
    return transition


def as_transition(matrix: Any, n_classes: int | None = None) -> np.ndarray:
    """A checked float64 copy whose rows sum to 1 exactly."""
    try:
        transition = np.asarray(matrix, dtype=float)
    except (TypeError, ValueError):
        transition = np.empty(0)
    if transition.ndim != 2 or not 0 < len(transition) == transition.shape[1]:
        raise InputError(
            "A transition matrix must be a square table of numbers, such as [[0.8,0.2],[0.1,0.9]]."
        )
    if n_classes not in (None, len(transition)):
        raise InputError(
            f"The transition matrix has {len(transition)} rows, but there are {n_classes} classes. "
            "Give a row and a column for each class, in sorted order."
        )
    if not ((transition >= 0).all() and (abs(transition.sum(axis=1) - 1) < _ROUNDING).all()):
        raise InputError(
            "Each row of a transition matrix must hold chances that sum to 1: T[i, j] is the "
            "chance that true class i is given label j. If your columns sum to 1, transpose it."
        )
    return transition / transition.sum(axis=1, keepdims=True)


def normalise_rows(counts: np.ndarray) -> np.ndarray:
    """Rows that sum to 1. An empty row becomes that of the identity."""
    counts = counts + np.diag(counts.sum(axis=1) == 0)
    return counts / counts.sum(axis=1, keepdims=True)


def count_pairs(first: np.ndarray, second: np.ndarray, n_classes: int) -> np.ndarray:
    """How many rows have code i in `first` and j in `second`. Negative codes are left out."""
    first, second = np.asarray(first, np.int64), np.asarray(second, np.int64)
    cells = (first * n_classes + second)[(first >= 0) & (second >= 0)]
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def realised_matrix(clean: np.ndarray, noisy: np.ndarray, n_classes: int) -> np.ndarray:
    """The share of each true class that has each label."""
    return normalise_rows(count_pairs(clean, noisy, n_classes))


def check_noise(n_classes: int, rate: float) -> None:
    if n_classes < 2:
        raise InputError(f"Noise needs labels of at least two classes, not {n_classes}.")
    check_rate(rate)


def check_rate(rate: float) -> None:
    if not 0 <= rate <= 1:
        raise InputError(f"The noise rate must be from 0 to 1, such as 0.2, not {rate}.")
