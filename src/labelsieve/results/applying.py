"""Writing a copy of the data with the decisions carried out."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, find_column, listing
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.data import Kind
from labelsieve.data.choices import single_choices, wrapped_like
from labelsieve.io.copying import copy_is_folder, folder_targets, keeps_format, write_like
from labelsieve.io.formats import split_name
from labelsieve.io.images import Images
from labelsieve.io.reading import read_table
from labelsieve.io.storage import FILE, atomic_file, atomic_files, check_output, own_files
from labelsieve.io.tables import Table
from labelsieve.io.writing import write_results
from labelsieve.results.answers import DROP, label_of
from labelsieve.results.decisions import Decisions, aside_notes
from labelsieve.results.origin import Origin, find_origin
from labelsieve.results.record import AuditResult
from labelsieve.results.review_log import REVIEWS
from labelsieve.results.reviewing import class_codes
from labelsieve.results.row_keys import (
    NO_ROW,
    audit_keys,
    label_keys,
    match_rows,
    role_column,
    table_keys,
)
from labelsieve.results.store import load_audit

REVIEW, SUGGESTION, FLAG = "review", "suggestion", "flag"  # the grounds for a change
_COLUMNS = ["row", "id", "given", "new", "change", "by"]
_AGAIN = "Run the audit again into the same folder; decisions are kept for the rows that it knows."

Plan = dict[int, tuple[Any, str]]  # by row: a class or DROP, and the grounds


@dataclass(frozen=True)
class Applied:
    changes: pd.DataFrame  # as written to `changes_path`
    changes_path: Path
    rows: int  # in the copy
    warnings: tuple[str, ...]


def apply(
    audit: StrPath,
    out: StrPath,
    *,
    accept_above: float | None = None,
    drop_flagged: bool = False,
    data: StrPath | None = None,
    label: str | None = None,
) -> Applied:
    """Write the audited data to `out` with people's decisions, and a list of changes beside it.

    Among rows that nobody decided, those whose error probability exceeds `accept_above` take the
    suggested label, and `drop_flagged` leaves out the other flagged ones. `data` names the file
    or image folder if it has moved, or if the audit was saved from Python.
    """
    if accept_above is not None and not 0 <= accept_above <= 1:
        raise InputError(f"--accept-above is a probability from 0 to 1; got {accept_above}.")
    result, out = load_audit(audit), as_path(out)
    origin = find_origin(result, data, label)
    table, column = _with_label_column(origin)
    changes_path = _check_outputs(out, table, as_path(audit), result)

    warnings = aside_notes(Decisions(audit, result).read())
    plan = _plan(result, accept_above, drop_flagged, _blank(result, origin))
    rows = _current_rows(result, origin, plan, warnings)
    spell = _spellings(result, table.frame[column])
    labels = {now: spell[plan[row][0]] for row, now in rows.items() if plan[row][0] is not DROP}
    drop = {now for now in rows.values() if now not in labels}
    if len(drop) == len(table.frame):
        raise InputError("Every row would be dropped. Undo some decisions first.")

    given, ids = table.frame[column].to_numpy(object), _current_ids(result, origin)
    records = [
        (now, ids[now], given[now], labels.get(now), _what(now in drop), plan[row][1])
        for row, now in sorted(rows.items(), key=lambda pair: pair[1])
    ]
    changes = pd.DataFrame(records, columns=_COLUMNS, dtype=object).astype({"row": int})
    if not origin.label_column:
        voted = {row: result.classes[k] for row, k in enumerate(result.codes.tolist()) if k >= 0}
        labels = {row: name for row, name in (voted | labels).items() if row not in drop}
        warnings.append("The data had no labels. Undecided rows got the annotators' majority.")
    if table.format == "folder":
        targets = folder_targets(table, labels, drop)
        changes["new_id"] = [None if r in drop else targets[r].as_posix() for r in changes["row"]]
    if table.format == "folder" and out.exists():  # as after a run that was killed at its end
        if not _holds_copy(out, table, targets):
            raise InputError(f"{out} already exists. Name a new folder for the copy of the images.")
        with atomic_file(changes_path) as listed:
            write_results(changes, listed)
    else:
        with atomic_files(out, changes_path) as (draft, listed):
            warnings += write_like(table, draft, {column: labels}, drop=drop)
            write_results(changes, listed)
    warnings += _losses(origin, out)
    return Applied(changes, changes_path, len(table.frame) - len(drop), tuple(warnings))


def _with_label_column(origin: Origin) -> tuple[Table, str]:
    table, column = origin.table, origin.label_column or "label"
    if origin.label_column:
        return table, column
    while column in table.frame:
        column += "_"
    form = "folder" if table.format == "folder" else ""  # a wider table is written afresh
    return replace(table, frame=table.frame.assign(**{column: None}), format=form), column


def _blank(result: AuditResult, origin: Origin) -> np.ndarray:
    """The rows whose label is not in the file, even if annotators gave the audit one."""
    if origin.changed or not origin.label_column:
        return np.full(len(result.codes), not origin.label_column)
    cells = single_choices(origin.table.frame[origin.label_column], result.classes)
    return label_keys(cells) != label_keys(result.rows["given"])


def _what(dropped: bool) -> str:
    return "dropped" if dropped else "relabelled"


def _current_ids(result: AuditResult, origin: Origin) -> np.ndarray:
    if not origin.changed:
        return result.ids
    frame = origin.table.frame
    return frame[find_column(role_column(result, "id") or "id", frame, "--id")].to_numpy(object)


def _holds_copy(out: Path, table: Table, targets: dict[int, Path]) -> bool:
    names = [target.as_posix() for target in targets.values()]
    try:
        if read_table(out).frame["id"].tolist() != sorted(names):
            return False
    except InputError:
        return False
    copies, originals = Images(names, out), Images(table.frame["id"], table.root)
    return all(copies.digest(i) == originals.digest(row) for i, row in enumerate(targets))


def _check_outputs(out: Path, table: Table, audit: Path, result: AuditResult) -> Path:
    is_folder = copy_is_folder(table, out)
    votes = result.source["options"].get("annotations") if result.source else None
    inputs = [*table.inputs, votes, audit / REVIEWS, *own_files(audit)]
    if is_folder and out.exists() and (table.parts or not out.is_dir()):
        raise InputError(f"{out} already exists. Name a new folder for the copy.")
    check_output(out / "image" if is_folder and out.is_dir() else out, FILE, inputs)
    keeps_format(table, out)  # refuses a suffix that cannot be written
    changes_path = out.with_name(f"{out.name if is_folder else split_name(out)[0]}.changes.csv")
    check_output(changes_path, FILE, inputs)
    return changes_path


def _plan(
    result: AuditResult, accept_above: float | None, drop_flagged: bool, blank: np.ndarray
) -> Plan:
    plan: Plan = {}
    undecided = (result.codes >= 0) & ~result.trusted
    if drop_flagged:
        flagged = np.flatnonzero(undecided & result.rows["flagged"].to_numpy(bool))
        plan |= dict.fromkeys(flagged.tolist(), (DROP, FLAG))
    if accept_above is not None:
        likely = result.rows["error_probability"].to_numpy() > accept_above
        rows = np.flatnonzero(undecided & likely)
        codes = class_codes(result, result.rows["suggested"].to_numpy(object)[rows])
        for row, code in zip(rows.tolist(), codes, strict=True):
            if code >= 0 and code != result.codes[row]:
                plan[row] = (result.classes[code], SUGGESTION)
    codes = class_codes(result, result.reviews.values())
    for (row, answer), code in zip(result.reviews.items(), codes, strict=True):
        if code < 0 or code != result.codes[row] or blank[row]:
            plan[row] = (answer if answer is DROP else label_of(answer), REVIEW)
    return plan


def _current_rows(
    result: AuditResult, origin: Origin, plan: Plan, warnings: list[str]
) -> dict[int, int]:
    """Where each row that is to change lies in the data as it is now."""
    if not origin.changed:
        return {row: row for row in plan}
    path, then, now = origin.table.path, audit_keys(result), table_keys(origin.table, result)
    changed = f"{path} has changed since the audit"
    if origin.table.format != "folder" and then.id_kind == "none":
        raise InputError(f"{changed}, which had no --id to match its rows by. {_AGAIN}")
    if result.source and result.source["options"].get("annotations"):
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
        elif answer is not DROP and label == label_keys([answer])[0]:
            continue  # already corrected
        elif grounds == REVIEW and (present[row] or position != NO_ROW):
            doubtful.append(row)
        else:
            gone += 1
    if doubtful:
        raise InputError(
            f"{changed}. These decided rows cannot be matched safely, or have another label by "
            f"now: {listing(result.ids[doubtful], 5)}. {_AGAIN}"
        )
    warnings.append(f"{changed}; rows were matched by their ids and contents.")
    if gone:
        warnings.append(f"Changes left out, as their rows have gone or been edited: {gone:,}.")
    return rows


def _spellings(result: AuditResult, cells: pd.Series) -> dict[Any, Any]:
    """Each class as the file itself writes it."""
    cells = cells.dropna().astype(object)
    choices = single_choices(cells, result.classes)
    pairs = zip(choices, cells, strict=True)
    used = {
        (type(choice), choice): cell for choice, cell in pairs if pd.api.types.is_hashable(choice)
    }
    alike = {canonical(choice): cell for (_, choice), cell in used.items()}
    alike = {
        canonical(new): wrapped_like(cells, choices, new) for new in result.new_classes
    } | alike
    return {
        label: used.get((type(label), label), alike.get(canonical(label), label))
        for label in (*result.classes, *result.new_classes)
    }


def _losses(origin: Origin, out: Path) -> list[str]:
    """What the copy cannot keep."""
    table = origin.table
    notes: list[str] = []
    if table.format == "folder":
        return notes
    if table.format == "excel" and not (origin.label_column and keeps_format(table, out)):
        notes.append("The copy holds the values of the audited sheet, and nothing else.")
    for name in (name for name, use in origin.uses.items() if use == Kind.IMAGE):
        first = table.frame.get(name, pd.Series()).dropna().head(1)
        home = out if copy_is_folder(table, out) else out.parent
        here, there = (Images(first, root.resolve()) for root in (table.root, home))
        if len(first) and here.path(0) != there.path(0):
            notes.append(f"The image paths in {name!r} are still relative to {table.root}.")
    return notes
