"""The field by which a task is known again, even after the data was audited anew."""

import re
from typing import Any

import numpy as np

from labelsieve.io.tools.merging import OURS
from labelsieve.results.record import Record
from labelsieve.results.row_keys import audit_keys

TICKET, SUGGESTED, TEXT = OURS + "key", OURS + "suggested", "text"
_FORM = re.compile(r"(suspect|queue)-(\d{1,15})-([0-9a-f]{16})")


class Tickets:
    def __init__(self, record: Record) -> None:
        keys = audit_keys(record)
        self._marks = keys.contents ^ keys.labels

    def issue(self, row: int, queued: bool) -> str:
        return f"{'queue' if queued else 'suspect'}-{row}-{int(self._marks[row]):016x}"

    def redeem(self, ticket: Any) -> tuple[int, bool] | None:
        """The row, and whether the queue offered it. None if no row has those inputs and label."""
        if not (found := _FORM.fullmatch(str(ticket))):
            return None
        row, mark = int(found[2]), np.uint64(int(found[3], 16))
        if row < len(self._marks) and self._marks[row] == mark:
            return row, found[1] == "queue"
        moved = np.flatnonzero(self._marks == mark)
        return (int(moved[0]), False) if len(moved) == 1 else None
