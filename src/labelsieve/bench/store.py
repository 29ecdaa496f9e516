"""A grid's folder: a file for each run, which any number of processes may add to."""

import json
import shutil
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import BaseFileLock, FileLock

from labelsieve._utils.errors import InputError
from labelsieve.bench.jobs import Job
from labelsieve.io.storage import FILE, MANIFEST, atomic_file, check_output
from labelsieve.io.writing import write_results

FORMAT_VERSION = 1
Stored = dict[str, Any]  # format_version, key, row, history, and for a failed run, error
_WORK = ".labelsieve-bench"  # locks and checkpoints; it also marks the folder as a grid's
_OUTPUTS = {
    *("runs", "curves", "results.csv", "failures.csv", "curves.csv", "table.md", "table.tex"),
    *("figure-1.png", "figure-4.png"),
}


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def check(self, inputs: Iterable[Path | str | None] = ()) -> None:
        check_output(self.folder / "results.csv", FILE, inputs)
        held = {entry.name for entry in self.folder.glob("*")} & {*_OUTPUTS, MANIFEST}
        if held and not (self.folder / _WORK).is_dir() and not self.runs():
            raise InputError(
                f"{self.folder} already holds {min(held)}, which bench did not write. "
                "Choose a new or empty folder."
            )

    def lock(self, name: str) -> BaseFileLock:
        """The system frees it if its holder is killed."""
        return FileLock(self.folder / _WORK / f"{name}.lock")

    def checkpoints(self, job: Job) -> Path:
        """Edited code must not go on from what its earlier version left."""
        return self.folder / _WORK / job.name / (job.file.digest if job.file else "")

    def finished(self, job: Job) -> Stored | None:
        stored = self._read(self._file(job))
        return stored if stored and stored["key"] == job.key and "error" not in stored else None

    def save(self, job: Job, result: Stored | Exception) -> Stored:
        """A failed run keeps its checkpoints."""
        if isinstance(result, Exception):
            result = {"row": job.columns(), "history": [], **_failure(result)}
        stored = {"format_version": FORMAT_VERSION, "key": job.key, **result}
        with atomic_file(self._file(job)) as draft:
            draft.write_text(json.dumps(stored), encoding="utf-8")
        if "error" not in stored:
            shutil.rmtree(self.folder / _WORK / job.name, ignore_errors=True)
        return stored

    def forget(self, job: Job) -> None:
        with self.lock(job.name):
            self._file(job).unlink(missing_ok=True)
            shutil.rmtree(self.folder / _WORK / job.name, ignore_errors=True)

    def runs(self) -> list[Stored]:
        return list(filter(None, map(self._read, sorted(self.folder.glob("runs/*.json")))))

    def write_csv(self, name: str, frame: pd.DataFrame) -> None:
        with atomic_file(self.folder / name) as draft:
            write_results(frame.round(6), draft)

    def _file(self, job: Job) -> Path:
        return self.folder / "runs" / f"{job.name}.json"

    def _read(self, path: Path) -> Stored | None:
        """A damaged file counts as absent, so its run is made again."""
        try:
            stored = json.loads(path.read_bytes())
        except (OSError, ValueError):
            return None
        match stored:
            case {"format_version": int(version), "key": _} if version > FORMAT_VERSION:
                raise InputError(f"{path} comes from a newer labelsieve. Upgrade labelsieve.")
            case {"format_version": int(), "key": str(), "row": dict(), "history": list()}:
                return stored
        return None


def _failure(error: Exception) -> Stored:
    if isinstance(error, InputError):
        return {"error": str(error), "traceback": None}
    lines = traceback.format_exception(error)
    return {"error": f"{type(error).__name__}: {error}", "traceback": "".join(lines)}
