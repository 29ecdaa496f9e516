"""Putting inputs, labels and options together into a dataset."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.errors import InputError, use_task
from labelsieve._utils.names import canonical, listing
from labelsieve.data.annotations import read_ballots, votes_on
from labelsieve.data.blanks import find_blank_rows
from labelsieve.data.checks import check_media, check_unlabelled
from labelsieve.data.columns import read_column
from labelsieve.data.copies import find_copies, find_groups
from labelsieve.data.dataset import (
    MISSING,
    Column,
    Dataset,
    Inputs,
    Kind,
    LabelColumn,
    LabelKind,
    Labels,
    Reading,
    Schema,
)
from labelsieve.data.labels import TRUTH, one_per_row
from labelsieve.data.near_copies import find_near_copies, list_near_copies
from labelsieve.data.near_splits import find_twins
from labelsieve.data.selection import Candidates
from labelsieve.data.sources import Source, assemble
from labelsieve.data.splits import Splits
from labelsieve.io.cells import as_text
from labelsieve.io.images import SUFFIXES, Images


def build_dataset(
    source: Source,
    kind: LabelKind,
    column: LabelColumn,
    margins: np.ndarray,
    *,
    groups: Any,
    trusted: Any,
    keep: list[str],
    ignore: list[str],
    ids: pd.Series | None = None,
    annotations: Any = None,
    splits: Splits | None = None,
) -> Dataset:
    """`margins` marks the rows that are not data."""
    warnings, training = splits.notes if splits else [], None
    if splits and splits.test_rows.any():
        by_row = {"groups": groups, "trusted": trusted, "ids": ids, "annotations": annotations}
        read = partial(build_dataset, kind=kind, keep=keep, ignore=ignore)
        training = partial(_training_rows, read, source, column, margins, splits, by_row)
    source, data = with_margins_filled(source, margins, warnings), np.flatnonzero(~margins)
    values, from_text = np.where(margins, np.array(None), column.cells), column.from_text
    if not kind.holds_images and _are_images(values):
        raise InputError(f"The labels are images. For masks, {use_task('masks')}.")
    ballots = votes = None
    if annotations is not None:
        reading = {"missing": column.missing, "exact": column.exact, "from_text": from_text}
        ballots = read_ballots(annotations, values, margins, warnings, **reading)  # type: ignore[arg-type]
        values = ballots.filled
    frame = source.frame.drop(columns=ignore, errors="ignore")
    kind = kind.beside(frame, replace(column, cells=values))
    candidates = Candidates(source, data, [*keep, *kind.compared], ignore, warnings, kind.compared)
    group_codes = read_groups(groups, len(values))
    column = replace(
        column, cells=values, decimal=candidates.decimal, groups=group_codes, margins=margins
    )
    hint = "" if kind.compared else _preference_hint(values, candidates.useful)
    try:
        labels = kind.read(column, candidates.useful, warnings)
    except InputError as error:
        if not hint:
            raise
        raise InputError(f"{error} {hint}") from None
    warnings += [hint] * bool(hint)
    check_unlabelled(labels, margins, warnings)
    chosen = candidates.select(labels)
    if ballots is not None:
        labels, votes = ballots.matched(labels, from_text)
    inputs = assemble(chosen.columns, source, ids)
    # Excerpts show only the first few columns.
    ordered = sorted(inputs.columns, key=lambda one: one.name not in kind.compared)
    inputs = replace(inputs, columns=tuple(ordered))
    check_media(inputs, source, warnings)
    if ids is not None and (repeated := as_text(ids).duplicated() & ~margins).any():
        warnings.append(f"Some ids belong to more than one row: {listing(ids[repeated], 3)}.")
    has_label = labels.codes != MISSING if ballots is None else ~ballots.unlabelled
    names = tuple(source.frame.columns)
    uses = dict.fromkeys(names, "") | {column.name: column.kind.value for column in chosen.columns}
    is_trusted = read_trusted(trusted, margins) & has_label
    return replace(
        with_related_rows(inputs, labels, is_trusted, margins, group_codes, splits),
        column_uses=uses | {name: f"left out: {why}" for name, why in chosen.left_out.items()},
        warnings=tuple(warnings),
        schema=Schema(tuple(chosen.readings), names, source.named).labelled_as(column),
        votes=votes,
        read_training_rows=training,
    )


def with_margins_filled(source: Source, margins: np.ndarray, warnings: list[str]) -> Source:
    """Every array keeps an entry for a row that is not data: another row's inputs."""
    if not margins.any():
        return source
    warnings.append(
        "These rows hold totals, units or notes rather than data, and were left out: "
        f"row {listing(np.flatnonzero(margins))}."
    )
    frame = source.frame.iloc[np.flatnonzero(~margins)[_nearest_data(margins)]]
    return replace(source, frame=frame.set_axis(source.frame.index))


def with_related_rows(
    inputs: Inputs,
    labels: Labels,
    trusted: np.ndarray,
    margins: np.ndarray,
    groups: np.ndarray | None,
    splits: Splits | None,
) -> Dataset:
    """A dataset that knows its copies, near copies and blank rows, and its leaks across splits."""
    data, nearest = np.flatnonzero(~margins), _nearest_data(margins)
    counted = inputs.take(data) if margins.any() else inputs
    copies, kind = find_copies(counted), labels.kind
    classes = np.where(kind.codes_are_classes, labels.codes[data], MISSING)
    near = find_near_copies(counted, copies, classes, closely=splits is not None)
    # Labels that mark places in an image can be judged on a blank one.
    blank = np.zeros_like(margins) if kind.preview_side else find_blank_rows(inputs, labels)
    near = pd.factorize(np.where(blank[data], -1, near))[0]
    twins = None
    if splits:
        found = find_twins(counted, near, blank[data], splits.codes[data])
        twins = np.where(margins, -1, np.append(data, -1)[found][nearest])
    return Dataset(
        inputs,
        labels,
        trusted,
        copies[nearest],
        find_groups(near[nearest], groups),
        margins=tuple(np.flatnonzero(margins).tolist()),
        near_duplicates=list_near_copies(near, copies, data),
        blank=tuple(np.flatnonzero(blank).tolist()),
        splits=splits,
        twins=twins,
    )


def _nearest_data(margins: np.ndarray) -> np.ndarray:
    """For each row, a position among those that are data."""
    return (np.cumsum(~margins) - 1).clip(0)


def _training_rows(
    read: Callable[..., Dataset],
    source: Source,
    column: LabelColumn,
    margins: np.ndarray,
    splits: Splits,
    by_row: dict[str, Any],
) -> Dataset:
    kept = ~splits.test_rows
    if not (kept & ~margins).any():
        raise InputError(
            f"Every row is a test row, in {listing(splits.names)}. Add the training rows, or "
            "train on these with --split none (splits=False in Python)."
        )
    rows, own = np.flatnonzero(kept), dict.fromkeys(by_row)
    for name, values in by_row.items():
        if values is not None and name == "annotations":
            own[name] = votes_on(values, kept, np.where(kept, column.cells, np.array(None)))
        elif values is not None:
            own[name] = pd.Series(one_per_row(values, name, len(kept))[rows], dtype=object)
    array = source.array
    if array is not None:
        array = (array.tocsr() if sparse.issparse(array) else array)[rows]
    return read(
        source=replace(source, frame=source.frame.iloc[rows], array=array),
        column=replace(column, cells=column.cells[rows]),
        margins=margins[rows],
        **own,
    )


def _preference_hint(cells: np.ndarray, inputs: list[Column]) -> str:
    texts = {column.name for column in inputs if column.kind in (Kind.TEXT, Kind.CATEGORY)}
    named = texts.intersection(cell for cell in cells[:1000] if isinstance(cell, str))
    hint = (
        f"The labels name two input columns. For the better of the two, {use_task('preference')}."
    )
    return hint if len(named) == 2 else ""


def _are_images(cells: np.ndarray) -> bool:
    first = next((cell for cell in cells if pd.isna(cell) is not True), None)
    if isinstance(first, str | PathLike):  # a class may be named like a file, but it recurs
        return str(first).lower().endswith(SUFFIXES) and len({*map(str, cells)}) > len(cells) / 2
    image = Images([first]).open(0)
    return image is not None and min(image.size) > 1


def read_trusted(values: Any, margins: np.ndarray) -> np.ndarray:
    if values is None:
        return np.zeros_like(margins)
    cells = pd.Series(one_per_row(values, "trusted", len(margins)), dtype=object).mask(margins)
    codes, distinct = pd.factorize(as_text(cells))
    words = [canonical(text).lower() for text in distinct]
    if unknown := [word for word in words if word not in TRUTH]:
        raise InputError(
            f"trusted must be true or false for each row, but holds {listing(unknown, 3)}. "
            "Use true/false, yes/no or 1/0; an empty cell is false."
        )
    return np.array([TRUTH[word] for word in words])[codes]


def read_groups(values: Any, count: int) -> np.ndarray | None:
    if values is None:
        return None
    cells = pd.Series(one_per_row(values, "groups", count), dtype=object, name="groups")
    return pd.factorize(read_column(cells, Reading("groups", Kind.CATEGORY), None).values)[0]
