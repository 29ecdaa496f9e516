"""Kill each command at random moments, and fill its disk: `python -m benchmarks.faults`.

Every victim is forked from this process, which has run the command once, and is killed after a
seeded number of labelsieve's own lines. So no moment falls in an import, and load changes none.
The clocks that results quote are stopped, so outputs are compared byte for byte. Needs `fork`.

It is a fault if a visible file is then neither the earlier one nor the new one, if an audit or
model loads as anything else, or if a rerun does not give the files of an undisturbed run. A full
disk must also exit with status 2 and name the cause. Power cuts are not tested.
"""

import argparse
import json
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import asdict, dataclass, field
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import labelsieve
from benchmarks.fault_cases import CASES, Case, make_inputs

SOURCE = str(Path(labelsieve.__file__).parent)
WRITERS = tuple(f"{os.sep}{name}.py" for name in ("storage", "store", "writing", "checkpoints"))
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}

Files = dict[str, bytes]


@dataclass
class Tally:
    kills: int = 0
    resumed: int = 0  # kills that left a checkpoint
    full_disks: int = 0
    faults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Ending:
    status: int
    printed: str = ""
    lines: tuple[int, int] = (0, 0)  # all of labelsieve's, and those in WRITERS


class Fuse:
    """Counts executed lines, and kills the process at one of them."""

    def __init__(self, at: int = -1, in_writers: bool = False) -> None:
        self.at, self.in_writers, self.lines = at, in_writers, [0, 0]

    def light(self) -> None:
        sys.settrace(lambda frame, *_: self._line if SOURCE in frame.f_code.co_filename else None)

    def _line(self, frame: Any, *_: Any) -> Any:
        self.lines[0] += 1
        self.lines[1] += frame.f_code.co_filename.endswith(WRITERS)
        if self.lines[self.in_writers] == self.at:
            os.kill(os.getpid(), signal.SIGKILL)
        return self._line


def limit_files(size: int) -> None:
    sys.dont_write_bytecode = True  # the limit would cut it short, unnoticed
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def run_here(work: Callable[[], Any]) -> tuple[int, str]:
    printed = StringIO()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            work()
    except SystemExit as stop:
        return int(stop.code or 0), printed.getvalue()
    except labelsieve.InputError as error:
        return 2, str(error)
    except Exception:
        return 1, traceback.format_exc()
    return 0, printed.getvalue()


def run_forked(work: Callable[[], Any], harm: Fuse | Callable[[], None] | None = None) -> Ending:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            if harm:
                harm.light() if isinstance(harm, Fuse) else harm()
            status, printed = run_here(work)
            sys.settrace(None)
            with os.fdopen(writing, "w") as pipe:
                json.dump([status, printed, getattr(harm, "lines", (0, 0))], pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        told = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return Ending(*json.loads(told)) if told else Ending(status)


def files(hidden: bool = False) -> Files:
    """Those in the present folder. Hidden ones are locks, checkpoints and unfinished writes."""
    found = {path.as_posix(): path for path in Path().rglob("*") if path.is_file()}
    return {n: path.read_bytes() for n, path in found.items() if hidden or "/." not in f"/{n}"}


def reset(start: Path) -> None:
    for entry in Path().iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    shutil.copytree(start, ".", dirs_exist_ok=True)


@dataclass
class Trial:
    """A case from one starting point, and what an undisturbed run makes of it."""

    case: Case
    start: Path

    def __post_init__(self) -> None:
        reset(self.start)
        self.before, self.loaded_before = files(), self.case.load()
        self.calm = run_forked(self.case.run, Fuse())
        if self.calm.status:
            raise RuntimeError(self.calm.printed)
        self.after, self.loaded_after = files(), self.case.load()
        self.versions = [self.before, self.after]

    def kill(self, share: float, in_writers: bool) -> tuple[bool, list[str]]:
        reset(self.start)
        at = 1 + int(share * self.calm.lines[in_writers])
        ending = run_forked(self.case.run, Fuse(at, in_writers))
        faults = [] if ending.status == -signal.SIGKILL else [f"status {ending.status}, not killed"]
        resumes = any(Path(name).match("stage-*") for name in files(True) if "partial" not in name)
        return resumes, [*faults, *self.damage(), *self.rerun()]

    def fill_disk(self, share: float) -> list[str]:
        reset(self.start)
        written = [len(data) for name, data in self.after.items() if data != self.before.get(name)]
        ending = run_forked(self.case.run, partial(limit_files, int(share * max(written))))
        return [*self.refusal(ending), *self.rerun()]

    def refusal(self, ending: Ending) -> Iterator[str]:
        if ending.status != 2 or "free space" not in ending.printed:
            yield f"status {ending.status}: {ending.printed[-1500:]}"
        if not self.case.in_steps and (files(), self.case.load()) != self._at_first:
            yield "the earlier output has changed"
        yield from (f"{name} is left over" for name in files(True) if "partial" in name)
        yield from self.damage()

    @property
    def _at_first(self) -> tuple[Files, Any]:
        return self.before, self.loaded_before

    def damage(self) -> Iterator[str]:
        now = files()
        for name, data in now.items():
            if all(data != version.get(name) for version in self.versions):
                yield f"{name} is neither the earlier file nor the new one"
        for name in (self.before.keys() & self.after.keys()) - now.keys() - {self.case.companion}:
            yield f"{name} is lost"
        if self.case.load() not in (self.loaded_before, self.loaded_after):
            yield "what loads is neither the earlier result nor the new one"
        if (companion := now.get(self.case.companion)) is not None:
            its_run = self.after if companion == self.after[self.case.companion] else self.before
            if now != its_run:
                yield f"{self.case.companion} lies beside the output of another run"

    def rerun(self) -> Iterator[str]:
        if (ending := run_forked(self.case.run)).status:
            yield f"the rerun has status {ending.status}: {ending.printed[-1500:]}"
        elif differing := {name for name, _ in files().items() ^ self.after.items()}:
            yield f"the rerun differs in {sorted(differing)}"


def trials_of(case: Case, home: Path) -> list[Trial]:
    """Over a fresh output, and over an earlier one if the command can replace it."""
    reset(home / "inputs")
    fresh, earlier = home / "fresh", home / "earlier"
    for step, copy in ((case.prepare, fresh), (case.run_earlier or case.run, earlier)):
        status, printed = run_here(step)  # here, so that the victims inherit its imports
        if status:
            raise RuntimeError(printed)
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(".", copy)
    trials = [Trial(case, start) for start in (fresh, earlier)[: 1 + bool(case.run_earlier)]]
    if case.in_steps:  # the earlier grid is the new one's first half
        trials[0].versions.append(trials[1].before)
    return trials


def examine(case: Case, home: Path, kills: int, full_disks: int, seed: int) -> Tally:
    trials, tally = trials_of(case, home), Tally()
    rng = random.Random(f"{case.name} {seed}")
    for number in range(kills if case.killed else 0):
        trial, in_writers = trials[number % len(trials)], number // 2 % 2 == 0
        resumes, faults = trial.kill(rng.random(), in_writers)
        tally.kills, tally.resumed = tally.kills + 1, tally.resumed + resumes
        tally.faults += [f"kill {number}: {fault}" for fault in faults]
    for number in range(full_disks):
        faults = trials[-1 - number % len(trials)].fill_disk(rng.random())
        tally.full_disks += 1
        tally.faults += [f"full disk {number}: {fault}" for fault in faults]
    return tally


def settle(home: Path) -> None:
    """Make this process and its forks repeatable, and give them inputs in `home`."""
    os.environ.update(_ONE_THREAD, LABELSIEVE_CACHE=".cache")  # threads do not survive a fork
    from labelsieve.methods import fitting

    fitting.CHECKPOINT_SECONDS = 0
    time.perf_counter = time.process_time = lambda: 0.0
    make_inputs(home / "inputs")
    (home / "work").mkdir()


def report(tallies: dict[str, Tally]) -> str:
    counts = ((t.kills, t.full_disks, len(t.faults)) for t in tallies.values())
    return "{} kills and {} full disks: {} faults.".format(*map(sum, zip(*counts, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20, help="for each case")
    parser.add_argument("--full-disks", type=int, default=4, help="for each case")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true", help="print JSON, and leave the docs alone")
    arguments = parser.parse_args()
    counts = arguments.kills, arguments.full_disks, arguments.seed
    with tempfile.TemporaryDirectory() as folder:
        settle(home := Path(folder))
        with chdir(home / "work"):
            tallies = {case.name: examine(case, home, *counts) for case in CASES}
    faults = [f"{name}, {fault}" for name, tally in tallies.items() for fault in tally.faults]
    if arguments.json:
        print(json.dumps({name: asdict(tally) for name, tally in tallies.items()}))
    else:
        from benchmarks.docs import write_section

        write_section("faults", report(tallies))
        print(report(tallies), *faults, sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
