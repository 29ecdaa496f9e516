"""Other libraries' tables and columns as pandas ones. None of those libraries is imported here."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing


def _is(value: Any, module: str, *names: str) -> bool:
    """A value of a library's type can exist only once that library is loaded."""
    loaded = sys.modules.get(module)
    return isinstance(value, tuple(getattr(loaded, name, ()) for name in names))


def as_pandas(value: Any) -> Any:
    """A frame or series from Polars, Arrow or Hugging Face `datasets`; anything else as it is."""
    if _is(value, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise InputError(f"This holds several splits: {listing(value)}. Pass one of them.")
    if _is(value, "datasets", "IterableDataset", "IterableColumn"):
        raise InputError("A streamed dataset has no fixed rows. Load it without streaming=True.")
    if _is(value, "datasets", "Column"):
        if not _is(value.source, "datasets", "Dataset"):  # a field of a nested column
            return _named(pd.Series(list(value), name=value.column_name), value.features)
        return as_pandas(value.source.select_columns([value.column_name]))[value.column_name]
    if _is(value, "datasets", "Dataset"):
        frame = value.to_pandas()  # images stay encoded, and are opened one at a time
        for name, feature in value.features.items():
            frame[name] = _named(frame[name], feature)
        return frame
    if _is(value, "polars", "LazyFrame"):
        value = value.collect()
    if _is(value, "polars", "Series"):
        # pandas would turn whole numbers with a gap into floats.
        has_gaps = value.dtype.is_integer() and value.null_count()
        series = pd.Series(value.to_list(), dtype=object) if has_gaps else value.to_pandas()
        return series.rename(value.name or None)
    if _is(value, "polars", "DataFrame") and value.width == 1:
        return as_pandas(value.to_series()).to_frame(value.columns[0])
    if isinstance(value, pd.DataFrame | pd.Series):  # whose attributes may be columns
        return value
    return value.to_pandas() if hasattr(value, "to_pandas") else value


def class_names(column: Any) -> list[str]:
    """The names of a `ClassLabel` column in the order of their numbers; none for other values."""
    if _is(column, "datasets", "Column"):
        feature = column.features
    elif _is(column, "datasets", "Dataset") and len(column.features) == 1:
        (feature,) = column.features.values()
    else:
        return []
    return list(feature.names) if _is(feature, "datasets", "ClassLabel") else []


def _named(cells: pd.Series, feature: Any) -> pd.Series:
    """A `ClassLabel`'s numbers as its names. There, -1 means no label."""
    if not _is(feature, "datasets", "ClassLabel"):
        return cells
    codes = cells.fillna(-1).to_numpy(np.int64)
    return pd.Series(pd.Categorical.from_codes(codes, feature.names), name=cells.name)
