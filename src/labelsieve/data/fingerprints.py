"""A number for each row's content, by which the row is known again in a changed file."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve.data.dataset import MEDIA, Inputs, Kind
from labelsieve.io.images import Images
from labelsieve.io.media import Media
from labelsieve.io.tables import Table


def fingerprint(values: Iterable[Any]) -> np.ndarray:
    """64 bits for each value, the same in every process and release."""
    digests = (hashlib.blake2b(_as_bytes(value), digest_size=8).digest() for value in values)
    return np.frombuffer(b"".join(digests), dtype="<u8").copy()


def table_fingerprints(table: Table, names: Iterable[str], media: Collection[str]) -> np.ndarray:
    """Of the cells in the named columns. An image or sound counts by content, not by path."""
    columns = (
        (name, Images(table.frame[name], table.root) if name in media else table.frame[name])
        for name in names
    )
    return _combine(columns, len(table.frame))


def input_fingerprints(inputs: Inputs) -> np.ndarray:
    columns = (
        (c.name, pd.Series(c.values) if c.kind not in (*MEDIA, Kind.VECTOR) else c.values)
        for c in inputs.columns
    )
    return _combine(columns, len(inputs))


def column_share(name: str, cells: np.ndarray) -> np.ndarray:
    """What a column, given its cells' fingerprints, adds to those of the rows."""
    return pd.util.hash_array(cells ^ fingerprint([name]))


def _combine(columns: Iterable[tuple[str, Any]], count: int) -> np.ndarray:
    total = np.zeros(count, dtype=np.uint64)
    for name, values in columns:  # a sum, so that the order of the columns does not matter
        total += column_share(name, _column(values))
    return total


def _column(values: Any) -> np.ndarray:
    if isinstance(values, Media):
        return fingerprint(map(values.digest, range(len(values))))
    if sparse.issparse(values):
        spans = map(slice, values.indptr[:-1], values.indptr[1:])
        return fingerprint((values.indices[s].astype("<i8"), values.data[s]) for s in spans)
    if isinstance(values, np.ndarray):
        numeric = values.ndim == 2 and values.dtype != object
        return fingerprint(map(np.ndarray.tobytes, values) if numeric else values)
    if values.dtype.kind == "f":
        return (values.to_numpy(dtype=np.float64, na_value=np.nan) + 0.0).view(np.uint64)
    if pd.api.types.infer_dtype(values, skipna=False) == "string":
        codes, distinct = pd.factorize(values.to_numpy() if values.dtype == object else values)
        return fingerprint([*distinct.tolist(), None])[codes]
    return fingerprint(values)


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    if isinstance(value, bytes):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.tobytes()
    if isinstance(value, Mapping):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, list | tuple | np.ndarray):
        return b"\x1f".join(map(_as_bytes, value))
    return b"" if pd.isna(value) else str(value).encode()
