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
from labelsieve.io.tables import Changes

_CODECS = ("SNAPPY", "GZIP", "BROTLI", "LZ4", "ZSTD")
_FEATURES = b"huggingface"  # the key under which `datasets` describes the columns

ClassNames = Mapping[str, Sequence[str]]  # by column


def read(path: Path) -> pa.Table:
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


def write(stored: pa.Table, path: Path, like: Path | None = None) -> None:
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
    items = {name: _item(one) for name, one in features.items() if isinstance(one, dict)}
    return {name: item["names"] for name, item in items.items() if _is_class_label(item)}


def _item(feature: dict[str, Any]) -> Any:
    """The description of a list's items, or of the column itself if it holds no lists."""
    return feature.get("feature", feature)


def _is_class_label(item: Any) -> bool:
    return isinstance(item, dict) and item.get("_type") == "ClassLabel"


def describe(features: dict[str, Any], classes: ClassNames, floats: Collection[str]) -> None:
    """Bring the `features` of `datasets` up to date."""
    for column, names in classes.items():
        _item(features[column]).update(names=list(names))
        _item(features[column]).pop("num_classes", None)
    for column in floats:
        if "int" in features.get(column, {}).get("dtype", ""):
            features[column]["dtype"] = "float64"


def fractional(changes: Changes) -> list[str]:
    """The columns that get a number which is not whole."""
    return [
        column
        for column, cells in changes.items()
        if any(isinstance(cell, float) and not cell.is_integer() for cell in cells.values())
    ]


def retyped(stored: pa.Table, classes: ClassNames, floats: Collection[str]) -> pa.Table:
    """With these names of classes, and with any whole numbers in the columns `floats` widened."""
    for column in set(floats) & set(stored.column_names):
        held = stored[column].type
        if pa.types.is_integer(held.value_type if pa.types.is_dictionary(held) else held):
            stored = _with_column(stored, column, stored[column].cast(pa.float64(), safe=False))
    if (classes or floats) and _FEATURES in (metadata := stored.schema.metadata or {}):
        about = json.loads(metadata[_FEATURES])
        describe(about.get("info", {}).get("features") or {}, classes, floats)
        stored = stored.replace_schema_metadata(metadata | {_FEATURES: json.dumps(about)})
    return stored


def _with_column(stored: pa.Table, column: str, values: pa.Array) -> pa.Table:
    """With a column of another type, to which pandas must not give the old one."""
    if about := stored.schema.pandas_metadata:
        for entry in about["columns"]:
            if entry.get("field_name") == column:
                entry.update(pandas_type="object", numpy_type="object", metadata=None)
        metadata = stored.schema.metadata | {b"pandas": json.dumps(about)}
        stored = stored.replace_schema_metadata(metadata)
    return stored.set_column(stored.column_names.index(column), column, values)


def to_arrow(cells: Any, like: pa.DataType | None = None) -> pa.Array:
    try:
        values = pa.array(cells, type=like, from_pandas=True)
        return values if like is None else values.cast(like)  # older pyarrow drops `ordered`
    except (pa.ArrowException, OverflowError):  # a column has one type
        return pa.array([None if pd.isna(cell) is True else str(cell) for cell in cells])


def edit(
    stored: pa.Table, changes: Changes, drop: Collection[int], classes: ClassNames
) -> pa.Table:
    """With new cells and without some rows. The columns in `classes` store names as numbers."""
    stored = retyped(_with_index_column(stored) if drop else stored, classes, fractional(changes))
    for column, cells in changes.items():
        if column in classes:
            numbers = {name: number for number, name in enumerate(classes[column])}
            empty = None if pa.types.is_nested(stored[column].type) else -1
            cells = {row: _numbered(cell, numbers, empty) for row, cell in cells.items()}
        stored = _with_cells(stored, column, cells) if cells else stored
    if not drop:
        return stored
    # By slices, since `filter` lacks the string views that Polars writes.
    gaps = pairwise([-1, *sorted(drop), len(stored)])
    return pa.concat_tables(stored[a + 1 : b] for a, b in gaps).combine_chunks()


def _numbered(cell: Any, numbers: Mapping[str, int], empty: int | None) -> Any:
    if isinstance(cell, list):
        return [numbers[str(name)] for name in cell]
    return empty if cell is None else numbers[str(cell)]


def _with_cells(stored: pa.Table, column: str, cells: Mapping[int, Any]) -> pa.Table:
    if column not in stored.column_names:
        raise InputError(
            f"The column {column!r} is held in the names of the folders, so its changes cannot be "
            "written shard by shard. Write one .parquet file."
        )
    old, new = stored[column], to_arrow(list(cells.values()), stored[column].type)
    if new.type != old.type:
        values = to_arrow([cells.get(row, cell) for row, cell in enumerate(old.to_pylist())])
        return _with_column(stored, column, values)
    picks = np.arange(len(old))  # other cells are not converted, and categories keep their order
    picks[list(cells)] = len(old) + np.arange(len(new))
    values = pa.chunked_array([*old.chunks, new]).combine_chunks()
    if values.type == pa.string_view():  # which has no `take`
        values = values.cast(pa.large_string())
    place = stored.column_names.index(column)
    return stored.set_column(place, stored.field(place), values.take(picks).cast(old.type))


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
