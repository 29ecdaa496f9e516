"""Tables of results: short ones in marked sections of docs/benchmarks.md, long ones as CSV."""

import csv
import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.sets import CHECKOUT
from labelsieve._utils.errors import InputError
from labelsieve.io.storage import atomic_file

PAGE = CHECKOUT / "docs" / "benchmarks.md"
MEASURED = CHECKOUT / "benchmarks" / "measured"
ABSENT = "–"


def share(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.3f}".removeprefix("0")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Markdown that also lines up in a terminal: names on the left, then figures."""
    lines = [[cell.replace("|", r"\|") for cell in line] for line in (header, *rows)]
    first, *rest = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *(":".rjust(width, "-") for width in rest)])
    padded = ([name.ljust(first), *map(str.rjust, cells, rest)] for name, *cells in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def write_section(name: str, body: str, page: Path = PAGE) -> None:
    """Replace what stands between `<!-- begin NAME -->` and `<!-- end NAME -->`."""
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise InputError(f"{page} has no section {name!r}. Add the lines {begin} and {end}.")
    with atomic_file(page) as draft:
        draft.write_text(f"{before}{begin}\n\n{body.strip()}\n\n{end}{after}", encoding="utf-8")


def write_csv(name: str, lines: Iterable[Sequence[str]], folder: Path = MEASURED) -> None:
    """A table that is too long for the page. The first line is its header."""
    cells = (["" if cell == ABSENT else cell for cell in line] for line in lines)
    path = folder / f"{name}.csv"
    with atomic_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(cells)


def machine() -> str:
    """The hardware and threads behind a timing."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cores = os.cpu_count()
    threads = os.environ.get("OMP_NUM_THREADS", cores)
    return f"{model[1] if model else platform.machine()}, {threads} of {cores} cores"
