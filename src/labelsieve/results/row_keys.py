"""Knowing rows again in another edition of the data, so that no decision lands on a wrong one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from labelsieve._utils.names import canonical, find_column
from labelsieve.data import LabelKind
from labelsieve.data.dataset import MEDIA
from labelsieve.data.fingerprints import column_share, fingerprint, table_fingerprints
from labelsieve.io.tables import Table
from labelsieve.results.record import Record

CONTENTS = "contents"  # the entry of `Record.evidence` that holds each row's fingerprint
INPUTS = "inputs"  # likewise, of just the columns that the audit used
NO_ROW = -1
_AGREEMENT = 0.8  # of labels, for two editions to be taken as labelling the same thing
_UNEDITED = 0.9  # the share of rows that vouches for an id column by its cells alone

# A "count" is an id column that merely numbers the rows, and may have been numbered afresh.
IdKind = Literal["none", "count", "name"]


@dataclass(frozen=True)
class RowKeys:
    """Fingerprints of one edition's rows."""

    contents: np.ndarray  # of everything but the label and the id
    labels: np.ndarray
    ids: np.ndarray
    id_kind: IdKind
    label_column: str  # empty if the labels came from Python
    id_column: str = ""

    def __len__(self) -> int:
        return len(self.labels)

    def without_ids(self) -> RowKeys:
        """As if the id column had been read as any other."""
        share = column_share(self.id_column, self.ids) if self.id_column else np.uint64(0)
        return replace(self, contents=self.contents + share, ids=self.ids * 0, id_kind="none")


def label_keys(kind: LabelKind, cells: np.ndarray, missing: Iterable[str] = ()) -> np.ndarray:
    absent = {canonical(text) for text in missing}
    if absent:
        cells = np.where([canonical(cell) in absent for cell in cells], np.array(None), cells)
    return fingerprint(kind.keys(cells))


def answer_key(kind: LabelKind, label: Any) -> np.uint64:
    return label_keys(kind, np.fromiter([kind.shaped(label)], object))[0]


def audit_keys(record: Record) -> RowKeys:
    # Without fingerprints, only the same audit can be recognised.
    contents = record.evidence.get(CONTENTS)
    if contents is None:
        contents = fingerprint(record.model.probabilities[row] for row in range(len(record.codes)))
    return _keys(contents, label_keys(record.kind, record.labels.given), record.ids, record)


def same_rows(one: Record, other: Record) -> bool:
    return np.array_equal(one.evidence.get(CONTENTS, 0), other.evidence.get(CONTENTS, 1))


def table_keys(table: Table, record: Record) -> RowKeys:
    """Of a table that is read as the audit's source was. Columns added since do not count."""
    assert record.source is not None
    options, frame = record.source["options"], table.frame
    ids: Any = frame.index
    labels = np.full(len(frame), None)
    if names := role_columns(record, "label", frame):
        labels = record.kind.cells(frame[names], "--label")
    elif (implied := record.kind.implied(frame)) is not None:
        labels = implied
    if names := role_columns(record, "id", frame):
        ids = frame[names[0]]
    contents = content_keys(table, record.columns)
    keys = label_keys(record.kind.at(table.root), labels, options["missing"])
    return _keys(contents, keys, ids, record)


def content_keys(table: Table, uses: Mapping[str, str]) -> np.ndarray:
    """`uses` says how the audit used each column."""
    names = [n for n in table.frame if uses.get(n, "id") not in ("label", "id")]
    media = [n for n in names if uses[n] in MEDIA or table.format == "folder"]
    return table_fingerprints(table, names, media)


def role_columns(record: Record, role: str, frame: pd.DataFrame | None = None) -> list[str]:
    """The names of the source's "label" or "id" columns, as `frame` spells them if it is given."""
    if record.source is None:
        return []
    typed = record.source["options"].get(role)
    names = [name for name, use in record.columns.items() if use == role]
    names = typed if isinstance(typed, list) else names or [typed] * bool(typed)
    if frame is None:
        return names
    return [find_column(name, frame.columns, f"the audit's --{role}") for name in names]


def _keys(contents: np.ndarray, labels: np.ndarray, ids: Any, record: Record) -> RowKeys:
    texts = [canonical(value) for value in ids]
    kind: IdKind = "none"
    if record.source is not None and record.source["options"].get("id"):
        counts = any(all(t == str(i) for i, t in enumerate(texts, first)) for first in (0, 1))
        kind = "count" if counts else "name"
    columns = ", ".join(role_columns(record, "label")), "".join(role_columns(record, "id"))
    ids = fingerprint(texts)
    if record.kind.compared and kind != "none" and not columns[0]:
        ids ^= contents  # the label lies in the cells' order, so a swapped row is another one
    return RowKeys(contents, labels, ids, kind, *columns)


def match_rows(old: RowKeys, new: RowKeys) -> np.ndarray:
    """Each old row's position among the new ones, or NO_ROW where that is in any doubt."""
    if old.id_column != new.id_column:
        old, new = old.without_ids(), new.without_ids()
    fields = ("contents", "labels", "ids")
    renamed = bool(old.label_column and new.label_column) and old.label_column != new.label_column
    if all(np.array_equal(getattr(old, f), getattr(new, f)[: len(old)]) for f in fields):
        return np.arange(len(old))  # the same rows, perhaps with more after them

    has_ids = "none" not in (old.id_kind, new.id_kind)
    by_id = _unique_pairs(old.ids, new.ids) if has_ids else np.full(len(old), NO_ROW)
    by_content = _unique_pairs(old.contents, new.contents)
    with_label = _unique_pairs(old.contents ^ old.labels, new.contents ^ new.labels)
    by_content = np.where(by_content == NO_ROW, with_label, by_content)

    unchanged = (by_id != NO_ROW) & (old.contents == new.contents[by_id])
    if has_ids and _ids_hold(old, new, by_id, by_content):
        found = by_id
    elif old.id_kind == new.id_kind == "name":
        found = np.where(unchanged, by_id, by_content)
    else:
        found = by_content
    found = np.where(pd.Series(found).duplicated(keep=False), NO_ROW, found)
    implied = len(np.union1d(old.labels, new.labels)) == 1  # such labels cannot disagree
    if (
        (renamed or not old.label_column)
        and not implied
        and _agreement(old, new, found) < _AGREEMENT
    ):
        found[:] = NO_ROW  # the same items, perhaps, but labelled for another question
    return found


def _ids_hold(old: RowKeys, new: RowKeys, by_id: np.ndarray, by_content: np.ndarray) -> bool:
    """Whether an id still names the same row, even where the row's cells have been edited."""
    if ((by_content != NO_ROW) & (by_content != by_id)).any():
        return False
    paired = by_id != NO_ROW
    same = (old.contents == new.contents[by_id])[paired]
    if new.id_kind == "count":
        return len(old) == len(new) and _agreement(old, new, by_id) == 1
    return same.sum() >= _UNEDITED * paired.sum() or _agreement(old, new, by_id) >= _AGREEMENT


def _agreement(old: RowKeys, new: RowKeys, found: np.ndarray) -> float:
    """Cohen's kappa: where one class dominates, even unrelated rows mostly agree."""
    paired = found != NO_ROW
    then, now = pd.Series(old.labels[paired]), pd.Series(new.labels[found[paired]])
    chance = (then.value_counts(normalize=True) * now.value_counts(normalize=True)).sum()
    return float(1 - (then != now).mean() / (1 - chance)) if len(then) and chance < 1 else 0.0


def _unique_pairs(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Where each old key is among the new ones, if it occurs just once on each side."""
    single = np.flatnonzero(~pd.Index(new).duplicated(keep=False))
    found = np.append(single, NO_ROW)[pd.Index(new[single]).get_indexer(pd.Index(old))]
    return np.where(pd.Index(old).duplicated(keep=False), NO_ROW, found)
