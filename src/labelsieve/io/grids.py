"""Finding the header and the rows of data in a grid of cells, from a text file or a sheet."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.io import limits
from labelsieve.io.tables import Table, check_unique


def _extent(row: Sequence[Any]) -> int:
    """The length of a row without its trailing empty cells."""
    end = len(row)
    while end and not str(row[end - 1]).strip():
        end -= 1
    return end


def _find_header(rows: list[list[Any]], filled: list[int]) -> int:
    """The first row that is about as full as the rows of data; titles and notes are shorter."""
    counts = [sum(bool(str(cell).strip()) for cell in rows[i]) for i in filled[:200]]
    usual = sorted(counts)[len(counts) // 2]
    for place, (i, count) in enumerate(zip(filled, counts, strict=False)):
        stands_apart = place + 1 < len(filled) and filled[place + 1] > i + 1
        is_note = str(rows[i][0]).startswith(("# ", "sep=")) and count < usual
        if count >= usual or (count > max(1, usual / 2) and not stands_apart and not is_note):
            return i
        if _extent(rows[i]) == 2 and not str(rows[i][0]).strip() and usual == 2:
            return i  # an unnamed index column beside one named column
    return filled[0]


def table_from_grid(rows: list[list[Any]], lines: Sequence[int], path: Path, form: str) -> Table:
    lengths, extents = (np.fromiter(map(size, rows), int, len(rows)) for size in (len, _extent))
    filled = np.flatnonzero(extents).tolist()
    if not filled:
        return Table(pd.DataFrame(), path, form)
    top = _find_header(rows, filled)
    header = [str(cell).strip() for cell in rows[top]]
    width = len(header)
    limits.check_columns(width, path)
    records = filled[filled.index(top) + 1 :]
    if width == 1 and form != "excel":  # a quoted empty cell is a row; an empty line is not
        records = [i for i in range(top + 1, len(rows)) if extents[i] or rows[i] == [""]]
    notes = []
    if top > filled[0]:
        notes.append(f"Column names were read from line {lines[top] + 1}, below a title.")
    places = np.array(records, int)
    own = lengths[places]
    usual = max(Counter(own.tolist()).most_common(1), default=[0])[0]
    # A spare separator is harmless on every row; on one row it may have shifted the cells.
    for i in places[(extents[places] > width) | (own > max(width, usual))]:
        raise InputError(
            f"Line {lines[i] + 1} of {path} has {len(rows[i])} cells, but the header on line "
            f"{lines[top] + 1} has {width}. Name every column, and put quotation marks "
            "around any cell that holds the separator."
        )
    if short := [lines[i] + 1 for i in places[own < extents[top]]]:
        notes.append(
            "Some lines have fewer cells than the header, and their last cells were read as "
            f"empty. Check line {listing(short)}."
        )
    limits.check_absent_cells(int((width - own).clip(0).sum()), path)
    even = (rows[i] if len(rows[i]) == width else (rows[i] + [""] * width)[:width] for i in records)
    cells = np.fromiter(chain.from_iterable(even), object, len(records) * width).reshape(-1, width)
    fields = [j for j in range(width) if header[j] or _extent(cells[:, j].tolist())]
    names = [header[j] or f"Unnamed: {j}" for j in fields]
    check_unique(names)
    frame = pd.DataFrame(cells.T[fields].T, columns=names, dtype=object, copy=False)
    return Table(frame, path, form, tuple(notes), records, fields)
