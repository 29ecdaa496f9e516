"""Probabilities that users bring from a model of their own."""

import os
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, fold, listing
from labelsieve._utils.paths import as_path
from labelsieve.data.columns import infer_reading, read_column
from labelsieve.data.dataset import Kind
from labelsieve.data.sources import to_frame
from labelsieve.io.reading import read_table

_BOOKKEEPING = ("row", "id", "predicted", "confidence", "Unnamed: 0")
ROUNDING = 0.005  # the most that rounding to two places moves one value


def read_probabilities(
    value: Any, classes: Sequence[Hashable], n_rows: int
) -> tuple[np.ndarray, tuple[Hashable, ...]]:
    """Probabilities for `classes` and then for classes that no row has, and those extra classes."""
    value = load_probabilities(value)
    frame = to_frame(value)
    if frame is not None and frame.shape[1] == 1:
        cells = frame.iloc[:, 0]
        if (reading := infer_reading(cells, ".", [])).kind == Kind.VECTOR:  # a list in each row
            value, frame = read_column(cells, reading, None).values, None
    if frame is not None:
        matrix, extras = _by_name(frame, classes)
    else:
        matrix, extras = _by_position(value, classes)
    if len(matrix) != n_rows:
        raise InputError(
            f"pred_probs has the wrong shape: {len(matrix):,} rows for {n_rows:,} rows of data. "
            "Give one row for each, in the same order."
        )
    if (bad := ~np.isfinite(matrix).all(axis=1)).any():
        raise InputError(
            f"pred_probs has NaN, infinite or empty values, first in row {bad.argmax()}. "
            "Give a probability for every row and class."
        )
    if (bad := (matrix < -1e-9).any(axis=1)).any():
        raise InputError(
            f"pred_probs has negative values, first in row {bad.argmax()}. "
            "If these are logits, apply softmax first."
        )
    totals = matrix.sum(axis=1)
    slack = max(0.02, ROUNDING * matrix.shape[1]) + 1e-6
    if (bad := (np.abs(totals - 1) > slack) | (totals == 0)).any():
        raise InputError(
            f"Row {bad.argmax()} of pred_probs sums to {totals[bad.argmax()]:g}, not 1. "
            "Give probabilities, with a column for every class."
        )
    matrix = matrix.clip(0)
    matrix /= totals[:, None]
    return matrix, extras


def load_probabilities(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    if (path := as_path(value)).suffix.lower() != ".npy":
        return read_table(path).frame
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"{path} is not a readable array of numbers. Check the path, or write it again with "
            "numpy.save."
        ) from error


def _by_position(
    value: Any, classes: Sequence[Hashable]
) -> tuple[np.ndarray, tuple[Hashable, ...]]:
    try:
        matrix = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("pred_probs must be a table of numbers, rows by classes.") from error
    if matrix.ndim == 2 and matrix.shape[1] == len(classes):
        return matrix, ()
    names = [canonical(name) for name in classes]
    if matrix.ndim == 2 and all(name.isdecimal() for name in names):
        places = [int(name) for name in names]
        if max(places) < matrix.shape[1] and len(set(places)) == len(places):
            others = sorted(set(range(matrix.shape[1])) - set(places))
            extras = map(str, others) if isinstance(classes[0], str) else others
            return matrix[:, places + others], tuple(extras)
    raise InputError(
        f"pred_probs has shape {matrix.shape}, but needs a column for each of the {len(classes)} "
        f"classes: {listing(classes)}. To include other classes, name the columns in a table."
    )


def _by_name(
    frame: pd.DataFrame, classes: Sequence[Hashable]
) -> tuple[np.ndarray, tuple[Hashable, ...]]:
    headers = [canonical(name) for name in frame.columns]
    wanted = [canonical(name) for name in classes]
    absent: list[Hashable] = list(classes)
    for prefix, key in (("p_", str), ("", str), ("p_", fold), ("", fold)):
        named = {j: h.removeprefix(prefix) for j, h in enumerate(headers) if h.startswith(prefix)}
        place_of = {key(canonical(name)): j for j, name in named.items()}
        lacking = [c for c, name in zip(classes, wanted, strict=True) if key(name) not in place_of]
        absent = min(absent, lacking, key=len)
        places = [place_of.get(key(name), -1) for name in wanted]
        if not lacking and len(set(places)) == len(places):
            taken = set(places)
            others = [j for j in named if j not in taken and headers[j] not in _BOOKKEEPING]
            matrix = _numbers(frame, places + others)
            extras = tuple(named[j] if prefix else frame.columns[j] for j in others)
            return matrix, extras
    # As pandas and Polars name the columns of an array.
    unnamed = all(h.removeprefix("column_") == str(j) for j, h in enumerate(headers))
    if len(absent) == len(classes) and unnamed:
        return _by_position(_numbers(frame, list(range(len(headers)))), classes)
    raise InputError(
        f"pred_probs has no column for class {listing(absent or classes)}. Name each column after "
        f"its class, or p_<class>; the columns are {listing(frame.columns, 20)}."
    )


def _numbers(frame: pd.DataFrame, places: list[int]) -> np.ndarray:
    columns = []
    for cells in (frame.iloc[:, j] for j in places):
        reading = infer_reading(cells, ".", [])
        if reading.kind != Kind.NUMBER:
            raise InputError(
                f"Column {cells.name!r} of pred_probs does not hold numbers. Remove or mend it, "
                "or, if it names the rows, give it as --id."
            )
        columns.append(read_column(cells, reading, None).values)
    return np.column_stack(columns)
