"""Matching what people type to the names of columns and classes."""

import difflib
import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError

_WHOLE = re.compile(r"(-?\d+)\.0+")
_LONGEST_NAME = 40


def fold(text: str) -> str:
    """The same string for spellings that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def canonical(value: Any) -> str:
    """The same string for a value and for its form in a text file: 1, 1.0 and "1"."""
    if type(value) is str:
        return _canonical_name(value) if len(value) <= _LONGEST_NAME else _canonical_text(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return _canonical_text(str(value))


def _canonical_text(text: str) -> str:
    text = unicodedata.normalize("NFC", text.strip())
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


_canonical_name = lru_cache(4096)(_canonical_text)  # classes and tags recur in every row


def name_words(name: str) -> list[str]:
    """The words of a column's name: `salePrice_2` has "sale" and "price"."""
    return re.findall(r"[^\W\d_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def listing(values: Iterable[Any], most: int = 10) -> str:
    shown = [repr(v.item() if isinstance(v, np.generic) else v)[:60] for v in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def match_column(name: Any, columns: Sequence[str]) -> str | None:
    """The column with this name, or else the only one that differs just in case or spacing."""
    name = str(name)
    if name in columns:
        return name
    alike = [column for column in columns if _squeeze(column) == _squeeze(name)]
    return alike[0] if len(alike) == 1 else None


def find_column(name: Any, columns: Iterable[str], purpose: str) -> str:
    """Like `match_column`, but refuses when there is none. `purpose` is such as "--label"."""
    columns = list(columns)
    if (found := match_column(name, columns)) is not None:
        return found
    by_key = {_squeeze(column): column for column in columns}
    nearest = difflib.get_close_matches(_squeeze(str(name)), by_key, n=1, cutoff=0.4)
    hint = f" The nearest name is {by_key[nearest[0]]!r}." if nearest else ""
    raise InputError(
        f"There is no column {str(name)!r} for {purpose}.{hint} "
        f"The columns are {listing(columns, 40) or 'none'}."
    )


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _squeeze(name: str) -> str:
    return fold(name).replace(" ", "").replace("_", "")
