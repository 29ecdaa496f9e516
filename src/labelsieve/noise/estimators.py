"""Estimates of T from a model's probabilities of the *given* labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve.data.dataset import MISSING
from labelsieve.noise.arrays import as_codes, as_probabilities
from labelsieve.noise.consensus import hoc
from labelsieve.noise.matrices import count_pairs, normalise_rows, realised_matrix

ESTIMATORS = ("anchors", "dual-t", "hoc", "confident-joint")
"""The names that `estimate_transition` takes."""
PERCENTILE = 97.0


def estimate_transition(
    estimator: str,
    codes: np.ndarray,
    n_classes: int,
    *,
    probabilities: Any = None,
    features: Any = None,
    percentile: float = PERCENTILE,
    random_state: Any = 0,
) -> np.ndarray:
    """Estimate T from noisy labels alone, with an estimator chosen by name.

    Args:
        estimator: `"anchors"`, `"dual-t"`, `"hoc"` or `"confident-joint"`.
        codes: Each row's given label as a number from 0, or -1 where it has none.
        n_classes: The number of classes.
        probabilities: A model's probabilities of the given labels, rows × classes. All but `hoc`
            need them.
        features: One row of numbers for each label, which `hoc` needs.
        percentile: For `anchors` and `dual-t`, as in `anchor_points`.
        random_state: For `hoc`: a seed or a NumPy generator.

    Returns:
        The transition matrix T, `n_classes` × `n_classes`.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import estimate_transition
        >>> codes = np.array([0, 0, 0, 1, 1, 1, 1, 1])
        >>> predicted = np.repeat([[0.9, 0.1], [0.1, 0.9]], 4, axis=0)
        >>> estimate_transition("anchors", codes, 2, probabilities=predicted)
        array([[0.9, 0.1],
               [0.1, 0.9]])
    """
    check_estimator(estimator)
    if estimator == "hoc":
        return hoc(features, codes, n_classes, random_state)[0]
    if np.shape(probabilities) != (len(codes), n_classes):
        raise InputError(
            f"{estimator} needs probabilities= with {len(codes)} rows and {n_classes} columns."
        )
    if estimator == "anchors":
        return anchor_points(probabilities, percentile)
    if estimator == "dual-t":
        return dual_t(probabilities, codes, percentile)
    return normalise_rows(confident_joint(probabilities, codes).T)


def check_estimator(estimator: str) -> None:
    if estimator not in ESTIMATORS:
        raise InputError(f"There is no estimator {estimator!r}. Use {', '.join(ESTIMATORS)}.")


def anchor_ranks(predicted: np.ndarray, percentiles: Sequence[float]) -> np.ndarray:
    """Classes × percentiles: how many rows lie above each anchor. `predicted` counts by class.

    A percentile is of all rows, so in a small class it would reach another class's rows. Ranks
    therefore shrink until they lie in the top half of the rows predicted as the class.
    """
    if not all(0 <= percentile <= 100 for percentile in percentiles):
        raise InputError(f"A percentile must be from 0 to 100, such as 97; got {percentiles}.")
    below = 1 - np.asarray(percentiles) / 100
    ranks = np.where(below > 0, np.floor(below * (predicted.sum() - 1) + 1e-9) + 1, 0)
    shrink = np.minimum(1, (predicted // 2) / max(1, ranks.max()))
    return (ranks * shrink[:, None]).astype(int)


def anchor_rows(probabilities: np.ndarray, percentiles: Sequence[float]) -> np.ndarray:
    """For each class, the row just below each percentile of its probability; 100 is the largest."""
    predicted = np.bincount(probabilities.argmax(axis=1), minlength=probabilities.shape[1])
    ranks = enumerate(anchor_ranks(predicted, percentiles))
    return np.stack([np.argsort(-probabilities[:, k], kind="stable")[own] for k, own in ranks])


def anchor_points(probabilities: Any, percentile: float = PERCENTILE) -> np.ndarray:
    """Row i of T is the prediction for a row that surely is of class i (Patrini et al., 2017).

    Args:
        probabilities: A model's probabilities of the given labels, rows × classes.
        percentile: Where among each class's probabilities its anchor is taken; 100 is the largest.

    Returns:
        The estimate of T, classes × classes.

    Examples:
        >>> from labelsieve.noise import anchor_points
        >>> anchor_points([[0.8, 0.2], [0.6, 0.4], [0.1, 0.9]], percentile=100)
        array([[0.8, 0.2],
               [0.1, 0.9]])
    """
    probabilities = as_probabilities(probabilities)
    return probabilities[anchor_rows(probabilities, [percentile])[:, 0]]


def dual_t(probabilities: Any, codes: np.ndarray, percentile: float = PERCENTILE) -> np.ndarray:
    """The anchor estimate times the confusion of predictions with labels (Yao et al., 2020).

    It mends an over-confident model. With a calibrated one it counts the noise twice.

    Args:
        probabilities: A model's probabilities of the given labels, rows × classes.
        codes: Each row's given label as a number from 0, or -1 where it has none.
        percentile: Where among each class's probabilities its anchor is taken; 100 is the largest.

    Returns:
        The estimate of T, classes × classes.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import dual_t
        >>> certain = np.repeat([[1, 0], [0, 1]], 4, axis=0)
        >>> dual_t(certain, np.array([0, 0, 0, 1, 1, 1, 1, 1]))
        array([[0.75, 0.25],
               [0.  , 1.  ]])
    """
    probabilities = as_probabilities(probabilities)
    rows, n_classes = probabilities.shape
    codes = as_codes(codes, n_classes, rows)
    confusion = realised_matrix(probabilities.argmax(axis=1), codes, n_classes)
    return anchor_points(probabilities, percentile) @ confusion


def confident_joint(probabilities: Any, codes: np.ndarray) -> np.ndarray:
    """Count given against true classes, from confident predictions (Northcutt et al., 2021).

    Args:
        probabilities: Out-of-sample probabilities of the given labels, rows × classes.
        codes: Each row's given label as a number from 0, or -1 where it has none.

    Returns:
        Q[given, true], which sums to 1. T is Qᵀ with its rows normalised, and the noise rate is 1 −
        trace(Q).

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import confident_joint
        >>> predicted = np.repeat([[0.9, 0.1], [0.1, 0.9]], 4, axis=0)
        >>> confident_joint(predicted, np.array([0, 0, 0, 1, 1, 1, 1, 1]))
        array([[0.375, 0.   ],
               [0.125, 0.5  ]])
    """
    probabilities = as_probabilities(probabilities)
    rows, n_classes = probabilities.shape
    codes = as_codes(codes, n_classes, rows)
    probabilities, codes = probabilities[codes != MISSING], codes[codes != MISSING]
    if not len(codes):
        raise InputError("No row has a label. Give the labels that the model was trained on.")
    sizes = np.bincount(codes, minlength=n_classes)
    totals = np.bincount(codes, probabilities[np.arange(len(codes)), codes], n_classes)
    thresholds = np.where(sizes > 0, totals / np.maximum(sizes, 1), np.inf)
    reached = probabilities >= thresholds - 1e-6
    guesses = np.where(
        reached.sum(axis=1) > 1, probabilities.argmax(axis=1), reached.argmax(axis=1)
    )
    counts = count_pairs(codes, np.where(reached.any(axis=1), guesses, MISSING), n_classes)
    np.fill_diagonal(counts, counts.diagonal().clip(min=1))
    return normalise_rows(counts) * sizes[:, None] / len(codes)
