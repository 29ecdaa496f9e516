"""How well an audit found the wrong labels. `wrong` marks the rows that differ from the truth."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics

BINS = 10


def average_precision(wrong: ArrayLike, score: ArrayLike) -> float | None:
    """None where no label is wrong, since there is nothing to find."""
    return float(metrics.average_precision_score(wrong, score)) if np.any(wrong) else None


def f1(wrong: ArrayLike, flagged: ArrayLike) -> float | None:
    return float(metrics.f1_score(wrong, flagged)) if np.any(wrong) else None


def rate_error(wrong: ArrayLike, noise_rate: float) -> float:
    return abs(float(noise_rate) - float(np.asarray(wrong).mean()))


def ece(wrong: ArrayLike, error_probability: ArrayLike) -> float:
    """The gap between mean probability and share wrong in equal-width bins, weighted by rows."""
    probability = np.asarray(error_probability, float)
    bins = np.minimum((probability * BINS).astype(int), BINS - 1)
    gaps = np.bincount(bins, weights=probability - np.asarray(wrong, float))
    return float(np.abs(gaps).sum() / len(probability))


def accuracy(gold: ArrayLike, predicted: ArrayLike) -> float:
    return float(np.mean(np.asarray(predicted, object) == np.asarray(gold, object)))


def log_loss(gold: ArrayLike, probabilities: np.ndarray, classes: ArrayLike) -> float:
    """A true class that the model lacks has no chance, and costs as much as one in a million."""
    own = np.asarray(gold, object)[:, None] == np.asarray(classes, object)
    return float(-np.log((probabilities * own).sum(axis=1).clip(1e-6)).mean())


def audit_scores(
    wrong: ArrayLike, error_probability: ArrayLike, flagged: ArrayLike, noise_rate: float
) -> dict[str, float | None]:
    return {
        "noise": float(np.asarray(wrong).mean()),
        "estimate": float(noise_rate),
        "flagged": float(np.asarray(flagged).mean()),
        "ap": average_precision(wrong, error_probability),
        "f1": f1(wrong, flagged),
        "rate_error": rate_error(wrong, noise_rate),
        "ece": ece(wrong, error_probability),
    }
