"""Rows as JSON objects: one on each line, or all in one array."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labelsieve._utils.errors import InputError
from labelsieve.io import limits
from labelsieve.io.tables import Changes

_GAP = re.compile(r"[\s{:,]*")
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()
_SHAPE = (
    'Give one object for each row, such as {"text": "hello", "label": "greeting"}: each on a line '
    "of its own, or all in one array."
)


@dataclass(frozen=True)
class JsonRows:
    rows: list[dict[str, Any]]
    spans: list[tuple[int, int]]  # where each row is in the text
    is_array: bool


def parse_rows(lines: list[str], path: Path) -> JsonRows:
    is_array = next((line.lstrip() for line in lines if line.strip()), "").startswith("[")
    found = JsonRows([], [], is_array)
    place = ""
    try:
        if is_array:
            text = "".join(lines)
            end = text.index("[")
            json.loads(text, object_pairs_hook=len)  # checks the whole, and keeps next to nothing
            while text[end] != "]" and text[start := _skip(_SPACE, text, end + 1)] != "]":
                place = f"Item {len(found.rows) + 1} of "
                row, end = _DECODER.raw_decode(text, start)
                found.rows.append(_checked(row, text[start:end]))
                found.spans.append((start, end))
                end = _skip(_SPACE, text, end)
        else:
            end = 0
            for number, line in enumerate(lines, 1):
                start, end, place = end, end + len(line), f"Line {number} of "
                if line.strip():
                    found.rows.append(_checked(json.loads(line), line))
                    found.spans.append((start, end))
    except RecursionError as error:
        raise InputError(
            f"{place}{path} is nested too deeply; the limit is {limits.MAX_JSON_DEPTH} levels. "
            "Flatten or remove that field."
        ) from error
    except ValueError as error:
        what = "a JSON object" if place else "a JSON array"
        raise InputError(f"{place}{path} is not {what} ({error}). {_SHAPE}") from error
    if len(found.rows) == 1 and not is_array and _holds_a_table(found.rows[0]):
        raise InputError(f"{path} is one JSON object with the whole table inside. {_SHAPE}")
    return found


def _checked(row: Any, text: str) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise ValueError("it is another kind of value")
    if text.count("[") + text.count("{") > limits.MAX_JSON_DEPTH and limits.is_too_deep(row):
        raise RecursionError
    return row


def _holds_a_table(row: dict[str, Any]) -> bool:
    """As pandas writes by default: each column an object, by row number."""
    return bool(row) and all(isinstance(cells, dict) and "0" in cells for cells in row.values())


def edit_rows(lines: list[str], path: Path, changes: Changes, drop: Collection[int]) -> list[str]:
    """The pieces of the text with new cells, and without some rows."""
    text, found = "".join(lines), parse_rows(lines, path)
    pieces, done, any_kept = [], 0, False
    for row, (start, end) in enumerate(found.spans):
        # In an array, the gap before a row holds its comma, which the first row that stays lacks.
        if not (found.is_array and row and (row in drop or not any_kept)):
            pieces.append(text[done:start])
        if row not in drop:
            record, any_kept = text[start:end], True
            for key, cells in changes.items():
                record = _with_member(record, key, cells[row]) if row in cells else record
            pieces.append(record)
        done = end
    return [*pieces, text[done:]]


def _with_member(record: str, key: str, value: Any) -> str:
    """A JSON object's text with one value replaced or added, and the rest as it was written."""
    end, span = 0, None
    while record[start := _skip(_GAP, record, end)] == '"':
        name, end = _DECODER.raw_decode(record, start)
        start = _skip(_SPACE, record, record.index(":", end) + 1)
        end = _DECODER.raw_decode(record, start)[1]
        span = (start, end) if name == key else span
    text = json.dumps(value, ensure_ascii=record.isascii(), default=str)
    if span is None:
        text = f"{', ' if end else ''}{json.dumps(key)}: {text}"
        span = (end or record.index("{") + 1,) * 2
    return record[: span[0]] + text + record[span[1] :]


def _skip(gap: re.Pattern[str], text: str, place: int) -> int:
    return gap.match(text, place).end()  # type: ignore[union-attr]
