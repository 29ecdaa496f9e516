"""Weighing views by likelihood, either of the labels as they stand or through label noise."""

import numpy as np
import scipy
from scipy.special import softmax

from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.mixing import to_probabilities
from labelsieve.learners.threads import one_thread

_WEIGHT_DECAY = 0.02
_CLASS_SCALE_PRIOR = 8.0  # precision of the logarithm of each class's own scale
_SHARE_PSEUDO_ROWS = 20.0  # per class: they hold true class sizes near the given ones
_ITERATIONS = 100
_MANY_SCORES = 30_000  # enough for the rounding errors of float32 to average out
# Likelihood can barely tell noise from overlapping classes. This many nats are offered for each
# factor e by which the classes get sharper.
_SHARPNESS_BONUS = 3.0


def fit_stack(
    views: np.ndarray, labels: np.ndarray | GivenLabels, row_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Non-negative weights (views × classes) for `views` (views × rows × classes), a bias and T.

    `labels` are distributions to take as they stand, or given labels that passed through T.
    """
    count, rows, classes = views.shape
    centres = views.mean(axis=1, keepdims=True)
    views = views - centres
    spreads = (views - views.mean(axis=2, keepdims=True)).std(axis=(1, 2))
    spreads = np.where(spreads > 1e-6, spreads, np.inf)
    # Classes come first, since NumPy reduces a short last axis slowly.
    precision = np.float32 if rows * classes >= _MANY_SCORES else np.float64
    flat = (views / spreads[:, None, None]).transpose(0, 2, 1).astype(precision, order="C")
    flat, row_weights = flat.reshape(count, -1), row_weights.astype(precision)
    likelihood: _ThroughNoise | _Plain
    if isinstance(labels, GivenLabels):
        likelihood, bonus = _ThroughNoise(labels, row_weights), _SHARPNESS_BONUS
    else:
        likelihood, bonus = _Plain(labels, row_weights), 0.0
    cuts = np.cumsum([count, classes, classes])

    def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, log_scales, bias, noise = np.split(parameters, cuts)
        scales = np.exp(log_scales).astype(precision)[:, None]
        mixed = (weights.astype(precision) @ flat).reshape(classes, rows) * scales
        belief = to_probabilities((mixed + bias.astype(precision)[:, None]).T).T
        value, by_logit, by_noise = likelihood(belief, noise)
        total = weights.sum() + 1
        value += _WEIGHT_DECAY * weights @ weights - bonus * np.log(total)
        value += _CLASS_SCALE_PRIOR / 2 * log_scales @ log_scales + 0.005 * bias @ bias
        gradient = [
            flat @ (by_logit * scales).ravel() + 2 * _WEIGHT_DECAY * weights - bonus / total,
            np.einsum("kn,kn->k", by_logit, mixed) + _CLASS_SCALE_PRIOR * log_scales,
            by_logit.sum(axis=1) + 0.01 * bias,
            by_noise,
        ]
        return value / rows, np.concatenate(gradient) / rows

    bias = np.log(likelihood.shares + 1 / rows)
    start = [np.full(count, 2 / count), np.zeros(classes), bias - bias.mean(), likelihood.start]
    bounds = [(0, 50)] * count + [(-2, 2)] * classes + [(-30, 30)] * (classes + len(start[3]))
    with one_thread():
        found = scipy.optimize.minimize(
            cost,
            np.concatenate(start),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"maxiter": _ITERATIONS, "ftol": 1e-7, "gtol": 1e-6},
        )
    weights, log_scales, bias, noise = np.split(found.x, cuts)
    mix = np.outer(weights / spreads, np.exp(log_scales))
    return mix, bias - (mix * centres[:, 0]).sum(axis=0), likelihood.transition(noise)


class _Plain:
    start = np.empty(0)

    def __init__(self, targets: np.ndarray, row_weights: np.ndarray) -> None:
        self.row_weights = row_weights
        self.targets = np.ascontiguousarray(targets.T, row_weights.dtype) * row_weights
        self.shares = self.targets.mean(axis=1, dtype=float)

    def transition(self, _: np.ndarray) -> np.ndarray:
        return np.eye(len(self.shares))

    def __call__(self, belief: np.ndarray, _: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        gradient = belief * self.row_weights - self.targets
        return -float((self.targets * np.log(belief)).sum(dtype=float)), gradient, self.start


class _ThroughNoise:
    """T is a softmax of free entries, or has one rate where the rows are too few for that."""

    def __init__(self, labels: GivenLabels, row_weights: np.ndarray) -> None:
        classes = labels.classes
        self.row_weights, self.identity = row_weights, np.eye(classes)
        self.doubted = (self.identity[labels.codes] * labels.doubted[:, None]).astype(
            row_weights.dtype
        )
        self.columns = labels.codes + classes * labels.trusted  # of T beside the identity
        self.shares = np.bincount(labels.codes, row_weights, classes) / len(row_weights)
        self.free = classes**2 <= len(row_weights)
        diagonal = np.log(9 * (classes - 1))
        self.start = (diagonal * self.identity).ravel() if self.free else np.array([diagonal])
        # Errors are expected to land on each class in proportion to its size.
        self.pseudo_counts = self.identity + self.shares
        self.pseudo_rows = 1 + _SHARE_PSEUDO_ROWS * classes * self.shares

    def transition(self, noise: np.ndarray) -> np.ndarray:
        logits = noise.reshape(self.identity.shape) if self.free else noise * self.identity
        return softmax(logits, axis=1)

    def __call__(
        self, belief: np.ndarray, noise: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        transition = self.transition(noise)
        emissions = np.hstack([transition, self.identity], dtype=belief.dtype)
        joint = belief * emissions.take(self.columns, axis=1)
        chance = joint.sum(axis=0) + 1e-30
        posterior = joint * (self.row_weights / chance)
        counts = posterior @ self.doubted + self.pseudo_counts
        by_noise = transition * counts.sum(axis=1, keepdims=True) - counts

        weighed = belief * self.row_weights
        sizes = weighed.sum(axis=1).astype(float) + 1e-30
        pull = (self.pseudo_rows / sizes).astype(belief.dtype)
        by_logit = weighed * (1 + pull @ belief - pull[:, None]) - posterior
        value = -self.row_weights @ np.log(chance, dtype=float) - self.pseudo_rows @ np.log(sizes)
        value -= (self.pseudo_counts * np.log(transition)).sum()
        return value, by_logit, by_noise.ravel() if self.free else np.trace(by_noise)[None]
