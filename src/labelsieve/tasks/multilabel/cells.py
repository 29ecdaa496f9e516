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
SEPARATORS = _SURE + "#/ "
_SAMPLE = 5000


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True


def items_of(cell: Any, separator: str) -> list[Any] | None:
    """None for a blank cell. Lists may be written as text, and wrapped as {"choices": [...]}."""
    if is_blank(cell):
        return None
    cell = parsed(cell) if isinstance(cell, str) else cell
    if isinstance(cell, Mapping) and len(cell) == 1:
        (cell,) = cell.values()
    if isinstance(cell, str):
        parts = cell.split(separator.strip() or separator) if separator else [cell]
        return [part.strip() for part in parts if part.strip()]
    return [i for i in map(plain_cell, cell) if not is_blank(i)] if np.iterable(cell) else [cell]


def are_joined(cells: Iterable[Any]) -> bool:
    """Whether the cells are plain text, and not lists."""
    first = next((cell for cell in cells if not is_blank(cell)), None)
    return isinstance(first, str) and isinstance(parsed(first), str)


def find_separator(cells: Iterable[Any]) -> str:
    """The one that leaves the fewest different classes, with its space if it usually has one."""
    texts = list(dict.fromkeys(cell.strip() for cell in cells if isinstance(cell, str)))[:_SAMPLE]
    used = [mark for mark in SEPARATORS if any(mark in text for text in texts)]
    used = used if set(used) & set(_SURE) else ["", *used]  # the others are also found in names
    mark = min(
        used, key=lambda m: len({item for text in texts for item in items_of(text, m) or ()})
    )
    joined = [text for text in texts if mark and mark in text]
    return mark + " " * (sum(f"{mark} " in text for text in joined) > len(joined) / 2)


def are_marks(rows: Sequence[list[Any] | None], width: int) -> bool:
    return width > 1 and all(
        row and len(row) == width and all(isinstance(i, int | float) and i in (0, 1) for i in row)
        for row in rows
    )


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
    written: dict[str, dict[int, Any]] = {}
    for k, name in enumerate(frame):
        own, no = cells[:, k], ~marks & ~blank
        words = (
            [*own[no[:, k]][:1], *cells[no][:1], None],
            [*own[marks[:, k]][:1], *cells[marks][:1]],
        )
        changed = (r for r in rows if rows[r][k] != marks[r, k] or blank[r].all())
        written[name] = {row: words[rows[row][k]][0] for row in changed}
    return written


def writer_like(cells: list[Any], classes: Sequence[Hashable]) -> Callable[[list[Any]], Any]:
    """What makes a list of classes into a cell like the others."""
    if are_joined(cells):
        unused = (mark for mark in SEPARATORS if not any(mark in str(name) for name in classes))
        separator = find_separator(cells) or next(unused)
        return lambda items: separator.join(map(str, items))
    example: Any = next((cell for cell in cells if items_of(cell, "")), [])
    content = parsed(example) if isinstance(example, str) else example

    def written(items: list[Any]) -> Any:
        wrapped = dict.fromkeys(content, items) if isinstance(content, Mapping) else items
        if not isinstance(example, str):
            return wrapped
        return (
            str(wrapped) if re.match(r"\W*?'", example) else json.dumps(wrapped, ensure_ascii=False)
        )

    return written


def _marks(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Where the frame says yes, and where it is blank."""
    codes, distinct = pd.factorize(frame.astype(str).mask(frame.isna()).to_numpy(object).ravel())
    words = [*(canonical(cell).lower() for cell in distinct), ""]
    if unknown := [word for word in words if word not in TRUTH]:
        raise InputError(
            f"Several label columns must each hold 0 or 1, but they hold {listing(unknown, 3)}. "
            f"For one column of classes, name only that and {use_task('classification')}."
        )
    codes = codes.reshape(frame.shape)
    return np.array([TRUTH[word] for word in words])[codes], (np.array(words) == "")[codes]
