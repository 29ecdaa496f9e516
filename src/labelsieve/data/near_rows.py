"""Rows of a table that are rounded or jittered copies, or equal but for bookkeeping columns."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve.data.copies import as_field, by_chance
from labelsieve.data.dataset import Column, Kind
from labelsieve.data.near_points import DIMENSIONS, GAP, MOST_COPIES, links, tight_sets
from labelsieve.data.near_roundings import rounded_rows

_MOST_FIELDS = 100  # of a vector; the rest are skipped
_WIDEST = 300  # beyond this, a few columns hardly add to a distance
_MOST_BOOKKEEPING = 5
_TRIALS, _PAIRS_PER_TRIAL = 32, 200
_FALSE_SETS = 0.05  # to be expected by chance in a whole table
_TELLING_COPIES = 3  # related columns can multiply any expected count
_MISSING, _FARTHEST = 3, 50  # where a missing and a wild number lie, in standard deviations
_SAMPLE, _CELLS_AT_ONCE = 2000, 2**19


def alike_rows(columns: list[Column], rows: np.ndarray, closely: bool) -> list[np.ndarray]:
    """Pairs of near copies, as positions in `rows`."""
    points = _points(columns, rows)
    width = sum(c.values.shape[1] if c.kind == Kind.VECTOR else 1 for c in columns)
    fields = cache(lambda: [field for c in columns for field in _fields(c, rows, points)])
    sets, gaps = tight_sets(points, 2 * GAP)
    if len(sets):
        gaps = np.where(_beyond_chance(sets, fields()[:: 1 + width // _MOST_FIELDS]), gaps, 1)
    pairs = [links(sets[gaps <= _widest_telling_gap(gaps)])]
    widest = _WIDEST if len(columns) > 1 else _MOST_FIELDS  # an embedding keeps no books
    if 2 < width <= widest and not any(sparse.issparse(c.values) for c in columns):
        pairs.append(_equal_but_for_bookkeeping(fields()))
    if closely and not any(sparse.issparse(c.values) for c in columns):
        pairs += rounded_rows(fields())
    return pairs


def _widest_telling_gap(gaps: np.ndarray) -> float:
    """Of ordinary rows, as many sets just miss any bound as meet it; copies stand out."""
    for bound in GAP / 2.0 ** np.arange(8):
        if (gaps <= bound).sum() >= 3 * ((gaps > bound) & (gaps <= 2 * bound)).sum():
            break
    return float(bound)


def _fields(column: Column, rows: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
    if column.kind != Kind.VECTOR:
        return [as_field(column.values[rows])]
    if sparse.issparse(column.values) and column.values.shape[1] > _MOST_FIELDS:
        return list(points.T)
    step = 1 + (column.values.shape[1] - 1) // _MOST_FIELDS
    values = column.values[:, ::step][rows]
    return list((values.toarray() if sparse.issparse(values) else values).T)


def _points(columns: list[Column], rows: np.ndarray) -> np.ndarray:
    """A projection in which each number, in standard deviations, and each category counts alike."""
    rng = np.random.default_rng(0)
    points = np.zeros((len(rows), DIMENSIONS), np.float32)
    for column in columns:
        values = column.values
        if sparse.issparse(values):
            values = values[rows]
            signs = rng.choice([-1, 1], values.shape[1])[values.indices]
            places = rng.integers(DIMENSIONS, size=values.shape[1])[values.indices]
            cells = (signs * np.nan_to_num(values.data), places, values.indptr)
            points += sparse.csr_matrix(cells, points.shape).toarray()
        elif column.kind == Kind.CATEGORY:
            codes = pd.factorize(column.codes[rows])[0]
            points += rng.standard_normal((codes.max() + 1, DIMENSIONS), np.float32)[codes]
        else:
            _add_numbers(points, values.reshape(len(values), -1), rows, rng)
    return points.clip(-1e12, 1e12)


def _add_numbers(
    points: np.ndarray, values: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> None:
    sample = values[rows[:: 1 + len(rows) // _SAMPLE]].astype(float).clip(-1e30, 1e30)
    sample[:, np.isnan(sample).all(axis=0)] = 0
    centre, spread = np.nanmean(sample, axis=0), np.nanstd(sample, axis=0)
    centre, scale = centre.astype(values.dtype), 1 / np.where(spread > 1e-30, spread, 1)
    scale = scale.astype(values.dtype)
    directions = rng.standard_normal((values.shape[1], DIMENSIONS), np.float32)
    step = 1 + _CELLS_AT_ONCE // max(values.shape[1], DIMENSIONS)
    for start in range(0, len(rows), step):
        scores = values[rows[start : start + step]].clip(-1e30, 1e30) - centre
        with np.errstate(over="ignore"):
            scores = (scores * scale).clip(-_FARTHEST, _FARTHEST)
        scores[np.isnan(scores)] = _MISSING
        points[start : start + step] += np.dot(scores.astype(np.float32, copy=False), directions)


def _beyond_chance(sets: np.ndarray, fields: list[np.ndarray]) -> np.ndarray:
    """Whether so small a box would hardly hold these rows, if the columns were independent."""
    total, others = len(fields[0]), (sets != sets[:, :1]).sum(axis=1)
    expected, differ = np.full(len(sets), np.log(total)), np.zeros(len(sets), bool)
    members = np.ascontiguousarray(sets.T)
    for field in fields:
        values, in_order = field[members], np.sort(field)  # NaN comes last
        low = np.searchsorted(in_order, least := np.fmin.reduce(values))
        high = np.searchsorted(in_order, values.max(axis=0), "right")
        varies = high != np.searchsorted(in_order, least, "right")
        expected += np.log((high - low - others) / total) * (field.dtype.kind == "f" or ~varies)
        differ |= varies  # rows that are the same were judged as exact copies
    return differ & (expected * np.minimum(others, _TELLING_COPIES) < np.log(_FALSE_SETS / total))


def _equal_but_for_bookkeeping(fields: list[np.ndarray]) -> np.ndarray:
    """Pairs that repeat once a few columns are set aside, where one more would add few others."""
    rng = np.random.default_rng(0)
    parts = np.empty((len(fields), len(fields[0])), np.uint64)  # a row's hash is the sum of these
    for part, field in zip(parts, fields, strict=True):
        codes = pd.factorize(field, use_na_sentinel=False)[0]
        part[:] = rng.integers(2**64, size=codes.max() + 1, dtype=np.uint64)[codes]
    most = min(_MOST_BOOKKEEPING, len(fields) // 2)
    differing = _differing_columns(parts, most, rng)
    order, keys = np.argsort(-differing, kind="stable"), parts.sum(axis=0)
    whole = len(pd.unique(keys))
    for count in range(1, min(most, int(np.count_nonzero(differing))) + 1):
        keys = keys - parts[order[count - 1]]
        same, kinds = pd.factorize(keys)
        further = (len(kinds) - len(pd.unique(keys - parts[j])) for j in order[count:][:3])
        if whole > len(kinds) and all(more <= (whole - len(kinds)) / 5 for more in further):
            _, firsts, sizes = np.unique(same, return_index=True, return_counts=True)
            chance = by_chance([fields[j][firsts] for j in np.sort(order[count:])], sizes)
            chance |= _rest_on_one_column(parts, order[count:], firsts, sizes)
            copied = np.flatnonzero(((sizes > 1) & (sizes <= MOST_COPIES) & ~chance)[same])
            if len(copied) > sizes[sizes > 1].sum() / 2:  # in a coarse table, most are chance
                return np.stack([copied, firsts[same[copied]]])
    return np.empty((2, 0), np.int64)


def _rest_on_one_column(
    parts: np.ndarray, columns: np.ndarray, firsts: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """The sets of rows that share just one rare value, beside values that most rows have."""
    total, surprise = parts.shape[1], np.zeros(len(firsts))
    for column in columns:
        codes = pd.factorize(parts[column])[0]
        surprise += np.log(total / (np.bincount(codes)[codes[firsts]] - sizes + 1))
    return surprise < np.log(total / _FALSE_SETS)


def _differing_columns(parts: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """How often each column differs between rows that differ in at most `most` columns."""
    differing = np.zeros(len(parts))
    for _ in range(_TRIALS):
        size = max(1, round(len(parts) * rng.uniform(0.25, 0.6)))
        keys = np.zeros(parts.shape[1], np.uint64)
        for j in rng.choice(len(parts), min(size, 20), replace=False):
            keys += parts[j]
        order = np.argsort(keys)
        places = np.flatnonzero(np.diff(keys[order]) == 0)
        places = places[:: 1 + len(places) // _PAIRS_PER_TRIAL]
        unequal = parts[:, order[places]] != parts[:, order[places + 1]]
        differing += unequal[:, unequal.sum(axis=0) <= most].sum(axis=1)
    return differing
