"""HOC: T from how often a row and its two nearest neighbours agree (Zhu et al., ICML 2021)."""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, issparse
from scipy.special import softmax

from labelsieve._utils.errors import InputError
from labelsieve.data.dataset import MISSING
from labelsieve.features.neighbours import nearest
from labelsieve.noise.arrays import as_codes, as_matrix

MAX_CLASSES = 200
SAMPLE = 15_000
MAX_ROUNDS = 50
STEPS = 1500
_LEARNING_RATE = 0.1
_DIAGONAL_LEAD = 5.0


def hoc(
    features: Any, codes: np.ndarray, n_classes: int, random_state: Any = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate T from how often a row and its two nearest neighbours agree (Zhu et al., 2021).

    Args:
        features: One row of numbers for each label, dense or sparse. Neighbours by cosine distance
            must share a true class.
        codes: Each row's given label as a number from 0, or -1 where it has none.
        n_classes: The number of classes, at most 200.
        random_state: A seed or a NumPy generator; None gives other draws each time.

    Returns:
        The estimate of T, and the share of each true class.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import corrupt, hoc
        >>> truth = np.arange(4000) % 2
        >>> features = 9 * np.eye(2, 5)[truth] + np.random.default_rng(0).random((4000, 5))
        >>> T, shares = hoc(features, corrupt(truth, "pair:0.2"), 2)
        >>> T.round(1)
        array([[0.8, 0.2],
               [0.2, 0.8]])
    """
    check_hoc(n_classes)
    features = as_matrix(features)
    codes = as_codes(codes, n_classes, features.shape[0])
    triples = neighbour_labels(features, codes, np.random.default_rng(random_state))
    return fit_consensus(Consensus(triples, np.ones(len(triples)), n_classes))


def check_hoc(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"hoc handles up to {MAX_CLASSES} classes, not {n_classes}. Use confident-joint."
        )


def neighbour_labels(features: Any, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Triples of a row's label and those of its two nearest rows, by cosine distance."""
    from sklearn.preprocessing import normalize

    # Copies agree for no good reason, so one row stands for them all.
    probe, rows = rng.standard_normal(features.shape[1]), np.flatnonzero(codes != MISSING)
    keys = features @ probe if issparse(features) else np.einsum("ij,j->i", features, probe)
    rows = rows[np.unique(keys[rows], return_index=True)[1]]
    if len(rows) < 3:
        raise InputError("hoc needs three different labelled rows. Use another estimator.")
    rounds = 1 if len(rows) <= SAMPLE else min(MAX_ROUNDS, math.ceil(2 * len(rows) / SAMPLE))
    triples = []
    for _ in range(rounds):
        sample = rng.permutation(rows)[:SAMPLE]
        _, others = nearest(normalize(features[sample].astype(np.float32)), 2)
        triples.append(np.column_stack([codes[sample], codes[sample[others]]]))
    return np.concatenate(triples)


class Consensus:
    """The frequencies of single labels, pairs and triples. Only triples that occur are stored."""

    def __init__(self, triples: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        weights, cells = weights / weights.sum(), triples[:, 0] * n_classes + triples[:, 1]
        self.second = np.bincount(cells, weights, n_classes**2).reshape(n_classes, n_classes)
        self.first = self.second.sum(axis=1)
        pairs, pair_of = np.unique(cells, return_inverse=True)
        self.third = csr_matrix((weights, (pair_of, triples[:, 2])), (len(pairs), n_classes))
        self.third_square = (self.third.data**2).sum()
        # The first and the second label of each stored pair, as one-hot rows.
        self.own, self.nearest = (
            csr_matrix((np.ones(len(pairs)), (np.arange(len(pairs)), labels)), self.third.shape)
            for labels in np.divmod(pairs, n_classes)
        )

    def misfit(self, T: np.ndarray, prior: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The sum of the three distances to the model, and its gradients for T and the prior."""
        joint = prior[:, None] * T
        gap1, gap2 = prior @ T - self.first, T.T @ joint - self.second

        # ‖model − counts‖² = ‖model‖² − 2⟨model, counts⟩ + ‖counts‖², with no K × K × K array.
        gram, columns = T @ T.T, np.ascontiguousarray(T.T)
        a, b, c = self.own @ columns, self.nearest @ columns, self.third @ columns
        by_third = self.third.T @ (a * b)
        inner = (by_third * columns).sum(axis=0)
        inner_slope = (self.own.T @ (b * c) + self.nearest.T @ (a * c) + by_third).T
        cubes = gram**3 @ prior
        squares = (gap1**2).sum(), (gap2**2).sum(), prior @ (cubes - 2 * inner) + self.third_square
        d1, d2, d3 = np.sqrt(np.maximum(squares, 1e-18))

        paired = T @ (gap2 + gap2.T)
        for_T = gap1 / d1 + paired / d2 + (3 * gram**2 @ joint - inner_slope) / d3
        for_prior = T @ gap1 / d1 + (paired * T).sum(axis=1) / (2 * d2) + (cubes - inner) / d3
        return d1 + d2 + d3, prior[:, None] * for_T, for_prior


def fit_consensus(consensus: Consensus, steps: int = STEPS) -> tuple[np.ndarray, np.ndarray]:
    """Adam on the logits of T and the prior. The diagonal start decides the order of T's rows."""
    n_classes = len(consensus.first)
    logits = np.vstack([_DIAGONAL_LEAD * np.eye(n_classes), np.zeros(n_classes)])
    mean, square = np.zeros_like(logits), np.zeros_like(logits)
    for step in range(1, steps + 1):
        probabilities = softmax(logits, axis=1)
        slope = np.vstack(consensus.misfit(probabilities[:-1], probabilities[-1])[1:])
        slope = probabilities * (slope - (slope * probabilities).sum(axis=1, keepdims=True))
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        # Unsquared distances keep their slope at the optimum, so the steps must shrink.
        rate = _LEARNING_RATE * (1 - step / steps) / (1 - 0.9**step)
        logits -= rate * mean / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    probabilities = softmax(logits, axis=1)
    return probabilities[:-1], probabilities[-1]
