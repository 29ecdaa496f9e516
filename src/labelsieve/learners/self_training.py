"""A flexible model, refitted to its own corrections. For large sets of images or embeddings."""

import numpy as np
from scipy.special import softmax

from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.landmarks import top_margins
from labelsieve.learners.ridge import Ridge

MIN_ROWS_PER_CLASS = 300
_MEAN_MARGIN = 8.0  # in logits: sure of most rows, while a label still settles a close call
SHARE_DOUBT = 1.5  # the factor by which errors may have swollen or shrunk a class
_HEAVY_NOISE = 0.25


def self_train(ridge: Ridge, labels: GivenLabels) -> np.ndarray:
    """Held-out logits of the true class."""
    rows = labels.labelled
    flexible = min(ridge.strengths_for([len(rows) / 16])[0], ridge.strengths[0])
    strength = max(flexible, ridge.strengths[-1])

    def refit(targets: np.ndarray) -> np.ndarray:
        shares = nearer_equal(targets[rows].mean(axis=0) + 1 / len(rows))
        # Undoing the scale of the regression targets gives estimates of probabilities.
        estimates = ridge.scores(targets, strength) * np.sqrt(shares) + shares
        return estimates * np.float32(_MEAN_MARGIN / max(top_margins(estimates).mean(), 1e-9))

    logits = refit(labels.onehot())
    for _ in range(2):
        belief = softmax(logits, axis=1)
        posterior = labels.posterior(belief, labels.fit_by_em(belief))
        logits = refit(posterior)
        # Each refit also entrenches the model's own mistakes, which only heavy noise outweighs.
        if 1 - posterior[rows, labels.codes[rows]].mean() < _HEAVY_NOISE:
            break
    return logits


def nearer_equal(shares: np.ndarray) -> np.ndarray:
    """The shares of the classes, less what errors may have added or taken."""
    return np.clip(1 / len(shares), shares / SHARE_DOUBT, shares * SHARE_DOUBT)
