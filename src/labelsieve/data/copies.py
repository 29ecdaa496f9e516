"""Finding rows that must not vouch for each other: copies, and members of a group."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.statistics import discoveries
from labelsieve.data.dataset import MEDIA, Column, Inputs, Kind
from labelsieve.data.near_points import components

_CHUNK_CELLS = 2**16
_WIDEST = 200  # vectors with more numbers are never the same by chance
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ROWS_PER_VALUE = 10  # a column is coarse if its values have this many rows on average
_FALSE_COPIES = 0.05  # the share of sets of copies that may be chance
# Related columns can multiply any expected count, so further repeats prove nothing more.
_TELLING_REPEATS = 4
_MOST_COMPARED = 50  # columns, in the search for redundant ones
_MOST_INTEGER_CODES = 20


def find_copies(inputs: Inputs) -> np.ndarray:
    """A number for each row, shared by rows whose inputs are the same, and not by chance."""
    same, positions = identical_rows(inputs), np.arange(len(inputs), dtype=np.int64)
    if same[-1] == len(inputs) - 1:
        return positions
    alone = _coincidences(inputs, same)[same]
    return pd.factorize(np.where(alone, -1 - positions, same))[0].astype(np.int64)


def identical_rows(inputs: Inputs) -> np.ndarray:
    """A number for each row, shared by rows whose inputs are the same."""
    positions = np.arange(len(inputs), dtype=np.int64)
    if not inputs.columns:
        return positions
    copies = np.where(inputs.unreadable, positions + 1, 0)
    for column in inputs.columns:
        copies = pd.factorize(copies * (len(inputs) + 2) + value_codes(column) + 1)[0]
        if copies[-1] == len(inputs) - 1:  # every row already stands alone
            return positions
    return copies


def _coincidences(inputs: Inputs, same: np.ndarray) -> np.ndarray:
    """For each set of identical rows, whether chance explains it."""
    _, rows, sizes = np.unique(same, return_index=True, return_counts=True)
    plain = np.ones(len(rows), dtype=bool)  # has nothing but table cells to go by
    for column in inputs.columns:
        if column.kind == Kind.TEXT:
            plain &= column.values[rows] == ""
        elif column.kind in MEDIA or (
            column.kind == Kind.VECTOR and column.values.shape[1] > _WIDEST
        ):
            plain[:] = False
    if not (sizes[plain] > 1).any():
        return plain
    fields: list[np.ndarray] = []
    for column in inputs.columns:
        if column.kind == Kind.VECTOR:
            values = column.values[rows[plain]]
            fields.extend((values.toarray() if sparse.issparse(values) else values).T)
        else:
            fields.append(as_field(column.values[rows[plain]]))
    plain[plain] = by_chance(fields, sizes[plain])
    return plain


def value_codes(column: Column) -> np.ndarray:
    """A number for each distinct value, and -1 where the value is missing."""
    values = column.values
    if column.kind == Kind.VECTOR:
        values = _hash_rows(values)
    elif column.kind in MEDIA:
        values = np.array([values.digest(i).hex() for i in range(len(values))], dtype=object)
    elif values.dtype == object:
        return column.codes
    return pd.factorize(values)[0]


def as_field(values: np.ndarray) -> np.ndarray:
    """Numbers as floats, and words as integers in their order, with -1 where one is missing."""
    return pd.factorize(values, sort=True)[0] if values.dtype == object else values.astype(float)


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


def by_chance(fields: list[np.ndarray], sizes: np.ndarray) -> np.ndarray:
    """Which distinct rows repeat no more than chance explains, as among a few categories.

    Each field (see `as_field`) has one value per distinct row; `sizes` counts each row's repeats.
    """
    total, fields = sizes.sum(), _join_one_hot(fields)
    coded = [(values, pd.factorize(values, use_na_sentinel=False)[0]) for values in fields]
    coded = _without_redundant(coded, total)
    shares = []
    for values, codes in coded:
        kinds = codes.max() + 1
        rows = np.bincount(codes, sizes)[codes]
        if kinds * _ROWS_PER_VALUE <= total:
            shares.append(rows / total)
            continue
        possible = _possible_values(values)
        if possible is None and kinds > len(sizes) / 2:
            return np.zeros(len(sizes), dtype=bool)  # exact measurements do not coincide
        # In a fine column, a row's own copies would make its value look common.
        shares.append(np.maximum((rows - sizes) / total, 1 / (possible or kinds)))
    expected = np.maximum(
        total * np.prod(shares, axis=0), _from_neighbours([c for _, c in coded], shares, sizes)
    )
    chance = (expected / (1 + expected)) ** np.minimum(sizes - 1, _TELLING_REPEATS)
    # Benjamini-Hochberg: among many distinct rows, some unlikely repeats are to be expected.
    return ~discoveries(chance, _FALSE_COPIES)


def _join_one_hot(fields: list[np.ndarray]) -> list[np.ndarray]:
    """Turn each run of two-valued columns that exclude each other back into one category."""
    joined: list[np.ndarray] = []
    run = None  # for each row, the column of the run that is on, or 0
    for position, values in enumerate(fields, start=1):
        two = pd.unique(values)
        if len(two) != 2 or len(_present(two)) != 2:
            joined.append(values)
            continue
        on = values == two.max()
        if run is None or run[on].any():
            run = np.zeros(len(values), dtype=np.int64)
            joined.append(run)
        run[on] = position
    return joined


def _without_redundant(
    coded: list[tuple[np.ndarray, np.ndarray]], total: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Drop each column that a column of categories fixes, as the city fixes the country."""
    if len(coded) > _MOST_COMPARED:
        return coded
    kept = dict(enumerate(coded))
    for i, (values, codes) in enumerate(coded):
        kinds = codes.max() + 1
        names_things = values.dtype.kind == "i" or (
            kinds <= _MOST_INTEGER_CODES and not (values % 1 > 0).any()
        )
        if i in kept and names_things and kinds * _ROWS_PER_VALUE <= total:
            examples = np.empty(kinds, np.int64)
            examples[codes] = np.arange(len(codes))
            example = examples[codes]
            kept = {j: c for j, c in kept.items() if j == i or (c[1][example] != c[1]).any()}
    return list(kept.values())


def _present(field: np.ndarray) -> np.ndarray:
    return field[field >= 0 if field.dtype.kind == "i" else ~np.isnan(field)]


def _possible_values(values: np.ndarray) -> float | None:
    """How many values a column could take within its range; None if its numbers are unrounded."""
    distinct = _present(pd.unique(values))
    if values.dtype.kind == "i" or len(distinct) < 2:
        return max(len(distinct), 1)
    thousandths = distinct.astype(np.float64).clip(-1e15, 1e15) * 1000
    if not np.allclose(thousandths, thousandths.round(), rtol=2e-7, atol=0):
        return None
    steps = (thousandths.round() - thousandths.round().min()).astype(np.int64)
    return float(steps.max() / max(np.gcd.reduce(steps), 1) + 1)


def _from_neighbours(
    columns: list[np.ndarray], shares: list[np.ndarray], sizes: np.ndarray
) -> np.ndarray:
    """The repeats to expect, judging by the rows that differ in just one column.

    Unlike a product of shares, this holds however the other columns depend on each other.
    """
    random = np.random.default_rng(0)
    parts = [random.integers(2**64, size=c.max() + 1, dtype=np.uint64)[c] for c in columns]
    whole = sum(parts, np.uint64(0))
    expected = np.zeros(len(sizes))
    for part, share in zip(parts, shares, strict=True):
        rest = pd.factorize(whole - part)[0]
        neighbours = np.bincount(rest, sizes)[rest] - sizes
        expected = np.maximum(expected, neighbours * share / np.maximum(1 - share, share))
    return expected
