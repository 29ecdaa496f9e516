"""Which split each row is in, from a column or from the files that it came from."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, fold, listing, name_words
from labelsieve.io.splits import OTHER, is_known, is_only_a_split, is_test, is_training

_MOST_SPLITS = 50
_SAMPLE = 200
_COLUMN_WORDS = {"split", "splits", "subset", "partition"}
_YES, _NO = {"true", "yes", "1"}, {"false", "no", "0", OTHER}


@dataclass(frozen=True)
class Splits:
    names: tuple[str, ...]
    codes: np.ndarray  # int64: each row's position in `names`

    @classmethod
    def read(cls, cells: Any, column: str = "") -> "Splits":
        """Letter case does not count. A true/false `column` is read by its name, as is_test."""
        try:
            codes, distinct = pd.factorize(np.asarray(cells, object))
        except TypeError:
            raise InputError("The splits hold lists. Give one name for each row.") from None
        texts = [canonical(value) or OTHER for value in distinct] + [OTHER] * int((codes < 0).any())
        if is_known(column) and {*map(fold, texts)} <= _YES | _NO:
            if is_training(column) and any(map(is_test, name_words(column))):
                raise InputError(f"It is unclear which rows {column!r} marks. Write train or test.")
            texts = ["test" if (fold(t) in _YES) == is_test(column) else "train" for t in texts]
        merged = pd.factorize(np.array([*map(fold, texts)], object))[0]
        names = tuple(texts[first] for first in np.unique(merged, return_index=True)[1])
        if len(names) > _MOST_SPLITS:
            raise InputError(
                f"There are {len(names):,} splits ({listing(names, 3)}), and at most "
                f"{_MOST_SPLITS} are taken. For rows that belong together, use --group."
            )
        return cls(names, merged[codes].astype(np.int64))

    @property
    def cells(self) -> np.ndarray:
        return np.array(self.names, object)[self.codes]

    @property
    def test_rows(self) -> np.ndarray:
        """Whether each row is for testing or validation."""
        return np.array([*map(is_test, self.names)])[self.codes]

    @property
    def notes(self) -> list[str]:
        unknown = [name for name in self.names if not is_known(name)]
        note = (
            f"Splits that count as training data, as their names are unknown: {listing(unknown)}. "
            "To protect one, name it test, validation, dev or holdout."
        )
        return [note] * bool(unknown)


def find_splits(
    frame: pd.DataFrame, column: str | None, by_file: np.ndarray | None = None
) -> Splits | None:
    """A test file's rows are test rows, whatever the column says of them."""
    own = None if column is None else Splits.read(frame[column], column)
    files = None if by_file is None else Splits.read(by_file)
    if own is None or files is None:
        return own or files
    overruled = (files.test_rows & ~own.test_rows) | (own.cells == OTHER)
    return Splits.read(np.where(overruled, files.cells, own.cells))


def plain_split_column(frame: pd.DataFrame, taken: Collection[Any] = ()) -> str | None:
    """The column that can only be meant as the rows' splits, if there is one."""
    columns = (name for name, dtype in frame.dtypes.items() if dtype.kind in "OU")
    named_first = sorted(map(str, columns), key=lambda name: not _is_named_so(name))
    return next((n for n in named_first if n not in taken and _holds_splits(frame[n], n)), None)


def _is_named_so(column: str) -> bool:
    return not _COLUMN_WORDS.isdisjoint(name_words(column))


def _holds_splits(cells: pd.Series, column: str) -> bool:
    sample = cells.iloc[:: 1 + len(cells) // _SAMPLE].dropna().tolist()
    if not all(isinstance(cell, str) for cell in sample) or len({*sample}) > _MOST_SPLITS:
        return False
    try:
        names = [str(cell) for cell in {*cells.tolist()} if pd.notna(cell) and str(cell).strip()]
    except TypeError:  # lists
        return False
    if len(names) > _MOST_SPLITS or not any(map(is_test, names)):
        return False
    plain = [name for name in names if is_only_a_split(name)]
    if _is_named_so(column):
        return bool(plain) or all(map(is_known, names))
    both = any(map(is_test, plain)) and any(map(is_training, plain))
    return both and len(plain) > len(names) / 2
