"""Refusing data that belongs to another task, with the advice to use that one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError, use_task
from labelsieve.data import LabelKind
from labelsieve.io.tables import Layout, Table
from labelsieve.tasks import TASKS, find_task

_SAMPLE = 200  # cells by which labels of another kind are told


def refuse_other_shapes(kind: LabelKind, cells: Iterable[Any]) -> None:
    nested = [c for c in islice(cells, _SAMPLE) if not isinstance(c, int | float | np.generic)]
    nested = [c for c in nested if not isinstance(c, str) or c.lstrip().startswith(("[", "{"))]
    for name in TASKS if nested else ():
        if name != kind.task and any(map(find_task(name).kind.recognises, nested)):
            raise InputError(f"The labels are {name}, so {use_task(name)}.")


@contextmanager
def naming_other_layouts(paths: Sequence[Path], task: str) -> Iterator[None]:
    """A refusal of files in another task's own layout becomes the advice to use that task."""
    try:
        yield
    except InputError as error:
        for name in (name for name in TASKS if name != task and paths):
            for layout in find_task(name).kind.layouts:
                if table := _read_if_able(layout, paths[0]):
                    what = f"{paths[0]} holds {name} in the {table.format.upper()} layout"
                    raise InputError(f"{what}, so {use_task(name)}.") from error
        raise


def refuse_paired_images(table: Table) -> None:
    """Of a folder whose subfolders would pass for classes, though one holds the others' labels."""
    for name in TASKS if table.format == "folder" else ():
        for layout in kind.layouts if (kind := find_task(name).kind).holds_images else ():
            pairs = _read_if_able(layout, table.path)
            if pairs and len(pairs.frame) > len(table.frame) / 10:
                raise InputError(f"{table.path} holds images with {name}, so {use_task(name)}.")


def _read_if_able(layout: Layout, path: Path) -> Table | None:
    with suppress(InputError, OSError):
        return layout.read(path)
    return None
