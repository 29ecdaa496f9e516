"""Reading new rows for prediction, the way the training rows were read."""

import re
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import find_column, listing, match_column
from labelsieve.data.columns import infer_reading, read_categories, read_column
from labelsieve.data.dataset import Column, Inputs, Kind, Reading, Schema
from labelsieve.data.sources import FEATURES, Source, assemble, to_matrix, to_source, without
from labelsieve.io import cells as parse
from labelsieve.io.cells import uses_decimal_comma
from labelsieve.io.images import Images
from labelsieve.io.tables import Table

_FEW_ROWS = 16
_SHORT_TEXT = 1000
_ISO_DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", re.ASCII)


def make_inputs(X: Any, schema: Schema) -> Inputs:
    """Inputs from Python objects. Columns are matched by name, an array's by position."""
    return match_inputs(to_source(X), schema, None)


def inputs_from_table(table: Table, schema: Schema, *, id: str | None = None) -> Inputs:
    frame = table.frame
    if id is not None:
        id = find_column(id, frame.columns, "--id")
    elif table.format == "folder":
        return match_inputs(
            Source(frame.filter(["image", "sound"]), named=False, root=table.root),
            schema,
            frame["id"],
        )
    elif schema.id is not None:
        id = match_column(schema.id, list(frame.columns))
    ids = None if id is None else frame[id]
    if id is not None and id not in schema.names:
        frame = frame.drop(columns=id)
    return match_inputs(Source(frame, root=table.root), schema, ids)


def _check_width(given: int, expected: int) -> None:
    if given != expected:
        raise InputError(
            f"X has {given} features, but RobustClassifier is expecting {expected} features as "
            "input. Give the same inputs as in training."
        )


def match_inputs(source: Source, schema: Schema, ids: pd.Series | None) -> Inputs:
    only = schema.readings[0] if len(schema.readings) == 1 else None
    frame, array = source.frame, source.array
    if array is not None and array.ndim > 2:
        if only is None or only.kind != Kind.IMAGE:
            needed = listing(reading.name for reading in schema.readings)
            raise InputError(f"X holds images, but the model needs the columns {needed}.")
        scale = only.value_range if only.value_range and array.dtype != np.uint8 else None
        images = Images(array, value_range=(scale[0], scale[1]) if scale else None)
        return assemble([Column(only.name, only.kind, images)], source, ids)
    if only and only.kind == Kind.VECTOR:
        if array is None and not schema.named and FEATURES not in frame:
            _check_width(frame.shape[1], only.width)
            numbers = [_read(frame[n], Reading(n, Kind.NUMBER), source).values for n in frame]
            array = np.column_stack(numbers)
        if array is not None:
            _check_width(array.shape[1], only.width)
            column = Column(only.name, only.kind, to_matrix(array))
            return assemble([without(column, only.dropped)], source, ids)

    if array is not None:
        _check_width(array.shape[1], len(schema.names))
        frame = pd.DataFrame(array.toarray() if sparse.issparse(array) else array)
        frame.columns = list(schema.names)
    elif not source.named and frame.columns[0] == "0":  # an array that holds strings
        _check_width(frame.shape[1], len(schema.names))
        frame = frame.set_axis(list(schema.names), axis=1)
    elif only and only.name not in frame:
        frame = _rename_only_candidate(source, only, schema)
    names = frame.columns.tolist()
    present = set(names)
    found = {
        r.name: r.name if r.name in present else match_column(r.name, names)
        for r in schema.readings
    }
    if absent := [name for name, column in found.items() if column is None]:
        raise InputError(
            f"The model needs columns that are missing: {listing(absent, 40)}. Add them; "
            f"the data has {listing(names, 40)}."
        )
    ready = _plain_columns(frame, schema, found) if len(frame) <= _FEW_ROWS else {}
    columns = [ready.get(r.name) or _read(frame[found[r.name]], r, source) for r in schema.readings]
    return assemble(columns, replace(source, frame=frame), ids)


def _plain_columns(frame: pd.DataFrame, schema: Schema, found: dict[str, Any]) -> dict[str, Column]:
    """The columns whose cells need no parsing. A Series for each would cost more than the model."""
    lines = frame.to_numpy(object, na_value=np.nan).T.tolist()
    cells = dict(zip(frame.columns.tolist(), lines, strict=True))
    numbers, values = {}, {}
    for reading in schema.readings:
        own = cells[found[reading.name]]
        if reading.kind == Kind.NUMBER and all(map(_is_number, own)):
            numbers[reading.name] = own
        elif reading.kind == Kind.CATEGORY and all(map(_is_name, own)):
            texts = ["" if isinstance(cell, float) else str(cell) for cell in own]
            values[reading.name] = read_categories(texts, reading.spellings)
        elif reading.kind == Kind.DATE and all(_ISO_DATE.fullmatch(str(cell)) for cell in own):
            with suppress(ValueError):  # there is no such day
                numbers[reading.name] = np.array(list(map(str, own)), "M8[s]").astype(int).tolist()
    values.update(zip(numbers, parse.finite(np.array([*numbers.values()], float)), strict=True))
    return {
        r.name: Column(r.name, r.kind, values[r.name]) for r in schema.readings if r.name in values
    }


def _is_number(cell: Any) -> bool:
    return type(cell) is float or (type(cell) is int and abs(cell) < 2**63)


def _is_name(cell: Any) -> bool:
    if type(cell) is str:
        return len(cell) < _SHORT_TEXT and cell.isprintable()
    return type(cell) in (bool, int) or cell is np.nan


def _rename_only_candidate(source: Source, only: Reading, schema: Schema) -> pd.DataFrame:
    """Match by kind where one side is a list or a folder, and so has no name of its own."""
    frame = source.frame
    if schema.named and source.named:
        return frame
    kinds = {name: infer_reading(frame[name]).kind for name in frame}
    candidates = [name for name, kind in kinds.items() if kind == only.kind]
    if not candidates and only.kind in (Kind.TEXT, Kind.CATEGORY):
        candidates = [name for name, kind in kinds.items() if kind in (Kind.TEXT, Kind.CATEGORY)]
    return frame.rename(columns={candidates[0]: only.name}) if len(candidates) == 1 else frame


def _read(cells: pd.Series, reading: Reading, source: Source) -> Column:
    if reading.kind in (Kind.NUMBER, Kind.DATE) and cells.dtype.kind == "O":
        reading = _respell(cells, reading)
    column = read_column(cells, reading, source.root)
    if reading.kind in (Kind.NUMBER, Kind.DATE, Kind.VECTOR):
        nothing_read = np.isnan(column.values).all()
        if nothing_read and parse.has_value(parse.as_text(cells)).any():
            raise InputError(
                f"Column {reading.name!r} held {reading.kind.value}s in training, but now holds "
                f"{listing(cells.dropna().head(3))}. Give the same kind of values."
            )
    return without(column, reading.dropped)


def _respell(cells: pd.Series, reading: Reading) -> Reading:
    """Follow the new file's own spelling where it is unmistakable, and training's otherwise."""
    doubts: list[str] = []
    decimal = "," if uses_decimal_comma(cells) else reading.decimal
    own = infer_reading(cells, decimal, doubts)
    ambiguous = reading.kind == Kind.DATE and any("YYYY-MM-DD" in doubt for doubt in doubts)
    if own.kind != reading.kind or (ambiguous and reading.day_first is not None):
        return reading
    if ambiguous:  # neither file shows the order
        warnings.warn(doubts[-1], stacklevel=2)
    return replace(reading, decimal=own.decimal, day_first=own.day_first)
