"""The audit folder's record of decisions: a SQLite file that is only ever added to."""

import hashlib
import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.io.label_json import labels_from_json, labels_to_json
from labelsieve.results.answers import DROP, NewClass, label_of
from labelsieve.results.row_keys import RowKeys

REVIEWS = "reviews.sqlite"
FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"LbSv")
_CREATE = (
    "CREATE TABLE editions (edition TEXT PRIMARY KEY, keys BLOB NOT NULL, about TEXT NOT NULL)",
    """CREATE TABLE decisions (
        number INTEGER PRIMARY KEY, action TEXT NOT NULL, edition TEXT NOT NULL,
        row INTEGER NOT NULL, verdict TEXT NOT NULL, label TEXT,
        time TEXT DEFAULT CURRENT_TIMESTAMP, UNIQUE (action, row))""",
    "CREATE TABLE undone (action TEXT PRIMARY KEY, time TEXT DEFAULT CURRENT_TIMESTAMP)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)
# What brings a file from each format to the next. A new file has format 0.
_UPGRADES = (_CREATE, ("ALTER TABLE decisions ADD picked INTEGER NOT NULL DEFAULT 0",))


@dataclass(frozen=True)
class Entry:
    action: str
    edition: str  # the state of the data in which `row` is a position
    row: int
    answer: Any  # a label, DROP, a NewClass, or None for an answer withdrawn
    undone: bool
    picked: bool  # by a person, and not offered by the queue


class ReviewLog:
    """Each call opens the file afresh, so threads and other programs can share it."""

    def __init__(self, folder: StrPath) -> None:
        self.path = as_path(folder) / REVIEWS

    def check(self) -> None:
        """Refuse a file that is damaged, or of a newer format."""
        for (finding,) in self._select("PRAGMA quick_check(1)"):
            if finding != "ok":
                raise self._damaged(finding)

    def entries(self) -> list[Entry]:
        """Oldest first."""
        records = self._select(
            "SELECT action IN (SELECT action FROM undone), * FROM decisions ORDER BY number"
        )
        try:
            return [  # format 1 has no column `picked`
                Entry(action, edition, row, _answer(verdict, label), bool(undone), any(picked))
                for undone, _, action, edition, row, verdict, label, _, *picked in records
            ]
        except (KeyError, TypeError, ValueError) as error:
            raise self._damaged(error) from error

    def size(self) -> int:
        """Grows with every change."""
        counts = self._select(
            "SELECT count(*) FROM decisions UNION ALL SELECT count(*) FROM undone"
        )
        return sum(count for (count,) in counts)

    def keys(self, edition: str) -> RowKeys:
        query = "SELECT keys, about FROM editions WHERE edition = ?"
        for record in self._select(query, edition):
            if _name(record) == edition:
                contents, labels, ids = np.frombuffer(record[0], "<u8").reshape(3, -1)
                return RowKeys(contents, labels, ids, **json.loads(record[1]))
        raise self._damaged("its record of the rows is altered")

    def append(
        self, action: str, keys: RowKeys, answers: Mapping[int, Any], picked: Collection[int]
    ) -> None:
        """On disk when this returns. An action that is sent again changes nothing."""
        packed = np.stack([keys.contents, keys.labels, keys.ids]).astype("<u8").tobytes()
        about = {name: getattr(keys, name) for name in ("id_kind", "label_column", "id_column")}
        record = (packed, json.dumps(about))
        edition = _name(record)
        with self._writing() as database:
            database.execute("INSERT OR IGNORE INTO editions VALUES (?, ?, ?)", (edition, *record))
            database.executemany(
                "INSERT OR IGNORE INTO decisions (action, edition, row, verdict, label, picked) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                [
                    (action, edition, int(row), *_verdict(one), row in picked)
                    for row, one in answers.items()
                ],
            )

    def undo(self, action: str) -> None:
        """The action's rows go back to whatever else was decided about them."""
        with self._writing() as database:
            database.execute("INSERT OR IGNORE INTO undone (action) VALUES (?)", (action,))

    def _select(self, query: str, *values: Any) -> list[Any]:
        if not self.path.exists():
            return []
        with self._connection() as database:
            database.execute("BEGIN")
            return database.execute(query, values).fetchall() if self._version(database) else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE")
            for version in range(self._version(database), FORMAT_VERSION):
                for statement in (*_UPGRADES[version], f"PRAGMA user_version = {version + 1}"):
                    database.execute(statement)
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
                yield database
        except sqlite3.Error as error:
            if isinstance(error, sqlite3.OperationalError) and "no such" not in str(error):
                raise InputError(
                    f"Cannot use {self.path}: {error}. Check the free space and permissions there."
                ) from error
            raise self._damaged(error) from error

    def _version(self, database: sqlite3.Connection) -> int:
        query = (
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        application, version, tables = database.execute(query).fetchone()
        if not (application or version or tables):
            return 0
        if application != _APPLICATION_ID or version < 1:
            raise self._damaged("another program wrote it")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format {version}, newer than the {FORMAT_VERSION} that this "
                "labelsieve reads. Upgrade labelsieve."
            )
        return version

    def _damaged(self, cause: object) -> InputError:
        return InputError(
            f"The decisions in {self.path} are damaged ({cause}). Restore the file from a copy, "
            "or move it away to go on from the decisions that the audit was last saved with."
        )


def _name(record: tuple[bytes, str]) -> str:
    return hashlib.sha256(record[0] + record[1].encode()).hexdigest()[:16]


def _verdict(answer: Any) -> tuple[str, str | None]:
    if answer is None or answer is DROP:
        return "withdrawn" if answer is None else "drop", None
    verdict = "new class" if isinstance(answer, NewClass) else "label"
    return verdict, json.dumps(labels_to_json([label_of(answer)])[0])


def _answer(verdict: str, label: str) -> Any:
    if verdict in ("label", "new class"):
        (value,) = labels_from_json([json.loads(label)])
        return value if verdict == "label" else NewClass(value)
    return {"drop": DROP, "withdrawn": None}[verdict]
