"""Dawid and Skene's model of annotators, with a prior for each row and shared confusions.

Most annotators cast too few votes to fill a confusion matrix. Each one's matrix is therefore drawn
toward the whole crowd's, tilted to their own accuracy. A vote is weighed by its annotator's other
votes only, so that nobody vouches for themselves.

With many classes each row has a shortlist, and all its other classes count as one average class.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from labelsieve.data.dataset import Votes
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.top_probabilities import (
    LENGTH,
    ByClass,
    TopProbabilities,
    classes_of,
    holding,
    matrix_of,
    settled,
    unlisted,
    values_of,
)

_CONFUSION_PSEUDO_VOTES = 30.0  # in each row of an annotator's matrix
_ACCURACY_PSEUDO_VOTES = 4.0
_FEWEST_VOTES_OF_A_RULE = 5
_MAX_STEPS = 20
_SETTLED = 1e-5  # the mean change in a row's probabilities
_CELLS_AT_ONCE = 2**21
_LEAST_REPORTED = 0.01  # expected votes in one cell of a confusion matrix


class Panel:
    """No array has a cell for every annotator and pair of classes: only cast votes cost."""

    def __init__(self, votes: Votes, labels: GivenLabels, short: bool = False) -> None:
        """Of `labels`, only the trusted ones are evidence. `short` asks for shortlists."""
        self.short = short
        order = np.argsort(votes.annotators, kind="stable")
        self.rows, self.codes = votes.rows[order], votes.codes[order]
        self.annotators, self.weights = votes.annotators[order], votes.weights[order]
        self.labels, rows, classes = labels, len(labels.codes), labels.classes
        self.tally = sparse.csr_array((self.weights, (self.rows, self.codes)), (rows, classes))
        self.row_votes = np.bincount(self.rows, self.weights, rows)
        self._shares = sparse.diags_array(1 / np.maximum(self.row_votes, 1e-9)) @ self.tally
        self.annotator_votes = np.bincount(self.annotators, self.weights)
        used = np.unique(self.annotators * classes + self.codes) // classes
        one_class = (np.bincount(used) == 1)[self.annotators]
        # Among people, whoever names only one class says nothing. If most votes are of that kind,
        # they come from rules that abstain elsewhere, and matrices of their own would void them.
        # Someone with a vote or two names one class by chance, and tells neither way.
        telling = one_class[self.annotator_votes[self.annotators] >= _FEWEST_VOTES_OF_A_RULE]
        self._by_rule = one_class & (telling.sum() > len(telling) / 2)
        per_block = _CELLS_AT_ONCE // (LENGTH if short else classes) + 1
        firsts = np.searchsorted(self.annotators, self.annotators[::per_block])
        self._cuts = np.unique([*firsts, len(order)])

    def candidates(self, scores: sparse.csr_array | np.ndarray) -> ByClass:
        """Of rows × classes: all, or each row's given class and its best by votes plus `scores`."""
        if not self.short:
            return _dense(scores).astype(np.float32)
        beside = self._best(self._shares.T @ self._shares)  # classes that get votes together
        spare = self._shares @ beside.holding(beside.values / (beside.values[:, :1] + 1)).tocsr()
        best = self._best(self._shares + scores + 3 * self.labels.sparse_onehot() + 1e-3 * spare)
        return best.holding(_at(scores, np.arange(len(best)), best))

    def _best(self, table: sparse.csr_array) -> TopProbabilities:
        """Each line's largest entries. The commonest classes fill a line that has too few."""
        commonest = np.argsort(-self.tally.sum(axis=0), kind="stable")[:LENGTH]
        filling, width = np.tile(commonest, (table.shape[0], 1)), self.labels.classes
        table = TopProbabilities(filling, np.full(filling.shape, 1e-12), width).tocsr() + table
        order = np.lexsort((-table.data, table.tocoo().row))
        places = order[table.indptr[:-1, None] + np.arange(LENGTH)]
        return TopProbabilities(table.indices[places].astype(np.int32), table.data[places], width)

    def posterior(self, prior: ByClass | None = None) -> ByClass:
        """P(true class | votes) by EM. `prior` is on `candidates`; by default, class sizes."""
        voted, rows = self.row_votes > 0, np.arange(len(self.row_votes))
        like = self.candidates(self._shares) if prior is None else prior
        shares = _at(self._shares, rows, like).astype(np.float32)
        probabilities = self._with_trusted(holding(like, shares))
        for _ in range(_MAX_STEPS):
            expected = prior
            if expected is None:
                sizes = matrix_of(probabilities[voted]).sum(axis=0) + 1
                expected = holding(like, (sizes / sizes.sum())[classes_of(like)])
            logits = self._log_likelihood(probabilities)
            logits += np.log(self._with_rest(values_of(expected), unlisted(expected) + 1e-30))
            before, chances = values_of(probabilities), softmax(logits, axis=1)
            probabilities = self._with_trusted(holding(like, chances[:, : before.shape[1]]))
            if np.abs(values_of(probabilities) - before)[voted].sum(axis=1).mean() < _SETTLED:
                break
        return probabilities

    def quality(self, probabilities: ByClass) -> np.ndarray:
        """Each annotator's expected share of right votes, drawn toward the crowd's."""
        right = np.bincount(self.annotators, self.weights * probabilities[self.rows, self.codes])
        crowd = right.sum() / self.annotator_votes.sum()
        pseudo = _ACCURACY_PSEUDO_VOTES
        return (right + pseudo * crowd) / (self.annotator_votes + pseudo)

    def confusions(self, probabilities: ByClass) -> tuple[np.ndarray, np.ndarray]:
        """The cells (annotator, true class, vote) that occur, and the votes expected in each."""
        cells, counts, classes = [], [], self.labels.classes
        for block in self._blocks():
            keys = self.annotators[block] * classes + self.codes[block]
            pairs, _, sums = _sums(keys, matrix_of(self._cast(probabilities, block)))
            sums = sparse.coo_array(sums)
            sums.sum_duplicates()  # which sorts them
            kept = sums.data >= _LEAST_REPORTED
            annotators, votes = np.divmod(pairs[sums.row[kept]], classes)
            cells.append(np.column_stack([annotators, sums.col[kept], votes]))
            counts.append(sums.data[kept])
        return np.concatenate(cells), np.concatenate(counts)

    def _log_likelihood(self, probabilities: ByClass) -> np.ndarray:
        """Of each row's votes, under each of its candidates and then under any other class."""
        classes, width = self.labels.classes, values_of(probabilities).shape[1]
        counts = self.tally.T @ matrix_of(probabilities)  # vote × true class
        totals = counts.sum(axis=0) + 2  # with a right vote, and one that is spread evenly
        diagonal = ((counts.diagonal() + 1 + 1 / classes) / totals).astype(np.float32)
        by_vote = counts @ (1 / totals) + 1 / totals + np.mean(1 / totals)  # summed over classes
        tilts = self._tilts(probabilities)
        total = np.zeros((len(probabilities), width + self.short), np.float32)
        for block in self._blocks():
            rows, codes, annotators = self.rows[block], self.codes[block], self.annotators[block]
            own, tilt = self._cast(probabilities, block), tilts[block, None]
            true = classes_of(own)
            right = true == codes[:, None]
            crowd = (_at(counts, codes, own) + right + 1 / classes) / totals[true]
            expected = crowd.astype(np.float32) * np.where(right, tilt, 1)
            expected /= 1 + diagonal[true] * (tilt - 1)
            alike = _others(annotators * classes + codes, own) + _CONFUSION_PSEUDO_VOTES * expected
            emission = alike / (_others(annotators, own) + _CONFUSION_PSEUDO_VOTES)
            by_rule = self._by_rule[block]
            emission[by_rule] = crowd[by_rule]
            rest = (by_vote[codes] - crowd.sum(axis=1)).clip(1e-30) / max(classes - width, 1)
            rest /= np.where(by_rule, 1, 1 + diagonal.mean() * (tilt[:, 0] - 1))
            logs = np.log(self._with_rest(emission, rest))
            touched, _, sums = _sums(rows, self.weights[block, None] * logs)
            total[touched] += sums
        return total

    def _cast(self, probabilities: ByClass, block: slice) -> ByClass:
        """For each vote, its row's probabilities times its weight."""
        own = probabilities[self.rows[block]]
        return holding(own, self.weights[block, None] * values_of(own))

    def _with_rest(self, listed: np.ndarray, rest: np.ndarray) -> np.ndarray:
        return np.column_stack([listed, rest]) if self.short else listed

    def _tilts(self, probabilities: ByClass) -> np.ndarray:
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

    def _with_trusted(self, probabilities: ByClass) -> ByClass:
        rows = np.flatnonzero(self.labels.trusted)
        return settled(probabilities, rows, self.labels.codes[rows])


def _dense(table: Any) -> np.ndarray:
    return table.toarray() if sparse.issparse(table) else np.asarray(table)


def _at(table: Any, lines: np.ndarray, like: ByClass) -> np.ndarray:
    """From a table with a column for each class: its `lines`, at the classes that `like` holds."""
    if isinstance(like, np.ndarray):
        return _dense(table[lines])
    table.sum_duplicates()  # sorted lines are searched by halves
    places = lines.repeat(like.classes.shape[1]), like.classes.ravel()
    return table[places].reshape(like.classes.shape)


def _sums(keys: np.ndarray, values: Any) -> tuple[np.ndarray, np.ndarray, Any]:
    """The distinct keys, each line's place among them, and the sum of `values` for each."""
    distinct, places = np.unique(keys, return_inverse=True)
    members = sparse.csr_array((np.ones(len(keys), values.dtype), (places, np.arange(len(keys)))))
    return distinct, places, members @ values


def _others(keys: np.ndarray, values: ByClass) -> np.ndarray:
    """For each line, the sum over the other lines with its key."""
    _, places, sums = _sums(keys, matrix_of(values))
    return (_at(sums, places, values) - values_of(values)).clip(0)
