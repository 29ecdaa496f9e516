"""Labels that are files of their own, which a table names by their paths."""

import hashlib
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from labelsieve.io.copying import copy_is_folder
from labelsieve.io.formats import split_name
from labelsieve.io.storage import atomic_file
from labelsieve.io.tables import Table


@dataclass(frozen=True)
class LinkedFile:
    """As a new cell: the file that the old one names, with other content."""

    name: str
    content: bytes

    def __str__(self) -> str:
        return self.name


def with_files_written(
    changes: dict[str, dict[int, Any]], table: Table, out: Path
) -> dict[str, dict[int, Any]]:
    """With paths in place of the linked files, which go to a folder beside the copy `out`.

    A file is named after its content, so that none is ever replaced by another.
    """
    if table.layout and copy_is_folder(table, out):  # which holds its files itself
        return changes
    home = out.resolve().parent
    is_relative = home == table.root.resolve() and not copy_is_folder(table, out)

    def written(cell: Any) -> Any:
        if not isinstance(cell, LinkedFile):
            return cell
        old, digest = PurePath(cell.name), hashlib.sha256(cell.content).hexdigest()[:12]
        path = home / f"{split_name(out)[0]}.labels" / f"{old.stem}.{digest}{old.suffix}"
        if not path.exists():
            with atomic_file(path) as draft:
                draft.write_bytes(cell.content)
        return (path.relative_to(home) if is_relative else path).as_posix()

    return {name: {row: written(c) for row, c in cells.items()} for name, cells in changes.items()}
