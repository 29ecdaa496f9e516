"""A user's own probabilities, matched to the classes and checked against the labels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, fold, listing
from labelsieve.data.aligning import aligned_rows, as_numbers
from labelsieve.data.dataset import Dataset, Labels
from labelsieve.data.labels import RARE

_BOOKKEEPING = ("row", "id", "predicted", "confidence", "Unnamed: 0")
_ROUNDING = 0.005  # the most that rounding to two places moves one value
_CHANCE = 6  # over the root of a class's size: how far chance may tilt it towards another column
_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Probabilities:
    """The user's array, whose rows are mended as they are read, since a copy may not fit."""

    matrix: np.ndarray
    floor: float = 0.0  # added to each

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        part = np.maximum(self.matrix[rows], 0, dtype=np.float64)
        part += self.floor
        part /= part.sum(axis=1, keepdims=True)
        return part

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def class_columns(dataset: Dataset, value: Any, single: bool = False) -> np.ndarray:
    """Rows × the dataset's classes, followed by any classes that no row has."""
    rows, classes = aligned_rows(dataset, value, single), dataset.labels.classes
    named = isinstance(rows, pd.DataFrame)
    matrix = _by_name(rows, classes) if named else _by_position(rows, classes)
    lowest = matrix.min(axis=1)
    if (bad := ~(np.isfinite(lowest) & np.isfinite(matrix.max(axis=1)))).any():
        raise InputError(
            f"pred_probs has NaN, infinite or empty values, first in row {bad.argmax()}. "
            "Give a probability for every row and class."
        )
    if (bad := lowest < -1e-9).any():
        raise InputError(
            f"pred_probs has negative values, first in row {bad.argmax()}. "
            "If these are logits, apply softmax first, or for multilabel the sigmoid."
        )
    return matrix


def probabilities_for(dataset: Dataset, value: Any, warnings: list[str]) -> Probabilities:
    """As `class_columns`, where a row has just one class."""
    matrix = class_columns(dataset, value, single=True)
    totals = matrix.sum(axis=1, dtype=np.float64)
    slack = max(0.02, _ROUNDING * matrix.shape[1]) + 1e-6
    if (bad := (np.abs(totals - 1) > slack) | (totals == 0)).any():
        raise InputError(
            f"Row {bad.argmax()} of pred_probs sums to {totals[bad.argmax()]:g}, not 1. "
            "Give probabilities, with a column for every class."
        )
    _check_columns(matrix, dataset.labels, warnings)
    return Probabilities(matrix)


def _by_position(matrix: np.ndarray, classes: Sequence[Hashable]) -> np.ndarray:
    if matrix.ndim == 2 and matrix.shape[1] == len(classes):
        return matrix
    names = [canonical(name) for name in classes]
    if matrix.ndim == 2 and all(name.isdecimal() for name in names):
        places = [int(name) for name in names]
        if max(places) < matrix.shape[1] and len(set(places)) == len(places):
            return matrix[:, places + sorted(set(range(matrix.shape[1])) - set(places))]
    raise InputError(
        f"pred_probs has shape {matrix.shape}, but needs a column for each of the {len(classes)} "
        f"classes: {listing(classes)}. To include other classes, name the columns in a table."
    )


def _by_name(frame: pd.DataFrame, classes: Sequence[Hashable]) -> np.ndarray:
    headers = [canonical(name) for name in frame.columns]
    wanted = [canonical(name) for name in classes]
    absent: list[Hashable] = list(classes)
    for prefix, key in (("p_", str), ("", str), ("p_", fold), ("", fold)):
        named = {j: h.removeprefix(prefix) for j, h in enumerate(headers) if h.startswith(prefix)}
        place_of = {key(canonical(name)): j for j, name in named.items()}
        lacking = [c for c, name in zip(classes, wanted, strict=True) if key(name) not in place_of]
        absent = min(absent, lacking, key=len)
        places = [place_of.get(key(name), -1) for name in wanted]
        if not lacking and len(set(places)) == len(places):
            taken = set(places)
            others = [j for j in named if j not in taken and headers[j] not in _BOOKKEEPING]
            return as_numbers(frame.iloc[:, places + others])
    # As pandas and Polars name the columns of an array.
    unnamed = all(h.removeprefix("column_") == str(j) for j, h in enumerate(headers))
    if len(absent) == len(classes) and unnamed:
        return _by_position(as_numbers(frame), classes)
    raise InputError(
        f"pred_probs has no column for class {listing(absent or classes)}. Name each column after "
        f"its class, or p_<class>; the columns are {listing(frame.columns, 20)}."
    )


def _check_columns(matrix: np.ndarray, labels: Labels, warnings: list[str]) -> None:
    """A mistake in the columns would pass for whole classes of wrong labels."""
    rows = np.flatnonzero(labels.codes >= 0)
    codes, count = labels.codes[rows], len(labels.classes)
    sizes, names = np.bincount(codes, minlength=count), np.fromiter(labels.classes, object)
    if (never := (sizes > 0) & (matrix[:, :count].max(axis=0) <= 0)).any():
        fault = f"pred_probs is 0 in every row for the class {listing(names[never])}"
        if sizes[never].max() >= max(RARE, 2 * _ROUNDING * len(rows)):  # too common to round to 0
            raise InputError(
                f"{fault}, though {sizes[never].sum():,} rows have that label. Use a model that "
                "was trained on every class, and check the order of the columns."
            )
        warnings.append(f"{fault}, so such labels cannot be checked. Give more decimal places.")
    members = sparse.csr_array((1 / sizes[codes], (codes, rows)), (count, len(matrix)))
    if swapped := _swapped(members.astype(matrix.dtype), np.ascontiguousarray(matrix), sizes):
        pairs = [
            f"{listing([names[k]])} fits the column of {listing([names[j]])}" for k, j in swapped
        ]
        raise InputError(
            f"The columns of pred_probs look swapped: {'; '.join(pairs[:5])}. Name each column "
            f"after its class; unnamed ones follow the order {listing(names)}. If it is the labels "
            "that are swapped, rename them in the data."
        )


def _swapped(
    members: sparse.csr_array, matrix: np.ndarray, sizes: np.ndarray
) -> list[tuple[int, int]]:
    """Classes that clearly favour each other's columns, in a ring. Noise favours one way only."""
    count, step = len(sizes), _CELLS_AT_ONCE // len(sizes) + 1
    usual = np.maximum((members.sum(axis=0) @ matrix)[:count] / count, 1e-12)
    best, (own, most) = np.empty(count, np.int64), np.empty((2, count))
    for start in range(0, count, step):
        part = slice(start, start + step)
        lift = (members[part] @ matrix)[:, :count] / usual  # given class by column
        best[part], most[part], own[part] = (
            lift.argmax(axis=1),
            lift.max(axis=1),
            lift.diagonal(start),
        )
    # The margin is wider for a small class, which may favour any column by chance.
    margin = 1.2 + _CHANCE / np.sqrt(np.maximum(sizes, 1))
    ring = set(np.flatnonzero((sizes >= RARE) & (most > margin * own)).tolist())
    while (closed := ring & {int(best[k]) for k in ring}) != ring:
        ring = closed
    return [(k, int(best[k])) for k in sorted(ring)]
