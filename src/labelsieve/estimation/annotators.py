"""Dawid and Skene's model of annotators, with a prior for each row and shared confusions.

Most annotators cast too few votes to fill a confusion matrix. Each one's matrix is therefore drawn
toward the whole crowd's, tilted to their own accuracy. A vote is weighed by its annotator's other
votes only, so that nobody vouches for themselves.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import softmax

from labelsieve.data.dataset import Votes
from labelsieve.learners.given_labels import GivenLabels

_CONFUSION_PSEUDO_VOTES = 30.0  # in each row of an annotator's matrix
_ACCURACY_PSEUDO_VOTES = 4.0
_FEWEST_VOTES_OF_A_RULE = 5
_MAX_STEPS = 20
_SETTLED = 1e-5  # the mean change in a row's probabilities
_CELLS_AT_ONCE = 2**21
_LEAST_REPORTED = 0.01  # expected votes in one cell of a confusion matrix


class Panel:
    """No array has a cell for every annotator and pair of classes: only cast votes cost."""

    def __init__(self, votes: Votes, labels: GivenLabels) -> None:
        """Of `labels`, only the trusted ones are read."""
        order = np.argsort(votes.annotators, kind="stable")
        self.rows, self.codes = votes.rows[order], votes.codes[order]
        self.annotators, self.weights = votes.annotators[order], votes.weights[order]
        self.labels, rows, classes = labels, len(labels.codes), labels.classes
        self.tally = sparse.csr_matrix((self.weights, (self.rows, self.codes)), (rows, classes))
        self.row_votes = np.bincount(self.rows, self.weights, rows)
        self.annotator_votes = np.bincount(self.annotators, self.weights)
        used = np.unique(self.annotators * classes + self.codes) // classes
        one_class = (np.bincount(used) == 1)[self.annotators]
        # Among people, whoever names only one class says nothing. If most votes are of that kind,
        # they come from rules that abstain elsewhere, and matrices of their own would void them.
        # Someone with a vote or two names one class by chance, and tells neither way.
        telling = one_class[self.annotator_votes[self.annotators] >= _FEWEST_VOTES_OF_A_RULE]
        self._by_rule = one_class & (telling.sum() > len(telling) / 2)
        per_block = _CELLS_AT_ONCE // classes + 1
        firsts = np.searchsorted(self.annotators, self.annotators[::per_block])
        self._cuts = np.unique([*firsts, len(order)])

    def posterior(self, prior: np.ndarray | None = None) -> np.ndarray:
        """P(true class | votes) by EM. `prior` has a line for each row; by default, class sizes."""
        voted = self.row_votes > 0
        probabilities = self.tally.toarray() / np.maximum(self.row_votes, 1e-9)[:, None]
        probabilities = self._with_trusted(probabilities.astype(np.float32))
        for _ in range(_MAX_STEPS):
            sizes = probabilities[voted].sum(axis=0) + 1
            logits = self._log_likelihood(probabilities) + np.log(sizes if prior is None else prior)
            before, probabilities = probabilities, self._with_trusted(softmax(logits, axis=1))
            if np.abs(probabilities - before)[voted].sum(axis=1).mean() < _SETTLED:
                break
        return probabilities

    def quality(self, probabilities: np.ndarray) -> np.ndarray:
        """Each annotator's expected share of right votes, drawn toward the crowd's."""
        right = np.bincount(self.annotators, self.weights * probabilities[self.rows, self.codes])
        crowd = right.sum() / self.annotator_votes.sum()
        pseudo = _ACCURACY_PSEUDO_VOTES
        return (right + pseudo * crowd) / (self.annotator_votes + pseudo)

    def confusions(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells (annotator, true class, vote) that occur, and the votes expected in each."""
        cells, counts, classes = [], [], self.labels.classes
        for block in self._blocks():
            keys = self.annotators[block] * classes + self.codes[block]
            pairs, _, sums = _sums(
                keys, self.weights[block, None] * probabilities[self.rows[block]]
            )
            pair, true = np.nonzero(sums >= _LEAST_REPORTED)
            cells.append(np.column_stack([pairs[pair] // classes, true, pairs[pair] % classes]))
            counts.append(sums[pair, true])
        return np.concatenate(cells), np.concatenate(counts)

    def _log_likelihood(self, probabilities: np.ndarray) -> np.ndarray:
        classes = self.labels.classes
        crowd = (self.tally.T @ probabilities).T + np.eye(classes) + 1 / classes
        crowd = (crowd / crowd.sum(axis=1, keepdims=True)).astype(np.float32)
        tilts = self._tilts(probabilities)
        total = np.zeros(probabilities.shape, np.float32)
        for block in self._blocks():
            rows, codes, annotators = self.rows[block], self.codes[block], self.annotators[block]
            weights, tilt = self.weights[block, None], tilts[block]
            expected = crowd.T[codes]
            expected[np.arange(len(codes)), codes] *= tilt
            expected /= 1 + crowd.diagonal() * (tilt[:, None] - 1)
            own = weights * probabilities[rows]
            alike = _others(annotators * classes + codes, own) + _CONFUSION_PSEUDO_VOTES * expected
            emission = alike / (_others(annotators, own) + _CONFUSION_PSEUDO_VOTES)
            by_rule = self._by_rule[block]
            emission[by_rule] = crowd.T[codes[by_rule]]
            touched, _, sums = _sums(rows, weights * np.log(emission))
            total[touched] += sums
        return total

    def _tilts(self, probabilities: np.ndarray) -> np.ndarray:
        """For each vote: its annotator's odds of being right elsewhere, over the crowd's."""
        right = self.weights * probabilities[self.rows, self.codes].astype(float)
        crowd = (right.sum() + 1) / (self.annotator_votes.sum() + 2)
        hits = _others(self.annotators, right) + _ACCURACY_PSEUDO_VOTES * crowd
        misses = _others(self.annotators, self.weights - right)
        misses += _ACCURACY_PSEUDO_VOTES * (1 - crowd)
        return (hits / misses * (1 - crowd) / crowd).clip(1e-4, 1e4).astype(np.float32)

    def _blocks(self) -> Iterator[slice]:
        """Runs of votes that hold whole annotators."""
        return map(slice, self._cuts[:-1], self._cuts[1:])

    def _with_trusted(self, probabilities: np.ndarray) -> np.ndarray:
        trusted = self.labels.trusted
        probabilities[trusted] = 0
        probabilities[trusted, self.labels.codes[trusted]] = 1
        return probabilities


def _sums(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct keys, each line's place among them, and the sum of `values` for each."""
    distinct, places = np.unique(keys, return_inverse=True)
    members = sparse.csr_matrix((np.ones(len(keys), values.dtype), (places, np.arange(len(keys)))))
    return distinct, places, members @ values


def _others(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each line, the sum over the other lines with its key."""
    _, places, sums = _sums(keys, values)
    return (sums[places] - values).clip(0)
