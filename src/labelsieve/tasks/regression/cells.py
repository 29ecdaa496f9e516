"""The ways in which people write numbers into cells."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from labelsieve.io.cells import as_text, has_value, parse_numbers

_AFFIXES = re.compile(r"[-−(]?([$€£¥] ?)?.*?( ?[%€])?\)?")
_WHOLE_WITH_POINTS = r"\D*[1-9]\d{0,2}(?:\.\d{3})*\D*"


def as_values(cells: Any, usual_mark: str) -> np.ndarray:
    """NaN for what is not a number."""
    cells = pd.Series(np.asarray(cells, object), dtype=object)
    values = parse_numbers(cells.infer_objects())
    if len(texts := _texts(cells)):
        values[texts.index] = parse_numbers(texts, find_mark(texts, usual_mark))
    return values


def find_mark(cells: pd.Series, usual: str) -> str:
    """The decimal mark that reads more of the cells. Beside 929, 3.816 is in the thousands."""
    if not len(texts := _texts(cells)):
        return usual
    hundreds = texts.str.fullmatch(r"\D*\d{3}\D*").any()
    usual = "," if hundreds and texts.str.fullmatch(_WHOLE_WITH_POINTS).all() else usual
    return min(usual + ".,", key=lambda mark: np.isnan(parse_numbers(texts, mark)).sum())


def writer_like(cells: pd.Series, usual_mark: str) -> Callable[[int, float], Any]:
    """What makes a row's new cell. Text stays text, with its marks, decimals and currency."""
    mark, texts = find_mark(cells, usual_mark), _texts(cells)
    group = "." if mark == "," else ","
    grouped = texts.str.contains(rf"\d\{group}\d{{3}}").any()
    places = texts.str.extract(rf"\{mark}(\d*)")[0].fillna("").str.len()
    fixed = int(places.iloc[0]) if places.nunique() == 1 else 0
    mostly_text = 2 * len(texts) > has_value(as_text(cells)).sum()

    def written(row: int, value: float) -> Any:
        if row not in texts.index and not mostly_text:
            return int(value) if value.is_integer() else value
        found = _AFFIXES.fullmatch(texts.get(row, texts.iloc[0]))
        decimals = max(fixed, len(np.format_float_positional(value).partition(".")[2]))
        digits = f"{abs(value):,.{decimals}f}".translate(
            str.maketrans({",": group * bool(grouped), ".": mark})
        )
        return "-" * (value < 0) + digits.join(found.groups("") if found else ("", ""))

    return written


def _texts(cells: pd.Series) -> pd.Series:
    """The cells that are text and say something. A time of day could not be written back."""
    texts = as_text(cells[[isinstance(cell, str) for cell in cells]])
    return texts[has_value(texts)].str.replace(":", "?").astype(object)
