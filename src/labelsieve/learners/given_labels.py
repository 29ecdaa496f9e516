"""Bayes' rule between a belief about each row's class, its given label, and T."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

TINY = 1e-30


@dataclass(frozen=True)
class GivenLabels:
    codes: np.ndarray  # negative where there is no label to judge
    trusted: np.ndarray
    classes: int

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.codes >= 0)

    @cached_property
    def doubted(self) -> np.ndarray:
        """Whether each row has a label that may be wrong."""
        return (self.codes >= 0) & ~self.trusted

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.labelled], minlength=self.classes)

    def take(self, rows: np.ndarray) -> GivenLabels:
        return GivenLabels(self.codes[rows], self.trusted[rows], self.classes)

    def onehot(self) -> np.ndarray:
        targets = np.zeros((len(self.codes), self.classes), np.float32)
        targets[self.labelled, self.codes[self.labelled]] = 1
        return targets

    def sparse_onehot(self) -> sparse.csr_array:
        ones, places = np.ones(len(self.labelled), np.float32), self.codes[self.labelled]
        return sparse.csr_array((ones, (self.labelled, places)), (len(self.codes), self.classes))

    def posterior(self, belief: np.ndarray, transition: np.ndarray) -> np.ndarray:
        """P(true class | inputs, label). Rows without a label keep their belief."""
        emissions = np.vstack([transition.T, np.ones(self.classes)]).astype(np.float32)
        joint = belief * emissions.take(self.codes, axis=0) + np.float32(TINY)
        joint[self.trusted] = 0
        joint[self.trusted, self.codes[self.trusted]] = 1
        joint /= np.einsum("nk->n", joint)[:, None]  # `sum` is slow along a short axis
        return joint

    def confusion(self, posterior: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Expected counts of true class × given class."""
        rows = self.labelled if rows is None else rows
        shape = (self.classes, len(self.codes))
        by_label = sparse.csr_matrix((np.ones(len(rows)), (self.codes[rows], rows)), shape)
        return (by_label.astype(posterior.dtype) @ posterior).T.astype(float)

    def transition(self, posterior: np.ndarray) -> np.ndarray:
        """T among the rows that are not trusted, smoothed so that no error is ruled out."""
        counts = self.confusion(posterior, np.flatnonzero(self.doubted))
        errors = counts.sum(axis=1) - counts.diagonal()
        # Each class's errors are spread a little, as if it had one more for every class.
        spread = np.minimum(errors, self.classes)[:, None] * (self.counts + 1) / self.counts.sum()
        counts += np.eye(self.classes) + 0.5 * spread + 0.1 / self.classes
        return counts / counts.sum(axis=1, keepdims=True)

    def fit_by_em(self, belief: np.ndarray, steps: int = 8) -> np.ndarray:
        """The T that best explains the labels under a fixed belief."""
        step = len(self.codes) // 50_000 + 1
        sampled, belief = self.take(np.arange(0, len(self.codes), step)), belief[::step]
        transition = 0.8 * np.eye(self.classes) + 0.2 / self.classes
        for _ in range(steps):
            transition = sampled.transition(sampled.posterior(belief, transition))
        return transition

    def error_odds(self, belief: np.ndarray, transition: np.ndarray) -> np.ndarray:
        """The log-odds that each labelled row's label is wrong."""
        codes = self.codes[self.labelled]
        rows = np.arange(len(codes))
        joint = belief[self.labelled] * transition.T.astype(np.float32)[codes]
        right = joint[rows, codes]
        joint[rows, codes] = 0
        return np.log(joint.sum(axis=1, dtype=float) + TINY) - np.log(right.astype(float) + TINY)
