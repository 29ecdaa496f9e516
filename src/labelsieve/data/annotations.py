"""Several annotators' votes, from a long table or a matrix, matched to the rows and classes."""

import os
import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, find_column, fold, listing, match_column
from labelsieve._utils.paths import as_path
from labelsieve.data.choices import refuse_several, single_choices
from labelsieve.data.dataset import MISSING, Labels, Votes
from labelsieve.data.label_matrix import matrix_votes
from labelsieve.data.labels import in_order
from labelsieve.data.sources import to_frame
from labelsieve.io.tables import check_unique
from labelsieve.io.vote_files import read_votes

COLUMNS = ("row", "annotator", "label")
_ABSTAINS = {"-1", "abstain", "abstained"}
_ENOUGH_LABELS = 30  # to show every one of three classes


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
        kind: Any = labels.kind
        return Labels(codes, given, replace(kind, classes=tuple(classes[order]))), replace(
            self.votes, codes=voted
        )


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
    labelled = np.where(_blank(values, no_label), np.array(None), values)
    frame = _long_table(annotations, labelled, warnings)
    frame["label"] = pd.Series(single_choices(frame["label"], exact=exact), frame.index, object)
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
        counted &= ~_abstentions(frame, values[~unlabelled], warnings)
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


def votes_on(annotations: Any, kept: np.ndarray, labels: np.ndarray) -> pd.DataFrame | None:
    """The votes on the rows that `kept` marks, numbered as those are among themselves."""
    frame = _long_table(annotations, np.where(_blank(labels, {""}), np.array(None), labels), [])
    rows = _positions(frame["row"], len(kept))
    frame = frame.assign(row=(np.cumsum(kept) - 1)[rows])[kept[rows]]
    return frame if len(frame) else None


def _long_table(annotations: Any, labels: np.ndarray, warnings: list[str]) -> pd.DataFrame:
    if isinstance(annotations, str | os.PathLike):
        annotations = read_votes(as_path(annotations), len(labels))
    frame = to_frame(annotations)
    if frame is None or not any(match_column(n, [*map(str, frame)]) for n in COLUMNS[1:]):
        return matrix_votes(annotations if frame is None else frame, labels, warnings)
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


def _abstentions(votes: pd.DataFrame, labels: np.ndarray, warnings: list[str]) -> np.ndarray:
    """The votes that mean "no opinion", as a rule's -1 does. `labels` are the filled cells."""
    codes, distinct = pd.factorize(votes["label"].to_numpy(object))
    names = np.array([canonical(value).lower() for value in distinct])
    abstains = np.isin(names, list(_ABSTAINS))
    marked, others = abstains[codes], set(names[~abstains])
    if not marked.any() or len(others) < 2 or any(re.fullmatch(r"-\d+", n) for n in others):
        return np.zeros_like(marked)  # as with -1 and 1, or a scale from -2 to 2
    named = listing(distinct[abstains])
    is_class = any(canonical(label).lower() in _ABSTAINS for label in pd.unique(labels))
    # -1, 0, 1 may be a scale.
    if not is_class and len(others) == 2 and len(labels) < _ENOUGH_LABELS:
        is_class = _used_like_a_class(votes.assign(label=names[codes]), marked)
    if is_class:
        warnings.append(
            f"The vote {named} was read as a class. If it means that an annotator abstains, "
            "name it with --missing, or leave out those lines."
        )
        return np.zeros_like(marked)
    warnings.append(
        f"Votes of {named} were skipped as abstentions: {marked.sum():,}. If that is a class, use "
        "--exact-labels (exact_labels=True in Python)."
    )
    return marked


def _used_like_a_class(votes: pd.DataFrame, marked: np.ndarray) -> bool:
    """A rule often knows just one class, and rules agree less on abstaining than on classes."""
    cast = votes[~marked]
    if (cast.groupby("annotator", sort=False)["label"].nunique() == 1).mean() > 0.5:
        return False
    on_classes = _agreement(cast["row"], (cast["label"] == cast["label"].iloc[0]).to_numpy())
    return not _agreement(votes["row"], marked) < on_classes / 3


def _agreement(rows: pd.Series, chosen: np.ndarray) -> float:
    """Fleiss's kappa for one answer against the rest; NaN if no row has two votes."""
    codes = pd.factorize(rows)[0]
    count, yes = np.bincount(codes), np.bincount(codes, chosen)
    by_chance = (count * (count - 1)).sum() * chosen.var()
    return float(1 - (yes * (count - yes)).sum() / by_chance) if by_chance else np.nan
