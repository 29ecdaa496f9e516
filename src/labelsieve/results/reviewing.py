"""People's answers, checked and written into an audit."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical
from labelsieve.data import LabelKind
from labelsieve.data.dataset import media_name
from labelsieve.data.labels import typed
from labelsieve.estimation.review_model import ReviewModel
from labelsieve.results.answers import DROP, NewClass, label_of
from labelsieve.results.reasons import DOUBTFUL, add_remarks, quoted
from labelsieve.results.record import Record, Revision
from labelsieve.results.votes import UNSURE, ModelVotes

_TELLING = 1.0  # in log-odds: a vote that counts for so much is the suggestion


def with_reviews(record: Record, reviews: Mapping[int, Any], picked: Iterable[int] = ()) -> Record:
    if not hasattr(reviews, "items"):
        raise InputError("Give reviews as a dict from row position to true label.")
    added = {checked_position(record, row): answer for row, answer in reviews.items()}
    newly_picked = {checked_position(record, row) for row in picked} - record.reviews.keys()
    added = _checked(record.kind, added, record.reviews)
    return with_only_reviews(record, record.reviews | added, record.picked | newly_picked)


def with_only_reviews(
    record: Record, reviews: Mapping[int, Any], picked: Collection[int]
) -> Record:
    """The first audit with just these answers, which are labels, DROP or None."""
    first = record.without_reviews()
    reviews = {row: answer for row, answer in sorted(reviews.items()) if answer is not None}
    if not reviews:
        return first
    picked = frozenset(reviews.keys() & set(picked))
    learnt = first.learning(record.review_model.first, reviews, picked)
    changes = _changes(first, learnt, reviews)
    changes |= {"reviews": reviews, "picked": picked}
    replaced = {name: getattr(first, name) for name in changes}
    return replace(first, **changes, revision=Revision(replaced, learnt))


def with_votes(record: Record, votes: Mapping[int, Any], model: str) -> Record:
    if not hasattr(votes, "items"):
        raise InputError("Give votes as a dict from row position to label, or None for unsure.")
    record.kind.question([], False)  # refuses labels that are no choice among classes
    cast = {}
    for row, vote in votes.items():
        try:
            label = UNSURE if vote is None else record.kind.parse(label_of(vote))
        except InputError:
            raise InputError(
                f"The vote on row {row}, {vote!r}, is no label of this set. Give None for unsure."
            ) from None
        cast[str(model), checked_position(record, row)] = label
    return with_only_votes(record, record.votes | ModelVotes(cast))


def with_only_votes(record: Record, votes: ModelVotes) -> Record:
    if (votes, votes.model) == (record.votes, record.votes.model):
        return record
    first = replace(record.without_reviews(), votes=votes)
    return with_only_reviews(first, record.reviews, record.picked)


def checked_position(record: Record, position: Any) -> int:
    rows, is_whole = len(record.codes), isinstance(position, Integral)
    if isinstance(position, bool) or not is_whole or not 0 <= int(position) < rows:
        raise InputError(
            f"{position!r} is not a row of this audit. Use a position from 0 to {rows - 1:,}."
        )
    return int(position)


def checked_count(count: Any) -> int:
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"The number of rows must be a whole number, 0 or more; got {count!r}.")
    return int(count)


def _checked(kind: LabelKind, added: dict[int, Any], earlier: dict[int, Any]) -> dict[int, Any]:
    """The answers as labels. A new class keeps the spelling that it was first given."""
    answers = reversed([*earlier.values(), *added.values()])
    new = {canonical(one.label): one for one in answers if isinstance(one, NewClass)}

    def parsed(row: int, answer: Any) -> Any:
        if answer is None or answer is DROP:
            return answer
        try:
            return kind.parse(new.get(canonical(label_of(answer)), answer) if new else answer)
        except InputError as error:
            raise InputError(f"The review of row {row} cannot be used: {error}") from None

    return {row: parsed(row, answer) for row, answer in added.items()}


def _changes(first: Record, learnt: ReviewModel, reviews: dict[int, Any]) -> dict[str, Any]:
    kind, before, errors = first.kind, first.rows, learnt.errors
    was_flagged, was_suggested = before["flagged"].to_numpy(bool), before["suggested"]
    model = first.model.revised(learnt, reviews)
    flagged = learnt.flags(was_flagged, learnt.error_model is None and model.disputed())
    suggested = np.where(first.codes >= 0, first.labels.given, was_suggested.to_numpy(object))

    doubtful = errors >= DOUBTFUL
    reasons = np.full(len(flagged), "After the reviews, the label looks right.", object)
    reasons[doubtful] = "After the reviews, the label is doubtful, but not enough to flag."
    # The first audit's reason stays wherever its verdict stands.
    stands = (flagged == was_flagged) & ~learnt.reviewed
    stands &= flagged | (doubtful == (learnt.first.errors >= DOUBTFUL))
    rows = np.flatnonzero(flagged)
    earlier = was_suggested.to_numpy(object)
    cells = {row: earlier[row] for row in np.flatnonzero(was_flagged).tolist()}
    for row, label in zip(
        rows.tolist(), model.suggest_again(rows, first.model, cells), strict=True
    ):
        by_vote = learnt.votes[row] > _TELLING
        label = first.votes.answers[row] if by_vote else label
        suggested[row] = kind.shaped(label)
        stands[row] = stands[row] and kind.parse(earlier[row]) == label
        if not stands[row]:
            votes = "The model's vote" if by_vote else "The inputs"
            reasons[row] = f"{votes} and the reviews point to {quoted(kind.show(suggested[row]))}."
    for row, answer in reviews.items():
        if answer is DROP:
            suggested[row], reasons[row] = None, "A reviewer dropped the row."
        elif answer == first.label(row):
            reasons[row] = "A reviewer confirmed the label."
        else:
            suggested[row], note = (
                kind.shaped(answer),
                ", a new class" * isinstance(answer, NewClass),
            )
            reasons[row] = (
                f"A reviewer says that this is {quoted(kind.show(suggested[row]))}{note}."
            )
    flagged[learnt.rows] = learnt.wrong
    remarks = first.unreadable, first.outliers, first.conflicting_duplicates
    add_remarks(
        reasons, first.labels, media_name(first.columns.values()), bool(first.check), *remarks
    )

    table = before.reset_index(drop=True).assign(
        suggested=typed(suggested),
        error_probability=errors,
        flagged=flagged,
        reason=np.where(stands, before["reason"].to_numpy(object), reasons),
    )
    rate, has_interval = learnt.noise_rate, learnt.measured or learnt.error_model
    return {
        "rows": table.set_axis(before.index),
        "noise_rate": rate.estimate,
        "noise_rate_interval": rate.interval if has_interval else first.noise_rate_interval,
        "conclusive": first.conclusive or learnt.measured,
        "model": model,
        "trusted": first.trusted | learnt.reviewed,
    }
