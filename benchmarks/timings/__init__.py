"""Time and memory of every command and call, each in a new process, beside a peer."""

import sys
from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter
from typing import Any

CALL = "call seconds: "


def time_call(call: Callable[[], Any], repeats: int = 1) -> Any:
    """Reports the median time to the process that measures this one."""
    seconds = []
    for _ in range(repeats):
        started = perf_counter()
        result = call()
        seconds.append(perf_counter() - started)
    print(f"{CALL}{median(seconds)}")
    return result


def run_named(programs: Mapping[str, Any]) -> None:
    programs[sys.argv[1]](*sys.argv[2:])
