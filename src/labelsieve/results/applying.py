"""Writing a copy of the data with the decisions carried out."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing, match_column, unused_name
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.data.dataset import MEDIA
from labelsieve.data.splits import find_splits, plain_split_column
from labelsieve.io.copying import copy_is_folder, folder_targets, keeps_format, write_like
from labelsieve.io.formats import split_name
from labelsieve.io.linked import with_files_written
from labelsieve.io.media import Media
from labelsieve.io.reading import read_table
from labelsieve.io.storage import FILE, atomic_file, atomic_files, check_output, own_files
from labelsieve.io.tables import Table
from labelsieve.io.writing import write_results
from labelsieve.results.answers import DROP
from labelsieve.results.decisions import Decisions, aside_notes
from labelsieve.results.origin import LabelNames, Origin, find_origin
from labelsieve.results.record import Record
from labelsieve.results.review_log import REVIEWS
from labelsieve.results.row_keys import (
    NO_ROW,
    answer_key,
    audit_keys,
    label_keys,
    match_rows,
    role_columns,
    table_keys,
)
from labelsieve.results.vote_log import VOTES

REVIEW, SUGGESTION, FLAG = "review", "suggestion", "flag"  # the grounds for a change
_COLUMNS = ["row", "id", "given", "new", "change", "by"]
_AGAIN = "Run the audit again into the same folder; decisions are kept for the rows that it knows."

Plan = dict[int, tuple[Any, str]]  # by row: a label or DROP, and the grounds


@dataclass(frozen=True)
class Applied:
    """What `apply` did.

    Attributes:
        changes: A line for each row that was changed, as written to `changes_path`.
        changes_path: The list of changes, beside the copy.
        rows: The number of rows in the copy.
        warnings: What the copy could not keep, and decisions that were set aside.
    """

    changes: pd.DataFrame
    changes_path: Path
    rows: int
    warnings: tuple[str, ...]


def write_corrected(
    record: Record,
    audit: StrPath,
    out: StrPath,
    accept_above: float | None,
    drop_flagged: bool,
    data: StrPath | None,
    label: LabelNames,
) -> Applied:
    """`record` is the audit in the folder `audit`. `labelsieve.apply` describes the rest."""
    if accept_above is not None and not 0 <= accept_above <= 1:
        raise InputError(f"--accept-above is a probability from 0 to 1; got {accept_above}.")
    out, origin = as_path(out), find_origin(record, data, label)
    implied = not origin.label_columns and record.kind.implied(origin.table.frame) is not None
    table, names = (origin.table, [*origin.table.frame]) if implied else _with_label_column(origin)
    changes_path = _check_outputs(out, table, as_path(audit), record)

    warnings = aside_notes(Decisions(audit, record).read())
    blank = _blank(record, origin) & (not implied)
    if record.kind.holds_images and blank[record.codes >= 0].any():  # files that it names changed
        origin, blank = replace(origin, changed=True), np.zeros_like(blank)
    plan = _plan(record, accept_above, drop_flagged, blank)
    rows = _current_rows(record, origin, plan, warnings)
    rows = _sparing_test_rows(record, origin, plan, rows, warnings)
    labels = {now: plan[row][0] for row, now in rows.items() if plan[row][0] is not DROP}
    drop = {now for now in rows.values() if now not in labels}
    if len(drop) == len(table.frame):
        raise InputError("Every row would be dropped. Undo some decisions first.")

    kind, cells, ids = record.kind.at(table.root), table.frame[names], _current_ids(record, origin)
    written = with_files_written(
        kind.write(labels, kind.with_context(table.frame, names)), table, out
    )
    given, new = cells.iloc[:, 0].to_numpy(object), written.get(names[0], {})
    if len(names) > 1:  # no one cell holds the label
        given = {now: record.labels.given[row] for row, now in rows.items()}
        new = {now: kind.shaped(label) for now, label in labels.items()}
    lines = [
        (
            now,
            ids[now],
            *map(kind.in_lists, (given[now], new.get(now))),
            _what(now in drop),
            plan[row][1],
        )
        for row, now in sorted(rows.items(), key=lambda pair: pair[1])
    ]
    changes = pd.DataFrame(lines, columns=_COLUMNS, dtype=object).astype({"row": int})
    if not origin.label_columns and not implied:
        voted = {row: record.label(row) for row in np.flatnonzero(record.codes >= 0).tolist()}
        written = {names[0]: {r: name for r, name in (voted | new).items() if r not in drop}}
        others = "got the annotators' majority" if voted else "stay without one"
        warnings.append(f"The data had no labels. Undecided rows {others}.")
    if table.format == "folder":
        targets = folder_targets(table, written[names[0]], drop)
        changes["new_id"] = [None if r in drop else targets[r].as_posix() for r in changes["row"]]
    if table.format == "folder" and out.exists():  # as after a run that was killed at its end
        if not _holds_copy(out, table, targets):
            raise InputError(f"{out} already exists. Name a new folder for the copy.")
        with atomic_file(changes_path) as listed:
            write_results(changes, listed)
    else:
        with atomic_files(out, changes_path) as (draft, listed):
            warnings += write_like(table, draft, written, drop)
            write_results(changes, listed)
    warnings += _losses(origin, out)
    return Applied(changes, changes_path, len(table.frame) - len(drop), tuple(warnings))


def _with_label_column(origin: Origin) -> tuple[Table, list[str]]:
    table = origin.table
    if origin.label_columns:
        return table, origin.label_columns
    column = unused_name("label", table.frame)
    form = "folder" if table.format == "folder" else ""  # a wider table is written afresh
    return replace(table, frame=table.frame.assign(**{column: None}), format=form), [column]


def _blank(record: Record, origin: Origin) -> np.ndarray:
    """The rows whose label is not in the file, even if annotators gave the audit one."""
    kind, names = record.kind.at(origin.table.root), origin.label_columns
    if origin.changed or not names:
        return np.full(len(record.codes), not names)
    cells = kind.cells(origin.table.frame[names], "--label")
    return label_keys(kind, cells) != label_keys(kind, record.labels.given)


def _what(dropped: bool) -> str:
    return "dropped" if dropped else "relabelled"


def _current_ids(record: Record, origin: Origin) -> np.ndarray:
    if not origin.changed:
        return record.ids
    frame = origin.table.frame
    return frame[[*role_columns(record, "id", frame), "id"][0]].to_numpy(object)


def _holds_copy(out: Path, table: Table, targets: dict[int, Path]) -> bool:
    names = [target.as_posix() for target in targets.values()]
    try:
        if read_table(out).frame["id"].tolist() != sorted(names):
            return False
    except InputError:
        return False
    copies, originals = Media(names, out), Media(table.frame["id"], table.root)
    return all(copies.digest(i) == originals.digest(row) for i, row in enumerate(targets))


def _check_outputs(out: Path, table: Table, audit: Path, record: Record) -> Path:
    is_folder = copy_is_folder(table, out)
    votes = record.source["options"].get("annotations") if record.source else None
    inputs = [*table.inputs, votes, audit / REVIEWS, audit / VOTES, *own_files(audit)]
    if is_folder and out.exists() and (table.format != "folder" or not out.is_dir()):
        raise InputError(f"{out} already exists. Name a new folder for the copy.")
    check_output(out / "image" if is_folder and out.is_dir() else out, FILE, inputs)
    keeps_format(table, out)  # refuses a suffix that cannot be written
    changes_path = out.with_name(f"{out.name if is_folder else split_name(out)[0]}.changes.csv")
    check_output(changes_path, FILE, inputs)
    return changes_path


def _plan(
    record: Record, accept_above: float | None, drop_flagged: bool, blank: np.ndarray
) -> Plan:
    plan: Plan = {}
    undecided = (record.codes >= 0) & ~record.trusted
    if drop_flagged:
        flagged = np.flatnonzero(undecided & record.rows["flagged"].to_numpy(bool))
        plan |= dict.fromkeys(flagged.tolist(), (DROP, FLAG))
    if accept_above is not None:
        likely = record.rows["error_probability"].to_numpy() > accept_above
        rows = np.flatnonzero(undecided & likely)
        for row, cell in zip(rows.tolist(), record.rows["suggested"].iloc[rows], strict=True):
            if (label := record.kind.parse(cell)) != record.label(row):
                plan[row] = (label, SUGGESTION)
    for row, answer in record.reviews.items():
        if answer != record.label(row) or blank[row]:
            plan[row] = (answer, REVIEW)
    return plan


def _sparing_test_rows(
    record: Record, origin: Origin, plan: Plan, rows: dict[int, int], warnings: list[str]
) -> dict[int, int]:
    """Changing them on a model's word would flatter every later score.

    The data is asked as well as the audit, which may not have been shown the splits.
    """
    table, options = origin.table, record.source["options"] if record.source else {}
    then, now = np.zeros(len(record.codes), bool), np.zeros(len(table.frame), bool)
    if record.by_split:
        then = record.by_split.test_rows
    if record.by_split or not options.get("split"):  # else it was told that there are none
        taken = [*origin.label_columns, *options.get("keep", ())]
        column = match_column(options.get("split") or "", list(table.frame))
        splits = find_splits(
            table.frame, column or plain_split_column(table.frame, taken), table.splits
        )
        now = splits.test_rows if splits else now
    kept = {r: at for r, at in rows.items() if plan[r][1] == REVIEW or not (then[r] or now[at])}
    if spared := len(rows) - len(kept):
        warnings.append(
            f"Suspect test rows left as they are: {spared:,}. Only a person's decision changes or "
            "drops a test row; make those with labelsieve review."
        )
    return kept


def _current_rows(
    record: Record, origin: Origin, plan: Plan, warnings: list[str]
) -> dict[int, int]:
    """Where each row that is to change lies in the data as it is now."""
    if not origin.changed:
        return {row: row for row in plan}
    path, then, now = origin.table.path, audit_keys(record), table_keys(origin.table, record)
    changed = f"{path} has changed since the audit"
    if origin.table.format != "folder" and then.id_kind == "none":
        raise InputError(f"{changed}, which had no --id to match its rows by. {_AGAIN}")
    if record.source and record.source["options"].get("annotations"):
        raise InputError(f"{changed}, whose annotations name rows by position. {_AGAIN}")
    positions = match_rows(then, now)
    # A row is in doubt, and not merely gone, if its id now names a row that is no other's match.
    present = np.isin(then.ids, np.delete(now.ids, positions[positions != NO_ROW]))
    if (positions == NO_ROW).all():
        raise InputError(f"{changed}, and none of its rows can be matched safely. {_AGAIN}")
    rows, doubtful, gone = {}, [], 0
    for row, (answer, grounds) in plan.items():
        position = int(positions[row])
        label = None if position == NO_ROW else now.labels[position]
        same_cells = now.contents[position] == then.contents[row]
        if label == then.labels[row] and (grounds == REVIEW or same_cells):
            rows[row] = position
        elif answer is not DROP and label == answer_key(record.kind, answer):
            continue  # already corrected
        elif grounds == REVIEW and (present[row] or position != NO_ROW):
            doubtful.append(row)
        else:
            gone += 1
    if doubtful:
        raise InputError(
            f"{changed}. These decided rows cannot be matched safely, or have another label by "
            f"now: {listing(record.ids[doubtful], 5)}. {_AGAIN}"
        )
    warnings.append(f"{changed}; rows were matched by their ids and contents.")
    if gone:
        warnings.append(f"Changes left out, as their rows have gone or been edited: {gone:,}.")
    return rows


def _losses(origin: Origin, out: Path) -> list[str]:
    """What the copy cannot keep."""
    table = origin.table
    notes: list[str] = []
    if table.format == "folder" or (
        table.layout and not table.parts and copy_is_folder(table, out)
    ):
        return notes
    if table.format == "excel" and not (origin.label_columns and keeps_format(table, out)):
        notes.append("The copy holds the values of the audited sheet, and nothing else.")
    for name in (name for name, use in origin.uses.items() if use in MEDIA):
        first = table.frame.get(name, pd.Series()).dropna().head(1)
        home = out if copy_is_folder(table, out) else out.parent
        here, there = (Media(first, root.resolve()) for root in (table.root, home))
        if len(first) and here.path(0) != there.path(0):
            notes.append(
                f"The {origin.uses[name]} paths in {name!r} are still relative to {table.root}."
            )
    return notes
