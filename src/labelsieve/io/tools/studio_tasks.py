"""Label Studio's tasks: in JSON a line each, and in JSON-MIN and CSV a line for each annotation."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import pandas as pd

from labelsieve._utils.names import listing
from labelsieve.io.formats import DELIMITED
from labelsieve.io.tables import Table
from labelsieve.io.tools import regions
from labelsieve.io.tools.merging import OURS, Item, Line, gather, is_blank
from labelsieve.io.tools.regions import Result

CONTROL, DROP_CONTROL = OURS + "control", OURS + "drop"  # a field that names ours; the other one
RECORDS = (
    *("annotator", "annotation_id", "created_at", "updated_at"),
    *("lead_time", "agreement", "history"),
)
_FEW = 10  # different texts may be choices, however few the rows
_USUAL_CONTROLS = ("label", "labels", "choice", "choices", "sentiment")  # in the templates


@dataclass(frozen=True)
class Annotation:
    annotator: str
    results: dict[str, list[Result]]  # by control
    is_truth: bool = False


@dataclass(frozen=True)
class Task:
    id: Any
    data: Line
    annotations: list[Annotation]  # oldest first, and none that was cancelled


@dataclass(frozen=True)
class Tasks:
    all: list[Task]
    items: list[Item]
    is_flat: bool = False
    records: tuple[str, ...] = ()  # fields among a flat file's data that are about the annotating
    notes: tuple[str, ...] = ()


def is_live(annotation: Line) -> bool:
    return not (annotation.get("was_cancelled") or annotation.get("skipped"))


def full_tasks(files: Sequence[Table]) -> Tasks:
    numbers = count()
    items = gather(files, lambda *_: next(numbers))
    return Tasks([_full_task(item.lines[0]) for item in items], items)


def _full_task(line: Line) -> Task:
    annotations = []
    for one in sorted(filter(is_live, line["annotations"] or ()), key=lambda a: a.get("id") or 0):
        results: dict[str, list[Result]] = {}
        for result in (r for r in one.get("result") or () if "from_name" in r and "value" in r):
            results.setdefault(result["from_name"], []).append(result)
        # Label Studio calls every imported annotation ground truth, and those took no time.
        is_truth = bool(one.get("ground_truth")) and one.get("lead_time", 0) is not None
        annotations.append(Annotation(_name(one.get("completed_by")), results, is_truth))
    return Task(line.get("id"), line["data"], annotations)


def _name(annotator: Any) -> str:
    if isinstance(annotator, dict):
        annotator = annotator.get("email") or annotator.get("id")
    return "unknown" if is_blank(annotator) else str(annotator)


def flat_tasks(frame: pd.DataFrame, files: Sequence[Table]) -> Tasks:
    """These files do not tell a task's data from its annotations, so their cells must."""
    names = [name for name in frame if name not in ("id", *RECORDS)]
    items = gather(files, lambda _, line: str(line["id"]))
    shapes = {name: _shape_in(frame[name], len(items)) for name in names}
    varied = _varied(items, names)
    free = [name for name in names if not shapes[name]]
    is_filled = (not any(map(is_blank, frame[name])) for name in free)  # unlike people's notes
    if (
        free and {*free} <= {*varied} and all(is_filled)
    ):  # an `id` of the data hides the task's, and may repeat
        items = gather(files, lambda _, line: str([line.get(name) for name in ("id", *free)]))
        varied = _varied(items, names)
    controls, notes = _controls(frame, shapes, varied, files[0].format not in DELIMITED)
    tasks = []
    for item in items:
        marks = ("annotation_id", *controls)
        lines = [line for line in item.lines if not all(is_blank(line.get(n)) for n in marks)]
        lines.sort(key=lambda line: str(line["annotation_id"]).zfill(20))
        annotations = [
            Annotation(_name(line["annotator"]), {n: flat_results(line.get(n)) for n in controls})
            for line in lines
        ]
        last = (lines or item.lines)[-1]
        data = {name: cell for name, cell in last.items() if name not in ("id", *controls)}
        tasks.append(Task(last["id"], data, annotations))
    records = tuple(name for name in frame if name in (*RECORDS, *varied) and name not in controls)
    return Tasks(tasks, items, True, records, notes)


def flat_results(cell: Any) -> list[Result]:
    return [] if is_blank(cell) else regions.from_flat(_loaded(cell))


def _loaded(cell: Any) -> Any:
    if isinstance(cell, str) and cell.startswith(("[{", '{"', "[]")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _varied(items: Sequence[Item], names: Sequence[str]) -> list[str]:
    return [n for n in names if any(len({str(a.get(n)) for a in i.lines}) > 1 for i in items)]


def _shape_in(column: pd.Series, tasks: int) -> str:
    """That of its results; "choice" for texts that recur, as choices do; or else ""."""
    cells = [cell for cell in column if not is_blank(cell)]
    for content in map(_loaded, cells):
        for value in content if isinstance(content, list) else [content]:
            if isinstance(value, dict) and (
                shape := regions.shape_of(flat_results(value)[0]["value"])
            ):
                return shape
    texts = {cell for cell in cells if isinstance(cell, str)}
    recur = len(texts) <= max(tasks / 2, _FEW)
    return "choice" if texts and recur else ""


def _controls(
    frame: pd.DataFrame, shapes: dict[str, str], varied: list[str], in_order: bool
) -> tuple[list[str], tuple[str, ...]]:
    """JSON-MIN is `in_order`: the data, the id, the controls."""
    ours = {DROP_CONTROL, *frame.get(CONTROL, ())}
    shapes = {n: shape for n, shape in shapes.items() if n in ours or not n.startswith(OURS)}
    waiting = frame["annotation_id"].map(is_blank).to_numpy(bool)
    plain = [n for n in shapes if shapes[n] == "choice" and n not in (*varied, *ours)]
    sure = [n for n in shapes if n in ours or (shapes[n] and n not in plain)]
    likely = [name for name in plain if all(map(is_blank, frame[name][waiting]))]
    place = [*frame].index("id") if in_order else 0
    if place and (late := [name for name in likely if name in frame.columns[place:]]):
        return [name for name in shapes if name in (*sure, *late)], ()
    if any(shapes[name] != "rating" for name in sure):  # a rating may just go with a choice
        return sure, ()
    if not likely[1:]:
        return sure + likely, ()
    usual = [name for name in likely if name in _USUAL_CONTROLS]
    note = (
        f"The export does not say which of {listing(likely)} was annotated, and {listing(usual)} "
        "was taken. Name any other with --label."
    )
    return (sure + usual, (note,)) if usual else ([], ())
