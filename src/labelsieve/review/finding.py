"""Rows that a person asks for: by their text, by what was decided, or by their class."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from labelsieve.results.answers import DROP
from labelsieve.results.record import Record
from labelsieve.review.items import PreviewItems, SourceItems

Among = Literal["all", "decided", "changed", "kept", "dropped"]
_TEXT = "string[pyarrow]"
_PAIRS = 30


class Finder:
    def __init__(self, record: Record, items: SourceItems | PreviewItems) -> None:
        self._record, self._items = record, items

    def find(
        self, text: str, among: Among, choice: int | str | None, answers: Mapping[int, Any]
    ) -> np.ndarray:
        """The rows that hold every word, and are or were of the class that `choice` names.

        Decisions come newest first, and other rows in order, after any that `text` names exactly.
        """
        record = self._record
        if among == "all":
            rows = np.arange(len(record.codes))
        else:
            newest = reversed(answers)
            wanted = (r for r in newest if among in ("decided", self.outcome(r, answers[r])))
            rows = np.fromiter(wanted, np.int64)
        if isinstance(choice, int):
            answered = [r for r, one in answers.items() if choice in _classes_in(record, one)]
            rows = rows[np.isin(rows, answered) | _holding(record, choice)[rows]]
        elif choice is not None:  # a class that only reviews have
            label = record.kind.from_page(choice)
            rows = rows[np.isin(rows, [row for row, one in answers.items() if one == label])]
        if not (text := _fold(text).strip()):
            return rows
        named = (self._columns[0].iloc[rows] == text).to_numpy(bool, na_value=False)
        if (number := text.removeprefix("#")).isdecimal():
            named = named | (rows == int(number))
        given = {row: _fold(self._shown(one)) for row, one in answers.items() if one is not DROP}
        columns = [*self._columns, pd.Series(given, dtype=_TEXT).reindex(range(len(record.codes)))]
        holding = rows[~named]
        for word in text.split():
            found = [c.iloc[holding].str.contains(word, regex=False) for c in columns]
            holding = holding[np.any([f.to_numpy(bool, na_value=False) for f in found], axis=0)]
        return np.concatenate([rows[named], holding])

    def outcome(self, row: int, answer: Any) -> Among:
        if answer is DROP:
            return "dropped"
        return "kept" if answer == self._record.label(row) else "changed"

    def _shown(self, answer: Any) -> str:
        return self._record.kind.show(self._record.kind.shaped(answer))

    @cached_property
    def _columns(self) -> list[pd.Series]:
        """As folded text; the ids come first."""
        record = self._record
        columns = [
            pd.Series(record.ids),
            record.rows["given"].map(record.kind.show, "ignore"),
            *self._items.searchable(),
        ]
        return [
            (cells.astype(object).map(_fold) if cells.dtype.kind in "OUb" else cells).astype(_TEXT)
            for cells in columns
        ]


def _fold(cell: Any) -> str:
    """The same for all ways to write a word. Vectors and images' bytes hold no words."""
    if isinstance(cell, dict):
        return " ".join(map(_fold, cell.values()))
    if isinstance(cell, list | np.ndarray):
        return "" if len(cell) and isinstance(cell[0], Real) else " ".join(map(_fold, cell))
    if isinstance(cell, bytes) or pd.isna(cell) is True:
        return ""
    whole = str(cell).encode(errors="replace").decode()  # Arrow refuses half an emoji
    return unicodedata.normalize("NFKC", whole).casefold()


def confused_pairs(record: Record) -> list[dict[str, Any]]:
    """The commonest among flagged rows, whichever of the two classes was given."""
    counts = Counter(_swaps(record).values())
    return [{"classes": pair, "rows": count} for pair, count in counts.most_common(_PAIRS)]


def rows_of(record: Record, classes: Sequence[int], count: int, skip: Collection[int]) -> list[int]:
    """The most suspect rows given one class, or given one of two and suggested the other."""
    first, pair = record.without_reviews(), tuple(sorted(classes))
    if len(classes) == 1:
        rows = np.flatnonzero(_holding(record, classes[0]))
    else:  # by the first audit too, so that none leaves the pair unseen
        swaps = (*_swaps(first).items(), *_swaps(record).items())
        rows = np.array([row for row, swap in swaps if swap == pair], np.int64)
    rows = np.setdiff1d(rows[~first.trusted[rows]], list(skip))
    errors = record.rows["error_probability"].to_numpy()[rows]
    return rows[np.argsort(-errors, kind="stable")[:count]].tolist()


def _classes_in(record: Record, answer: Any) -> tuple[int, ...]:
    return () if answer is None or answer is DROP else record.kind.classes_in(answer)


def _holding(record: Record, position: int) -> np.ndarray:
    """Whether each row's given label has this class."""
    codes, rows = np.unique(record.codes, return_index=True)
    holds = [position in _classes_in(record, record.label(row)) for row in rows.tolist()]
    return np.isin(record.codes, codes[holds])


def _swaps(record: Record) -> dict[int, tuple[int, ...]]:
    """The undecided, flagged rows whose suggestion has one class in place of another."""
    rows, swaps = np.flatnonzero(record.rows["flagged"].to_numpy(bool) & ~record.trusted), {}
    for row, cell in zip(rows.tolist(), record.rows["suggested"].iloc[rows], strict=True):
        given, suggested = (
            set(_classes_in(record, one)) for one in (record.label(row), record.kind.parse(cell))
        )
        if len(given - suggested) == len(suggested - given) == 1:
            swaps[row] = tuple(sorted(given ^ suggested))
    return swaps
