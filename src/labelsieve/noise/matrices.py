"""Transition matrices of class-conditional noise. `rate` is the chance that a label changes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError

_ROUNDING = 0.011  # a row typed as 0.33, 0.33, 0.33 is accepted


def symmetric_matrix(n_classes: int, rate: float) -> np.ndarray:
    """A wrong label is any *other* class, each as likely (Patrini et al., CVPR 2017).

    Args:
        n_classes: The number of classes, at least 2.
        rate: The chance that a label changes, from 0 to 1.

    Returns:
        The transition matrix T, `n_classes` × `n_classes`.

    Examples:
        >>> from labelsieve.noise import symmetric_matrix
        >>> symmetric_matrix(3, 0.2)
        array([[0.8, 0.1, 0.1],
               [0.1, 0.8, 0.1],
               [0.1, 0.1, 0.8]])
    """
    check_noise(n_classes, rate)
    return np.where(np.eye(n_classes, dtype=bool), 1 - rate, rate / (n_classes - 1))


def uniform_matrix(n_classes: int, rate: float) -> np.ndarray:
    """A share `rate` is redrawn from *all* classes, so only rate × (K − 1)/K of labels change.

    Args:
        n_classes: The number of classes, at least 2.
        rate: The share of labels that is redrawn, from 0 to 1.

    Returns:
        The transition matrix T, `n_classes` × `n_classes`.

    Examples:
        >>> from labelsieve.noise import uniform_matrix
        >>> uniform_matrix(2, 0.2)
        array([[0.9, 0.1],
               [0.1, 0.9]])
    """
    check_noise(n_classes, rate)
    return (1 - rate) * np.eye(n_classes) + rate / n_classes


def pair_matrix(n_classes: int, rate: float) -> np.ndarray:
    """A wrong label is the next class, and the first after the last (Han et al., NeurIPS 2018).

    Args:
        n_classes: The number of classes, at least 2.
        rate: The chance that a label changes, from 0 to 1.

    Returns:
        The transition matrix T, `n_classes` × `n_classes`.

    Examples:
        >>> from labelsieve.noise import pair_matrix
        >>> pair_matrix(3, 0.3)
        array([[0.7, 0.3, 0. ],
               [0. , 0.7, 0.3],
               [0.3, 0. , 0.7]])
    """
    return asymmetric_matrix(n_classes, rate, {i: (i + 1) % n_classes for i in range(n_classes)})


def flip_matrix(n_classes: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Each class has one wrong label, chosen at random (Hendrycks et al., NeurIPS 2018).

    Args:
        n_classes: The number of classes, at least 2.
        rate: The chance that a label changes, from 0 to 1.
        rng: Draws each class's wrong label.

    Returns:
        The transition matrix T, `n_classes` × `n_classes`.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import flip_matrix
        >>> T = flip_matrix(3, 0.3, np.random.default_rng(0))
        >>> np.sort(T, axis=1)
        array([[0. , 0.3, 0.7],
               [0. , 0.3, 0.7],
               [0. , 0.3, 0.7]])
    """
    check_noise(n_classes, rate)
    targets = (np.arange(n_classes) + rng.integers(1, n_classes, n_classes)) % n_classes
    return asymmetric_matrix(n_classes, rate, dict(enumerate(targets)))


def asymmetric_matrix(n_classes: int, rate: float, targets: Mapping[int, int]) -> np.ndarray:
    """Class i becomes `targets[i]`, and other classes never change (Patrini et al., CVPR 2017).

    Args:
        n_classes: The number of classes, at least 2.
        rate: The chance that a label of a mapped class changes, from 0 to 1.
        targets: From class code to class code, such as from `map_targets`.

    Returns:
        The transition matrix T, `n_classes` × `n_classes`.

    Examples:
        >>> from labelsieve.noise import asymmetric_matrix
        >>> asymmetric_matrix(3, 0.4, {0: 2})
        array([[0.6, 0. , 0.4],
               [0. , 1. , 0. ],
               [0. , 0. , 1. ]])
    """
    check_noise(n_classes, rate)
    if not {*targets, *targets.values()} <= set(range(n_classes)):
        raise InputError(f"The map must hold class codes from 0 to {n_classes - 1}.")
    transition = np.eye(n_classes)
    for source, target in targets.items():
        transition[source, source] -= rate
        transition[source, target] += rate
    return transition


def as_transition(matrix: Any, n_classes: int | None = None) -> np.ndarray:
    """Check a transition matrix, and make its rows sum to 1 exactly.

    Args:
        matrix: A square table of probabilities whose rows sum to 1, give or take 0.01.
        n_classes: The number of rows that it must have, if known.

    Returns:
        A float64 copy.

    Examples:
        >>> from labelsieve.noise import as_transition
        >>> as_transition([[0.8, 0.2], [0.499, 0.499]])
        array([[0.8, 0.2],
               [0.5, 0.5]])
    """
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
    """The share of each true class that has each label.

    Args:
        clean: Each row's true class as a number from 0.
        noisy: Each row's given label. A row that is negative in either array is left out.
        n_classes: The number of classes.

    Returns:
        The T that the labels show. A class without rows gets its row of the identity.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import realised_matrix
        >>> realised_matrix(np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]), 2)
        array([[0.5, 0.5],
               [0. , 1. ]])
    """
    return normalise_rows(count_pairs(clean, noisy, n_classes))


def check_noise(n_classes: int, rate: float) -> None:
    if n_classes < 2:
        raise InputError(f"Noise needs labels of at least two classes, not {n_classes}.")
    check_rate(rate)


def check_rate(rate: float) -> None:
    if not 0 <= rate <= 1:
        raise InputError(f"The noise rate must be from 0 to 1, such as 0.2, not {rate}.")
