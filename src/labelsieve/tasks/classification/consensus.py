"""Each row's true class from its votes and its inputs together."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from labelsieve.data import Dataset
from labelsieve.data.dataset import Votes
from labelsieve.estimation.annotators import Panel
from labelsieve.estimation.crowd import Crowd
from labelsieve.learners.given_labels import TINY, GivenLabels
from labelsieve.learners.top_probabilities import (
    ByClass,
    TopProbabilities,
    classes_of,
    holding,
    matrix_of,
    settled,
    unlisted,
    values_of,
)
from labelsieve.results.reasons import DOUBTFUL, quoted
from labelsieve.tasks.classification.scoring.findings import Findings
from labelsieve.tasks.classification.scoring.many_classes import MAX_STACKED_CLASSES

_OWN_SOURCE = 0.05  # if more labels than this match no vote, they were not made from the votes
_PRIOR_FLOOR = 0.005  # enough votes can overrule any belief


class Consensus:
    """First from the votes alone, which gives the learners their labels; then with their belief."""

    def __init__(self, dataset: Dataset) -> None:
        assert dataset.votes is not None
        self.dataset, labels = dataset, dataset.labels
        self.given = GivenLabels(labels.codes, dataset.trusted, len(labels.classes))
        short = self.given.classes > MAX_STACKED_CLASSES
        self.panel = Panel(_with_given(dataset.votes, self.given), self.given, short)
        self.voted = self.panel.row_votes > 0
        self._from_votes = self.panel.posterior()

    def relabelled(self) -> Dataset:
        """With the consensus of the votes alone as the label of each row that has any."""
        return relabel(self.dataset, self.voted, self._from_votes.argmax(axis=1))

    def posterior(self, found: Findings | None) -> ByClass:
        """`found` is an audit of `relabelled()`, or None where there are no inputs."""
        if found is None or not found.judgeable.any():
            return self._from_votes
        sizes = matrix_of(self._from_votes[self.voted]).sum(axis=0) + 1
        shares, believed = sizes / sizes.sum(), matrix_of(found.probabilities)
        like = self.panel.candidates(believed)
        classes, void = classes_of(like), self.dataset.inputs.unreadable.copy()
        void[list(self.dataset.blank)] = True
        prior = np.where(
            found.judgeable[classes] & ~void[:, None], values_of(like), shares[classes]
        )
        totals = np.where(void, 1, believed @ found.judgeable + shares @ ~found.judgeable)
        prior = prior / (totals[:, None] + TINY) + _PRIOR_FLOOR / len(shares)
        return self.panel.posterior(holding(like, (prior / (1 + _PRIOR_FLOOR)).astype(np.float32)))

    def findings(self, found: Findings | None, posterior: ByClass) -> Findings:
        """The verdict on the labels as given. Rows without votes keep theirs from `found`."""
        found = found or self._unjudged()
        codes, voted = self.given.codes, self.voted
        tempered = _either(voted, _tempered(posterior, self.panel), found.posterior)
        judged = voted & (codes >= 0) & ~self.given.trusted
        wrong = (1 - tempered[np.arange(len(codes)), codes].astype(float)).clip(0, 1)
        compared = bool((self.panel.row_votes > 1.5).any())
        errors = np.where(voted, wrong * judged, found.errors)
        judgeable = found.judgeable | (compared and not found.judgeable.any())
        flagged = np.where(voted, judged & (tempered.argmax(axis=1) != codes), found.flagged)
        probabilities = _either(voted, tempered, found.probabilities)
        rough = Findings.rough(self.given, probabilities, tempered, errors, flagged, judgeable)
        return replace(rough, clustered=found.clustered)

    def crowd(self, posterior: ByClass, findings: Findings) -> Crowd:
        votes, panel = self.dataset.votes, self.panel
        assert votes is not None
        count = len(votes.names)  # the panel's later members are the given labels
        cells, cell_votes = panel.confusions(posterior)
        named = cells[:, 0] < count
        return Crowd(
            np.fromiter(votes.names, object, count),
            panel.annotator_votes[:count].round().astype(np.int64),
            panel.quality(posterior)[:count],
            cells[named],
            cell_votes[named],
            np.bincount(votes.rows, votes.weights, len(posterior)).round().astype(np.int64),
            findings.posterior[np.arange(len(posterior)), findings.posterior.argmax(axis=1)],
        )

    def _unjudged(self) -> Findings:
        given, rows = self.given, len(self.voted)
        copied = holding(self._from_votes, values_of(self._from_votes).copy())
        tempered = settled(copied, given.labelled, given.codes[given.labelled])
        nothing, judgeable = np.zeros(rows, bool), np.zeros(given.classes, bool)
        return Findings.rough(given, self._from_votes, tempered, np.zeros(rows), nothing, judgeable)


def relabel(dataset: Dataset, which: np.ndarray, codes: np.ndarray) -> Dataset:
    """Without votes, and with `codes` as the labels of the rows marked in `which`."""
    classes, codes = dataset.labels.classes, np.where(which, codes, dataset.labels.codes)
    given = np.fromiter([*classes, None], object)[codes]
    return replace(dataset, labels=replace(dataset.labels, codes=codes, given=given), votes=None)


def _with_given(votes: Votes, given: GivenLabels) -> Votes:
    """The votes, and those given labels that are evidence of their own.

    A label is usually the majority or one of the votes, and then adds nothing. If many match no
    vote, the label column is one more annotator. If few do, each is a stranger's single vote.
    """
    rows = np.unique(votes.rows)
    rows = rows[(given.codes[rows] >= 0) & ~given.trusted[rows]]
    unmatched = np.setdiff1d(rows, votes.rows[votes.codes == given.codes[votes.rows]])
    if len(unmatched) > _OWN_SOURCE * len(rows):
        voters = np.zeros(len(rows), np.int64)
    else:
        rows, voters = unmatched, np.arange(len(unmatched))
    return Votes(
        np.concatenate([votes.rows, rows]),
        np.concatenate([votes.annotators, len(votes.names) + voters]),
        np.concatenate([votes.codes, given.codes[rows]]),
        votes.names,
    )


def _either(which: np.ndarray, first: ByClass, second: ByClass) -> ByClass:
    """The rows marked in `which` from `first`, and the others from `second`."""
    if isinstance(first, np.ndarray):
        return np.where(which[:, None], first, second)
    classes = np.where(which[:, None], first.classes, classes_of(second))
    values = np.where(which[:, None], first.values, values_of(second))
    return TopProbabilities(classes, values, first.width)


def _tempered(posterior: ByClass, panel: Panel) -> ByClass:
    """Less sure, with the same likeliest class.

    People err on the same rows, so m votes are not m independent witnesses: the log-odds of the
    likeliest class are divided by √m. Tempering every class would inflate a long tail.
    """
    tempered, rest = values_of(posterior).copy(), unlisted(posterior)
    rows, best = np.arange(len(tempered)), tempered.argmax(axis=1)
    tempered[rows, best] = 0
    doubt = tempered.sum(axis=1, dtype=float) + rest + TINY
    softer = expit(logit(doubt.clip(max=0.5)) / np.sqrt(np.maximum(panel.row_votes, 1)))
    softer = np.where(panel.labels.trusted | (doubt >= 0.5), doubt, softer)
    tempered *= (softer / doubt).astype(np.float32)[:, None]
    tempered[rows, best] = 1 - tempered.sum(axis=1) - rest * softer / doubt
    return holding(posterior, tempered)


def vote_reasons(consensus: Consensus, findings: Findings) -> dict[int, str]:
    """By position, for the rows with votes whose label is not trusted."""
    votes, given = consensus.dataset.votes, consensus.given
    assert votes is not None
    names = [quoted(label) for label in consensus.dataset.labels.classes]
    best, count = findings.posterior.argmax(axis=1), len(given.codes)
    cast = np.bincount(votes.rows, votes.weights, count)
    agreeing = np.bincount(votes.rows, votes.weights * (votes.codes == best[votes.rows]), count)
    reasons = {}
    for row in np.flatnonzero(consensus.voted & ~given.trusted).tolist():
        verdict = (
            f"The consensus is {names[best[row]]} ({findings.posterior[row, best[row]]:.0%}), "
            f"with {round(agreeing[row], 1):g} of {cast[row]:.0f} votes."
        )
        if given.codes[row] < 0:
            verdict = f"No label was given. {verdict}"
        elif not findings.flagged[row] and findings.errors[row] >= DOUBTFUL:
            verdict += " The label is doubtful, but not enough to flag."
        reasons[row] = verdict
    return reasons
