"""A table or Python objects as a batch for a trained model, with its training's options."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import find_column, listing, match_column
from labelsieve.api.exports import label_column
from labelsieve.data import Dataset, Schema, inputs_from_table
from labelsieve.data.batches import UNUSED, build_batch
from labelsieve.data.dataset import LabelColumn
from labelsieve.data.frames import as_pandas
from labelsieve.data.matching import match_inputs
from labelsieve.data.sources import Source, to_source
from labelsieve.data.splits import find_splits, plain_split_column
from labelsieve.io.cells import decimal_mark
from labelsieve.io.tables import Table
from labelsieve.tasks import find_task
from labelsieve.tasks.base import Trained

_SAMPLE = 500  # cells by which a column is told to hold labels


def batch_from_table(
    table: Table, trained: Trained, label: Sequence[str] | None = None, id: str | None = None
) -> Dataset:
    """Its `schema` names the columns that had each role."""
    frame, schema, warnings = table.frame, trained.schema, list(table.warnings)
    if table.export:
        label, id = label or _annotated(table, trained, warnings), id or "id"
    elif table.format == "folder" or table.layout:
        label, id = label or [*frame.filter(["label"])] or None, id or match_column("id", [*frame])
    id = find_column(id, frame, "--id") if id else _found(schema.id, frame)
    names = _label_columns(frame.drop(columns=[id] if id else []), trained, label, warnings)
    group, trusted = (_found(name, frame) for name in (schema.group, schema.trusted))
    column = _column(trained, frame, frame[names] if names else None, "--label")
    split = _split_column(frame, schema, names)
    batch = build_batch(
        Source(frame, root=table.root),
        replace(
            column,
            decimal=decimal_mark(frame.drop(columns=names)),
            none_is_missing=bool(table.export),
        ),
        lambda source: inputs_from_table(
            replace(table, frame=source.frame.drop(columns=names)),
            schema,
            id=None if table.format == "folder" else id,
        ),
        partial(find_task(trained.kind.task).read_batch, trained),
        frame[group] if group else None,
        frame[trusted] if trusted else None,
        find_splits(frame, split, table.splits),
    )
    roles = {split: "split", id: "id", group: "group", trusted: "trusted"}
    uses = _uses(batch, frame, {name: role for name, role in roles.items() if name})
    return replace(
        batch,
        column_uses=uses | dict.fromkeys(names, "label"),
        warnings=(*warnings, *batch.warnings),
        schema=replace(
            schema, label=tuple(names), id=id, group=group, trusted=trusted, split=split
        ),
    )


def make_batch(X: Any, y: Any, trained: Trained, groups: Any, trusted: Any) -> Dataset:
    source, schema = to_source(trained.kind.inputs(X)), trained.schema
    frame = source.frame
    if y is None and schema.label and source.named:
        names = _label_columns(frame, trained, None, [])
        y, source = (
            frame[names] if names else None,
            replace(source, frame=frame.drop(columns=names)),
        )
    groups, trusted = (
        frame[name] if own is None and (name := _found(stored, frame)) else own
        for own, stored in ((groups, schema.group), (trusted, schema.trusted))
    )
    split = _split_column(source.frame, schema, [])
    batch = build_batch(
        source,
        _column(trained, frame, as_pandas(y), "y"),
        lambda source: match_inputs(source, schema, None),
        partial(find_task(trained.kind.task).read_batch, trained),
        groups,
        trusted,
        find_splits(source.frame, split),
    )
    uses = _uses(batch, source.frame, {split: "split"} if split else {})
    return replace(batch, column_uses=uses, schema=schema)


def _annotated(table: Table, trained: Trained, warnings: list[str]) -> list[str]:
    """An export's data may still hold the labels that were imported, under the model's name."""
    assert table.export is not None
    own, controls = [n for n in trained.schema.label if n in table.frame], table.export.shapes
    if own and (own[1:] or own[0] in controls):
        return own
    name = own[0] if own and not controls else label_column(table, trained.kind)
    if own:
        warnings.append(
            f"{name!r} was taken for the export's annotations. Name any other column with --label."
        )
    return [name]


def _split_column(frame: pd.DataFrame, schema: Schema, labels: list[str]) -> str | None:
    inputs = (_found(reading.name, frame) for reading in schema.readings)
    return _found(schema.split, frame) or plain_split_column(frame, [*labels, *inputs])


def _found(name: str | None, frame: pd.DataFrame) -> str | None:
    return None if name is None else match_column(name, list(frame.columns))


def _column(trained: Trained, frame: pd.DataFrame, y: Any, name: str) -> LabelColumn:
    kind, schema = trained.kind, trained.schema
    y = kind.implied(frame) if y is None else y
    cells = np.full(len(frame), None)
    if y is not None:
        cells = kind.cells(y, name, len(frame), schema.exact_labels)
    return LabelColumn(cells, missing=schema.missing, exact=schema.exact_labels)


def _label_columns(
    frame: pd.DataFrame, trained: Trained, typed: Sequence[str] | None, warnings: list[str]
) -> list[str]:
    if typed:
        return list(dict.fromkeys(find_column(name, frame, "--label") for name in typed))
    if trained.kind.implied(frame) is not None:
        return []
    schema = trained.schema
    if any(_found(name, frame) for name in schema.label):
        return [find_column(name, frame, "the labels") for name in schema.label]
    inputs = {_found(name, frame) for name in (*schema.names, schema.group, schema.trusted)}
    fitting = [n for n in frame if n not in inputs and _holds_labels(frame[[n]].dropna(), trained)]
    if schema.label or not fitting:
        lacking = f"no column {listing(schema.label)}" if schema.label else "no column of labels"
        hint = f" If {listing(fitting, 3)} holds them, name it with --label." * bool(fitting)
        warnings.append(f"The data has {lacking}, so no label was checked.{hint}")
        return []
    # Trained from Python, or stored in format 1.
    if len(fitting := ["label"] if "label" in fitting else fitting) > 1:
        raise InputError(f"Columns {listing(fitting)} may all be labels. Name one with --label.")
    warnings.append(f"The model names no label column, so {fitting[0]!r} was taken for it.")
    return fitting


def _holds_labels(cells: pd.DataFrame, trained: Trained) -> bool:
    """Whether most are labels of classes that the model knows."""
    cells, known = cells.head(_SAMPLE), len(trained.kind.classes)
    with suppress(InputError):
        column = _column(trained, cells, cells, "--label")
        labels = find_task(trained.kind.task).read_batch(trained, column, [])
        kind, given = labels.kind, labels.given[labels.codes >= 0]
        fits = (max(kind.classes_in(kind.parse(cell)), default=-1) < known for cell in given)
        return 2 * sum(fits) > len(given)
    return False


def _uses(batch: Dataset, frame: pd.DataFrame, roles: dict[str, str]) -> dict[str, str]:
    inputs = {_found(c.name, frame) or c.name: c.kind.value for c in batch.inputs.columns}
    uses = dict.fromkeys(frame.columns, UNUSED) | roles | inputs
    return {name: uses[name] for name in frame.columns} or inputs
