"""Paths as users write them, the cache's place, and files' checksums."""

import hashlib
import os
from pathlib import Path

from platformdirs import user_cache_path

StrPath = str | os.PathLike[str]


def as_path(path: StrPath) -> Path:
    """A path as the user means it, with ~ for the home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's fails on a file named ~draft)


def cache_root() -> Path:
    chosen = os.environ.get("LABELSIEVE_CACHE")
    return Path(chosen).expanduser() if chosen else user_cache_path("labelsieve", appauthor=False)


def checksum(path: StrPath) -> str:
    with as_path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
