"""Finding rows that must not vouch for each other: copies, and members of a group."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.names import fold
from labelsieve.data.coincidences import by_chance
from labelsieve.data.dataset import Column, Inputs, Kind
from labelsieve.data.near_points import components

_CHUNK_CELLS = 2**16
_WIDEST = 200  # vectors with more numbers are never the same by chance
_ODD = np.uint64(0x9E3779B97F4A7C15)


def find_copies(inputs: Inputs) -> np.ndarray:
    """A number for each row, shared by rows whose inputs are the same, and not by chance."""
    positions = np.arange(len(inputs), dtype=np.int64)
    if not inputs.columns:
        return positions
    copies = np.where(inputs.unreadable, positions + 1, 0)
    for column in inputs.columns:
        copies = pd.factorize(copies * (len(inputs) + 2) + value_codes(column) + 1)[0]
        if copies[-1] == len(inputs) - 1:  # every row already stands alone
            return positions
    alone = _coincidences(inputs, copies)[copies]
    return pd.factorize(np.where(alone, -1 - positions, copies))[0].astype(np.int64)


def _coincidences(inputs: Inputs, same: np.ndarray) -> np.ndarray:
    """For each set of identical rows, whether chance explains it."""
    _, rows, sizes = np.unique(same, return_index=True, return_counts=True)
    plain = np.ones(len(rows), dtype=bool)  # has nothing but table cells to go by
    for column in inputs.columns:
        if column.kind == Kind.TEXT:
            plain &= column.values[rows] == ""
        elif column.kind == Kind.IMAGE or (
            column.kind == Kind.VECTOR and column.values.shape[1] > _WIDEST
        ):
            plain[:] = False
    if not (sizes[plain] > 1).any():
        return plain
    fields: list[np.ndarray] = []
    for column in inputs.columns:
        values = column.values[rows[plain]]
        if column.kind == Kind.VECTOR:
            fields.extend((values.toarray() if sparse.issparse(values) else values).T)
        else:
            fields.append(values)
    coincidences = plain.copy()
    coincidences[plain] = by_chance(fields, sizes[plain])
    return coincidences


def value_codes(column: Column) -> np.ndarray:
    """A number for each distinct value, and -1 where the value is missing."""
    values = column.values
    if column.kind == Kind.VECTOR:
        values = _hash_rows(values)
    elif column.kind == Kind.IMAGE:
        values = np.array([values.digest(i).hex() for i in range(len(values))], dtype=object)
    elif column.kind == Kind.TEXT:
        values = np.array([fold(text).replace("\0", "") or None for text in values], dtype=object)
    return pd.factorize(values)[0]


def _hash_rows(matrix: Any) -> np.ndarray:
    count, width = matrix.shape
    salts = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) * 2 + 1
    if sparse.issparse(matrix):
        totals = np.zeros(matrix.nnz + 1, dtype=np.uint64)
        np.cumsum(_mix(matrix.data, salts[matrix.indices]), out=totals[1:])
        return np.diff(totals[matrix.indptr])
    step = max(1, _CHUNK_CELLS // width)
    return np.concatenate(
        [_mix(matrix[i : i + step], salts).sum(axis=1) for i in range(0, count, step)]
    )


def _mix(values: np.ndarray, salts: np.ndarray) -> np.ndarray:
    values = values + np.float32(0)  # -0.0 becomes 0.0
    values[np.isnan(values)] = np.nan  # one bit pattern for every NaN
    mixed = values.view(np.uint32) * salts
    mixed ^= mixed >> np.uint64(32)
    mixed *= _ODD
    return mixed


def find_groups(copies: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Join copies that share a group. `groups` holds codes, with -1 for a row in no group."""
    if groups is None:
        return copies
    grouped, offset = groups >= 0, copies.max() + 1
    pairs = np.stack([copies[grouped], groups[grouped] + offset])
    return pd.factorize(components(offset + groups.max() + 1, [pairs])[copies])[0].astype(np.int64)
