"""Rows that are other rows, rounded. Distances miss these where the rounding is coarse."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

_PRECISION = 3e-7  # relative, of the float32 in which vectors are held
_MOST_CHANCE = 0.2  # the share of a rounding's matches that may be expected by chance
_MOST_BRANCHES = 4  # for each row, from halves that may have gone up or down


@dataclass(frozen=True)
class _Rounding:
    places: int
    significant: bool = False  # counted from the first digit, not from the point
    spares_whole: bool = False  # columns of whole numbers stay as they are

    def units(self, values: np.ndarray, whole: bool) -> np.ndarray | float:
        if whole and self.spares_whole:
            return 1.0
        if not self.significant:
            return 10.0**-self.places
        sizes = np.where(abs(values) > 1e-30, abs(values), 1) * (1 + _PRECISION)
        return 10.0 ** (np.floor(np.log10(sizes)) + 1 - self.places)


def rounded_rows(fields: list[np.ndarray]) -> Iterator[np.ndarray]:
    """2 × pairs, for each usual way to round: a row, and the one row that rounds to it."""
    numbers = [field for field in fields if field.dtype.kind == "f"]
    numbers = [np.nan_to_num(values, nan=-1e30).clip(-1e30, 1e30) for values in numbers]
    wholes = [not (values % 1).any() for values in numbers]
    kinds = np.zeros(len(fields[0]), np.int64)
    for field in (field for field in fields if field.dtype.kind != "f"):
        kinds = _joined(kinds, field)
    roundings = [_Rounding(places) for places in range(5)]
    spared = {False, any(wholes) and not all(wholes)}
    roundings += [_Rounding(places, True, spares) for places in range(1, 5) for spares in spared]
    for rounding in roundings:
        rows = np.arange(len(kinds))
        for values, whole in zip(numbers, wholes, strict=True):
            steps = values[rows] / rounding.units(values[rows].astype(float), whole)
            rows = rows[abs(steps - steps.round()) <= _PRECISION * abs(steps)]
        if 0 < len(rows) < len(kinds):
            yield _matches(numbers, wholes, kinds, rounding, rows)


def _matches(
    numbers: list[np.ndarray],
    wholes: list[bool],
    kinds: np.ndarray,
    rounding: _Rounding,
    round_rows: np.ndarray,
) -> np.ndarray:
    """Rows are sorted into ever smaller cells, a column at a time, until they are alone."""
    count, is_round = len(kinds), np.isin(np.arange(len(kinds)), round_rows)
    rows, cells = np.arange(count), kinds
    for column, whole in zip(numbers, wholes, strict=True):
        values = column[rows].astype(float)
        units = rounding.units(values, whole)
        slack = np.minimum(_PRECISION * abs(values / units), 0.01)
        down, up = (np.floor(values / units + 0.5 + way * slack) * units for way in (-1, 1))
        halves = np.flatnonzero(down != up)[: max(_MOST_BRANCHES * count - len(rows), 0)]
        rows, cells = np.append(rows, rows[halves]), np.append(cells, cells[halves])
        cells = _joined(cells, np.append(down, up[halves]).astype(np.float32) + 0)
        shared = np.bincount(cells)[cells] > 1
        rows, cells = rows[shared], cells[shared]
    fine = ~is_round[rows]
    fine_in_cell = np.bincount(cells, fine)[cells]
    originals = np.zeros(cells.max(initial=0) + 1, np.int64)
    originals[cells[fine]] = rows[fine]
    matched = ~fine & (fine_in_cell == 1)
    # The round rows that meet no other are no copies. Beside them, as many meet just one by chance
    # as do so among the other rows.
    unmet = len(round_rows) - len(np.unique(rows[~fine & (fine_in_cell > 0)]))
    alone = count - len(round_rows) - len(np.unique(rows[fine & (fine_in_cell > 1)]))
    paired = len(np.unique(rows[fine & (fine_in_cell == 2)]))
    by_chance = (unmet + 1) * (paired + 0.5) / (alone + 0.5)
    matched &= by_chance <= _MOST_CHANCE * matched.sum()
    return np.stack([rows[matched], originals[cells[matched]]])


def _joined(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return pd.factorize(cells * len(distinct) + codes)[0]
