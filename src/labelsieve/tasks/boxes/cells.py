"""The ways in which a table's cell holds boxes."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical
from labelsieve.data.lists import loaded
from labelsieve.io.boxes import CROWD, NUMBER, PLACE
from labelsieve.io.writing import plain_cell
from labelsieve.tasks.boxes.geometry import SAME, corners_of, overlaps, partners

Box = tuple[Hashable, float, float, float, float, bool]  # class, x, y, w, h, is a crowd
Label = tuple[Box, ...]
Record = dict[str, Any]

SHAPE = (
    'Give each row a list such as [{"class": "cat", "x": 9, "y": 5, "w": 40, "h": 30}], in pixels.'
)
_FARTHEST = 1e9  # pixels; some tools write the largest float for a missing number
_CLASS_KEYS = ("class", "category", "label", "name", NUMBER)
_EDGES = (("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"))
_PLACES = (PLACE, ("x", "y", "width", "height"), *_EDGES, ("bbox",))


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True


def records_of(cell: Any) -> list[Record]:
    """Of a list of objects, an object of lists as `datasets` has it, or either as text."""
    content = loaded(cell)
    with suppress(TypeError, ValueError):
        if isinstance(content, Mapping):
            rows = zip(*content.values(), strict=True)
            content = [dict(zip(content, row, strict=True)) for row in rows]
        is_list = isinstance(content, list | tuple | np.ndarray)
        if is_list and all(isinstance(one, Mapping) for one in content):
            return [plain_cell(dict(one)) for one in content]
    raise InputError(f"{repr(cell)[:60]} is not a list of boxes.")


def box_of(record: Record) -> Box:
    try:
        class_key, keys = keys_of(record)
        name, values = record[class_key], [record[key] for key in keys]
        x, y, w, h = map(float, values if keys[1:] else values[0])
        place = (x, y, round(w - x, 6), round(h - y, 6)) if keys in _EDGES else (x, y, w, h)
        if all(abs(value) < _FARTHEST for value in place) and isinstance(name, str | int | float):
            x, y, w, h = (int(value) if value.is_integer() else value for value in place)
            return name, x, y, w, h, record.get(CROWD) in (1, "1")
    except (StopIteration, TypeError, ValueError):
        pass
    raise InputError(f"{repr(record)[:80]} is not a box.")


def label_of(cell: Any) -> Label:
    """Also of a label."""
    if isinstance(cell, tuple) and all(isinstance(b, tuple) and len(b) == 6 for b in cell):
        return cell
    return tuple(map(box_of, records_of(cell)))


def writer_like(cells: Sequence[Any]) -> Callable[[Any, Label], Any]:
    """What turns a row's old cell and its new label into a cell that is spelled as these are."""
    sample = next(cell for cell in cells if readable(cell))
    model, content = readable(sample)[0], loaded(sample)
    class_key, keys = keys_of(model)
    # An Arrow column of whole numbers holds no others.
    is_arrow = isinstance(
        content[class_key] if isinstance(content, Mapping) else content, np.ndarray
    )
    is_whole = is_arrow and np.asarray(model[keys[0]]).dtype.kind == "i"

    @cache
    def numbers() -> dict[str, Any]:
        records = (record for cell in cells for record in readable(cell))
        return {canonical(box_of(record)[0]): record.get(NUMBER) for record in records}

    def spelled(box: Box, old: Record | None) -> Record:
        name, x, y, w, h, _ = box
        was, new = old and box_of(old), dict(old or {})
        own_key, own = keys_of(old) if old else (class_key, keys)
        if not was or canonical(was[0]) != canonical(name):
            new[own_key] = name
            if NUMBER in model and class_key != NUMBER:
                new[NUMBER] = numbers().get(canonical(name))
        if not was or was[1:5] != box[1:5]:
            values = [x, y, x + w, y + h] if own in _EDGES else [x, y, w, h]
            values = [round(value, None if is_whole else 6) for value in values]
            new |= dict(zip(own, values if own[1:] else [values], strict=True))
            if "area" in model:
                new["area"] = round(w * h, None if isinstance(model["area"], int) else 6)
        return new

    def written(cell: Any, label: Label) -> Any:
        olds, label = readable(cell), tuple(box for box in label if not box[5])
        before = [box_of(old) for old in olds]
        fates = _fates(before, label)
        records = [
            old if was[5] else spelled(label[fate], old)
            for old, was, fate in zip(olds, before, fates, strict=True)
            if was[5] or fate >= 0
        ]
        records += [spelled(box, None) for place, box in enumerate(label) if place not in fates]
        new: Any = records
        if isinstance(content, Mapping):
            new = {key: [record.get(key) for record in records] for key in content}
        return json.dumps(new, ensure_ascii=False) if isinstance(sample, str) else new

    return written


def _fates(old: Sequence[Box], new: Sequence[Box]) -> np.ndarray:
    """The new box that each old one has become, so that it keeps its id and other keys; or -1."""
    first, second = corners_of(old), corners_of(new)
    names = [np.array([canonical(box[0]) for box in boxes], str) for boxes in (old, new)]
    alike, fits = names[0][:, None] == names[1], overlaps(first, second)
    worth = fits * (alike | (fits >= SAME)) + (first[:, None] == second).all(2) * (4 + alike)
    return partners(worth * np.array([not box[5] for box in old])[:, None], 0.05)


def readable(cell: Any) -> list[Record]:
    """The records that are boxes, even beside a damaged one."""
    boxes = []
    with suppress(InputError):
        for record in records_of(cell):
            with suppress(InputError):
                box_of(record)
                boxes.append(record)
    return boxes


def keys_of(record: Record) -> tuple[str, tuple[str, ...]]:
    place = next(keys for keys in _PLACES if record.keys() >= set(keys))
    return next(key for key in _CLASS_KEYS if key in record), place
