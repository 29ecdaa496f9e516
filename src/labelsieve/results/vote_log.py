"""The audit folder's record of models' votes: a SQLite file apart from people's decisions.

A vote was cast on a row's inputs alone, so it is stored under their fingerprint. It follows the
row through any edition of the data, whatever becomes of its label, until the inputs are edited.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.io.label_json import labels_from_json, labels_to_json
from labelsieve.results.record import Record
from labelsieve.results.row_keys import INPUTS, audit_keys, role_columns
from labelsieve.results.votes import UNUSABLE, ModelVotes, NoLabel

VOTES = "votes.sqlite"
FORMAT_VERSION = 1
_CREATE = """CREATE TABLE IF NOT EXISTS votes (
    number INTEGER PRIMARY KEY, model TEXT NOT NULL, task TEXT NOT NULL, label_column TEXT NOT NULL,
    contents INTEGER NOT NULL, copy INTEGER NOT NULL, inputs INTEGER NOT NULL,
    inputs_copy INTEGER NOT NULL, verdict TEXT NOT NULL, label TEXT,
    time TEXT DEFAULT CURRENT_TIMESTAMP)"""


class VoteLog:
    """Each call opens the file afresh, so threads can share it."""

    def __init__(self, folder: StrPath, record: Record) -> None:
        self.path, self._record = as_path(folder) / VOTES, record
        self._column = ", ".join(role_columns(record, "label"))

    def read(self) -> ModelVotes:
        """Those that fit a row and a class of this audit."""
        if not self.path.exists():
            return ModelVotes()
        with self._connection() as database:
            lines = database.execute(
                "SELECT model, verdict, label, contents, copy, inputs, inputs_copy FROM votes "
                "WHERE task = ?1 AND (?2 = '' OR label_column IN (?2, '')) ORDER BY number",
                (self._record.kind.task, self._column),
            ).fetchall()
        by_contents, by_inputs = (
            keys.get_indexer([line[start : start + 2] for line in lines]) if lines else np.empty(0)
            for start, keys in zip((3, 5), self._keys, strict=True)
        )
        rows = np.where(by_contents >= 0, by_contents, by_inputs).tolist()
        cast: dict[tuple[str, int], Any] = {}
        for (model, verdict, label, *_), row in zip(lines, rows, strict=True):
            if row >= 0:
                with suppress(InputError):  # the class is gone
                    vote, first = self._vote(verdict, label), cast.pop((model, row), UNUSABLE)
                    cast[model, row] = vote if first is UNUSABLE else first  # and now the latest
        return ModelVotes(cast)

    def append(self, votes: ModelVotes) -> None:
        """On disk when this returns."""
        about = self._record.kind.task, self._column
        lines = [
            (model, *about, *(int(n) for keys in self._keys for n in keys[row]), *_verdict(vote))
            for (model, row), vote in votes.cast.items()
        ]
        with self._connection() as database:
            database.executemany(
                "INSERT INTO votes (model, task, label_column, contents, copy, inputs, "
                "inputs_copy, verdict, label) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                lines,
            )

    @cached_property
    def _keys(self) -> list[pd.MultiIndex]:
        """By all of a row's cells, and by those in use. Copies are told apart by their order."""
        contents = audit_keys(self._record).contents
        both = contents, self._record.evidence.get(INPUTS, contents)
        prints = (pd.Series(one.view("int64")) for one in both)
        return [pd.MultiIndex.from_arrays([one, one.groupby(one).cumcount()]) for one in prints]

    def _vote(self, verdict: str, label: str) -> Any:
        if verdict not in ("class", "classes"):
            return NoLabel(verdict)
        names = labels_from_json(json.loads(label))
        return self._record.kind.parse(names[0] if verdict == "class" else frozenset(names))

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise InputError(
                        f"{self.path} has format {version}, newer than the {FORMAT_VERSION} that "
                        "this labelsieve reads. Upgrade labelsieve."
                    )
                if not version:
                    database.executescript(f"{_CREATE}; PRAGMA user_version = {FORMAT_VERSION}")
                yield database
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use the model's votes in {self.path}: {error}. Check the free space and "
                "permissions there. If the file is damaged, move it away to go on without them."
            ) from error


def _verdict(vote: Any) -> tuple[str, str | None]:
    if isinstance(vote, NoLabel):
        return vote.value, None
    if isinstance(vote, frozenset):
        return "classes", json.dumps(labels_to_json(sorted(vote, key=str)))
    return "class", json.dumps(labels_to_json([vote]))
