"""Several annotators' votes, read from a long table and matched to the rows and classes."""

import os
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, find_column, fold, listing
from labelsieve.data.abstentions import find_abstentions
from labelsieve.data.choices import refuse_several, single_choices
from labelsieve.data.dataset import MISSING, Labels, Votes
from labelsieve.data.labels import in_order
from labelsieve.data.sources import to_frame
from labelsieve.io.reading import read_table
from labelsieve.io.tables import check_unique

COLUMNS = ("row", "annotator", "label")


@dataclass(frozen=True)
class Ballots:
    """Votes before the classes are known. Their labels are spelled as in the label column."""

    votes: Votes  # its codes are positions in `spellings`
    spellings: np.ndarray
    filled: np.ndarray  # each row's label, or else its majority vote
    unlabelled: np.ndarray

    def matched(self, labels: Labels, from_text: bool) -> tuple[Labels, Votes]:
        """From the `labels` of `filled`: the labels as given, with every class, and the votes."""
        code_of = dict(zip(labels.given, labels.codes.tolist(), strict=True))
        others = [spelling for spelling in self.spellings if spelling not in code_of]
        code_of |= {spelling: len(labels.classes) + i for i, spelling in enumerate(others)}
        classes = np.fromiter([*labels.classes, *others], object)
        order = in_order(np.arange(len(classes)), classes, from_text)
        place = np.append(np.argsort(order), MISSING)
        codes, given = place[labels.codes], labels.given.copy()
        if not self.unlabelled.all():
            codes[self.unlabelled], given[self.unlabelled] = MISSING, None
        voted = place[[code_of[spelling] for spelling in self.spellings]][self.votes.codes]
        return Labels(codes, tuple(classes[order]), given), replace(self.votes, codes=voted)


def read_ballots(
    annotations: Any,
    values: np.ndarray,
    margins: np.ndarray,
    warnings: list[str],
    *,
    missing: Collection[str] = (),
    exact: bool = False,
    from_text: bool = False,
) -> Ballots:
    """`annotations` is a table or a file's path. `values` is the label column.

    Votes on the `margins`, the rows that are not data, do not count.
    """
    no_label = {"", *map(canonical, missing)}
    frame = _long_table(annotations)
    frame = frame.assign(
        label=pd.Series(single_choices(frame["label"], exact=exact), frame.index, object)
    )
    blank = _blank(frame["label"].to_numpy(object), no_label)
    if blank.all():
        raise InputError("The annotations hold no votes. Give a line for each, with its label.")
    if blank.any():
        warnings.append(f"Annotations without a label were skipped: {blank.sum():,}.")
        frame = frame[~blank]
    rows, unlabelled = _positions(frame["row"], len(values)), _blank(values, no_label)
    if (nameless := _blank(frame["annotator"].to_numpy(object), {""})).any():
        raise InputError(
            f"A vote on row {rows[nameless.argmax()]} has no annotator. Name one for every vote."
        )
    counted = ~margins[rows]
    if not exact:
        counted &= ~find_abstentions(frame, values[~unlabelled], warnings)
    frame, rows = frame[counted], rows[counted]
    annotators, names = pd.factorize(frame["annotator"].to_numpy(object))

    voted, distinct = pd.factorize(frame["label"].to_numpy(object))
    refuse_several(distinct, exact)
    respelled = _respell(distinct, np.bincount(voted), values[~unlabelled], exact, from_text)
    merged, spellings = pd.factorize(respelled)
    votes = Votes(rows, annotators, merged[voted], tuple(names))
    if repeats := int(pd.Series(annotators * len(values) + rows).duplicated().sum()):
        warnings.append(
            f"Repeated votes by one annotator on one row: {repeats:,}. They share a single vote."
        )

    filled = values.copy()
    majority = _majority(votes)
    majority = majority[unlabelled[majority.index]]
    filled[majority.index] = spellings[majority.to_numpy()]
    if unlabelled.all():
        warnings.append("No labels were given, so each row's majority vote stands as its label.")
    return Ballots(votes, spellings, filled, unlabelled)


def _long_table(annotations: Any) -> pd.DataFrame:
    if isinstance(annotations, str | os.PathLike):
        annotations = read_table(os.fspath(annotations)).frame
    frame = to_frame(annotations)
    if frame is None:
        raise InputError(
            f"annotations must be a DataFrame or a file with the columns {listing(COLUMNS)}, "
            "and a line for each vote."
        )
    headers = [str(name) for name in frame.columns]
    check_unique(headers)
    purpose = "the annotations, which need row, annotator and label"
    places = [headers.index(find_column(name, headers, purpose)) for name in COLUMNS]
    return frame.iloc[:, places].set_axis(list(COLUMNS), axis=1)


def _blank(values: np.ndarray, no_label: Collection[str]) -> np.ndarray:
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise InputError(
            "The labels or annotations hold lists. Give one label for each row, and one line of "
            "the annotations for each vote."
        ) from error
    return np.array([*(canonical(value) in no_label for value in distinct), True])[codes]


def _positions(cells: pd.Series, count: int) -> np.ndarray:
    numbers = pd.to_numeric(cells.astype(str), errors="coerce").to_numpy(float, na_value=np.nan)
    valid = (numbers >= 0) & (numbers < count) & (numbers == np.floor(numbers))
    if not valid.all():
        raise InputError(
            f"The annotations name rows that the data does not have: "
            f"{listing(cells[~valid].astype(str).unique(), 3)}. A row is a position among the "
            f"data rows, from 0 to {count - 1:,}, not an id."
        )
    return numbers.astype(np.int64)


def _respell(
    distinct: np.ndarray, counts: np.ndarray, given: np.ndarray, exact: bool, from_text: bool
) -> np.ndarray:
    """Each vote as the label column has it, or else in the votes' commonest spelling."""

    def keys(value: Hashable) -> list[Hashable]:
        if not isinstance(value, str | Real | np.bool_):
            return [value]
        text = canonical(value)
        if exact:  # a file's lack of types still makes no second class
            return [value, ("text", value if isinstance(value, str) else text)]
        return [value, ("text", text), ("folded", fold(text))]

    known: dict[Hashable, Hashable] = {}
    labels = pd.Series(given, dtype=object).value_counts().index.tolist()
    for label in reversed(labels):
        known |= dict.fromkeys(keys(label), label)
    kinds: set[type] = {str} if from_text else set(map(type, labels))
    respelled = np.empty(len(distinct), object)
    for i in np.argsort(-counts, kind="stable"):
        names = keys(distinct[i])
        respelled[i] = next((known[k] for k in names if k in known), _as_kind(distinct[i], kinds))
        for name in names:
            known.setdefault(name, respelled[i])
    return respelled


def _as_kind(value: Hashable, kinds: set[type]) -> Hashable:
    """A class that only votes name takes the type of the other classes."""
    text = canonical(value)
    if kinds == {int} and text.removeprefix("-").isdecimal():
        return int(text)
    return text if kinds == {str} and not isinstance(value, str) else value


def _majority(votes: Votes) -> pd.Series:
    """By row. A tie goes to the vote that comes first."""
    table = pd.DataFrame({"row": votes.rows, "code": votes.codes, "weight": votes.weights})
    totals = table.groupby(["row", "code"], sort=False, as_index=False)["weight"].sum()
    winners = totals.sort_values("weight", ascending=False, kind="stable").drop_duplicates("row")
    return winners.set_index("row")["code"]
