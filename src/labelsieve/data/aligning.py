"""Predictions that users bring from a model of their own, lined up with a dataset's rows."""

import os
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, listing, match_column
from labelsieve._utils.paths import as_path
from labelsieve.data.columns import infer_reading, read_column
from labelsieve.data.dataset import Dataset, Kind
from labelsieve.data.sources import to_frame
from labelsieve.io.reading import read_table


def aligned_rows(dataset: Dataset, value: Any, single: bool = False) -> pd.DataFrame | np.ndarray:
    """A file, table or array with a row for each of the dataset's, in its order, without ids.

    A table's cells stay as they are, for `as_numbers`; anything else becomes float64. With
    `single`, an array of float32 stays so, which spares a copy.
    """
    rows, order = load_rows(value), None
    if (frame := to_frame(rows)) is not None:
        rows, order = _matched_rows(frame, dataset)
        if rows.shape[1] == 1 and (reading := infer_reading(rows.iloc[:, 0])).kind == Kind.VECTOR:
            frame, rows = None, read_column(rows.iloc[:, 0], reading).values  # a list in each row
    if frame is None:
        narrow = single and isinstance(rows, np.ndarray) and rows.dtype in (np.float16, np.float32)
        try:
            rows = np.atleast_1d(np.asarray(rows, dtype=np.float32 if narrow else np.float64))
        except (TypeError, ValueError) as error:
            raise InputError("pred_probs must be a table or an array of numbers.") from error
    is_data = ~np.isin(np.arange(len(dataset)), dataset.margins)
    if order is None and dataset.margins and len(rows) == is_data.sum():
        order = (is_data.cumsum() - 1).clip(0)  # a row of totals needs none, and has no label
    if order is None and len(rows) != len(dataset):
        raise InputError(
            f"pred_probs has the wrong shape: {len(rows):,} rows for {len(dataset):,} rows of "
            "data. Give one row for each, in the same order."
        )
    return rows if order is None else rows.take(order, axis=0)


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """Columns of predictions as a matrix, with NaN for an empty cell."""
    columns = []
    for name, cells in frame.items():
        if (reading := infer_reading(cells)).kind != Kind.NUMBER:
            raise InputError(
                f"Column {name!r} of pred_probs does not hold numbers. Remove or mend it, "
                "or, if it names the rows, give it as --id."
            )
        columns.append(read_column(cells, reading).values)
    return np.column_stack(columns)


def load_rows(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    if (path := as_path(value)).suffix.lower() != ".npy":
        return read_table(path).frame
    try:
        return np.load(path, "c", allow_pickle=False)  # mapped, and never written to
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"{path} is not a readable array of numbers. Check the path, or write it again with "
            "numpy.save."
        ) from error


def _matched_rows(frame: pd.DataFrame, dataset: Dataset) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The frame without its ids, and each row's place in it if its ids or `row` numbers tell."""
    by_name, ids = {str(name): name for name in frame}, dataset.inputs.ids
    own = dataset.schema.id and match_column(dataset.schema.id, list(by_name))
    has_ids = dataset.schema.id is not None or isinstance(ids[0], str)  # paths of images
    keys = [(own, ids), ("id" if has_ids else None, ids), ("row", range(len(dataset)))]
    for name, wanted in keys:
        if name not in by_name or (name == "row" and name != own and name in dataset.column_uses):
            continue
        theirs, ours = (pd.Index(map(canonical, cells)) for cells in (frame[by_name[name]], wanted))
        rest = frame.drop(columns=by_name[name])
        if theirs.equals(ours):
            return rest, None
        places = theirs.get_indexer(ours) if theirs.is_unique else np.full(len(ours), -1)
        places[list(dataset.margins)] = 0
        if (places >= 0).all():
            return rest, places
        # `predict` numbers its rows under "id", and other programs may mean something else by it.
        if name == own and (name != "id" or theirs.isin(ours).any()):
            cause = f"has no row for {listing(ours[places < 0], 3)}"
            if not theirs.is_unique:
                cause = f"repeats {listing(theirs[theirs.duplicated()], 3)}"
            raise InputError(
                f"Column {name!r} of pred_probs {cause}. Give one row for each id, or remove the "
                "column and give the rows in the data's order."
            )
    return frame, None
