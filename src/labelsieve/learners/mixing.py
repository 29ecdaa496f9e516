"""One weight for each view, by likelihood: the stack for sets with too many classes for more."""

import numpy as np
import scipy
from scipy.special import expit

from labelsieve.learners.given_labels import GivenLabels

_WEIGHT_DECAY = 0.02
_SAMPLE_SCORES = 2_000_000
_SAMPLE_ROWS = (400, 6000)


def mixing_sample(
    rows: np.ndarray, folds: np.ndarray, classes: int, rng: np.random.Generator
) -> np.ndarray:
    """Enough of `rows` to weigh a few views, from as few folds as hold them."""
    size = int(np.clip(_SAMPLE_SCORES // classes, *_SAMPLE_ROWS))
    return rows[np.lexsort((rng.random(len(rows)), folds[rows]))[:size]]


def fit_mix(
    views: np.ndarray, bias: np.ndarray, labels: np.ndarray | tuple[GivenLabels, np.ndarray]
) -> np.ndarray:
    """Non-negative weights for `views`, which it overwrites.

    `labels` are distributions to take as they stand. Or they are given labels, of which an unknown
    share is wrong, with the chance that an error of each class lands on each (rows × classes).
    """
    count, rows, _ = views.shape
    views -= views.mean(axis=2, keepdims=True)
    spreads = np.array([view.std() for view in views])
    spreads = np.where(spreads > 1e-9, spreads, np.inf)
    views /= spreads[:, None, None]
    flat = views.reshape(count, -1)

    def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, rate = parameters[:-1], expit(parameters[-1])
        logits = (weights.astype(np.float32) @ flat).reshape(rows, -1) + bias
        belief = to_probabilities(logits)
        if isinstance(labels, tuple):
            value, targets, by_rate = _through_noise(belief, *labels, rate)
        else:
            value, targets, by_rate = -(labels * np.log(belief)).sum(dtype=float), labels, 0.0
        belief -= targets
        by_weight = flat @ belief.ravel() + 2 * _WEIGHT_DECAY * weights
        value += _WEIGHT_DECAY * weights @ weights
        return value / rows, np.append(by_weight, by_rate) / rows

    found = scipy.optimize.minimize(
        cost,
        np.append(np.full(count, 3 / count), -2),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, 100)] * count + [(-9, 3)],
        options={"maxfun": 40, "ftol": 1e-5},
    )
    return found.x[:-1] / spreads


def to_probabilities(logits: np.ndarray) -> np.ndarray:
    """Softmax in place. The floor keeps clear of subnormal numbers, which are very slow."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(logits, -50, out=logits), out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def _through_noise(
    belief: np.ndarray, labels: GivenLabels, landing: np.ndarray, rate: float
) -> tuple[float, np.ndarray, float]:
    """The cost, the posterior of the true classes, and the slope in the rate's log-odds."""
    given, rates = (np.arange(len(belief)), labels.codes), rate * ~labels.trusted
    joint = belief * landing
    joint *= rates.astype(np.float32)[:, None]
    joint[given] = belief[given] * (1 - rates)
    probabilities = joint.sum(axis=1, keepdims=True)
    joint /= probabilities
    return -np.log(probabilities).sum(dtype=float), joint, (rates - 1 + joint[given]).sum()
