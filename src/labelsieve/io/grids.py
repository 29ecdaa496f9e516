"""Finding the header and the rows of data in a grid of cells, from a text file or a sheet."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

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
    extents = [_extent(row) for row in rows]
    filled = [i for i, extent in enumerate(extents) if extent]
    if not filled:
        return Table(pd.DataFrame(), path, form)
    top = _find_header(rows, filled)
    header = [str(cell).strip() for cell in rows[top]]
    width = len(header)
    limits.check_columns(width, path)
    records = [i for i in filled if i > top]
    if width == 1 and form != "excel":  # a quoted empty cell is a row; an empty line is not
        records = [i for i in range(top + 1, len(rows)) if extents[i] or rows[i] == [""]]
    notes = []
    if top > filled[0]:
        notes.append(f"Column names were read from line {lines[top] + 1}, below a title.")
    usual_length = Counter(len(rows[i]) for i in records).most_common(1)
    for i in records:
        # A spare separator is harmless on every row; on one row it may have shifted the cells.
        if extents[i] > width or len(rows[i]) > max(width, usual_length[0][0]):
            raise InputError(
                f"Line {lines[i] + 1} of {path} has {len(rows[i])} cells, but the header on line "
                f"{lines[top] + 1} has {width}. Name every column, and put quotation marks "
                "around any cell that holds the separator."
            )
    if short := [lines[i] + 1 for i in records if len(rows[i]) < extents[top]]:
        notes.append(
            "Some lines have fewer cells than the header, and their last cells were read as "
            f"empty. Check line {listing(short)}."
        )
    limits.check_absent_cells(sum(max(0, width - len(rows[i])) for i in records), path)
    cells = [
        rows[i] if len(rows[i]) == width else (rows[i] + [""] * width)[:width] for i in records
    ]
    fields = [j for j in range(width) if header[j] or any(str(row[j]).strip() for row in cells)]
    names = [header[j] or f"Unnamed: {j}" for j in fields]
    check_unique(names)
    frame = pd.DataFrame(cells, columns=range(width), dtype=object)[fields].set_axis(names, axis=1)
    return Table(frame, path, form, tuple(notes), records, fields)
