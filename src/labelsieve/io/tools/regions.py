"""Label Studio's results of one control, to and from our cells."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from labelsieve._utils.names import canonical
from labelsieve.io.boxes import PLACE, new_box

Result = dict[str, Any]
Size = tuple[float, float]
TYPES = {
    "choice": "choices",
    "choices": "choices",
    "spans": "labels",
    "rectangles": "rectanglelabels",
}
LISTS = ("choices", "spans", "rectangles")  # shapes in which an empty annotation is an answer
_BOX, _SIZE = ("x", "y", "width", "height"), ("original_width", "original_height")
_LEVEL = " > "  # between the levels of a taxonomy


@dataclass(frozen=True)
class Context:
    """What results need to know of their task."""

    text: str = ""
    size: Size | None = None


def shape_of(value: Any) -> str | None:
    """None for what no task reads, such as polygons, free text and the choices of one region."""
    if not isinstance(value, dict):
        return None
    if value.keys() >= set(_BOX):
        return "rectangles" if _names_key(value) else None
    if "start" in value:
        in_text = type(value["start"]) is int and not value.keys() & {"channel", "startOffset"}
        return "spans" if in_text and "labels" in value else None
    if len(value) == 1 and value.keys() & {"choices", "taxonomy"}:
        return "choices"
    return next((key for key in ("number", "rating") if [*value] == [key]), None)


def size_in(results: Iterable[Result]) -> Size | None:
    sizes = ((one.get(_SIZE[0], 0), one.get(_SIZE[1], 0)) for one in results)
    return next(filter(all, sizes), None)


def read_cell(results: Sequence[Result], shape: str, size: Size | None = None) -> Any:
    parts = [part for one in results for part in _parts(one["value"], size or size_in([one]))]
    if shape in LISTS:
        return None if None in parts else parts
    return parts[0] if parts else None


def _parts(value: dict[str, Any], size: Size | None) -> list[Any]:
    match shape_of(value):
        case "choices":
            names = value.get("choices") or map(_LEVEL.join, value.get("taxonomy") or ())
            return [str(name) for name in names]
        case "spans":
            return [[value["start"], value["end"], name] for name in value["labels"]]
        case "rectangles":
            names = value[_names_key(value)]
            return [size and new_box(name, _in_pixels(value, size)) for name in names]
        case "number" | "rating" as key:
            return [value[key]]
    return []


def _names_key(value: dict[str, Any]) -> str:
    return next((key for key in ("rectanglelabels", "labels") if key in value), "")


def _in_pixels(value: dict[str, Any], size: Size) -> list[float]:
    """A rectangle that is turned about its first corner becomes the upright one around it."""
    x, y, w, h = (value[key] * side / 100 for key, side in zip(_BOX, size * 2, strict=True))
    angle = math.radians(value.get("rotation") or 0)
    cos, sin = math.cos(angle), math.sin(angle)
    xs = [x + a * cos - b * sin for a in (0, w) for b in (0, h)]
    ys = [y + a * sin + b * cos for a in (0, w) for b in (0, h)]
    return [round(v, 2) for v in (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))]


def write_cell(
    cell: Any, shape: str, old: Sequence[Result], model: Result, context: Context
) -> list[Result]:
    """A region that stays in its place keeps its result. New results take after the `model`."""
    blank = {key: model[key] for key in ("from_name", "to_name", "type") if key in model}
    known = model.get("value", {})
    if shape not in ("spans", "rectangles"):
        names = [str(name) for name in (cell if isinstance(cell, list) else [cell])]
        value: dict[str, Any] = {"choices": names}
        if shape in ("number", "rating"):
            value = {shape: round(float(cell)) if shape == "rating" else cell}
        elif "taxonomy" in known:
            value = {"taxonomy": [name.split(_LEVEL) for name in names]}
        return [(old[0] if old else blank) | {"value": value}] if names else []

    wanted: dict[tuple[float, ...], list[str]] = {}
    for place, name in map(_placed, cell):
        wanted.setdefault(place, []).append(canonical(name))
    key, results = _names_key(known) or TYPES[shape], []
    for one in old:
        parts = _parts(one["value"], context.size or size_in([one]))
        if not parts or parts[0] is None:  # nothing was read from it
            results.append(one)
        elif own := wanted.pop(_placed(parts[0])[0], None):
            results.append(one | {"value": one["value"] | {_names_key(one["value"]): own}})
    taken = {one.get("id") for one in old}
    ids = (name for n in range(len(old) + len(wanted)) if (name := f"sieve{n}") not in taken)
    for (place, own), name in zip(wanted.items(), ids, strict=False):
        new = blank | {"id": name}
        if shape == "spans":
            start, end = map(int, place)
            value = {"start": start, "end": end, "text": context.text[start:end]}
        else:
            size = context.size or size_in(old) or (100, 100)
            new |= dict(zip(_SIZE, size, strict=True)) | {"image_rotation": 0}
            value = {k: 100 * v / side for k, v, side in zip(_BOX, place, size * 2, strict=True)}
            value["rotation"] = 0
        results.append(new | {"value": value | {key: own}})
    return results


def _placed(part: Any) -> tuple[tuple[float, ...], Any]:
    if isinstance(part, dict):
        return tuple(round(part[key], 2) for key in PLACE), part["class"]
    return tuple(part[:2]), part[2]


def from_flat(cell: Any) -> list[Result]:
    """JSON-MIN and CSV keep just the values, and of a single choice just its name."""
    items = cell if isinstance(cell, list) else [cell]
    values = [item if isinstance(item, dict) else {"choices": [item]} for item in items]
    return [
        {key: value[key] for key in _SIZE if key in value}
        | {"value": {key: item for key, item in value.items() if key not in _SIZE}}
        for value in values
    ]


def to_flat(results: Sequence[Result]) -> Any:
    values = [one["value"] | {key: one[key] for key in _SIZE if key in one} for one in results]
    if len(values) == 1 and "choices" in values[0]:
        return values[0]["choices"][0] if len(values[0]["choices"]) == 1 else values[0]
    return values
