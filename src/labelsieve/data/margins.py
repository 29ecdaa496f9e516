"""Rows of a table that are not data: units, totals, notes and repeated headers."""

import numpy as np
import pandas as pd

from labelsieve.data.columns import infer_reading, read_column
from labelsieve.data.dataset import Kind
from labelsieve.io.cells import as_text, has_value, matches

_FEWEST_ROWS = 10
_TOP, _BOTTOM = 3, 5  # rows in which units, totals and notes are looked for
_MOST_COLUMNS = 50
_TOTAL = (
    r"(?:grand |sub ?-?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totaa?le?|total général"
    r"|suma|summa|итого|всего|合计|总计|合計|小计|小計|합계"
)


def find_margins(frame: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """A mask. A row needs more against it than a missing or rare label, which data has too."""
    margins = np.zeros(len(frame), dtype=bool)
    if len(frame) < _FEWEST_ROWS or not frame.shape[1]:
        return margins
    frame = frame.iloc[:, :_MOST_COLUMNS].reset_index(drop=True)
    names, first = _short_texts(pd.Series(labels, dtype=object)), _short_texts(frame.iloc[:, 0])
    if frame.shape[1] > 1 and len(alike := frame[first == frame.columns[0]]):
        headers = (alike.astype(str) == frame.columns).all(axis=1)
        margins[alike.index[headers.to_numpy(bool)]] = True
    ends = np.r_[:_TOP, len(frame) - _BOTTOM : len(frame)]
    odd = [row for row in ends if not names[row] or (names == names[row]).sum() <= 2]
    titled = _mentions_total(names) | _mentions_total(first)
    if not odd and not titled.any():
        return margins

    numbers = _numbers(frame, np.setdiff1d(np.flatnonzero(~margins), odd))
    margins |= _subtotals(numbers.to_numpy(float), titled)
    body = numbers[~margins].drop(index=odd, errors="ignore")
    for row in odd:
        cells = _short_texts(frame.iloc[row].astype(object))
        says_total = matches(pd.concat([cells, names[[row]]]), f"(?i:{_TOTAL}):?")
        worded = has_value(cells[numbers.columns]).any() and numbers.iloc[row].isna().all()
        others = numbers[~margins].drop(index=row, errors="ignore")
        margins[row] |= (
            (says_total.any() and (not names[row] or row >= _TOP))
            or worded
            or any(_sums_up(numbers.iloc[row], rows) for rows in (body, others))
        )
    return margins if margins.sum() < len(frame) / 2 else np.zeros_like(margins)


def _short_texts(cells: pd.Series) -> pd.Series:
    """Cut, since a column that is ignored may hold cells of any length and type."""
    if cells.dtype.kind != "O":
        return pd.Series("", cells.index, dtype="string[pyarrow]")
    texts = [
        cell[:80] if isinstance(cell, str) else str(cell) if isinstance(cell, int | float) else ""
        for cell in cells.to_numpy(object, na_value=None).tolist()
    ]
    return as_text(pd.Series(texts, cells.index, dtype=object))


def _mentions_total(text: pd.Series) -> np.ndarray:
    """As in "Total" or "North Total"."""
    return matches(text, rf"(?:\S+ ){{0,3}}(?i:{_TOTAL}):?(?: \S+){{0,2}}")


def _numbers(frame: pd.DataFrame, body: np.ndarray) -> pd.DataFrame:
    """The columns that hold numbers, going by the rows at `body` if there are enough."""
    numbers = {}
    for name, cells in frame.items():
        sample = cells.iloc[body[:: max(1, len(body) // 200)]] if len(body) > _TOP else cells
        if pd.api.types.infer_dtype(sample) == "string" and sample.str.len().max() > 80:
            continue
        if (reading := infer_reading(sample)).kind == Kind.NUMBER:
            cells = _short_texts(cells) if cells.dtype.kind == "O" else cells
            numbers[name] = read_column(cells, reading).values
    return pd.DataFrame(numbers, frame.index)


def _agree(cells: np.ndarray, expected: np.ndarray, tolerance: float | np.ndarray) -> np.ndarray:
    """For each row, whether most of its numbers are as expected. Zeros agree too easily."""
    telling = ~np.isnan(cells) & ((cells != 0) | (expected != 0))
    close = telling & (np.abs(cells - expected) <= tolerance)
    return close.sum(axis=-1) > telling.sum(axis=-1) / 2


def _sums_up(row: pd.Series, others: pd.DataFrame) -> bool:
    """Whether the row holds the sums of the others, or several of their means."""
    cells, sums, means = (part.to_numpy(float) for part in (row, others.sum(), others.mean()))
    with np.errstate(over="ignore"):
        spread = others.std().to_numpy(float)
    # A sum that is no larger than an ordinary cell, as in centred columns, could be chance.
    enough = row.count() >= 3 or bool((row.abs() > others.abs().max()).any())
    summed = _agree(cells, sums, np.maximum(1e-3 * np.abs(sums), 0.01 * spread))
    telling = np.where((spread > 0) & (cells != 0), cells, np.nan)
    averaged = np.isfinite(telling).sum() >= 3 and _agree(telling, means, 0.005 * spread)
    return bool((enough and summed) or averaged)


def _subtotals(numbers: np.ndarray, titled: np.ndarray) -> np.ndarray:
    """The titled rows that add up the rows since the last one, if most of them do."""
    found, rows = np.zeros(len(titled), dtype=bool), np.flatnonzero(titled)
    running = np.nancumsum(np.where(titled[:, None], 0, numbers), axis=0)[rows]
    sums = np.diff(running, axis=0, prepend=0)
    found[rows] = _agree(numbers[rows], sums, 1e-3 * np.abs(sums))
    found[rows] |= _agree(numbers[rows], running, 1e-3 * np.abs(running))
    return found if found.sum() > len(rows) / 2 else np.zeros_like(found)
