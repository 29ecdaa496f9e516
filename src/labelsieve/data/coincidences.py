"""Telling copies from rows that are the same by chance, as in a table of a few categories."""

import numpy as np
import pandas as pd

_ROWS_PER_VALUE = 10  # a column is coarse if its values have this many rows on average
_FALSE_COPIES = 0.05  # the share of sets of copies that may be chance
# Related columns can multiply any expected count, so further repeats prove nothing more.
_TELLING_REPEATS = 4
_MOST_COMPARED = 50  # columns, in the search for redundant ones
_MOST_INTEGER_CODES = 20


def by_chance(fields: list[np.ndarray], sizes: np.ndarray) -> np.ndarray:
    """Which distinct rows repeat no more than chance explains.

    Each field is a column with one value per distinct row; `sizes` counts each row's repeats.
    """
    total = sizes.sum()
    fields = _join_one_hot(fields)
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
    ordered = np.sort(chance)
    passing = ordered[ordered <= _FALSE_COPIES * np.arange(1, len(sizes) + 1) / len(sizes)]
    return chance > passing.max(initial=0)


def _join_one_hot(fields: list[np.ndarray]) -> list[np.ndarray]:
    """Turn each run of two-valued columns that exclude each other back into one category."""
    joined: list[np.ndarray] = []
    run = None  # for each row, the column of the run that is on, or 0
    for position, values in enumerate(fields, start=1):
        two = pd.unique(values)
        if len(two) != 2 or pd.isna(two).any():
            joined.append(values)
            continue
        on = values == two.max()
        if run is None or run[on].any():
            run = np.zeros(len(values), dtype=object)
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
        names_things = values.dtype == object or (
            kinds <= _MOST_INTEGER_CODES and not (values % 1 > 0).any()
        )
        if i in kept and names_things and kinds * _ROWS_PER_VALUE <= total:
            example = np.unique(codes, return_index=True)[1][codes]
            kept = {j: c for j, c in kept.items() if j == i or (c[1][example] != c[1]).any()}
    return list(kept.values())


def _possible_values(values: np.ndarray) -> float | None:
    """How many values a column could take within its range; None if its numbers are unrounded."""
    distinct = pd.unique(values[pd.notna(values)])
    if values.dtype == object or len(distinct) < 2:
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
    whole = np.sum(parts, axis=0, dtype=np.uint64)
    expected = np.zeros(len(sizes))
    for part, share in zip(parts, shares, strict=True):
        rest = pd.factorize(whole - part)[0]
        neighbours = np.bincount(rest, sizes)[rest] - sizes
        expected = np.maximum(expected, neighbours * share / np.maximum(1 - share, share))
    return expected
