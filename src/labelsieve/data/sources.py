"""Whatever is passed as X, sorted into a frame, a matrix or an array of images."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.errors import InputError
from labelsieve.data.columns import infer_reading
from labelsieve.data.dataset import MEDIA, Column, Inputs, Kind
from labelsieve.data.frames import as_pandas
from labelsieve.io.cells import with_type
from labelsieve.io.limits import check_columns
from labelsieve.io.media import is_wrapped
from labelsieve.io.sounds import is_sound, refuse_waveforms
from labelsieve.io.tables import check_unique

FEATURES, IMAGE, TEXT = "features", "image", "text"  # our names for inputs that have none
_CHUNK_CELLS = 2**20


@dataclass(frozen=True)
class Source:
    frame: pd.DataFrame  # has no columns when the inputs are in `array`
    array: Any = None  # a matrix of numbers, or an array of images
    named: bool = True
    root: Path | None = None


def to_frame(X: Any) -> pd.DataFrame | None:
    """X as a pandas frame if it is any kind of table."""
    X = as_pandas(X)
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, pd.Series):
        return X.to_frame(X.name if X.name is not None else "value")
    if isinstance(X, Mapping) and not sparse.issparse(X):
        try:
            return pd.DataFrame(dict(X))
        except ValueError as error:
            raise InputError(f"X is not a table: {error}. Pass a DataFrame.") from error
    return None


def to_source(X: Any) -> Source:
    if X is None or isinstance(X, str | bytes | os.PathLike):
        raise InputError(
            "X must be a DataFrame, an array, or a list of texts, images or sounds. "
            "To use a file, read it first, as with pandas.read_csv(path)."
        )
    X = as_pandas(X)
    unnamed = isinstance(X, pd.Series) and X.name is None and X.dtype.kind == "O"
    if unnamed and infer_reading(X).kind != Kind.VECTOR:
        return _from_items(X)
    if (frame := to_frame(X)) is not None:
        check_columns(frame.shape[1], "X")
        names = [str(name) for name in frame.columns.tolist()]
        check_unique(names)
        _check_shape(frame.shape)
        are_text = frame.columns.inferred_type == "string"
        return Source(frame if are_text else frame.set_axis(names, axis=1))
    if sparse.issparse(X):
        return _from_array(X)
    if hasattr(X, "__array__"):
        array = np.asarray(X)
    else:
        items = list(X) if hasattr(X, "__iter__") or hasattr(X, "__getitem__") else [X]
        array = np.fromiter(items, dtype=object)
        are_rows = all(isinstance(item, list | tuple | np.ndarray) for item in items)
        if items and are_rows and not is_sound(items[0]):
            shapes = {getattr(item, "shape", ()) for item in items}
            if len(shapes) > 1 or len(shapes.pop()) > 1:
                refuse_waveforms(items, "X")
            try:
                array = np.array(items)
                if array.dtype.kind in "US":  # keep numbers as numbers beside the strings
                    array = np.array(items, dtype=object)
            except ValueError as error:
                if not isinstance(items[0], np.ndarray) or items[0].ndim < 2:
                    raise InputError("The rows of X differ in length. Make them equal.") from error
        elif items and isinstance(items[0], Mapping) and items[0] and not is_wrapped(items[0]):
            return to_source(pd.DataFrame(items))
    if array.ndim == 1 and array.dtype.kind in "OUST":
        return _from_items(pd.Series(array, dtype=object))
    if array.ndim == 2 and array.dtype.kind not in "biufc":
        _check_shape(array.shape)
        try:
            return _from_array(array.astype(np.float32))
        except (TypeError, ValueError):
            return Source(pd.DataFrame(array).infer_objects().rename(columns=str), named=False)
    return _from_array(array)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) < 2:
        raise InputError(
            "Expected a 2D array, but X has one dimension. Reshape your data with "
            "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one row."
        )
    for count, unit in zip(shape, ("sample", "feature"), strict=False):
        if not count:
            raise InputError(f"X has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required.")


def _from_array(array: Any) -> Source:
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass real and imaginary parts as features.")
    _check_shape(array.shape)
    return Source(pd.DataFrame(index=pd.RangeIndex(array.shape[0])), array, named=False)


def _from_items(items: pd.Series) -> Source:
    _check_shape((len(items), 1))
    if with_type(items).dtype.kind in "biuf" and items.notna().any():
        _check_shape(items.shape)
    kind = infer_reading(items).kind
    return Source(items.to_frame(kind.value if kind in MEDIA else TEXT), named=False)


def to_matrix(array: Any) -> Any:
    """Float32 without infinities, sharing the caller's memory where that needs no change."""
    with np.errstate(over="ignore"):
        if sparse.issparse(array):
            matrix = sparse.csr_matrix(array, dtype=np.float32, copy=True)
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
            matrix.data[np.isinf(matrix.data)] = np.nan
            return matrix
        matrix = np.asarray(array, dtype=np.float32)
    step = max(1, _CHUNK_CELLS // matrix.shape[1])
    if any(np.isinf(matrix[i : i + step]).any() for i in range(0, len(matrix), step)):
        return np.where(np.isinf(matrix), np.float32(np.nan), matrix)
    return matrix


def without(column: Column, dropped: tuple[int, ...]) -> Column:
    """A column of vectors, less some positions."""
    if not dropped:
        return column
    kept = np.setdiff1d(np.arange(column.values.shape[1]), dropped)
    values = column.values
    values = values[:, kept] if sparse.issparse(values) else values.take(kept, axis=1)
    return Column(column.name, column.kind, values)


def assemble(columns: list[Column], source: Source, ids: pd.Series | None) -> Inputs:
    count = len(source.frame)
    unreadable = np.zeros(count, dtype=bool)
    columns = sorted(columns, key=lambda column: column.name)
    for column in columns:
        if column.kind in MEDIA:
            unreadable |= column.values.find_unreadable()
            cells = source.frame.get(column.name)
            has_paths = cells is not None and column.values.path(int(cells.notna().argmax()))
            if ids is None and has_paths:
                ids = cells.map(str, na_action="ignore")
    values = np.arange(count).astype(object) if ids is None else ids.to_numpy(dtype=object)
    return Inputs(tuple(columns), source.frame.index, values, unreadable)
