"""Parquet, Feather and Arrow files."""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsieve._utils.errors import InputError
from labelsieve.io import limits
from labelsieve.io.formats import file_format

_CODECS = ("SNAPPY", "GZIP", "BROTLI", "LZ4", "ZSTD")
_FEATURES = b"huggingface"  # the key under which `datasets` describes the columns


def read_columnar(path: Path) -> pa.Table:
    import pyarrow.parquet as pq

    form = file_format(path) or ""
    try:
        if form == "parquet":
            with pq.ParquetFile(path) as file:
                limits.check_columns(len(file.schema_arrow), path)
                return file.read()
        with path.open("rb") as file:
            reader = (pa.ipc.open_stream if _is_stream(path) else pa.ipc.open_file)(file)
            limits.check_columns(len(reader.schema), path)
            stored = reader.read_all()
        stored.validate(full=True)  # Arrow's reader trusts the offsets in the file
        return stored
    except pa.ArrowException as error:
        raise InputError(
            f"{path} is not readable {form.title()} ({error}). Write it again."
        ) from error


def write_columnar(stored: pa.Table, path: Path, like: Path | None = None) -> None:
    """`like` is a file whose layout and compression are followed, if it has the same format."""
    import pyarrow.parquet as pq

    like = like if like and file_format(like) == file_format(path) else None
    if file_format(path) == "parquet":
        about, codec = pq.read_metadata(like) if like else None, "SNAPPY"
        if about and about.num_row_groups:
            codec = about.row_group(0).column(0).compression
        pq.write_table(stored, path, compression=codec if codec in _CODECS else "none")
        return
    is_stream = _is_stream(like) if like else path.suffix.lower() == ".arrows"
    # Arrow does not tell a file's codec. LZ4 is Feather's default.
    packed = "lz4" if like and like.stat().st_size < stored.nbytes and not is_stream else None
    options = pa.ipc.IpcWriteOptions(compression=packed, unify_dictionaries=True)
    start = pa.ipc.new_stream if is_stream else pa.ipc.new_file
    with path.open("wb") as file, start(file, stored.schema, options=options) as writer:
        writer.write_table(stored)


def _is_stream(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) != b"ARROW1"


def class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """For each `ClassLabel` column of `datasets`, the names that its numbers stand for."""
    about = json.loads((schema.metadata or {}).get(_FEATURES, "{}"))
    features = about.get("info", {}).get("features") or {}
    return {
        name: feature["names"]
        for name, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def with_class_names(stored: pa.Table, column: str, names: Sequence[str]) -> pa.Table:
    about = json.loads(stored.schema.metadata[_FEATURES])
    about["info"]["features"][column]["names"] = list(names)
    about["info"]["features"][column].pop("num_classes", None)
    return stored.replace_schema_metadata(stored.schema.metadata | {_FEATURES: json.dumps(about)})


def to_arrow(cells: Any, like: pa.DataType | None = None) -> pa.Array:
    try:
        values = pa.array(cells, type=like, from_pandas=True)
        return values if like is None else values.cast(like)  # older pyarrow drops `ordered`
    except (pa.ArrowException, OverflowError):  # a column has one type
        return pa.array([None if pd.isna(cell) is True else str(cell) for cell in cells])


def edit_columnar(
    stored: pa.Table, column: str, changes: Mapping[int, Any], drop: Collection[int]
) -> pa.Table:
    """With new values in some rows of a column, and without other rows."""
    stored = _with_index_column(stored) if drop else stored
    if changes:
        old, new = stored[column], to_arrow(list(changes.values()), stored[column].type)
        place = stored.column_names.index(column)
        if new.type == old.type:  # other cells are not converted, and categories keep their order
            picks = np.arange(len(old))
            picks[list(changes)] = len(old) + np.arange(len(new))
            values = pa.chunked_array([*old.chunks, new]).combine_chunks()
            if values.type == pa.string_view():  # which has no `take`
                values = values.cast(pa.large_string()).take(picks).cast(values.type)
            else:
                values = values.take(picks)
            stored = stored.set_column(place, stored.field(place), values)
        else:  # the stored pandas types no longer apply
            values = to_arrow([changes.get(row, cell) for row, cell in enumerate(old.to_pylist())])
            stored = stored.replace_schema_metadata(None).set_column(place, column, values)
    if not drop:
        return stored
    # By slices, since `filter` lacks the string views that Polars writes.
    gaps = pairwise([-1, *sorted(drop), len(stored)])
    return pa.concat_tables(stored[a + 1 : b] for a, b in gaps).combine_chunks()


def _with_index_column(stored: pa.Table) -> pa.Table:
    """pandas stores consecutive ids as just a range, which no longer fits once rows are dropped."""
    about = stored.schema.pandas_metadata or {}
    match about.get("index_columns"):
        case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
            ids, field = np.arange(start, stop, step, dtype=np.int64), "__index_level_0__"
            if (name, start, step) != (None, 0, 1) and len(ids) == len(stored):
                types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
                about["columns"].append({"name": name, "field_name": field, **types})
                pandas = {b"pandas": json.dumps(about | {"index_columns": [field]})}
                wider = stored.append_column(field, [ids])
                return wider.replace_schema_metadata(stored.schema.metadata | pandas)
    return stored
