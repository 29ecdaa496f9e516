"""Which label of a labelling tool's export a task takes, and whose votes."""

import pandas as pd

from labelsieve._utils.errors import InputError, use_task
from labelsieve._utils.names import listing
from labelsieve.data import LabelKind
from labelsieve.io.tables import Export, Table
from labelsieve.io.tools.merging import meaning
from labelsieve.io.writing import object_column
from labelsieve.tasks import TASKS, find_task

# What a control also reads, the likeliest first. The kind itself refuses cells that do not fit.
_ALSO = {"choice": ("rating", "choices"), "choices": ("choice",), "number": ("rating", "choice")}


def label_column(table: Table, kind: LabelKind) -> str:
    assert table.export is not None
    shapes = {n: shape for n, shape in table.export.shapes.items() if n not in table.export.unused}
    for shape in (kind.control, *_ALSO.get(kind.control, ())):
        if len(names := [name for name in shapes if shapes[name] == shape]) == 1:
            return names[0]
        if names:
            raise InputError(
                f"{table.path} has several labels. Name one with --label: {listing(names)}."
            )
    for task in TASKS:
        if (shape := find_task(task).kind.control) in shapes.values():
            raise InputError(
                f"The labels in {table.path} are of another kind, so {use_task(task)}."
            )
    raise InputError(
        f"No choices, numbers, spans or rectangles were found in {table.path}. If a column holds "
        f"the labels, name it with --label: {listing(table.frame.columns, 40)}."
    )


def own_votes(export: Export, name: str, kind: LabelKind, notes: list[str]) -> pd.DataFrame | None:
    """None if one person did all the labelling, or if the task takes no votes."""
    cast = [
        (row, who, cells[name])
        for row, who, _, cells in export.answers
        if cells.get(name) is not None
    ]
    is_class = export.shapes.get(name) in ("choice", "rating")
    if is_class and "annotations" in find_task(kind.task).takes and len({v[1] for v in cast}) > 1:
        columns = zip(("row", "annotator", "label"), zip(*cast, strict=True), strict=True)
        return pd.DataFrame({key: object_column(cells) for key, cells in columns})
    distinct = pd.Series([row for row, _ in {(row, meaning(cell)) for row, _, cell in cast}])
    if disputed := int((distinct.value_counts() > 1).sum()):
        agreed = "median" if export.shapes[name] == "number" else "commonest answer"
        notes.append(f"Rows whose annotations differ: {disputed:,}. Their {agreed} is the label.")
    return None
