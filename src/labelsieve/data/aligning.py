"""Lining up a user's probabilities with a dataset: its rows by id, its classes by column."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, listing, match_column
from labelsieve.data.dataset import Dataset, Labels
from labelsieve.data.labels import RARE
from labelsieve.data.probabilities import ROUNDING, load_probabilities, read_probabilities
from labelsieve.data.sources import to_frame

_CHANCE = 6  # over the root of a class's size: how far chance may tilt it towards another column


def probabilities_for(dataset: Dataset, value: Any, warnings: list[str]) -> np.ndarray:
    """As `read_probabilities`, in the dataset's order of rows, and checked against its labels."""
    value = load_probabilities(value)
    frame, order = to_frame(value), None
    if frame is not None:
        value, order = _matched_rows(frame, dataset)
    rows = np.delete(np.arange(len(dataset)), dataset.margins)
    if order is None and dataset.margins and np.shape(value)[:1] == rows.shape:
        order = np.zeros(len(dataset), np.int64)  # a row of totals needs none, and has no label
        order[rows] = np.arange(len(rows))
    count = len(dataset) if order is None else len(value)
    matrix, _ = read_probabilities(value, dataset.labels.classes, count)
    matrix = matrix if order is None else matrix[order]
    _check_columns(matrix, dataset.labels, warnings)
    return matrix


def _matched_rows(frame: pd.DataFrame, dataset: Dataset) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The frame without its ids, and each row's place in it if its ids or `row` numbers tell."""
    by_name, ids = {str(name): name for name in frame}, dataset.inputs.ids
    own = dataset.schema.id and match_column(dataset.schema.id, list(by_name))
    has_ids = dataset.schema.id is not None or isinstance(ids[0], str)  # paths of images
    keys = [(own, ids), ("id" if has_ids else None, ids), ("row", range(len(dataset)))]
    for name, wanted in keys:
        if name not in by_name or (name == "row" and name != own and name in dataset.column_uses):
            continue
        theirs, ours = (pd.Index(map(canonical, cells)) for cells in (frame[by_name[name]], wanted))
        rest = frame.drop(columns=by_name[name])
        if theirs.equals(ours):
            return rest, None
        places = theirs.get_indexer(ours) if theirs.is_unique else np.full(len(ours), -1)
        places[list(dataset.margins)] = 0
        if (places >= 0).all():
            return rest, places
        # `predict` numbers its rows under "id", and other programs may mean something else by it.
        if name == own and (name != "id" or theirs.isin(ours).any()):
            cause = f"has no row for {listing(ours[places < 0], 3)}"
            if not theirs.is_unique:
                cause = f"repeats {listing(theirs[theirs.duplicated()], 3)}"
            raise InputError(
                f"Column {name!r} of pred_probs {cause}. Give one row for each id, or remove the "
                "column and give the rows in the data's order."
            )
    return frame, None


def _check_columns(matrix: np.ndarray, labels: Labels, warnings: list[str]) -> None:
    """A mistake in the columns would pass for whole classes of wrong labels."""
    rows = np.flatnonzero(labels.codes >= 0)
    codes, count = labels.codes[rows], len(labels.classes)
    sizes, names = np.bincount(codes, minlength=count), np.fromiter(labels.classes, object)
    if (never := (sizes > 0) & ~matrix[:, :count].any(axis=0)).any():
        fault = f"pred_probs is 0 in every row for the class {listing(names[never])}"
        if sizes[never].max() >= max(RARE, 2 * ROUNDING * len(rows)):  # too common to round to 0
            raise InputError(
                f"{fault}, though {sizes[never].sum():,} rows have that label. Use a model that "
                "was trained on every class, and check the order of the columns."
            )
        warnings.append(f"{fault}, so such labels cannot be checked. Give more decimal places.")
    members = sparse.csr_array((1 / sizes[codes], (codes, rows)), (count, len(matrix)))
    means = (members @ matrix)[:, :count]  # given class by column
    if swapped := _swapped(means / np.maximum(means.mean(axis=0), 1e-12), sizes):
        pairs = [
            f"{listing([names[k]])} fits the column of {listing([names[j]])}" for k, j in swapped
        ]
        raise InputError(
            f"The columns of pred_probs look swapped: {'; '.join(pairs[:5])}. Name each column "
            f"after its class; unnamed ones follow the order {listing(names)}. If it is the labels "
            "that are swapped, rename them in the data."
        )


def _swapped(lift: np.ndarray, sizes: np.ndarray) -> list[tuple[int, int]]:
    """Classes that clearly favour each other's columns, in a ring. Noise favours one way only."""
    best, own = lift.argmax(axis=1), lift.diagonal()
    # The margin is wider for a small class, which may favour any column by chance.
    margin = 1.2 + _CHANCE / np.sqrt(np.maximum(sizes, 1))
    ring = set(np.flatnonzero((sizes >= RARE) & (lift.max(axis=1) > margin * own)).tolist())
    while (closed := ring & {int(best[k]) for k in ring}) != ring:
        ring = closed
    return [(k, int(best[k])) for k in sorted(ring)]
