"""The figures as measured/timings.csv, and the main ones as a section of the manual."""

import csv
from collections.abc import Mapping
from pathlib import Path

from benchmarks import docs
from benchmarks.timings.lines import LINES, sizes

Row = Mapping[str, str]
FIGURES = ("wall", "cpu", "mib", "call", "ap")
COLUMNS = ("line", "size", "rows", *FIGURES, "peer", *(f"peer_{f}" for f in FIGURES), "machine")
_RAW, _BOTH = ("texts", "images", "table", "letters"), ("small", "large")
SHOWN = (
    *((f"{name}.{what}", size) for name in _RAW for what in ("audit", "fast") for size in _BOTH),
    *((name, "small") for name in ("texts.again", "images.again", "table.one-row", "texts.first")),
    ("features.audit()", "large"),
    ("texts.thorough", "large"),
)
GROWN = tuple(name for name in LINES if name.endswith(".audit"))


def read(folder: Path = docs.MEASURED) -> dict[tuple[str, str], Row]:
    """Every line and size. One that has not been measured has no figures."""
    file = folder / "timings.csv"
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    stored = {(row["line"], row["size"]): row for row in csv.DictReader(lines) if row["wall"]}
    return {
        (name, size): dict.fromkeys(COLUMNS, "")
        | {"line": name, "size": size, "rows": str(rows), "peer": LINES[name].peer}
        | stored.get((name, size), {})
        for name in LINES
        for size, rows in sizes(name).items()
    }


def save(*rows: Row, folder: Path = docs.MEASURED, page: Path = docs.PAGE) -> None:
    table = read(folder) | {(row["line"], row["size"]): row for row in rows}
    cells = ([row.get(column, "") for column in COLUMNS] for row in table.values())
    docs.write_csv("timings", [COLUMNS, *cells], folder)
    docs.write_section("timings", section(read(folder)), page)


def section(table: Mapping[tuple[str, str], Row]) -> str:
    header = ["Line", "Rows", "Seconds", "Speed", "MiB", "AP"]
    shown = [table[key] for key in SHOWN]
    growth = ", ".join(_growth(table[name, "small"], table[name, "large"]) for name in GROWN)
    machines = "; ".join(sorted({row["machine"] for row in shown} - {""})) or "Not measured"
    return (
        f"{docs.table(header, map(_cells, shown))}\n\n{machines}.\n\n"
        f"Ten times the rows take this multiple of the CPU time: {growth}."
    )


def _cells(row: Row) -> list[str]:
    def both(figure: str) -> str:
        ours, theirs = row[figure] or docs.ABSENT, row[f"peer_{figure}"]
        return f"{ours} ({theirs})" if theirs else ours

    time = "call" if row["call"] else "wall"
    speed = _ratio(row[f"peer_{time}"], row[time])
    return [f"`{row['line']}`", f"{int(row['rows']):,}", both(time), speed, both("mib"), both("ap")]


def _growth(small: Row, large: Row) -> str:
    tenfold = int(large["rows"]) == 10 * int(small["rows"])
    ratio = _ratio(large["cpu"], small["cpu"]) if tenfold else docs.ABSENT
    return f"`{small['line']}` {ratio} from {int(small['rows']):,}"


def _ratio(first: str, second: str) -> str:
    return f"{float(first) / float(second):.1f}×" if first and second else docs.ABSENT
