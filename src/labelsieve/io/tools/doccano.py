"""doccano's exports: one file, or one for each annotator with the same examples in all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from labelsieve.io.formats import split_name
from labelsieve.io.tables import Export, Table
from labelsieve.io.tools.media import with_local_files
from labelsieve.io.tools.merging import OURS, ExportCopier, Line, agreed, frame_of, gather, is_blank

NAME = "doccano"
_INPUTS, _LABELS = ("text", "data", "filename"), ("label", "labels", "cats", "entities", "bbox")
COMMENTS = "Comments"


def has_columns(frame: pd.DataFrame) -> bool:
    return all(any(name in frame for name in names) for names in (["id"], _INPUTS, _LABELS))


def read(table: Table, files: Sequence[Table], surely: bool = False) -> Table | None:
    """`table` is the `files` as they are. Plain tables have such columns too, so more must fit."""
    frame = table.frame
    if not has_columns(frame):
        return None
    shown = next(name for name in _INPUTS if name in frame)
    labels = [name for name in _LABELS if name in frame]
    seen: Counter[Any] = Counter()

    def key(file: int, line: Line) -> Any:  # an imported `id` replaces doccano's, and may repeat
        seen[file, (name := (str(line.get("id")), str(line.get(shown))))] += 1
        return name, seen[file, name]

    surely = surely or COMMENTS in frame
    if not (surely or files[1:] or all(isinstance(cell, list) for cell in frame[labels[0]])):
        return None
    items = gather(files, key)
    if files[1:] and not surely and len(frame) - len(items) < len(items) / 10:
        return None  # such as splits, with a few rows in two of them
    shapes = {name: _shape(frame[name].tolist()) for name in labels}
    annotators = [split_name(file.path)[0] for file in files]
    if table.splits is not None:  # the files are named after those, and not after people
        annotators = [""] * len(files)
    elif len(set(annotators)) < len(annotators):
        annotators = [f"{file.path.parent.name}/{file.path.name}" for file in files]
    answers = [
        (row, annotators[file], False, cells)
        for row, item in enumerate(items)
        for (file, _), line in zip(item.places, item.lines, strict=True)
        if (cells := {name: line[name] for name in labels if _is_label(line.get(name))})
    ]
    unused = tuple(n for n in frame if n in (COMMENTS, "relations") or n.startswith(OURS))
    export = Export(NAME, shapes, answers, unused)
    if table.is_one_file and table.path == files[0].path:
        return replace(table, export=export)
    rows = [
        item.lines[0]
        | {
            name: agreed(own)
            for name in labels
            if (own := [line[name] for line in item.lines if _is_label(line.get(name))])
        }
        for item in items
    ]
    merged = with_local_files(frame_of(rows), table.root)[0]
    copier = ExportCopier(files, items, _edit)
    return replace(table, frame=merged, format=NAME, layout=copier, export=export)


def _is_label(cell: Any) -> bool:
    """An annotator's file has every example, also those that they never saw."""
    return not is_blank(cell) and cell != []


def _shape(cells: list[Any]) -> str:
    lists = [cell for cell in cells if isinstance(cell, list) and cell]
    if lists and isinstance(first := lists[0][0], list | dict):
        return "rectangles" if "x" in first else "spans"
    return "choices" if any(cell[1:] for cell in lists) else "choice"


def _edit(row: int, lines: list[Line], name: str, cell: Any) -> list[Line]:
    """Those who left the example alone still do, unless all did."""
    answered = [_is_label(line.get(name)) for line in lines]
    answered[0] |= not any(answered)
    edits = [{name: cell} if own else {} for own in answered]
    for edit, line in zip(edits, lines, strict=True):
        if edit and name == "entities" and line.get("relations"):
            ids = {one.get("id") for one in cell if isinstance(one, dict)}
            edit["relations"] = [r for r in line["relations"] if {r["from_id"], r["to_id"]} <= ids]
    return edits
