"""Other libraries' tables and columns as pandas ones, without importing those libraries."""

import sys
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing


def as_pandas(value: Any) -> Any:
    """A frame or series from any library that Narwhals knows, or `datasets`; else the value."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return value
    if _is(value, "DatasetDict", "IterableDatasetDict"):
        raise InputError(f"This holds several splits: {listing(value)}. Pass one of them.")
    if _is(value, "IterableDataset", "IterableColumn"):
        raise InputError("A streamed dataset has no fixed rows. Load it without streaming=True.")
    if _is(value, "Column"):
        if not _is(value.source, "Dataset"):  # a field of a nested column
            return _named(pd.Series(list(value), name=value.column_name), value.features)
        return as_pandas(value.source.select_columns([value.column_name]))[value.column_name]
    if _is(value, "Dataset"):
        frame = value.to_pandas()  # images stay encoded, and are opened one at a time
        for name, feature in value.features.items():
            frame[name] = _named(frame[name], feature)
        return frame
    # Narwhals takes no Array or RecordBatch, and drops the name of a table's column.
    if isinstance(value, pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray):
        return value.to_pandas()
    value = nw.from_native(value, pass_through=True, allow_series=True)
    if isinstance(value, nw.LazyFrame):
        value = value.collect()
    if isinstance(value, nw.DataFrame):
        return _series(value[:, 0]).to_frame() if value.shape[1] == 1 else value.to_pandas()
    return _series(value) if isinstance(value, nw.Series) else value


def _series(cells: nw.Series[Any]) -> pd.Series:
    has_gaps = cells.dtype.is_integer() and cells.null_count()  # pandas would turn these to floats
    series = pd.Series(cells.to_list(), dtype=object) if has_gaps else cells.to_pandas()
    return series.rename(cells.name or None)


def _is(value: Any, *names: str) -> bool:
    """A value of a type of `datasets` can exist only once that library is loaded."""
    loaded = sys.modules.get("datasets")
    return isinstance(value, tuple(getattr(loaded, name, ()) for name in names))


def class_names(column: Any) -> list[str]:
    """The names of a `ClassLabel` column in the order of their numbers; none for other values."""
    if _is(column, "Column"):
        feature = column.features
    elif _is(column, "Dataset") and len(column.features) == 1:
        (feature,) = column.features.values()
    else:
        return []
    feature = getattr(feature, "feature", feature)  # of a list's items
    return list(feature.names) if _is(feature, "ClassLabel") else []


def _named(cells: pd.Series, feature: Any) -> pd.Series:
    """A `ClassLabel`'s numbers as its names. There, -1 means no label."""
    if _is(getattr(feature, "feature", None), "ClassLabel"):
        names = dict(enumerate(feature.feature.names))
        return cells.map(lambda numbers: [*map(names.get, numbers)], na_action="ignore")
    if not _is(feature, "ClassLabel"):
        return cells
    codes = cells.fillna(-1).to_numpy(np.int64)
    return pd.Series(pd.Categorical.from_codes(codes, feature.names), name=cells.name)
