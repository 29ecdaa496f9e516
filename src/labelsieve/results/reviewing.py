"""People's answers, checked and written into an audit."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, listing
from labelsieve.data import MISSING, Dataset, Labels
from labelsieve.data.labels import one_per_row
from labelsieve.estimation.flags import suggest
from labelsieve.estimation.review_model import DROPPED, FirstAudit, ReviewModel
from labelsieve.results.answers import DROP, NewClass, label_of, packed
from labelsieve.tasks.classification.transitions import as_matrix
from labelsieve.tasks.classification.verdicts import (
    DOUBTFUL,
    add_remarks,
    quoted,
    transition_table,
    typed,
)

if TYPE_CHECKING:
    from labelsieve.results.record import AuditResult

_NO_CLASS = -2


@dataclass(frozen=True)
class Revision:
    """What reviews replaced in an audit, and what they taught."""

    replaced: dict[str, Any]
    review_model: ReviewModel


def first_review_model(result: AuditResult) -> ReviewModel:
    errors, transition = result.rows["error_probability"], result.transition
    first = FirstAudit(
        result.codes,
        result.trusted,
        errors.to_numpy(float),
        result.probabilities,
        as_matrix(transition),
        result.evidence,
    )
    return ReviewModel(first, {})


def with_reviews(
    result: AuditResult, reviews: Mapping[int, Any], picked: Iterable[int] = ()
) -> AuditResult:
    if not hasattr(reviews, "items"):
        raise InputError("Give reviews as a dict from row position to true label.")
    merged = dict(result.reviews)
    for position, label in reviews.items():
        merged[checked_position(result, position)] = label
    newly_picked = {checked_position(result, row) for row in picked} - result.reviews.keys()
    return with_only_reviews(result, merged, result.picked | newly_picked)


def with_only_reviews(
    result: AuditResult, reviews: Mapping[int, Any], picked: Collection[int]
) -> AuditResult:
    """The first audit with just these answers."""
    first = result.without_reviews()
    reviews = _checked(result, {r: one for r, one in sorted(reviews.items()) if one is not None})
    if not reviews:
        return first
    codes = class_codes(result, reviews.values())
    picked = frozenset(reviews.keys() & set(picked))
    review_model = ReviewModel(
        result.review_model.first, dict(zip(reviews, codes, strict=True)), picked
    )
    changes = _changes(first, review_model, reviews)
    changes |= {"reviews": reviews, "picked": picked}
    replaced = {name: getattr(first, name) for name in changes}
    return replace(first, **changes, revision=Revision(replaced, review_model))


def _checked(result: AuditResult, reviews: dict[int, Any]) -> dict[int, Any]:
    """Each answer as a class in the audit's spelling, DROP, or a class that is really new."""
    new = [one for one in reviews.values() if isinstance(one, NewClass)]
    meant: dict[str, Any] = {canonical(one.label): one for one in reversed(new)}
    meant |= classes_by_spelling(result) if new else {}
    checked = {}
    codes = class_codes(result, reviews.values())
    for (row, answer), code in zip(reviews.items(), codes, strict=True):
        if code >= 0 or answer is DROP:
            checked[row] = DROP if answer is DROP else result.classes[code]
        elif (name := canonical(label_of(answer))) in meant:
            checked[row] = meant[name]
        else:
            raise InputError(
                f"The review of row {row} says {answer!r}, which is not a class. Use one of "
                f"{listing(result.classes)}, labelsieve.DROP for a row that fits none, or "
                f"labelsieve.NewClass({answer!r}) to add a class."
            )
    return checked


def reviewed_dataset(dataset: Dataset, result: AuditResult) -> Dataset:
    """With the answers as trusted labels, and no label on dropped rows. New classes come last."""
    if not result.reviews:
        return dataset
    labels, (rows, truths) = dataset.labels, packed(result.reviews, result.classes)
    classes = (*labels.classes, *result.new_classes)
    codes, given, trusted = labels.codes.copy(), labels.given.copy(), dataset.trusted.copy()
    codes[rows] = np.where(truths == DROPPED, MISSING, truths)
    given[rows] = np.fromiter([*classes, None], object)[truths]
    trusted[rows] = truths != DROPPED
    if len(np.unique(codes[codes != MISSING])) < 2:
        raise InputError("The reviews leave fewer than two classes to train on. Check them.")
    return replace(
        dataset, labels=replace(labels, codes=codes, classes=classes, given=given), trusted=trusted
    )


def checked_position(result: AuditResult, position: Any) -> int:
    rows = len(result.codes)
    if (
        isinstance(position, bool)
        or not isinstance(position, Integral)
        or not 0 <= int(position) < rows
    ):
        raise InputError(
            f"{position!r} is not a row of this audit. Use a position from 0 to {rows - 1:,}."
        )
    return int(position)


def checked_count(count: Any) -> int:
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"The number of rows must be a whole number, 0 or more; got {count!r}.")
    return int(count)


def predicted_codes(result: AuditResult, predictions: Any) -> np.ndarray:
    values = one_per_row(predictions, "predictions", len(result.codes))
    codes = np.array(class_codes(result, values))
    if (codes[result.codes >= 0] < 0).all():
        raise InputError(
            f"No prediction is a class of this audit. Predict labels: {listing(result.classes)}."
        )
    return codes


def class_codes(result: AuditResult, labels: Iterable[Any]) -> list[int]:
    """A class may also be named by any spelling that the audit merged into it.

    To the audit's models a new class is DROPPED: wrong, and none of their classes.
    """
    code_of: dict[Hashable, int] = {label: code for code, label in enumerate(result.classes)}
    code_of[DROP] = DROPPED
    labels = [DROP if isinstance(label, NewClass) else label for label in labels]
    labels = [label if pd.api.types.is_hashable(label) else None for label in labels]
    if any(label not in code_of for label in labels):
        labelled = result.codes >= 0
        spellings = result.rows["given"].to_numpy(object)[labelled]
        code_of = dict(zip(spellings, result.codes[labelled].tolist(), strict=True)) | code_of
    return [code_of.get(label, _NO_CLASS) for label in labels]


def classes_by_spelling(result: AuditResult) -> dict[str, Hashable]:
    """By canonical text, since another format of the file may type its labels otherwise."""
    labelled = result.codes >= 0
    given = result.rows["given"].to_numpy(object)[labelled]
    spellings = dict(zip(given, result.codes[labelled], strict=True))
    spellings |= {label: code for code, label in enumerate(result.classes)}
    return {canonical(label): result.classes[code] for label, code in spellings.items()}


def _changes(
    first: AuditResult, review_model: ReviewModel, reviews: dict[int, Any]
) -> dict[str, Any]:
    codes, errors, chances = first.codes, review_model.errors, review_model.chances()
    rows, truths = review_model.rows, review_model.truths
    flagged = review_model.flags(first.rows["flagged"].to_numpy(bool))
    flagged[rows] = review_model.wrong
    suggested = suggest(chances, codes, flagged)
    suggested[rows] = truths

    given = first.rows["given"].to_numpy(object)
    classes = np.fromiter([*first.classes, None], object)
    values = np.where(suggested == codes, given, classes[suggested])
    unasked = (codes < 0) & ~review_model.reviewed
    values[unasked] = first.rows["suggested"].to_numpy(object)[unasked]
    named = {row: one.label for row, one in reviews.items() if isinstance(one, NewClass)}
    values[list(named)] = np.fromiter(named.values(), object)
    table = first.rows.reset_index(drop=True).assign(
        suggested=typed(values),
        error_probability=errors,
        flagged=flagged,
        reason=_reasons(first, review_model, flagged, suggested, named),
    )
    rate, measured = review_model.noise_rate, review_model.measured
    before = first.noise_rate_interval
    return {
        "rows": table.set_axis(first.rows.index),
        "noise_rate": rate.estimate,
        "noise_rate_interval": rate.interval if measured or review_model.error_model else before,
        "conclusive": first.conclusive or measured,
        "transition": transition_table(Labels(codes, first.classes, given), chances),
        "trusted": first.trusted | review_model.reviewed,
    }


def _reasons(
    first: AuditResult,
    review_model: ReviewModel,
    flagged: np.ndarray,
    suggested: np.ndarray,
    named: dict[int, Hashable],
) -> np.ndarray:
    """The first audit's, wherever its verdict stands."""
    names = [quoted(label) for label in first.classes]
    doubtful = review_model.errors >= DOUBTFUL
    reasons = np.full(len(flagged), "After the reviews, the label looks right.", object)
    reasons[doubtful] = "After the reviews, the label is doubtful, but not enough to flag."
    pointing = np.array([f"The inputs and the reviews point to {name}." for name in names], object)
    reasons[flagged] = pointing[suggested[flagged]]
    found = [f"A reviewer says that this is {name}." for name in names]
    found.append("A reviewer says that this fits no class.")
    reasons[review_model.rows] = np.array(found, object)[review_model.truths]
    for row, label in named.items():
        reasons[row] = f"A reviewer says that this is {quoted(label)}, a new class."
    confirmed = (first.codes[review_model.rows] >= 0) & ~review_model.wrong
    reasons[review_model.rows[confirmed]] = "A reviewer confirmed the label."
    add_remarks(
        reasons, first.codes, names, first.unreadable, first.outliers, first.conflicting_duplicates
    )

    before = first.rows
    stands = (flagged == before["flagged"].to_numpy(bool)) & ~review_model.reviewed
    stands &= flagged | (doubtful == (review_model.first.errors >= DOUBTFUL))
    both = stands & flagged
    stands[both] = class_codes(first, before["suggested"].to_numpy(object)[both]) == suggested[both]
    return np.where(stands, before["reason"].to_numpy(object), reasons)
