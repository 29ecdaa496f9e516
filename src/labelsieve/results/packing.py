"""Frames as JSON and arrays, with their types and their index."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsieve.io.label_json import labels_from_json, labels_to_json
from labelsieve.results.label_model import Arrays


def pack_frame(frame: pd.DataFrame, arrays: Arrays) -> dict[str, Any]:
    values = [_pack_values(frame[name], arrays) for name in frame.columns]
    return pack_axes(frame, arrays) | {"values": values}


def unpack_frame(record: dict[str, Any], arrays: Arrays) -> pd.DataFrame:
    frame = pd.concat([_unpack_values(values, arrays) for values in record["values"]], axis=1)
    axes = unpack_axes(record, arrays)
    return frame.set_axis(axes["index"]).set_axis(axes["columns"], axis=1)


def pack_axes(frame: pd.DataFrame, arrays: Arrays) -> dict[str, Any]:
    return {axis: _pack_index(getattr(frame, axis), arrays) for axis in ("index", "columns")}


def unpack_axes(record: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    return {axis: _unpack_index(record[axis], arrays) for axis in ("index", "columns")}


def _pack_index(index: pd.Index, arrays: Arrays) -> dict[str, Any]:
    record: dict[str, Any] = {"names": labels_to_json(index.names)}
    if isinstance(index, pd.RangeIndex):
        return record | {"range": [index.start, index.stop, index.step]}
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return record | {
        "levels": [_pack_values(level, arrays) for level in levels],
        "regular": getattr(index, "freq", None) is not None,
    }


def _unpack_index(record: dict[str, Any], arrays: Arrays) -> pd.Index:
    names = list(labels_from_json(record["names"]))
    if "range" in record:
        return pd.RangeIndex(*record["range"], name=names[0])
    levels = [_unpack_values(level, arrays) for level in record["levels"]]
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    index = pd.Index(levels[0], dtype=levels[0].dtype, tupleize_cols=False)
    if record["regular"] and isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        index = type(index)(index, freq="infer")
    index.name = names[0]
    return index


def _pack_values(values: pd.Series | pd.Index, arrays: Arrays) -> dict[str, Any]:
    """Python objects go to JSON. Arrow keeps any other dtype, as bytes added to `arrays`."""
    if values.dtype == object:
        return {"objects": labels_to_json(values)}
    if isinstance(values.dtype, pd.CategoricalDtype):
        return {
            "categories": _pack_values(values.dtype.categories, arrays),
            "codes": _pack_values(pd.Series(values.array.codes), arrays),
            "ordered": values.dtype.ordered,
        }
    key = f"arrow/{len(arrays)}"
    stream = pa.ipc.serialize_pandas(pd.DataFrame({"values": values.array}))
    arrays[key] = np.frombuffer(stream, dtype=np.uint8)
    return {"arrow": key}


def _unpack_values(record: dict[str, Any], arrays: Arrays) -> pd.Series:
    if "objects" in record:
        return pd.Series(objects(record["objects"]), dtype=object)
    if "categories" in record:
        codes, categories = (_unpack_values(record[k], arrays) for k in ("codes", "categories"))
        dtype = pd.CategoricalDtype(pd.Index(categories, dtype=categories.dtype), record["ordered"])
        return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))
    return (
        pa.ipc.deserialize_pandas(arrays[record["arrow"]].tobytes())["values"].rename(None).copy()
    )


def objects(encoded: Any) -> np.ndarray:
    return np.fromiter(labels_from_json(encoded), dtype=object)
