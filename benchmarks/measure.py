"""Time and peak memory of a command, in a process of its own. For Linux and macOS."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes in one unit of ru_maxrss
# Linux starts a process's peak at its parent's size, so a small process stands in between.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print()
seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
print(os.waitstatus_to_exitcode(status), *seconds, usage.ru_maxrss, end="")
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str


def measure(command: Sequence[str | Path], cwd: Path | None = None) -> Measurement:
    launched = [sys.executable, "-IS", "-c", _LAUNCHER, *command]
    output, _, figures = subprocess.check_output(launched, cwd=cwd, text=True).rpartition("\n")
    status, seconds, cpu_seconds, peak = figures.split()
    if int(status):
        raise subprocess.CalledProcessError(int(status), command, output)
    return Measurement(float(seconds), float(cpu_seconds), int(peak) * _RSS_UNIT, output)
