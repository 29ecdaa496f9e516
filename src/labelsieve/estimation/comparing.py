"""Models' true accuracies and their differences, and a queue of the rows that tell them apart."""

from dataclasses import dataclass, replace

import numpy as np

from labelsieve._utils.seeds import stream
from labelsieve.estimation.estimates import MIN_SAMPLE, estimate_share
from labelsieve.estimation.rates import Estimate
from labelsieve.estimation.review_model import ReviewModel
from labelsieve.estimation.sampling import Sample

_DISPUTED_SHARE = 0.75  # of the queue; the other rows measure what the models have in common
_SKIP_COST = 3  # answers that must follow a row which was passed over, for the sample to go on
_ANSWERS_TO_STAND_ALONE = 25
_ANSWERS_FOR_HALF = 5  # that give the sample half the say in the estimate, but not in its interval


@dataclass(frozen=True)
class Outcomes:
    """A number from 0 to 1 for each row, such as whether a model is right."""

    if_right: np.ndarray  # supposing that the row's label is right
    expected: np.ndarray  # by the audit, and all answers but the row's own
    known: np.ndarray  # NaN for the rows that are open

    def lead_over(self, other: "Outcomes") -> "Outcomes":
        """1 for a win, 0 for a loss, and a half for a draw."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Outcomes(*((1 + own - theirs) / 2 for own, theirs in pairs))


class Trial:
    """Two random samples of the counted rows: the audit's queue, and one that favours disputes.

    The second has a fixed order that no answer changes, so any beginning of it is a random sample.
    A row keeps its place among the others whichever models are compared.
    """

    def __init__(self, learnt: ReviewModel, counted: np.ndarray, disputed: np.ndarray) -> None:
        self.learnt, self.counted, first = learnt, counted, learnt.first
        seed = int(float(first.evidence.get("first_draw", 0.5)) * 2**32)
        order = np.argsort(stream(seed, "evaluation").random(len(counted)))
        order = order[(counted & first.doubted)[order]]
        self.strata = order[disputed[order]], order[~disputed[order]]
        self.weights, self._skipped = np.zeros((2, len(counted)))
        for rows in self.strata:
            self._weigh(rows)
        self.sampled = np.flatnonzero(self.weights)

    def queue(self) -> np.ndarray:
        """The open rows, in the order in which to answer them."""
        disputed, others = self.strata
        share = max(_DISPUTED_SHARE, len(disputed) / (len(disputed) + len(others) + 1))
        turns = np.arange(len(disputed)) / share, (np.arange(len(others)) + 0.9) / (1 - share)
        rows = np.concatenate(self.strata)[np.argsort(np.concatenate(turns), kind="stable")]
        return rows[self.learnt.open[rows]]

    def mean(self, outcomes: Outcomes, rows: np.ndarray, errors_left: float) -> Estimate:
        """Over `rows`, where at most `errors_left` of the open labels are wrong."""
        doubted, known = self.learnt.first.doubted, outcomes.known
        expected = np.where(doubted, outcomes.expected, known)
        sample = self._sample(rows)
        found = estimate_share(expected, known, rows, sample)
        centre = float(np.where(np.isnan(known), expected, known)[rows].mean())
        least, most = _reach(outcomes, rows, errors_left)
        if len(sample.rows) >= MIN_SAMPLE:
            weights = 1 / sample.probabilities
            size = weights.sum() ** 2 / (weights @ weights)
            centre += (found.estimate - centre) * size / (size + _ANSWERS_FOR_HALF)
            if size >= _ANSWERS_TO_STAND_ALONE or not least <= found.estimate <= most:
                least, most = 0, 1  # the audit may have been sure and wrong
        low, high = max(found.low, least), min(found.high, most)
        return Estimate(float(np.clip(centre, low, high)), low, high)

    def _weigh(self, rows: np.ndarray) -> None:
        """Each sample stands for the stratum in proportion to the answers that it has there."""
        answered, main = self.learnt.reviewed[rows], self.learnt.sample
        length = int(np.append(0, np.cumsum(np.where(answered, 1, -_SKIP_COST))).argmax())
        inside = np.isin(main.rows, rows)
        own, theirs = rows[:length][answered[:length]], main.rows[inside]
        each = len(rows) / max(length + len(theirs), 1)
        self.weights[own] += each
        self._skipped[rows[:length][~answered[:length]]] += each
        if len(theirs):
            inverse = 1 / main.probabilities
            passed = (1 / main.skipped_probabilities).sum()
            skipped = passed / (passed + inverse.sum())
            shares = inverse[inside] / inverse[inside].mean() * each
            self.weights[theirs] += shares * (1 - skipped)
            self._skipped[theirs] += shares * skipped

    def _sample(self, rows: np.ndarray) -> Sample:
        drawn, skipped = np.flatnonzero(rows & (self.weights > 0)), self._skipped[rows]
        population = int((rows & self.learnt.first.doubted).sum())
        chances = 1 / self.weights[drawn].clip(1)
        sample = Sample(drawn, chances, 1 / skipped[skipped > 0], population)
        unseen = (rows[one].any() and not self.weights[one].any() for one in self.strata)
        return replace(sample, rows=drawn[:0]) if any(unseen) else sample


def _reach(outcomes: Outcomes, rows: np.ndarray, errors: float) -> tuple[float, float]:
    """The mean if so many errors fall where they lower it most, and where they raise it most."""
    values = np.sort(outcomes.if_right[rows & np.isnan(outcomes.known)])
    total, count = np.nansum(outcomes.known[rows]) + values.sum(), int(min(errors, len(values)))
    lost, gained = values[len(values) - count :].sum(), (1 - values[:count]).sum()
    return float((total - lost) / rows.sum()), float((total + gained) / rows.sum())
