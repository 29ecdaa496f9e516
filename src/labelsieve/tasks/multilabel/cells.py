"""The ways in which people write several classes into cells."""

import json
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError, use_task
from labelsieve._utils.names import canonical, listing
from labelsieve.data.choices import parsed
from labelsieve.data.labels import TRUTH
from labelsieve.io.writing import plain_cell

_SURE = "|;,\n\t"
SEPARATORS = _SURE + "#/ "  # these are also found in names
_BRACKETED = re.compile(r"(?s)(?:set)?([\[({])(.*)[\])}]")
_SAMPLE = 5000


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True


def items_of(cell: Any, separator: str) -> list[Any] | None:
    """None for a blank cell. Lists may be written as text, and wrapped as {"choices": [...]}."""
    if is_blank(cell):
        return None
    cell = parsed(cell) if isinstance(cell, str) else cell
    if isinstance(cell, Mapping) and all(isinstance(mark, int) for mark in cell.values()):
        return [name for name, mark in cell.items() if mark]
    if isinstance(cell, Mapping) and len(cell) == 1:
        (cell,) = cell.values()
    if isinstance(cell, str):
        if not separator and (found := _BRACKETED.fullmatch(cell.strip())):
            return [part.strip("'\"") for part in items_of(found[2], ",") or ()]
        parts = (
            re.split(f"[{re.escape(separator.replace(' ', '') or ' ')}]", cell)
            if separator
            else [cell]
        )
        return [part.strip() for part in parts if part.strip()]
    items = [plain_cell(item) for item in cell] if np.iterable(cell) else [cell]
    filled = [item for item in items if not is_blank(item)]
    if items and not filled:
        return None
    return [item or 0 for item in items] if all(item in (0, 1) for item in filled) else filled


def are_joined(cells: Iterable[Any]) -> bool:
    """Whether the cells are plain text, and not lists."""
    texts = (cell.strip() for cell in cells if isinstance(cell, str))
    return any(text and not _BRACKETED.fullmatch(text) for text in texts)


def find_separator(cells: Iterable[Any]) -> str:
    """The one that leaves the fewest different classes, with its space if it usually has one.

    Any others that some cells use in its place come after it.
    """
    texts = list(dict.fromkeys(cell.strip() for cell in cells if isinstance(cell, str)))[:_SAMPLE]
    used = [mark for mark in SEPARATORS if any(mark in text for text in texts)]
    used = [m for m in used if m in _SURE or not any(m in (t[:1], t[-1:]) for t in texts)]
    used = used if set(used) & set(_SURE) else ["", *used]

    def count(marks: str) -> int:
        return len({item for text in texts for item in items_of(text, marks) or ()})

    mark = min(used, key=count)
    holding = [text for text in texts if mark and mark in text]
    found = mark + " " * (sum(f"{mark} " in text for text in holding) > len(holding) / 2)
    return found + "".join(m for m in used if m and m in _SURE and count(mark + m) < count(mark))


def joined(names: Iterable[Hashable], separator: str) -> str:
    return (separator[:2] if separator[1:2] == " " else separator[0]).join(map(str, names))


def are_marks(
    rows: Iterable[list[Any] | None], width: int, marks: tuple = (0, 1, "0", "1")
) -> bool:
    return width > 1 and all(r and len(r) == width and all(i in marks for i in r) for r in rows)


def are_names(columns: tuple[Hashable, ...]) -> bool:
    return columns != tuple(range(len(columns)))


def from_columns(frame: pd.DataFrame, named: bool) -> list[list[Any] | None]:
    """Each row's classes by name, or else its 0s and 1s. Blank is 0, but for a whole row."""
    marks, blank = _marks(frame)
    unlabelled = blank.all(axis=1) & (~marks & ~blank).any()  # where 0 is written out
    names = np.fromiter(frame.columns, object)
    rows = [names[row].tolist() for row in marks] if named else marks.astype(int).tolist()
    return [None if none else row for row, none in zip(rows, unlabelled, strict=True)]


def to_columns(rows: Mapping[int, list[bool]], frame: pd.DataFrame) -> dict[str, dict[int, Any]]:
    """The cells that change, with yes and no written as the frame has them."""
    (marks, blank), cells = _marks(frame), frame.to_numpy(object)
    noes, unlabelled = ~marks & ~blank, np.asarray(blank.all(axis=1))
    no, yes = [*cells[noes][:1], None][0], cells[marks][0]
    written: dict[str, dict[int, Any]] = {}
    for k, name in enumerate(frame):
        words = [*cells[noes[:, k], k][:1], no][0], [*cells[marks[:, k], k][:1], yes][0]
        changed = (row for row in rows if rows[row][k] != marks[row, k] or unlabelled[row])
        written[name] = {row: words[rows[row][k]] for row in changed}
    return written


def writer_like(cells: list[Any], classes: Sequence[Hashable]) -> Callable[[list[Any]], Any]:
    """What makes a list of classes into a cell like the others."""
    if are_joined(cells):
        unused = (mark for mark in SEPARATORS if not any(mark in str(name) for name in classes))
        separator = find_separator(cells) or next(unused)
        return lambda items: joined(items, separator)
    example: Any = next((cell for cell in cells if items_of(cell, "")), [])
    example = example.strip() if isinstance(example, str) else example
    content = parsed(example) if isinstance(example, str) else example

    comma = ", " if any(isinstance(cell, str) and ", " in cell for cell in cells) else ","

    def written(items: list[Any]) -> Any:
        wrapped: Any = items
        if isinstance(content, Mapping):
            ticks = all(isinstance(mark, int) for mark in content.values())
            wrapped = (
                {name: name in items for name in classes}
                if ticks
                else dict.fromkeys(content, items)
            )
        if not isinstance(example, str):
            return wrapped
        if isinstance(content, list | dict) and re.match(r"\W*?'", example):
            return str(wrapped)
        if isinstance(content, list | dict):
            return json.dumps(wrapped, ensure_ascii=False)
        quote = "'" * ("'" in example[:2]) or '"' * ('"' in example[:2])
        inside = comma.join(f"{quote}{item}{quote}" for item in items)
        return example[0] + inside + "," * (len(items) == 1 and example[:2] == "('") + example[-1]

    return written


def _marks(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Where the frame says yes, and where it is blank."""
    codes, distinct = pd.factorize(frame.astype(str).mask(frame.isna()).to_numpy(object).ravel())
    words = [*(canonical(cell).lower() for cell in distinct), ""]
    codes = codes.reshape(frame.shape)
    if any(words[code] not in TRUTH for code in codes[-1]) and len(codes) > 1:  # such as totals
        codes[-1] = -1
    if unknown := [words[code] for code in np.unique(codes) if words[code] not in TRUTH]:
        raise InputError(
            f"Several label columns must each hold 0 or 1, but they hold {listing(unknown, 3)}. "
            f"For one column of classes, name only that and {use_task('classification')}."
        )
    return np.array([TRUTH.get(word, False) for word in words])[codes], (np.array(words) == "")[
        codes
    ]
