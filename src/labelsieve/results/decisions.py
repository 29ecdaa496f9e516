"""A folder's stored decisions, laid on the rows of an audit."""

import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical
from labelsieve._utils.paths import StrPath
from labelsieve.results.answers import DROP, NewClass
from labelsieve.results.record import Record
from labelsieve.results.review_log import REVIEWS, ReviewLog
from labelsieve.results.reviewing import with_only_reviews
from labelsieve.results.row_keys import NO_ROW, RowKeys, answer_key, audit_keys, match_rows

_ASIDE = "Earlier decisions set aside: "
_IMPORT = "import-"  # starts the actions that a labelling tool's export brought


@dataclass(frozen=True)
class Decided:
    answers: dict[int, Any]  # oldest first; None where none stands any more
    aside: int  # decisions that fit no row of this audit
    picked: frozenset[int] = frozenset()  # answered rows that the queue did not offer
    imported: dict[int, Any] = field(default_factory=dict)  # a tool's last word, standing or not

    @cached_property
    def standing(self) -> dict[int, Any]:
        return {row: answer for row, answer in self.answers.items() if answer is not None}


class Decisions:
    def __init__(self, folder: StrPath, record: Record) -> None:
        self._log, self._record = ReviewLog(folder), record
        self._log.check()
        self._editions: dict[str, tuple[RowKeys, np.ndarray]] = {}
        self._read = (0, Decided({}, 0))

    def record(
        self, answers: Mapping[int, Any], action: str | None = None, picked: Collection[int] = ()
    ) -> None:
        if answers:
            self._log.append(action or uuid.uuid4().hex, self._keys, answers, picked)

    def record_imported(self, answers: Mapping[int, Any], picked: Collection[int]) -> None:
        self.record(answers, _IMPORT + uuid.uuid4().hex, picked)

    def adopt_saved(self) -> None:
        """Record the audit's reviews that the log lacks, as it does after being moved away."""
        stored = self.read().answers
        lacking = {row: one for row, one in self._record.reviews.items() if row not in stored}
        self.record(lacking, picked=self._record.picked)

    def undo(self, action: str) -> None:
        self._log.undo(action)

    def read(self) -> Decided:
        size, (known, decided) = self._log.size(), self._read
        if size != known:
            self._read = size, (decided := self._replay())
        return decided

    @cached_property
    def _keys(self) -> RowKeys:
        return audit_keys(self._record)

    def _replay(self) -> Decided:
        answers: dict[int, Any] = {}
        aside: dict[Any, bool] = {}
        picked: dict[int, bool] = {}
        imported: dict[int, Any] = {}
        new: dict[str, NewClass] = {}  # one spelling for each
        for entry in self._log.entries():
            if entry.edition not in self._editions:
                keys = self._log.keys(entry.edition)
                self._editions[entry.edition] = keys, match_rows(keys, self._keys)
            then, positions = self._editions[entry.edition]
            row = int(positions[entry.row])
            if row == NO_ROW:
                if not entry.undone:
                    aside[entry.edition, entry.row] = entry.answer is not None
            elif entry.undone:
                answers.setdefault(row, None)
            else:
                if answers.pop(row, None) is None:  # changing an answer does not change its origin
                    picked[row] = entry.picked
                answer = self._standing(entry.answer, then.labels[entry.row], row)
                if isinstance(answer, NewClass):
                    answer = new.setdefault(canonical(answer.label), answer)
                answers[row] = answer
                if entry.action.startswith(_IMPORT):
                    imported[row] = answer
                aside[row] = answers[row] is None and entry.answer is not None
        rows = frozenset(row for row in picked if picked[row] and answers[row] is not None)
        return Decided(answers, sum(aside.values()), rows, imported)

    def _standing(self, answer: Any, label_then: np.uint64, row: int) -> Any:
        """None if the class is gone, or the row has since been given yet another label."""
        label = self._keys.labels[row]
        if answer is None or answer is DROP:
            return answer if label == label_then else None
        kind = self._record.kind
        try:
            answer = kind.parse(answer)  # the data may have a new class by now
        except InputError:
            return None
        return answer if label in (label_then, answer_key(kind, answer)) else None


def with_stored_decisions(record: Record, folder: StrPath) -> Record:
    """The audit as loaded, with what has been decided since it was saved."""
    record = _caught_up(record, Decisions(folder, record).read())
    return replace(record, loaded=record.reviews)


def merged_for_saving(record: Record, folder: StrPath) -> tuple[Record, Callable[[], None]]:
    """The audit with the folder's decisions too, and a call that records its own new ones."""
    decisions = Decisions(folder, record)
    stored, loaded = decisions.read(), record.loaded
    own = {
        row: answer
        for row, answer in (dict.fromkeys(loaded) | record.reviews).items()
        if answer != stored.answers.get(row)
        and (answer != loaded.get(row) or row not in stored.answers)
    }
    picked = stored.picked | (record.picked - stored.standing.keys())
    merged = _caught_up(record, Decided(stored.answers | own, stored.aside, picked))
    return replace(merged, loaded={}), lambda: decisions.record(own, picked=picked)


def _caught_up(record: Record, decided: Decided) -> Record:
    reviews = {r: a for r, a in (record.reviews | decided.answers).items() if a is not None}
    picked = (record.picked - decided.answers.keys()) | decided.picked
    if (reviews, picked) != (record.reviews, record.picked):
        record = with_only_reviews(record, reviews, picked)
    warnings = [warning for warning in record.warnings if not warning.startswith(_ASIDE)]
    return replace(record, warnings=(*warnings, *aside_notes(decided)))


def aside_notes(decided: Decided) -> list[str]:
    note = (
        f"{_ASIDE}{decided.aside:,}. Their rows have gone or changed, or cannot be recognised "
        f"safely. They stay in {REVIEWS}, and count again in an audit of the earlier data."
    )
    return [note] if decided.aside else []
