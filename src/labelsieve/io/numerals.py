"""A text file's numbers, as a copy spells them or stores them.

Arrow's and pandas' own inference turn the code 007 into 7, and the classes 3.1 and 3.10 into one.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from labelsieve.io.cells import as_text, decimal_mark, has_value, parse_numbers, uses_decimal_comma

# Digits and separators only. A number would lose a unit, or the zeros of a code such as 007.
_BARE = r"-?(?:0|0?[.,][0-9]+|[1-9][0-9.,' ]*|0[.,])(?:[eE][+-]?[0-9]+)?"
_WHOLE = r"-?[0-9]+"
_INFINITE = r"[+-]?inf(?:inity)?"
_EXACT = 2**53  # the last whole number that a float tells from its neighbours


def with_numbers(frame: pd.DataFrame, labels: Collection[str], one_type: bool) -> pd.DataFrame:
    """Where a column has `one_type`, placeholders such as n/a among numbers become empty."""
    decimal = decimal_mark(frame)
    return pd.DataFrame({n: _typed(frame[n], decimal, n in labels, one_type) for n in frame})


def spelled_like(frame: pd.DataFrame, column: str, cells: Mapping[int, Any]) -> dict[int, str]:
    """New cells as text, with numbers written as the column, or else the file, writes them."""
    spelled = {row: "" if cell is None else str(cell) for row, cell in cells.items()}
    if floats := [row for row, cell in cells.items() if isinstance(cell, float)]:
        text = as_text(frame[column])
        marked = text[text.str.contains("[.,][0-9]")]
        has_point = marked.str.contains(".", regex=False).any()
        mark = "," if uses_decimal_comma(marked) else "." if has_point else decimal_mark(frame)
        for row in floats:
            number = spelled[row].removesuffix(".0") if marked.empty else spelled[row]
            spelled[row] = number.replace(".", mark)
    return spelled


def _typed(cells: pd.Series, decimal: str, are_labels: bool, one_type: bool) -> pd.Series:
    text = as_text(cells)
    present = (text != "").to_numpy(bool) if are_labels else has_value(text)  # NA can be a class
    written = text[present]
    typed = cells.to_numpy(object, copy=True)
    typed[(text == "").to_numpy(bool) | one_type] = None
    if written.str.startswith("-").any():  # otherwise + may start a telephone number
        written = written.str.removeprefix("+")
    if not present.any() or not written.str.fullmatch(_BARE).all():
        return cells
    if written.str.fullmatch(_WHOLE).all():
        if written.str.len().max() > 20 or max(abs(int(one)) for one in written) >= 2**63:
            return cells
        typed[present] = [int(one) for one in written]
    else:
        readings = (parse_numbers(written, mark) for mark in (decimal, "."))
        values = next((values for values in readings if not np.isnan(values).any()), None)
        if values is None or (are_labels and len(set(values)) < written.nunique()):  # 3.1 and 3.10
            return cells
        if (abs(values[written.str.fullmatch(_WHOLE).to_numpy(bool)]) > _EXACT).any():
            return cells
        typed[present] = values.tolist()
    infinite = text.str.fullmatch(_INFINITE, case=False).to_numpy(bool) & one_type
    typed[infinite] = [float(one) for one in text[infinite]]
    return pd.Series(typed, cells.index, dtype=object)
