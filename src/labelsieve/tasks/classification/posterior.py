"""Each row's true class, given its inputs and its label."""

import numpy as np
from scipy import sparse

from labelsieve.learners.given_labels import TINY
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities

_UNSEEN_RATE = 0.1  # of errors between pairs of classes that a sparse T does not list


def true_class_posterior(
    probabilities: ByClass,
    transition: np.ndarray | sparse.csr_array,
    codes: np.ndarray,
    errors: np.ndarray,
) -> ByClass:
    """P(true class): the given one unless it is wrong, and then another by Bayes' rule."""
    if isinstance(probabilities, TopProbabilities):
        classes = probabilities.classes
        emitted = transition[classes.ravel(), np.repeat(codes, classes.shape[1])]
        emitted = emitted.reshape(classes.shape) + _UNSEEN_RATE / probabilities.width
        joint = probabilities.values * np.where(codes[:, None] >= 0, emitted, 1)
        return shared_out(probabilities.holding(joint), codes, errors)
    if isinstance(transition, sparse.csr_array):
        transition = transition.toarray()
    labelled = np.flatnonzero(codes >= 0)
    emissions = np.vstack([transition.T, np.ones(len(transition))]).astype(np.float32)
    posterior = probabilities * (emissions[codes] + np.float32(1e-6)) + np.float32(TINY)
    posterior[labelled, codes[labelled]] = 0
    posterior *= (np.where(codes >= 0, errors, 1) / posterior.sum(axis=1))[:, None].astype(
        np.float32
    )
    posterior[labelled, codes[labelled]] = 1 - errors[labelled]
    return posterior


def shared_out(
    weights: TopProbabilities, codes: np.ndarray, errors: np.ndarray
) -> TopProbabilities:
    """Each row's chance of error, shared among its other classes in proportion to `weights`."""
    classes = weights.classes.copy()
    unlisted = (codes >= 0) & (classes != codes[:, None]).all(axis=1)  # as a reviewer's may be
    classes[unlisted, -1] = codes[unlisted]
    given = classes == codes[:, None]
    others = np.where(given, 0, weights.values.astype(float) + TINY)
    others *= (np.where(codes >= 0, errors, 1) / others.sum(axis=1))[:, None]
    posterior = np.where(given, 1 - errors[:, None], others).astype(np.float32)
    return TopProbabilities(classes, posterior, weights.width)


def suggest(posterior: ByClass, codes: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """The given class, unless the row is flagged or has none; then the likeliest other one."""
    suggested = codes.copy()
    rows = np.flatnonzero(flagged | (codes < 0))
    others = posterior[rows]
    if isinstance(others, TopProbabilities):
        others = others.holding(np.where(others.classes == codes[rows, None], -1, others.values))
    else:
        labelled = np.flatnonzero(codes[rows] >= 0)
        others[labelled, codes[rows[labelled]]] = -1
    suggested[rows] = others.argmax(axis=1)
    return suggested
