"""Rows that a person asks for: by their text, by what was decided, or by their class."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from labelsieve.results.answers import DROP, label_of
from labelsieve.results.record import AuditResult
from labelsieve.results.reviewing import class_codes
from labelsieve.review.items import PreviewItems, SourceItems

Among = Literal["all", "decided", "changed", "kept", "dropped"]
_TEXT = "string[pyarrow]"
_PAIRS = 30


class Finder:
    def __init__(self, result: AuditResult, items: SourceItems | PreviewItems) -> None:
        self._result, self._items = result, items

    def find(self, text: str, among: Among, label: Any, answers: Mapping[int, Any]) -> np.ndarray:
        """The rows that hold every word, and are or were of class `label` unless that is None.

        Decisions come newest first, and other rows in order, after any that `text` names exactly.
        """
        result = self._result
        if among == "all":
            rows = np.arange(len(result.codes))
        else:
            newest = reversed(answers)
            wanted = (r for r in newest if among in ("decided", self.outcome(r, answers[r])))
            rows = np.fromiter(wanted, np.int64)
        if label is not None:
            (code,) = class_codes(result, [label])
            answered = np.isin(rows, [row for row, one in answers.items() if one == label])
            rows = rows[answered | ((code >= 0) & (result.codes[rows] == code))]
        if not (text := _fold(text).strip()):
            return rows
        named = (self._columns[0].iloc[rows] == text).to_numpy(bool, na_value=False)
        if (number := text.removeprefix("#")).isdecimal():
            named = named | (rows == int(number))
        given = {row: _fold(label_of(one)) for row, one in answers.items() if one is not DROP}
        columns = [*self._columns, pd.Series(given, dtype=_TEXT).reindex(range(len(result.codes)))]
        holding = rows[~named]
        for word in text.split():
            found = [c.iloc[holding].str.contains(word, regex=False) for c in columns]
            holding = holding[np.any([f.to_numpy(bool, na_value=False) for f in found], axis=0)]
        return np.concatenate([rows[named], holding])

    def outcome(self, row: int, answer: Any) -> Among:
        code = self._result.codes[row]
        kept = code >= 0 and answer == self._result.classes[code]
        return "dropped" if answer is DROP else "kept" if kept else "changed"

    @cached_property
    def _columns(self) -> list[pd.Series]:
        """As folded text; the ids come first."""
        result = self._result
        columns = [pd.Series(result.ids), result.rows["given"], *self._items.searchable()]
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


def confused_pairs(result: AuditResult) -> list[dict[str, Any]]:
    """The commonest among flagged rows, whichever of the two classes was given."""
    suggested = _suggested(result)
    rows = result.rows["flagged"].to_numpy(bool) & (suggested >= 0)
    pairs = np.sort(np.column_stack([result.codes, suggested])[rows], axis=1)
    counts = Counter(map(tuple, pairs.tolist()))
    return [{"classes": pair, "rows": count} for pair, count in counts.most_common(_PAIRS)]


def rows_of(
    result: AuditResult, classes: Sequence[int], count: int, skip: Collection[int]
) -> list[int]:
    """The most suspect rows given one class, or given one of two and suggested the other."""
    first = result.without_reviews()
    wanted = np.isin(result.codes, classes) & ~first.trusted
    if len(classes) == 2:  # by the first audit too, so that none leaves the pair unseen
        rival = sum(classes) - result.codes
        wanted &= (_suggested(first) == rival) | (_suggested(result) == rival)
    rows = np.setdiff1d(np.flatnonzero(wanted), list(skip))
    errors = result.rows["error_probability"].to_numpy()[rows]
    return rows[np.argsort(-errors, kind="stable")[:count]].tolist()


def _suggested(result: AuditResult) -> np.ndarray:
    flagged, codes = result.rows["flagged"].to_numpy(bool), result.codes.copy()
    codes[flagged] = class_codes(result, result.rows["suggested"].to_numpy(object)[flagged])
    return codes
