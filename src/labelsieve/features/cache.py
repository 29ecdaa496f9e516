"""Embeddings on disk, by encoder and by the content of each item."""

import hashlib
import sqlite3
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from labelsieve._utils.errors import InputError, is_full_disk
from labelsieve._utils.paths import cache_root
from labelsieve._utils.progress import progress

VERSION = 1  # raise it whenever the same encoder and item would give another vector
_LOOKUP = 500  # digests per query
MAX_BYTES_IN_MEMORY = 2**28  # of one array of vectors
_BLANK = bytes(2**20)
_SCHEMA = """
    PRAGMA page_size = 16384;  -- several vectors to a page
    CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL)"""

Batches = Iterable[tuple[Sequence[int], np.ndarray]]  # positions, and their vectors


def cache_folder() -> Path:
    return cache_root() / f"embeddings-{VERSION}"


def blank_vectors(rows: int, width: int) -> np.ndarray:
    """Float32 zeros. A large array is mapped from a nameless file, which vanishes with it."""
    size = 4 * rows * width
    if size > MAX_BYTES_IN_MEMORY:
        with suppress(OSError):  # no room there, so memory has to serve
            cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=cache_folder()) as file:
                # Written out, since a full disk would kill a process that fills a mapped hole.
                for _ in range(0, size, len(_BLANK)):
                    file.write(_BLANK)
                file.flush()
                return np.asarray(np.memmap(file, np.float32, "r+", shape=(rows, width)))
    return np.zeros((rows, width), np.float32)


def embed_through_cache(
    encoder_key: str,
    digests: Sequence[bytes],
    compute: Callable[[list[int]], Batches],
    width: Callable[[], int],
    description: str,
) -> np.ndarray:
    """One vector per digest, computing each distinct item at most once.

    `compute` gets the positions that are not cached. Any that it skips get a zero row.
    `width` may be slow, and is asked only when there is no vector to tell from.
    """
    first: dict[bytes, int] = {}
    origins = np.array([first.setdefault(d, i) for i, d in enumerate(digests)], dtype=np.intp)
    vectors: np.ndarray | None = None

    def put(positions: Sequence[int], values: np.ndarray) -> None:
        nonlocal vectors
        if vectors is None:
            vectors = blank_vectors(len(digests), values.shape[-1])
        vectors[positions] = values

    store, distinct = Store(encoder_key), list(first)
    for start in range(0, len(distinct), _LOOKUP):
        for digest, vector in store.read(distinct[start : start + _LOOKUP]):
            put([first.pop(digest)], np.frombuffer(vector, "<f4"))
    if first:
        with progress(description, len(first)) as advance:
            for positions, values in compute(list(first.values())):
                put(positions, values)
                store.write([digests[i] for i in positions], values)
                advance(len(positions))
    if vectors is None:
        return np.zeros((len(digests), width()), np.float32)
    repeats = np.flatnonzero(origins != np.arange(len(origins)))
    vectors[repeats] = vectors[origins[repeats]]
    return vectors


class Store:
    """One encoder's SQLite file. A full disk ends the run; other failures only end the storing."""

    def __init__(self, encoder_key: str) -> None:
        name = hashlib.sha256(encoder_key.encode()).hexdigest()[:32]
        self._path, self._failed = cache_folder() / f"{name}.sqlite", False

    def read(self, digests: list[bytes]) -> list[tuple[bytes, bytes]]:
        marks = ",".join("?" * len(digests))
        query = f"SELECT digest, vector FROM vectors WHERE digest IN ({marks})"
        return self._run(lambda db: db.execute(query, digests))

    def write(self, digests: list[bytes], vectors: np.ndarray, dtype: str = "<f4") -> None:
        rows = zip(digests, (vector.astype(dtype).tobytes() for vector in vectors), strict=True)
        self._run(lambda db: db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows))

    def _run(self, statement: Callable[[sqlite3.Connection], sqlite3.Cursor]) -> list:
        if self._failed:
            return []
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                database.executescript(_SCHEMA)
                return statement(database).fetchall()
        except (OSError, sqlite3.Error) as error:
            if is_full_disk(error):
                raise InputError(
                    f"Cannot write the embedding cache {self._path}: {error}. Check the free space "
                    "there, or set LABELSIEVE_CACHE to another folder. What it holds is kept."
                ) from error
            warnings.warn(
                f"The embedding cache {self._path} cannot be used ({error}), so the next run will "
                "embed these rows again. Delete the file if it is damaged, or set LABELSIEVE_CACHE "
                "to a writable folder with free space.",
                stacklevel=2,
            )
            self._failed = True
            return []
