"""How large an input may be. Each limit is checked before the memory for it is taken."""

from typing import Any

from labelsieve._utils.errors import InputError

MAX_CLASSES = 25_000  # ImageNet-21k fits; the transition matrix grows with the square
MAX_COLUMNS = 100_000
MAX_CELL = 50_000_000  # characters
MAX_PIXELS = 170_000_000  # a larger image counts as unreadable, and the run goes on
MAX_SAMPLES = 2**28  # of a clip, read at once over all its channels; likewise
MAX_JSON_DEPTH = 100
MAX_UNPACKED_WORKBOOK = 2 * 2**30  # bytes
MAX_UNPACKED_TEXT = 4 * 2**30  # bytes, of a compressed file
MAX_SHEET_CELLS = 100_000_000  # also the workbook reader's own limit
MAX_ABSENT_CELLS = 200_000_000  # that short lines leave out, and a table would have to fill in

LONG_CELL = f"the limit is {MAX_CELL:,} characters. Shorten the cell"
WIDE_SHEET = (
    f"a sheet may span {MAX_SHEET_CELLS:,} cells. Delete stray cells far from the table, "
    "or save the table as CSV"
)


def check_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"The labels hold {count:,} classes; the limit is {MAX_CLASSES:,}. "
            "Merge rare classes, or split the data by a broader class."
        )


def check_columns(count: int, owner: object) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{owner} has {count:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Store the features as one column of vectors, or pass an array or sparse matrix."
        )


def check_absent_cells(count: int, owner: object) -> None:
    if count > MAX_ABSENT_CELLS:
        raise InputError(
            f"The lines of {owner} leave out {count:,} cells; the limit is {MAX_ABSENT_CELLS:,}. "
            "Remove rarely used columns, or pass a sparse matrix in Python."
        )


def is_too_deep(value: Any) -> bool:
    """Whether parsed JSON holds more than `MAX_JSON_DEPTH` levels of lists and objects."""
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        members = (v.values() if isinstance(v, dict) else v for v in level)
        level = [v for held in members for v in held if isinstance(v, dict | list)]
        if not level:
            return False
    return True
