"""The share of a seeded sample of mistakes in methods/ and losses/ that fail a test.

A mistake swaps an operator, constant or function, or drops a term or statement. Once tests have
been written against a sample, measure with a new seed.

Mistakes are made in a temporary copy. The tests run once as they are, which loads the libraries
and shows which tests reach which functions. Each mutant then gets a fork of this process.
"""

import argparse
import contextlib
import gc
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.util import cache_from_source
from itertools import accumulate
from pathlib import Path

import pytest

from benchmarks.mutants import Mutant, mutants

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGE, FOLDERS = Path("src/labelsieve"), ("methods", "losses")
SEED = 0
TEST_SECONDS = 3  # of CPU; other files' tests beyond this are not run, so a figure is a lower bound
HANG_SECONDS = 60  # of CPU
SURVIVED, FAILED, CRASHED, HUNG = "survived", "failed a check", "raised an error", "hung"
_BY_STATUS = (SURVIVED, FAILED, CRASHED)
_PYTEST = ["-q", "-x", "-p", "no:cacheprovider", "--assert=plain"]


class Survey:
    """A pytest plugin that notes each test's time, and the functions that it calls."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.calls: dict[str, set[tuple[str, int | None]]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        called, started = set(), time.process_time()
        sys.settrace(lambda frame, *_: called.add(frame.f_code))
        try:
            return (yield)
        finally:
            sys.settrace(None)
            self.seconds[item.nodeid] = time.process_time() - started
            self.calls[item.nodeid] = {
                (code.co_filename, line) for code in called for line in (code.co_firstlineno, None)
            }

    def rounds(self, mutant: Mutant) -> list[list[str]]:
        """The module's own tests, and then the quickest others that reach the mutant."""
        place, inner = (str(mutant.path.resolve()), mutant.function), mutant.path.parts[2:]
        own_file = Path("tests", *inner[:-1], f"test_{inner[-1]}").as_posix()
        tests = sorted(self.seconds, key=self.seconds.__getitem__)
        own = [test for test in tests if test.startswith(own_file)]
        others = [test for test in tests if place in self.calls[test] and test not in own]
        spent = accumulate(self.seconds[test] for test in others)
        others = [test for test, total in zip(others, spent, strict=True) if total <= TEST_SECONDS]
        return [tests for tests in (own, others) if tests]


class Trial:
    """A pytest plugin that runs some tests in order, and ends the process at the first failure."""

    def __init__(self, tests: Sequence[str]) -> None:
        self.tests = tests

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        by_name = {item.nodeid: item for item in items}
        items[:] = [by_name[test] for test in self.tests if test in by_name]

    def pytest_exception_interact(self, call: pytest.CallInfo) -> None:
        checked = call.excinfo.errisinstance((AssertionError, pytest.fail.Exception))
        os._exit(_BY_STATUS.index(FAILED if checked else CRASHED))


def fate(mutant: Mutant, rounds: Sequence[Sequence[str]]) -> str:
    original = mutant.path.read_bytes()
    _write(mutant.path, mutant.apply(original))
    if not (child := os.fork()):
        passed = False
        try:
            passed = _passes(rounds)
        finally:
            os._exit(_BY_STATUS.index(SURVIVED if passed else CRASHED))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    _write(mutant.path, original)
    return HUNG if status == -signal.SIGPROF else CRASHED if status < 0 else _BY_STATUS[status]


def _write(path: Path, source: bytes) -> None:
    path.write_bytes(source)
    Path(cache_from_source(path)).unlink(missing_ok=True)  # it is dated to the second only


def _passes(rounds: Sequence[Sequence[str]]) -> bool:
    signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    for tests in rounds:
        files = sorted({test.partition("::")[0] for test in tests})
        if pytest.main([*_PYTEST, "--tb=no", *files], [Trial(tests)]):
            return False
    return True


@contextlib.contextmanager
def in_copy(checkout: Path) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in ("src", "tests"):
            shutil.copytree(checkout / name, name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(checkout / "pyproject.toml", folder)
        sys.path.insert(0, str(Path("src").resolve()))
        sys.dont_write_bytecode = False  # or each fork would compile the whole copy
        yield


def surveyed(tests: Sequence[str]) -> Survey:
    """Afterwards the libraries are loaded and the copy is not, so that a fork reads it anew."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"  # thread pools do not survive a fork
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    survey = Survey()
    with contextlib.redirect_stdout(sys.stderr):
        if pytest.main([*_PYTEST, *tests], [survey]):
            raise SystemExit("The tests fail without any mutation. Mend them first.")
    for name in [name for name in sys.modules if name.split(".")[0] in (PACKAGE.name, "tests")]:
        del sys.modules[name]
    gc.freeze()
    return survey


def population(only: str = "") -> list[Mutant]:
    paths = sorted(path for folder in FOLDERS for path in (PACKAGE / folder).rglob("*.py"))
    return [m for path in paths if only in str(path) for m in mutants(path, path.read_bytes())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--only", default="", help="mutate the files whose path holds this text")
    parser.add_argument("--tests", nargs="+", default=[f"tests/{folder}" for folder in FOLDERS])
    parser.add_argument("--checkout", type=Path, default=CHECKOUT)
    options = parser.parse_args()
    fates: Counter[str] = Counter()
    with in_copy(options.checkout.resolve()):
        if not (every := population(options.only)):
            parser.error(f"no file with anything to mutate has {options.only!r} in its path")
        drawn = random.Random(options.seed).sample(every, min(options.count, len(every)))
        survey = surveyed(options.tests)
        for mutant in sorted(drawn, key=every.index):
            fates[ending := fate(mutant, survey.rounds(mutant))] += 1
            if ending == SURVIVED:
                print(mutant, flush=True)
    caught = len(drawn) - fates.pop(SURVIVED, 0)
    print(
        f"Caught {caught} of {len(drawn)} ({caught / len(drawn):.1%}), drawn from {len(every)} "
        f"with seed {options.seed}: {', '.join(f'{n} {how}' for how, n in fates.most_common())}."
    )


if __name__ == "__main__":
    main()
