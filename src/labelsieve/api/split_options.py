"""The splits that `--split` or `splits=` ask for, or that a column plainly holds."""

from typing import Any

import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import find_column, listing
from labelsieve.data.labels import one_per_row
from labelsieve.data.splits import Splits, find_splits, plain_split_column
from labelsieve.io.tables import Table

_SAMPLE = 200  # cells that are compared before a whole column is
NO_SPLITS = "none"
_FOUND = (
    "Column {!r} was taken as the rows' splits, so it is no input, and test rows are not trained "
    "on. If it is an input, name it with --keep."
)


def table_splits(
    table: Table, named: str | None, labels: list[str], keep: list[str]
) -> tuple[Splits | None, str | None, list[str]]:
    """With their column, and a warning if nobody named that."""
    frame = table.frame
    if named == NO_SPLITS and named not in frame:
        return None, None, []
    if named is None:
        column = plain_split_column(frame, [*labels, *keep])
    elif (column := find_column(named, frame.columns, "--split")) in (*labels, *keep):
        other = "--label" if column in labels else "--keep"
        raise InputError(f"{other} and --split both name {column!r}. Choose another column.")
    notes = [_FOUND.format(column)] if column and named is None else []
    return find_splits(frame, column, table.splits), column, notes


def given_splits(
    frame: pd.DataFrame, given: Any, keep: list[str]
) -> tuple[Splits | None, list[str], list[str]]:
    """With the columns of X that hold them, and a warning if nobody named those."""
    if given is False:
        return None, [], []
    if given is None:
        column = plain_split_column(frame, keep)
        columns = [column] if column else []
        return find_splits(frame, column), columns, [*map(_FOUND.format, columns)]
    if isinstance(given, str):
        given = frame[find_column(given, frame.columns, "splits")]
    cells = one_per_row(given, "splits", len(frame))
    own = pd.Series(cells, dtype=object)
    alike = (name for name in frame if own[:_SAMPLE].equals(_plain(frame[name].iloc[:_SAMPLE])))
    columns = [name for name in alike if own.equals(_plain(frame[name]))]
    if kept := set(columns) & set(keep):
        raise InputError(f"{listing(kept)} holds the splits, so it is no input. Do not keep it.")
    return Splits.read(cells, str(getattr(given, "name", ""))), columns, []


def _plain(cells: pd.Series) -> pd.Series:
    return pd.Series(cells.to_numpy(object), dtype=object)
