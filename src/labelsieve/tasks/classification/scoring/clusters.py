"""Classes as clusters of meaning: a model too smooth to learn a labelling rule or a bias.

A flexible model copies any error that depends on the input. This one projects an embedding onto
the few directions that separate the classes, and fits one Gaussian per class there, with labels
emitted through T. The clusters follow the density of the rows, so they can overrule a whole
region of wrong labels. The projection is then refitted to the clusters.
"""

from collections.abc import Iterator
from itertools import chain, islice, repeat

import numpy as np
from scipy.special import log_softmax, softmax

from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.ridge import Ridge

ROUNDS = 3
SETTLING_ROUNDS = 12
_SETTLED = 0.002  # the share of rows that change class in a round
_MOST_GROWTH = 4  # of a class, over the number of its labels
_OWN_SHAPE = 0.4  # of a class's covariance; the rest is shared by all classes
_SHAPE_PSEUDO_ROWS = 20
_MAX_CLASSES_WITH_OWN_SHAPE = 30
_MAX_ROWS = 10_000


def find_clusters(ridge: Ridge, labels: GivenLabels, rng: np.random.Generator) -> np.ndarray:
    """The log-probabilities of the classes, from a quick search."""
    return next(islice(_refits([ridge], 1, labels, rng), ROUNDS - 1, None))[0]


def settle_clusters(
    views: list[Ridge], labels: GivenLabels, rng: np.random.Generator
) -> np.ndarray:
    """The same from finer views, which teach each other until few rows move.

    So many refits make clusters out of anything, so how tight these are shows little.
    """
    refits = _refits(views, 2, labels, rng)
    for _ in range(SETTLING_ROUNDS):
        log_belief, moved = next(refits)
        if moved < _SETTLED:
            break
    return log_belief


def group_predictions(
    belief: np.ndarray, labels: GivenLabels, rng: np.random.Generator
) -> np.ndarray:
    """The same among another model's log-probabilities, starting from the classes it predicts.

    Where those lie apart, it counts every label that disagrees, however lopsided the noise.
    """
    points, fitter = np.log(belief + np.float32(1e-9)), _MixtureFitter(labels, rng)
    members = 0.98 * np.eye(labels.classes, dtype=np.float32)[belief.argmax(axis=1)]
    members += 0.02 * labels.onehot()
    fitter.transition = labels.transition(members)
    points -= points.mean(axis=1, keepdims=True)
    return limit_growth(fitter.log_belief(points, members, 10), labels)


def _refits(
    views: list[Ridge], fineness: float, labels: GivenLabels, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, float]]:
    """Round by round: the views' joint log belief, and the share of rows that changed class."""
    rows, classes = len(labels.labelled), labels.classes
    dof = min(fineness * max(30, 10 * classes, rows / 150), rows / 5)
    strengths = [view.strengths_for([dof])[0] for view in views]
    posterior, fitter = labels.onehot(), _MixtureFitter(labels, rng)
    for steps in chain([8], repeat(3)):
        by_view = [
            fitter.log_belief(view.scores(posterior, strength), posterior, steps)
            for view, strength in zip(views, strengths, strict=True)
        ]
        log_belief = limit_growth(np.mean(by_view, axis=0), labels)
        previous, posterior = posterior, labels.posterior(np.exp(log_belief), fitter.transition)
        yield log_belief, float(np.abs(posterior - previous)[labels.labelled].sum()) / (2 * rows)


def limit_growth(logits: np.ndarray, labels: GivenLabels) -> np.ndarray:
    """A log belief in which no rare class has taken over a cluster that belongs to another."""
    most = _MOST_GROWTH * np.maximum(labels.counts, 1).astype(np.float32)
    log_belief = log_softmax(logits, axis=1)
    for _ in range(10):
        excess = np.exp(log_belief[labels.labelled]).sum(axis=0) / most
        if excess.max() < 1.05:
            break
        log_belief = log_softmax(log_belief - np.log(np.maximum(excess, 1)), axis=1)
    return log_belief


class _MixtureFitter:
    """EM for Gaussian classes and for T, on a fixed sample of the labelled rows."""

    def __init__(self, labels: GivenLabels, rng: np.random.Generator) -> None:
        self.sample = np.sort(rng.permutation(labels.labelled)[:_MAX_ROWS])
        self.labels = labels.take(self.sample)
        self.transition = 0.8 * np.eye(labels.classes) + 0.2 / labels.classes

    def log_belief(self, scores: np.ndarray, posterior: np.ndarray, steps: int) -> np.ndarray:
        points, members = scores[self.sample], posterior[self.sample]
        for _ in range(steps):
            mixture = _Mixture(points, members)
            belief = softmax(mixture.log_joint(points), axis=1)
            members = self.labels.posterior(belief, self.transition)
            self.transition = self.labels.transition(members)
        return log_softmax(mixture.log_joint(scores), axis=1)


class _Mixture:
    def __init__(self, points: np.ndarray, members: np.ndarray) -> None:
        rows, classes = members.shape
        sizes = members.sum(axis=0, dtype=np.float64) + 1e-6
        self.log_shares = np.log(sizes / rows)
        self.means = (members.T @ points) / sizes[:, None]
        total = (points.T @ points).astype(float) / rows
        shared = total - (self.means.T * sizes) @ self.means / rows
        # Scores span one dimension less than there are classes.
        variances, axes = np.linalg.eigh(total)
        axes = axes[:, variances >= min(variances[1], variances[-1])]
        floor = (1e-4 * variances.mean() + 1e-12) * np.eye(classes)
        shapes = [shared + floor]
        if classes <= _MAX_CLASSES_WITH_OWN_SHAPE:
            shapes = []
            for mean, size, weights in zip(self.means, sizes, members.T, strict=True):
                scatter = (points.T * weights) @ points - size * np.outer(mean, mean)
                own = (scatter + _SHAPE_PSEUDO_ROWS * shared) / (size + _SHAPE_PSEUDO_ROWS)
                shapes.append(_OWN_SHAPE * own + (1 - _OWN_SHAPE) * shared + floor)
        factors = np.linalg.cholesky(axes.T @ np.array(shapes) @ axes)
        self.whiteners = axes @ np.linalg.inv(factors).transpose(0, 2, 1)
        self.log_shares -= np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)

    def log_joint(self, points: np.ndarray) -> np.ndarray:
        """log P(class, point), less a constant for each point."""
        if len(self.whiteners) == 1:
            means = self.means @ self.whiteners[0]
            joint = points @ (self.whiteners[0] @ means.T) - (means**2).sum(axis=1) / 2
            return (joint + self.log_shares).astype(np.float32)
        joint = np.empty((len(self.means), len(points)), np.float32)
        for k, whitener in enumerate(self.whiteners.astype(np.float32)):
            offsets = whitener.T @ points.T - (self.means[k] @ whitener).astype(np.float32)[:, None]
            joint[k] = self.log_shares[k] - np.einsum("dn,dn->n", offsets, offsets) / 2
        return joint.T
