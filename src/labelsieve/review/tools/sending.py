"""Writing suspects as tasks that a labelling tool imports."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.api.result import load_audit
from labelsieve.io.storage import FILE, atomic_files, check_output, own_files
from labelsieve.io.tools import doccano, label_studio
from labelsieve.results.origin import LabelNames, find_origin
from labelsieve.results.record import Record, suspect_order
from labelsieve.results.review_log import REVIEWS
from labelsieve.results.reviewing import checked_count
from labelsieve.review.tools.label_studio import Project
from labelsieve.review.tools.suspects import Suspect, Suspects
from labelsieve.review.tools.tickets import TEXT, Tickets

_SUFFIXES = {label_studio.NAME: ".json", doccano.NAME: ".jsonl"}
_QUEUED = 100


@dataclass(frozen=True)
class Tasks:
    """What `write_tasks` wrote.

    Attributes:
        rows: The positions of the rows, in the order of their tasks.
        config: For Label Studio, the file with the labelling config.
    """

    rows: list[int]
    config: Path | None


def write_tasks(
    audit: StrPath,
    out: StrPath,
    *,
    to: str,
    rows: int | None = None,
    queue: bool = False,
    data: StrPath | None = None,
    label: LabelNames = None,
) -> Tasks:
    """Write the undecided suspects as a labelling tool's tasks, with the suggestion filled in.

    Args:
        audit: The folder of a saved audit.
        out: The file to import into the tool: .json for Label Studio, .jsonl for doccano.
        to: "label-studio" or "doccano".
        rows: The most tasks to write. By default all suspects, or 100 rows of the queue.
        queue: Take the review queue instead, whose random sample measures the noise rate.
        data: The audited file, if it has moved or the audit was saved from Python.
        label: The label column or columns of `data`, if several hold the audit's labels.

    Returns:
        The rows, and where the labelling config is.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris(as_frame=True)
        >>> iris.frame.to_csv("iris.csv", index=False)
        >>> labelsieve.audit(iris.data, iris.target).save("audit")
        >>> options = {"to": "label-studio", "queue": True, "data": "iris.csv"}
        >>> len(labelsieve.write_tasks("audit", "tasks.json", **options).rows)
        100
    """
    if to not in _SUFFIXES:
        raise InputError(f"--to must be one of {', '.join(_SUFFIXES)}; got {to!r}.")
    if (out := as_path(out)).suffix.lower() != _SUFFIXES[to]:
        raise InputError(f"{to} imports tasks from a {_SUFFIXES[to]} file. Give --out that suffix.")
    record = load_audit(audit).record
    origin = find_origin(record, data, label)
    origin.check_unchanged()
    suspects, tickets = Suspects(record, origin), Tickets(record)
    _check_fit(record, suspects, to)
    config = out.with_suffix(".xml") if to == label_studio.NAME else None
    paths = [out, config] if config else [out]
    for path in paths:
        check_output(
            path, FILE, [*origin.table.inputs, as_path(audit) / REVIEWS, *own_files(audit)]
        )
    chosen = _chosen(record, None if rows is None else checked_count(rows), queue)
    shown = (suspects.at(row, tickets.issue(row, queue)) for row in chosen)
    if config:
        project = Project(record, origin, suspects)
        lines = ",\n".join(json.dumps(project.task(one)) for one in shown)
        texts = [f"[\n{lines}\n]\n", project.config()]
    else:
        texts = ["".join(json.dumps(_example(one)) + "\n" for one in shown)]
    with atomic_files(*paths) as drafts:
        for draft, text in zip(drafts, texts, strict=True):
            draft.write_text(text, encoding="utf-8")
    return Tasks(chosen, config)


def _check_fit(record: Record, suspects: Suspects, tool: str) -> None:
    kind, has_files = record.kind, bool(suspects.images or suspects.sounds)
    if not kind.control:
        raise InputError(f"No tasks are written for {kind.task}. Use labelsieve review.")
    if not (has_files or suspects.texts or suspects.cells):
        raise InputError("The audit used no inputs, so its tasks would show nothing to label.")
    if tool == doccano.NAME and (has_files or kind.control == "number"):
        raise InputError(
            "doccano imports filled-in labels only as the classes or spans of a text. Use "
            "--to label-studio, or labelsieve review."
        )


def _chosen(record: Record, count: int | None, queue: bool) -> list[int]:
    if queue:
        rows = record.review_model.queue(_QUEUED if count is None else count, np.empty(0, int))
    else:
        order = suspect_order(record.rows)
        rows = order[(record.rows["flagged"].to_numpy(bool) & ~record.trusted)[order]].tolist()
    if not rows[:count]:
        cure = " For rows that measure the noise rate, use --queue." * (not queue)
        raise InputError(f"No suspect is waiting for a decision, so nothing was written.{cure}")
    return rows[:count]


def _example(suspect: Suspect) -> dict[str, Any]:
    """doccano shows one text, and the other fields beside it."""
    parts = suspect.texts | suspect.cells
    text = "\n".join(f"{name}: {part}" for name, part in parts.items())
    text = next(iter(parts.values())) if len(parts) == 1 and suspect.texts else text
    return {TEXT: text or " ", "label": suspect.suggestion} | suspect.notes
