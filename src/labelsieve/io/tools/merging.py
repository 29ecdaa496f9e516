"""What exports share: several annotations of a task become one row, and a copy edits them all."""

import json
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from labelsieve.io.copying import write_like
from labelsieve.io.folders import copy_other_files
from labelsieve.io.tables import Changes, Table
from labelsieve.io.tools import archives
from labelsieve.io.writing import object_column

OURS = "labelsieve_"  # starts the fields that we add to tasks
Line = dict[str, Any]
# From a row's position, its lines, a column and its new cell: the new members of each line.
Edit = Callable[[int, list[Line], str, Any], list[Line]]


@dataclass
class Item:
    """One task, with the places of its lines as a file and a record in it."""

    places: list[tuple[int, int]] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)


def gather(files: Sequence[Table], key: Callable[[int, Line], Any]) -> list[Item]:
    items: dict[Any, Item] = {}
    for number, file in enumerate(files):
        for record, line in enumerate(file.frame.to_dict("records")):
            item = items.setdefault(key(number, line), Item())  # type: ignore[arg-type]
            item.places.append((number, record))
            item.lines.append(line)  # type: ignore[arg-type]
    return list(items.values())


def is_blank(cell: Any) -> bool:
    return cell is None or cell == "" or cell != cell


def meaning(cell: Any) -> str:
    """The same for answers that differ only in the order or the ids of their parts."""
    parts = cell if isinstance(cell, list) else [cell]
    parts = [p | {"id": 0, "uuid": 0} if isinstance(p, dict) else p for p in parts]
    return repr(sorted(json.dumps(part, sort_keys=True) for part in parts))


def agreed(cells: Iterable[Any], shape: str = "") -> Any:
    """The median of numbers, or else the commonest answer. A tie goes to the last."""
    given = [cell for cell in cells if not is_blank(cell)]
    if len(given) < 2:
        return next(iter(given), None)
    if shape == "number":
        return statistics.median(given)
    counts = Counter(map(meaning, given))
    return max(reversed(given), key=lambda cell: counts[meaning(cell)])


def frame_of(lines: Sequence[Line], names: Iterable[str] = ()) -> pd.DataFrame:
    names = dict.fromkeys([*names, *(name for line in lines for name in line)])
    return pd.DataFrame({n: object_column(line.get(n) for line in lines) for n in names})


@dataclass(frozen=True)
class ExportCopier:
    files: Sequence[Table]  # each as a plain table
    items: Sequence[Item]
    edit: Edit

    def write(self, table: Table, path: Path, changes: Changes, drop: Collection[int]) -> list[str]:
        edits: list[dict[str, dict[int, Any]]] = [{} for _ in self.files]
        for column, cells in changes.items():
            for row, cell in cells.items():
                item = self.items[row]
                lines = self.edit(row, item.lines, column, cell)
                for (number, record), members in zip(item.places, lines, strict=True):
                    for name, value in members.items():
                        edits[number].setdefault(name, {})[record] = value
        gone = [place for row in drop for place in self.items[row].places]

        def copy(number: int, source: Path, target: Path) -> None:
            target.parent.mkdir(parents=True, exist_ok=True)
            records = [record for own, record in gone if own == number]
            write_like(replace(self.files[number], path=source), target, edits[number], records)

        if archives.is_archive(table.path):
            with TemporaryDirectory() as scratch:
                members = archives.unpack(table.path, Path(scratch, "old"))
                copies = {
                    n: Path(scratch, "new", str(i), members[n].name) for i, n in enumerate(members)
                }
                for number, name in enumerate(members):
                    copy(number, members[name], copies[name])
                archives.repack(table.path, copies, path)
        elif table.is_one_file:
            copy(0, table.path, path)
        else:
            if not table.members:
                copy_other_files(table.path, path, set(table.files))
            for number, source in enumerate(table.files):
                copy(number, source, path / source.relative_to(table.path))
        return []
