"""A first audit, and what a set of answers makes of it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.special import expit, logit

from labelsieve.estimation.estimates import MIN_SAMPLE, estimate_share
from labelsieve.estimation.flags import choose_flags, flags_by_count
from labelsieve.estimation.judge import Vote, lend, lending_spread, weigh
from labelsieve.estimation.measuring import added, blurred, likely_counts
from labelsieve.estimation.ranking import Suspects, refit
from labelsieve.estimation.rates import CLEAN, ErrorModel, Estimate, calibrate, estimate_of
from labelsieve.estimation.sampling import Draws, Sample, spread_over

# In `evidence`. The last two are about the answers to an earlier audit of these rows.
ERROR_MODEL, INHERITED, ERAS = "error_model/", "inherited_weights", "eras"
_TOP_SUSPECTS = 10  # of the first audit, which the queue offers and which count towards the rate
_ROUND = 4  # of so many rows in the queue, one is a likely error and the others are the sample's
_LEAST = 0.02  # the rate from which the ranking starts to learn, if the audit found less
_LIFT = 1.1  # of a row's chance of error over the mean, for answers to flag it
_VOTED = 0.8  # the share of the sample's answers that need a vote, for votes to narrow the rate
_REUSED = 0.8  # the weight, for the rate, of an answer that has also measured the judge
_SKETCHES = ("dense_sketch", "word_sketch")


@dataclass(frozen=True, eq=False)
class FirstAudit:
    labelled: np.ndarray
    trusted: np.ndarray
    errors: np.ndarray
    evidence: Mapping[str, np.ndarray]
    votes: np.ndarray | None = None  # what a judge adds to each row's log-odds, for `refit`

    @cached_property
    def doubted(self) -> np.ndarray:
        """Whether each row has a label that may be wrong."""
        return self.labelled & ~self.trusted

    @cached_property
    def error_model(self) -> ErrorModel | None:
        """None for an audit stored in format 1."""
        parts = {
            k.removeprefix(ERROR_MODEL): v
            for k, v in self.evidence.items()
            if k.startswith(ERROR_MODEL)
        }
        return ErrorModel(**parts) if parts else None

    @cached_property
    def doubted_odds(self) -> np.ndarray:
        """The model's. A row that it never saw, such as an unreadable image, gets middling ones."""
        assert self.error_model
        odds = self.error_model.odds
        usual = np.median(odds[np.isfinite(odds)]) if np.isfinite(odds).any() else 0
        return np.where(self.doubted & ~np.isfinite(odds), usual, odds)

    @cached_property
    def top(self) -> np.ndarray:
        """The first suspects, less those that only the order of the file puts among them."""
        ranked = np.argsort(-self.errors, kind="stable")[: _TOP_SUSPECTS + 1]
        return ranked[self.errors[ranked] > self.errors[ranked[-1]]]

    @cached_property
    def eras(self) -> np.ndarray:
        return self.evidence.get(ERAS, np.zeros(len(self.errors), np.int64))

    @cached_property
    def draws(self) -> Draws:
        rows = np.flatnonzero(self.doubted)
        rows = rows[np.argsort(self.errors[rows], kind="stable")]
        return Draws(rows, self.errors, float(self.evidence.get("first_draw", 0.5)))

    @cached_property
    def sketches(self) -> list[np.ndarray]:
        """Of each row's dense features, and of its words."""
        return [self._kept(name) for name in _SKETCHES]

    def refit(self, sides: np.ndarray, rows: np.ndarray, wrong: np.ndarray) -> np.ndarray:
        """Log-odds of error, from whether the labels of `rows` were `wrong` and nothing else.

        `sides` holds two numbers for each row: the class of its label, and the likeliest other.
        """
        doubted, odds = self.doubted, np.full(len(self.errors), -np.inf)
        if doubted.any():
            errors = self.errors[doubted]
            if self.error_model:  # without the doubt about the rate, which answers take away
                count = max(errors.sum(), _LEAST * len(errors))
                errors = calibrate(self.doubted_odds[doubted], count)
            known = (self._kept("opinions"), *sides.T, *self.sketches)
            suspects = Suspects(errors, *(values[doubted] for values in known))
            answered = (np.cumsum(doubted) - 1)[rows[doubted[rows]]]
            votes = None if self.votes is None else self.votes[doubted]
            odds[doubted] = refit(suspects, answered, wrong[doubted[rows]], votes)
        return odds

    def _kept(self, name: str) -> np.ndarray:
        return self.evidence.get(name, np.empty((len(self.errors), 0)))


class ReviewModel:
    def __init__(
        self,
        first: FirstAudit,
        wrong: Mapping[int, bool],
        learn: Callable[[FirstAudit, np.ndarray], np.ndarray],
        picked: Collection[int] = (),
        cast: np.ndarray | None = None,
    ) -> None:
        """`wrong` says it of each answered row's label. `picked` rows were not queued.

        `learn` is the task's way to `odds`, from `wrong` in the order of the rows.
        `cast` holds a judge's `Vote` for each row.
        """
        self.first, self._learn = first, learn
        self._cast = np.full(len(first.errors), Vote.NONE, np.int8) if cast is None else cast
        self.rows = np.array(sorted(wrong), np.int64)
        self.wrong = np.array([wrong[row] for row in self.rows.tolist()], bool)
        self.reviewed = np.zeros(len(first.errors), bool)
        self.reviewed[self.rows] = True
        self.open = first.doubted & ~self.reviewed
        # What is left of an earlier sample that was acted on is no more random than picked rows.
        spent = np.flatnonzero(first.evidence.get(INHERITED, np.zeros(0)) < 0)
        self.picked = {*picked, *np.intersect1d(spent, self.rows).tolist()}
        self.sample = self._sample()
        self.sampled = len(self.sample.rows) >= MIN_SAMPLE

    @cached_property
    def odds(self) -> np.ndarray:
        """Each label's log-odds of being wrong, from all answers but its own."""
        if not self.votes.any():
            return self._unaided_odds
        odds = self._learn(replace(self.first, votes=self.votes), self.wrong) + self.votes
        return np.where(self.first.doubted, odds, -np.inf)

    @cached_property
    def _unaided_odds(self) -> np.ndarray:
        return np.where(self.first.doubted, self._learn(self.first, self.wrong), -np.inf)

    @cached_property
    def votes(self) -> np.ndarray:
        """What the judge adds to each label's log-odds: nothing, until people have measured it."""
        if not self._judge_measured:
            return np.zeros(len(self.reviewed))
        return weigh(self._cast, self._unaided_odds, self._known)

    @property
    def _judge_measured(self) -> bool:
        return bool(np.sum(self._cast[self.rows] >= Vote.AGREES) >= MIN_SAMPLE)

    @cached_property
    def _disputes(self) -> np.ndarray:
        """Labels that the judge disputes, to ask people about in place of the top suspects.

        They range from those that the audit doubts to those that it trusts, since only people can
        tell whether the judge sees errors that the audit cannot.
        """
        first = self.first
        rows = np.flatnonzero((self._cast > Vote.AGREES) & first.doubted)
        rows = rows[np.argsort(-first.errors[rows], kind="stable")]
        rows = spread_over(rows, _TOP_SUSPECTS)
        return np.append(rows, first.top[~np.isin(first.top, rows)])[:_TOP_SUSPECTS]

    @cached_property
    def sample_weights(self) -> np.ndarray:
        """Of each answer to this audit's sample or an earlier one's; about 1, or else 0."""
        weights, inverse = (
            np.maximum(self.first.evidence.get(INHERITED, 0.0), 0) * self.reviewed,
            1 / self.sample.probabilities,
        )
        weights[self.sample.rows] = inverse * len(inverse) / inverse.sum()
        return weights

    @property
    def measured(self) -> bool:
        """Whether the answers alone say enough about the rate."""
        settled = self.first.labelled.any() and not self.open.any()
        return bool(np.count_nonzero(self.sample_weights) >= MIN_SAMPLE or settled)

    @property
    def error_model(self) -> ErrorModel | None:
        """The first audit's, unless it is so wide that a few answers would swing it."""
        model = self.first.error_model
        return None if model is None or (model.blind and not self.measured) else model

    @cached_property
    def noise_rate(self) -> Estimate:
        first, labelled = self.first, self.first.labelled
        if not labelled.any():  # as in a batch that is checked
            return Estimate(0.0, 0.0, 1.0)
        if self.error_model:
            rates = self._counts / labelled.sum()
            centre = float(rates.mean().clip(rates[0], rates[-1]))  # rounding may leave the range
            return estimate_of(centre, rates, np.ones(len(rates)), bool(self.error_model.central))
        predicted = np.where(first.doubted, expit(self.odds), self._known)
        # Rows picked freely may be all errors, so only a sample may move the count of the rest.
        predicted = predicted if self.sampled else first.errors
        return estimate_share(predicted, self._known, labelled, self.sample)

    @cached_property
    def errors(self) -> np.ndarray:
        """Each label's chance of being wrong. They add up to the estimated number of errors."""
        if not len(self.rows):
            return self.first.errors
        errors = np.nan_to_num(self._known)
        if self.error_model is None:
            remaining = self.noise_rate.estimate * self.first.labelled.sum() - errors.sum()
            errors[self.open] = calibrate(self.odds[self.open], remaining)
            return errors
        for era, counts in self._counts_by_era.items():
            own = self.first.doubted & (self.first.eras == era)
            if (rows := own & self.open).any():
                rates = (counts - errors[own].sum()) / rows.sum()
                chances = ErrorModel.of(self.odds[rows], np.ones(len(rates)), rates).probabilities()
                errors[rows] = calibrate(logit(chances), rates.mean() * rows.sum())
        return errors

    def flags(self, flagged: np.ndarray, disputed: np.ndarray | bool) -> np.ndarray:
        """Among the rows that are still open. `flagged` and `disputed` are the first audit's."""
        errors = self.errors * self.open
        if self.error_model is None:
            return flags_by_count(errors, (flagged | disputed | (errors > 0.5)) & self.open)
        disputed = flagged
        if self.measured:  # where nothing tells rows apart, the best F1 would flag them all
            disputed = flagged | (errors > min(0.5, _LIFT * errors.sum() / max(self.open.sum(), 1)))
        noisy = float(np.mean(self._counts > CLEAN * len(errors)))
        return choose_flags(errors, disputed & self.open, noisy)

    @cached_property
    def _known(self) -> np.ndarray:
        """1 for a label known to be wrong, NaN for one that may be, and else 0."""
        known = np.where(self.first.doubted, np.nan, 0)
        known[self.rows] = self.wrong
        return known

    @cached_property
    def _counts(self) -> np.ndarray:
        overruled = np.sum(self._known[~self.first.doubted] == 1, keepdims=True)
        return reduce(added, self._counts_by_era.values(), overruled)

    @cached_property
    def _counts_by_era(self) -> dict[int, np.ndarray]:
        first, drawn = self.first, int(np.count_nonzero(self.sample_weights))
        assert first.error_model
        model = replace(first.error_model, odds=first.doubted_odds)
        weights = self._with_top(self.sample_weights, first.top)
        if self._donors is None:
            return likely_counts(model, weights, self._known, first.eras, drawn)
        weights = self._with_top(weights, self._disputes)
        return self._counts_with_votes(model, weights, self._donors, drawn)

    @cached_property
    def _donors(self) -> np.ndarray | None:
        """The judge's random sample, if it has skill and people's sample lies within it."""
        drawn = np.flatnonzero(self.sample_weights)
        if not self.votes.any() or len(drawn) < MIN_SAMPLE:
            return None
        donors = self.first.draws.sample(self._cast != Vote.NONE).rows
        return donors if np.isin(drawn, donors).mean() >= _VOTED else None

    def _with_top(self, weights: np.ndarray, top: np.ndarray) -> np.ndarray:
        """Besides the sample, the top ranks count: no eye for errors chose them."""
        top = top[np.logical_and.accumulate(self.reviewed[top])]
        top, weights = top[~np.isin(top, list(self.picked))], weights.copy()
        weights[top] = np.where(weights[top] > 0, weights[top], 1)
        return weights

    def _counts_with_votes(
        self, model: ErrorModel, weights: np.ndarray, donors: np.ndarray, drawn: int
    ) -> dict[int, np.ndarray]:
        """Votes sharpen the odds. Their shift, and so the rate, is left to people's answers."""
        first, voted = self.first, self._cast != Vote.NONE
        lent, uses = lend(self.votes, model.odds, donors, first.doubted & ~voted)
        sharper = replace(model, odds=model.odds + lent)
        errors, count = np.zeros(len(lent)), expit(self._unaided_odds).sum()
        errors[first.doubted] = calibrate(sharper.odds[first.doubted], count)
        by_era = likely_counts(sharper, _REUSED * weights, self._known, first.eras, drawn)
        for era, counts in by_era.items():
            own = first.doubted & (first.eras == era)
            spread = lending_spread(errors, model.odds, donors, uses * own)
            by_era[era] = blurred(counts, spread, self._known[own])
        return by_era

    def _sample(self) -> Sample:
        """A picked row is in the sample only if answers to the queue have led past its draw.

        Otherwise a large class, reviewed whole, would pass for a random sample of the data.
        """
        draws, counted = self.first.draws, self.reviewed.copy()
        if self.picked and self.open.any():
            is_picked = np.isin(draws.sequence, list(self.picked))
            steps = np.where(is_picked, 0, np.where(counted[draws.sequence], 1, -1))
            reached = int(np.append(0, np.cumsum(steps)).argmax())
            counted[draws.sequence[reached:][is_picked[reached:]]] = False
        return draws.sample(counted)

    def share(self, right: np.ndarray, known: np.ndarray) -> Estimate:
        """Of the labelled rows, from each one's probability and what is `known`: 1, 0 or NaN."""
        right = np.where(self.first.doubted, right, known)
        return estimate_share(right, known, self.first.labelled, self.sample)

    def queue(self, count: int, skip: np.ndarray) -> list[int]:
        waiting = self.open.copy()
        waiting[skip] = False
        sequence, rows = self.first.draws.sequence, np.flatnonzero(waiting)
        drawn = iter(sequence[waiting[sequence]][:count].tolist())
        useless = self._judge_measured and not self.votes.any()
        top = self.first.top if useless else self._disputes
        by_now = rows[np.argsort(-self.errors[rows], kind="stable")[:count]]
        likeliest = iter([*top[waiting[top]].tolist(), *by_now.tolist()])
        offered = int(self.first.doubted.sum()) - len(rows)
        queue: dict[int, None] = {}
        for place in range(offered, offered + min(count, len(rows))):
            source = drawn if place % _ROUND else likeliest
            queue[next(row for row in source if row not in queue)] = None
        return list(queue)
