"""Label Studio's exports as tables, and their copies with other labels."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve.io.boxes import image_size
from labelsieve.io.formats import DELIMITED
from labelsieve.io.tables import Export, Table
from labelsieve.io.tools import regions
from labelsieve.io.tools.media import with_local_files
from labelsieve.io.tools.merging import OURS, ExportCopier, Line, agreed, frame_of
from labelsieve.io.tools.regions import Context, Result
from labelsieve.io.tools.studio_tasks import (
    Task,
    Tasks,
    flat_results,
    flat_tasks,
    full_tasks,
    is_live,
)

NAME = "label-studio"
SIZE = OURS + "size"  # of an image that went out smaller than it is
_SAMPLE = 20


def read(table: Table, files: Sequence[Table]) -> Table | None:
    """`table` is the `files` as they are."""
    frame, names = table.frame, {*table.frame}
    try:
        if {"data", "annotations"} <= names and isinstance(frame["data"].iloc[0], dict):
            lists = (cell for cell in frame["annotations"] if isinstance(cell, list))
            if any("result" in one for annotations in lists for one in annotations):
                return _Project(full_tasks(files), table.root, False).table(table, files)
            if "project" in names:
                raise InputError(f"No task in {table.path} is annotated. Export it once some are.")
        elif {"id", "annotator", "annotation_id"} <= names and names & {"lead_time", "created_at"}:
            as_text = table.format in DELIMITED
            return _Project(flat_tasks(frame, files), table.root, as_text).table(table, files)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"{table.path} is not a whole export of Label Studio ({error!r}). Export it again."
        ) from error
    return None


class _Project:
    def __init__(self, tasks: Tasks, root: Path, as_text: bool) -> None:
        self._tasks, self._root, self._as_text = tasks, root, as_text
        self._shapes, self._models = _shapes(tasks.all)
        data = frame_of([task.data for task in tasks.all])
        # An imported file's own id and label lie in the data, beside the task's.
        self._renamed = {n: f"data.{n}" for n in data if n == "id" or n in self._shapes}
        self._data, self._media = with_local_files(data.rename(columns=self._renamed), root)

    def table(self, table: Table, files: Sequence[Table]) -> Table:
        tasks, shapes = self._tasks, self._shapes
        labels, answers = [], []
        for row, task in enumerate(tasks.all):
            size, every, truths = self._size(row), [], []
            for one in task.annotations:
                results = one.results
                cells = {n: regions.read_cell(results.get(n, ()), shapes[n], size) for n in shapes}
                answers.append((row, one.annotator, one.is_truth, cells))
                every.append(cells)
                truths += [cells] * one.is_truth
            labels.append({n: agreed((c[n] for c in truths or every), shapes[n]) for n in shapes})
        ids = [{"id": row if task.id is None else task.id} for row, task in enumerate(tasks.all)]
        frame = pd.concat([frame_of(ids), self._data, frame_of(labels)], axis=1)
        stale = (self._renamed[name] for name in shapes if name in self._renamed)
        export = Export(
            NAME,
            shapes,
            answers,
            (*(name for name in frame if name.startswith(OURS)), *stale, *tasks.records),
            [{k: v for k, v in task.data.items() if k not in tasks.records} for task in tasks.all],
            {name: one["to_name"] for name, one in self._models.items() if "to_name" in one},
        )
        notes = (*table.warnings, *tasks.notes, *self._absent_files())
        copier = ExportCopier(files, tasks.items, self._edit)
        return replace(
            table, frame=frame, format=NAME, warnings=notes, layout=copier, export=export
        )

    def _absent_files(self) -> list[str]:
        samples = {name: self._data[name].dropna().head(_SAMPLE) for name in self._media}
        return [
            f"The files in column {name!r} were not found, and nothing is downloaded. Put them "
            "beside the export, or in its folder images or audio."
            for name, cells in samples.items()
            if not any(os.path.isfile(self._root / str(cell)) for cell in cells)  # noqa: PTH113
        ]

    def _size(self, row: int) -> regions.Size | None:
        """Rectangles are in percent, so they also fit an image that was resized since."""
        if "rectangles" not in self._shapes.values():
            return None
        task = self._tasks.all[row]
        if sent := task.data.get(SIZE):
            return int(sent.partition("x")[0]), int(sent.partition("x")[2])
        sizes = (image_size(self._root / str(self._data[name][row])) for name in self._media)
        results = (r for one in task.annotations for own in one.results.values() for r in own)
        return next(filter(None, sizes), None) or regions.size_in(results)

    def _edit(self, row: int, lines: list[Line], name: str, cell: Any) -> list[Line]:
        if name not in self._shapes:  # --label named a field of the data
            if self._tasks.is_flat:
                return [{name: cell} for _ in lines]
            key = {new: old for old, new in self._renamed.items()}.get(name, name)
            return [{"data": lines[0]["data"] | {key: cell}}]
        data, aside = self._tasks.all[row].data, self._tasks.records
        texts = (text for key, text in data.items() if isinstance(text, str) and key not in aside)
        context = Context(max(texts, key=len, default=""), self._size(row))

        def rewritten(old: list[Result]) -> list[Result]:
            return regions.write_cell(cell, self._shapes[name], old, self._models[name], context)

        if self._tasks.is_flat:
            cells = (regions.to_flat(rewritten(flat_results(line.get(name)))) for line in lines)
            return [{name: _as_text(new) if self._as_text else new} for new in cells]
        annotations = [*(lines[0]["annotations"] or ())]
        annotations += [{"result": []}] * (not any(map(is_live, annotations)))
        for place, one in enumerate(annotations):
            if is_live(one):
                results = one.get("result") or []
                old = [result for result in results if result.get("from_name") == name]
                annotations[place] = one | {"result": _replaced(results, old, rewritten(old))}
        return [{"annotations": annotations}]


def _as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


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


def _replaced(results: list[Result], old: list[Result], new: list[Result]) -> list[Result]:
    """A region that goes takes its relations and its own choices with it."""
    gone = {one.get("id") for one in old} - {one.get("id") for one in new} - {None}
    place = results.index(old[0]) if old else len(results)
    rest = [*results[:place], *new, *(one for one in results[place:] if one not in old)]
    return [one for one in rest if gone.isdisjoint(map(one.get, ("id", "from_id", "to_id")))]
