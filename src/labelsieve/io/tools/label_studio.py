"""Label Studio's exports: JSON with a line for each task, JSON-MIN and CSV for each annotation."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve.io.boxes import image_size
from labelsieve.io.formats import DELIMITED
from labelsieve.io.tables import Export, Table
from labelsieve.io.tools import regions
from labelsieve.io.tools.media import with_local_files
from labelsieve.io.tools.merging import (
    OURS,
    ExportCopier,
    Item,
    Line,
    agreed,
    frame_of,
    gather,
    is_blank,
)
from labelsieve.io.tools.regions import Context, Result

NAME = "label-studio"
SIZE = OURS + "size"  # of an image that went out smaller than it is
CONTROL, DROP_CONTROL = OURS + "control", OURS + "drop"  # a field that names ours; the other one
_ALWAYS = ("id", "annotator", "annotation_id")
_RECORDS = (*_ALWAYS[1:], "created_at", "updated_at", "lead_time", "agreement", "history")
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


def read(table: Table, files: Sequence[Table]) -> Table | None:
    """`table` is the `files` as they are."""
    frame = table.frame
    is_full = {"data", "annotations"} <= {*frame} and isinstance(frame["data"].iloc[0], dict)
    if not is_full and not {*_ALWAYS, "lead_time"} <= {*frame}:
        return None
    try:
        if not is_full:
            return _merged(table, files, *_flat_tasks(frame, files))
        numbers = count()
        items = gather(files, lambda *_: next(numbers))
        if not any("result" in one for item in items for one in item.lines[0]["annotations"] or ()):
            if "project" not in frame:
                return None
            raise InputError(
                f"No task in {table.path} is annotated. Export it again once some are."
            )
        return _merged(table, files, items, [_full_task(item.lines[0]) for item in items], None)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"{table.path} is not a whole export of Label Studio ({error!r}). Export it again."
        ) from error


def _is_live(annotation: Line) -> bool:
    return not (annotation.get("was_cancelled") or annotation.get("skipped"))


def _full_task(line: Line) -> Task:
    annotations = []
    for one in sorted(filter(_is_live, line["annotations"] or ()), key=lambda a: a.get("id") or 0):
        results: dict[str, list[Result]] = {}
        for result in (r for r in one.get("result") or () if "from_name" in r and "value" in r):
            results.setdefault(result["from_name"], []).append(result)
        annotator = _name(one.get("completed_by"))
        annotations.append(Annotation(annotator, results, bool(one.get("ground_truth"))))
    return Task(line.get("id"), line["data"], annotations)


def _name(annotator: Any) -> str:
    if isinstance(annotator, dict):
        annotator = annotator.get("email") or annotator.get("id")
    return "unknown" if is_blank(annotator) else str(annotator)


def _flat_tasks(
    frame: pd.DataFrame, files: Sequence[Table]
) -> tuple[list[Item], list[Task], list[str]]:
    """Also returns the other columns that annotators filled in, such as their notes."""
    names = [name for name in frame if name not in ("id", *_RECORDS)]
    items = gather(files, lambda _, line: str(line["id"]))
    varied = [n for n in names if any(len({str(a.get(n)) for a in i.lines}) > 1 for i in items)]
    if len(varied) == len(names):  # in CSV, an `id` of the data hides the task's
        numbers = count()
        items, varied = gather(files, lambda *_: next(numbers)), []
    controls = _flat_controls(frame, names, varied, files)
    tasks = []
    for item in items:
        lines = [line for line in item.lines if _is_annotation(line, controls)]
        lines.sort(key=lambda line: str(line["annotation_id"]).zfill(20))
        annotations = [
            Annotation(_name(line["annotator"]), {n: _results(line.get(n)) for n in controls})
            for line in lines
        ]
        last = (lines or item.lines)[-1]
        data = {name: cell for name, cell in last.items() if name not in ("id", *controls)}
        tasks.append(Task(last["id"], data, annotations))
    return items, tasks, [name for name in varied if name not in controls]


def _is_annotation(line: Line, controls: Sequence[str]) -> bool:
    return not all(is_blank(line.get(name)) for name in ("annotation_id", *controls))


def _loaded(cell: Any) -> Any:
    if isinstance(cell, str) and cell.startswith(("[{", '{"', "[]")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _results(cell: Any) -> list[Result]:
    return [] if is_blank(cell) else regions.from_flat(_loaded(cell))


def _holds_results(cell: Any) -> bool:
    values = content if isinstance(content := _loaded(cell), list) else [content]
    return any(isinstance(v, dict) and regions.shape_of(_results(v)[0]["value"]) for v in values)


def _flat_controls(
    frame: pd.DataFrame, names: list[str], varied: list[str], files: Sequence[Table]
) -> list[str]:
    """These files do not tell the task's data from its annotations, so their cells must."""
    waiting = frame["annotation_id"].map(is_blank).to_numpy(bool)
    ours = {DROP_CONTROL, *frame.get(CONTROL, ())}
    controls, likely = [name for name in names if name in ours], []
    for name in (name for name in names if name not in ours and not name.startswith(OURS)):
        cells = [cell for cell in frame[name] if not is_blank(cell)]
        texts = {cell for cell in cells if isinstance(cell, str)}
        wrapped = any(map(_holds_results, cells))
        recur = 0 < len(texts) <= max(len(cells) / 2, _FEW)
        if wrapped or (name in varied and recur):
            controls.append(name)
        elif recur and len(texts) < len(cells):
            likely += [name] * all(map(is_blank, frame[name][waiting]))
    if files[0].format not in DELIMITED and (place := [*frame].index("id")):
        after_the_data = [name for name in likely if name in frame.columns[place:]]
        if after_the_data:
            return [name for name in names if name in controls or name in after_the_data]
    usual = [name for name in likely if name in _USUAL_CONTROLS]
    return controls or usual or likely * (len(likely) == 1)


def _shapes(tasks: Sequence[Task]) -> tuple[dict[str, str], dict[str, Result]]:
    """Of the controls that a task can read: their shapes, and one result of each."""
    counts: dict[str, Counter[str]] = {}
    models: dict[tuple[str, str], Result] = {}
    several = set()
    for annotation in (one for task in tasks for one in task.annotations):
        for name, results in annotation.results.items():
            for one in results:
                if shape := regions.shape_of(one["value"]):
                    counts.setdefault(name, Counter())[shape] += 1
                    models.setdefault((name, shape), one)
            if name in counts and "choices" in counts[name]:
                several |= {name} if regions.read_cell(results, "choices")[1:] else set()
    shapes = {name: found.most_common(1)[0][0] for name, found in counts.items()}
    single = {name: "choice" for name in shapes.keys() - several if shapes[name] == "choices"}
    return shapes | single, {name: models[name, shape] for name, shape in shapes.items()}


def _merged(
    table: Table,
    files: Sequence[Table],
    items: list[Item],
    tasks: list[Task],
    flat: list[str] | None,
) -> Table:
    shapes, models = _shapes(tasks)
    data = frame_of([task.data for task in tasks])
    # An imported file's own id and label lie in the data, beside the task's.
    clashes = {name: f"data.{name}" for name in data if name == "id" or name in shapes}
    data, media = with_local_files(data.rename(columns=clashes), table.root)
    rows, answers = [], []

    def size(row: int) -> regions.Size | None:
        results = (r for a in tasks[row].annotations for own in a.results.values() for r in own)
        if sent := tasks[row].data.get(SIZE):
            return int(sent.partition("x")[0]), int(sent.partition("x")[2])
        files = (image_size(table.root / str(data[name][row])) for name in media)
        return regions.size_in(results) or next(filter(None, files), None)

    for row, task in enumerate(tasks):
        extent = size(row) if "boxes" in shapes.values() else None
        own = [
            {n: regions.read_cell(one.results.get(n, ()), s, extent) for n, s in shapes.items()}
            for one in task.annotations
        ]
        truths = [cells for cells, one in zip(own, task.annotations, strict=True) if one.is_truth]
        rows.append({n: agreed((c[n] for c in truths or own), s) for n, s in shapes.items()})
        for cells, one in zip(own, task.annotations, strict=True):
            answers.append((row, one.annotator, one.is_truth, cells))

    def rewritten(row: int, old: list[Result], name: str, cell: Any) -> list[Result]:
        texts = (text for text in tasks[row].data.values() if isinstance(text, str))
        context = Context(max(texts, key=len, default=""), size(row))
        return regions.write_cell(cell, shapes[name], old, models[name], context)

    def edit(row: int, lines: list[Line], name: str, cell: Any) -> list[Line]:
        if name not in shapes:  # --label named a field of the data
            key = {new: old for old, new in clashes.items()}.get(name, name)
            return [
                {key: cell} if flat is not None else {"data": one["data"] | {key: cell}}
                for one in lines
            ]
        if flat is not None:
            new = [
                regions.to_flat(rewritten(row, _results(one.get(name)), name, cell))
                for one in lines
            ]
            as_text = files[0].format in DELIMITED
            return [
                {
                    name: json.dumps(c, ensure_ascii=False)
                    if as_text and not isinstance(c, str)
                    else c
                }
                for c in new
            ]
        annotations = [*(lines[0]["annotations"] or ())]
        annotations += [{"result": []}] * (not any(map(_is_live, annotations)))
        for place, one in enumerate(annotations):
            if _is_live(one):
                old = [r for r in one.get("result") or () if r.get("from_name") == name]
                new = _replaced(one.get("result") or [], old, rewritten(row, old, name, cell))
                annotations[place] = one | {"result": new}
        return [{"annotations": annotations}]

    ids = frame_of([{"id": row if task.id is None else task.id} for row, task in enumerate(tasks)])
    frame = pd.concat([ids, data, frame_of(rows)], axis=1)
    unused = [name for name in frame if name.startswith(OURS)]
    unused += [clashes[name] for name in shapes if name in clashes]
    unused += [name for name in (*_RECORDS, *(flat or ())) if name in frame and flat is not None]
    records = _RECORDS if flat is not None else ()
    export = Export(
        NAME,
        shapes,
        answers,
        tuple(unused),
        [{k: cell for k, cell in task.data.items() if k not in records} for task in tasks],
        {name: one["to_name"] for name, one in models.items() if "to_name" in one},
    )
    notes = [
        f"The files in column {name!r} were not found, and nothing is downloaded. Put them beside "
        "the export, or in its folder images or audio."
        for name in media
        if not any(os.path.isfile(table.root / str(cell)) for cell in data[name].dropna().head(20))  # noqa: PTH113
    ]
    copier = ExportCopier(files, items, edit)
    warnings = (*table.warnings, *notes)
    return replace(table, frame=frame, format=NAME, warnings=warnings, layout=copier, export=export)


def _replaced(results: list[Result], old: list[Result], new: list[Result]) -> list[Result]:
    """A region that goes takes its relations and its own choices with it."""
    gone = {one.get("id") for one in old} - {one.get("id") for one in new} - {None}
    place = results.index(old[0]) if old else len(results)
    rest = [*results[:place], *new, *(one for one in results[place:] if one not in old)]
    return [one for one in rest if gone.isdisjoint(map(one.get, ("id", "from_id", "to_id")))]
