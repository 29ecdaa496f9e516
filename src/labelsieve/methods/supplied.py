"""What users supply to a method beside labels: tables over the classes, and confidences."""

import json
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, listing
from labelsieve._utils.paths import as_path
from labelsieve.data.labels import one_per_row
from labelsieve.io.cells import as_text, has_value, parse_numbers


def read_matrix(name: str, value: Any, classes: Sequence[Hashable]) -> list[list[float]]:
    """From nested lists, an array, a frame, JSON text or a CSV file; in the order of `classes`."""
    try:
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            value = json.loads(value)
        elif isinstance(value, str | os.PathLike):
            value = _read_csv(value, len(classes))
        if isinstance(value, Mapping):
            value = pd.DataFrame.from_dict(dict(value), orient="index").fillna(0)
        if isinstance(value, pd.DataFrame):
            columns = _places(value.columns, classes)
            # Rows without names follow the columns' order.
            unnamed = isinstance(value.index, pd.RangeIndex) and len(value) == len(classes)
            value = value.iloc[columns if unnamed else _places(value.index, classes), columns]
        matrix = np.asarray(value, dtype=float)
        if matrix.shape != (len(classes),) * 2:
            raise ValueError(f"its shape is {matrix.shape}")
        if not ((matrix >= 0) & (matrix <= 1)).all():
            raise ValueError("not every entry is from 0 to 1")
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot use {name}: {error}. Give a row for each true class and a column for each "
            f"given class ({listing(classes)}), as nested lists, a table, JSON or a CSV file."
        ) from error
    return matrix.tolist()


def read_parents(name: str, value: Any, classes: Sequence[Hashable]) -> list[int]:
    """From a map, a list or JSON text: a number for each class, shared by those with one parent."""
    try:
        value = json.loads(value) if isinstance(value, str) else value
        if isinstance(value, Mapping | pd.Series):
            parent_of = {canonical(child): parent for child, parent in value.items()}
            if strangers := sorted(set(parent_of) - set(map(canonical, classes))):
                raise ValueError(f"there is no class {listing(strangers)}")
            value = [parent_of.get(canonical(child)) for child in classes]
        codes = pd.factorize(one_per_row(value, name))[0]
        if len(codes) != len(classes):
            raise ValueError(f"it has {len(codes)} entries")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot use {name}: {error}. Give a map from each class ({listing(classes)}) to its "
            "parent, or a list of the parents in that order."
        ) from error
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes).tolist()  # only children


# The options of a method that can be read only when the classes are known.
CLASS_OPTIONS: dict[str, Callable[[str, Any, Sequence[Hashable]], Any]] = {
    "mask": read_matrix,
    "transition": read_matrix,
    "parents": read_parents,
}


def read_confidences(values: Any, labelled: np.ndarray) -> np.ndarray:
    """Each label's chance of being right. Rows without a label need none."""
    cells = pd.Series(one_per_row(values, "confidences", len(labelled)), dtype=object)
    decimal = "," if as_text(cells).str.contains(",").any() else "."
    numbers = parse_numbers(cells.infer_objects(), decimal)
    if (bad := labelled & ~((numbers >= 0) & (numbers <= 1))).any():
        row = int(bad.argmax())
        held = listing([cells[row]]) if has_value(as_text(cells))[row] else "nothing"
        raise InputError(
            f"The confidence of row {row} is {held}. Give a number from 0 to 1 for every label."
        )
    return np.where(labelled, numbers, 0).astype(np.float32)


def _read_csv(path: str | os.PathLike[str], classes: int) -> Any:
    """Bare numbers, or with class names above them and perhaps also to their left."""
    with as_path(path).open(encoding="utf-8-sig") as file:  # given a name, pandas fetches URLs
        cells = pd.read_csv(file, header=None, dtype=str, keep_default_na=False).to_numpy()
    if len(cells) != classes + 1:
        return cells
    if cells.shape[1] == classes:
        return pd.DataFrame(cells[1:], columns=cells[0])
    return pd.DataFrame(cells[1:, 1:], index=cells[1:, 0], columns=cells[0, 1:])


def _places(names: pd.Index, classes: Sequence[Hashable]) -> list[int]:
    place_of = {canonical(name): place for place, name in enumerate(names)}
    if sorted(map(canonical, names)) == sorted(map(canonical, classes)):
        return [place_of[canonical(name)] for name in classes]
    if isinstance(names, pd.RangeIndex):
        return list(range(len(names)))
    raise ValueError(f"it names the classes {listing(names)}")
