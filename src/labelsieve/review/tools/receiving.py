"""Reading a labelling tool's export of our tasks as people's decisions."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.paths import StrPath
from labelsieve.api.exports import label_column
from labelsieve.api.result import AuditResult, load_audit, save_record
from labelsieve.io.tables import Table
from labelsieve.io.tools import doccano
from labelsieve.io.tools.reading import read_data
from labelsieve.io.tools.regions import LISTS
from labelsieve.io.tools.studio_tasks import CONTROL, DROP_CONTROL
from labelsieve.results.answers import DROP, NewClass
from labelsieve.results.decisions import Decisions
from labelsieve.results.record import Record
from labelsieve.results.row_keys import answer_key
from labelsieve.review.tools.label_studio import LABEL
from labelsieve.review.tools.tickets import SUGGESTED, TEXT, TICKET, Tickets

_NOTES = {
    "lost": "Tasks that fit no row of this audit, or whose row has changed, were skipped",
    "unfit": "Answers that are no label of this audit were skipped",
    "split": "Rows on which no answer has a majority stay undecided",
    "untouched": "doccano exports a filled-in suggestion like an answer, so these were skipped",
    "overruled": "Answers that were read before, and have been overruled since, were skipped",
    "replaced": "Earlier decisions were replaced",
}
_CURES = {"untouched": " Export only approved examples, and pass --confirmed."}


@dataclass(frozen=True)
class Received:
    """What `read_decisions` recorded.

    Attributes:
        result: The audit, which has learned from the decisions.
        decisions: By position, a label or `DROP`.
        warnings: What was skipped, and why.
    """

    result: AuditResult
    decisions: dict[int, Any]
    warnings: tuple[str, ...]


def read_decisions(
    audit: StrPath, export: StrPath | Sequence[StrPath], *, confirmed: bool = False
) -> Received:
    """Record the answers to the tasks of `write_tasks` as people's decisions on the audit.

    Args:
        audit: The folder of the audit.
        export: The tool's export of those tasks. Any other tasks in it are passed over.
        confirmed: For doccano: the export holds only examples that someone approved, so that an
            unchanged suggestion is an answer too.

    Returns:
        The decisions, and the audit with them.

    Examples:
        >>> import json, pathlib, labelsieve
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris(as_frame=True)
        >>> iris.frame.to_csv("iris.csv", index=False)
        >>> labelsieve.audit(iris.data, iris.target).save("audit")
        >>> options = {"to": "label-studio", "queue": True, "data": "iris.csv"}
        >>> _ = labelsieve.write_tasks("audit", "tasks.json", **options)
        >>> task = json.loads(pathlib.Path("tasks.json").read_text())[0]
        >>> accepted = [task | {"annotations": task["predictions"]}]
        >>> _ = pathlib.Path("export.json").write_text(json.dumps(accepted))
        >>> len(labelsieve.read_decisions("audit", "export.json").decisions)
        1
    """
    record, table = load_audit(audit).record, read_data(export)
    if table.export is None or TICKET not in table.frame:
        raise InputError(
            f"{table.path} is no export of tasks that `labelsieve tasks` wrote. Import those into "
            "Label Studio or doccano, and export the project as JSON, JSONL or CSV."
        )
    skipped: dict[str, list[Any]] = defaultdict(list)
    answers, queued = _answers(record, table, confirmed, skipped)
    if skipped["lost"] and not answers and len(skipped) == 1:
        raise InputError(
            f"The tasks in {table.path} are not from the audit in {audit}. Name theirs."
        )
    log, decisions = Decisions(audit, record), {}
    log.adopt_saved()
    earlier = log.read().imported
    for row, cast in answers.items():
        answer, count = Counter(cast).most_common(1)[0]
        if count <= len(cast) / 2:
            skipped["split"].append(row)
        elif record.reviews.get(row, answer) == answer:
            decisions[row] = answer
        elif earlier.get(row) == answer:  # exports repeat all that went before
            skipped["overruled"].append(row)
        else:
            decisions[row] = answer
            skipped["replaced"].append(row)
    if new := {
        r: a for r, a in decisions.items() if not a == earlier.get(r) == record.reviews.get(r)
    }:
        log.record_imported(new, new.keys() - queued)
        record = save_record(load_audit(audit).record, audit)
    notes = (
        f"{note}: {len(rows):,} (row {listing(rows, 5)}).{_CURES.get(name, '')}"
        for name, note in _NOTES.items()
        if (rows := [*dict.fromkeys(skipped[name])])
    )
    return Received(AuditResult(record), decisions, tuple(notes))


def _answers(
    record: Record, table: Table, confirmed: bool, skipped: dict[str, list[Any]]
) -> tuple[dict[int, list[Any]], set[int]]:
    """By the audit's row, each annotator's last answer; and the rows that the queue offered."""
    export, frame, tickets = table.export, table.frame, Tickets(record)
    assert export is not None
    is_doccano, control = export.tool == doccano.NAME, _control(record, table)
    annotations = list(export.answers)
    if is_doccano and confirmed:  # an approved example may rightly have no label
        empty = set(range(len(frame))) - {row for row, *_ in annotations}
        annotations += [(row, "", False, {}) for row in sorted(empty)]
    cast: dict[int, dict[str, tuple[bool, Any]]] = defaultdict(dict)
    queued, prefilled = set(), set()
    for place, annotator, is_truth, cells in annotations:
        if not isinstance(ticket := frame[TICKET][place], str) or not ticket:
            continue
        if (found := tickets.redeem(ticket)) is None:
            skipped["lost"].append(place)
            continue
        row, text = found[0], str(frame[TEXT][place]) if TEXT in frame else ""
        try:
            answer = _answer(record, row, cells, control, text)
            if is_doccano and not confirmed and place not in prefilled:
                suggested = {control: json.loads(frame[SUGGESTED][place])}
                if answer == _answer(record, row, suggested, control, text):
                    prefilled.add(place)  # only the one who imported it can have that for free
                    skipped["untouched"].append(row)
                    continue
        except (KeyError, TypeError, ValueError):
            skipped["unfit"].append(row)
            continue
        if answer is not None and is_truth >= cast[row].get(annotator, (False,))[0]:
            cast[row][annotator] = is_truth, answer
        # Only changed suggestions are no random sample.
        queued |= {row} if found[1] and (confirmed or not is_doccano) else set()
    answers = {
        row: [answer for is_truth, answer in own.values() if is_truth]
        or [answer for _, answer in own.values()]
        for row, own in cast.items()
        if own
    }
    if "untouched" in skipped:
        skipped["untouched"] = [row for row in skipped["untouched"] if row not in answers]
    return answers, queued


def _control(record: Record, table: Table) -> str:
    assert table.export is not None
    shapes = table.export.shapes
    name = next((name for name in table.frame.get(CONTROL, ()) if isinstance(name, str)), LABEL)
    if name in shapes or shapes.keys() <= {DROP_CONTROL}:
        return name
    return label_column(table, record.kind)  # the project has a config of its own


def _answer(record: Record, row: int, cells: Mapping[str, Any], control: str, text: str) -> Any:
    """None for an empty annotation, where that is no label."""
    kind, cell = record.kind, cells.get(control)
    if cells.get(DROP_CONTROL):
        return DROP
    if cell is None or cell == []:
        if kind.control not in LISTS:
            return None
        cell = []
    if kind.control.startswith("choice") and not isinstance(cell, list):
        cell = [cell]
        with suppress(AttributeError):  # doccano's CSV joins several classes
            if cell[0] not in (names := kind.tool_names()) and {*cell[0].split("#")} <= {*names}:
                cell = cell[0].split("#")
    label = kind.from_tool(cell, text)
    given = record.label(row)
    if given is None or isinstance(label, NewClass):
        return label
    # The way through a tool reorders boxes, and rounds them.
    return given if answer_key(kind, label) == answer_key(kind, given) else label
