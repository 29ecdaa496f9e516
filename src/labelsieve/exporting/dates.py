"""Written dates to seconds, and seconds to the parts of `features.tables.Date`."""

import numpy as np

from labelsieve.data.dataset import Reading
from labelsieve.exporting.graph import Graph
from labelsieve.exporting.strings import concatenated, never_empty, split

_DAY = 86_400
# The calendar repeats every 400 years. These are the first days of their months, from 1970.
_STARTS = np.arange(4801).astype("M8[M]").astype("M8[D]").astype(np.int64)
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}"
_CLOCK = r"[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_ZONE = r"[+-]\d\d(?::?\d\d)?"
_DATE = rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_YEAR_LAST})(?:{_CLOCK} ?(?:Z|UTC|GMT|{_ZONE})?)?"


def date_parts(graph: Graph, reading: Reading, origin: float) -> dict[str, str]:
    """Float64 columns, with NaN for a missing date."""
    op, double = graph.op, graph.double
    dates = graph.input(reading.name, "string", column=reading.name, kind="date")
    found = _seconds(graph, never_empty(graph, dates), reading)
    seconds, known = (op("Slice", one, [0], [-1]) for one in found)
    days = op("Floor", op("Div", seconds, double(_DAY)))
    whole = graph.cast(days, "int64")
    months = np.repeat(np.arange(4800) % 12, np.diff(_STARTS)).astype(np.uint8)
    time_of_day = op("Sub", seconds, op("Mul", days, double(_DAY)))
    parts = {
        "time": op("Sub", seconds, double(origin)),
        "weekday": op("Mod", op("Add", whole, 3), 7),
        "month": op("Gather", months, op("Mod", whole, len(months))),
        "hour": op("Floor", op("Div", time_of_day, double(3600))),
    }
    return {
        name: op("Where", known, graph.cast(part, "float64"), double(np.nan))
        for name, part in parts.items()
    }


def _seconds(graph: Graph, dates: str, reading: Reading) -> tuple[str, str]:
    """Since 1970, and whether there is such a date. Another spelling stops the run."""
    op, text = graph.op, graph.text

    def matches(pattern: str) -> str:
        return op("Unsqueeze", op("RegexFullMatch", dates, pattern=pattern), [1])

    def first(strings: str, pattern: str, otherwise: str) -> str:
        found = split(graph, concatenated(graph, strings, text(otherwise)), pattern)
        return op("Gather", found, 0, axis=1)

    def in_seconds(strings: str, pattern: str) -> str:
        fields = split(graph, concatenated(graph, strings, text(" 00 00")), pattern, "0")
        fields = graph.cast(graph.part(fields, 0, 3), "float64")
        return op("MatMul", fields, graph.double([[3600], [60], [1]]))

    unreadable = op("Not", matches(rf"\s*(?:{_DATE}|\d{{4}}-\d\d)\s*|\D*"))
    fault = f"Give the dates in {reading.name!r} as YYYY-MM-DD or YYYY-MM-DD HH:MM:SS."
    zero = op("Gather", [0], graph.cast(unreadable, "int64"), name=fault)

    fields = split(graph, concatenated(graph, dates, text(" 1 1 1")), r"\d{1,4}", "0")
    a, b, c = (graph.cast(graph.part(fields, i, i + 1), "int64") for i in range(3))
    year_last = matches(rf"\s*{_YEAR_LAST}.*")
    day_first = op("LessOrEqual", b, 12) if reading.day_first else op("Greater", a, 12)
    if reading.day_first is None:  # with dots, the day usually comes first
        dotted = op("And", matches(r"\s*\d\d?\..*"), op("LessOrEqual", b, 12))
        day_first = op("Or", day_first, dotted)
    year = op("Where", year_last, c, a)
    month = op("Where", op("And", year_last, op("Not", day_first)), a, b)
    day = op("Where", year_last, op("Where", day_first, a, b), c)

    months = op("Add", op("Mul", op("Sub", year, 1970), 12), op("Sub", month, 1))
    place = op("Mod", months, 4800)
    cycles = op("Div", op("Sub", months, place), 4800)
    start = op("Add", op("Gather", _STARTS, place), op("Mul", cycles, _STARTS[-1]))
    days = op("Add", op("Add", start, zero), op("Sub", day, 1))
    known = matches(r"\D*\d(?s:.*)")
    for field, last in ((month, 12), (day, op("Gather", np.diff(_STARTS), place))):
        known = op("And", known, op("And", op("Greater", field, 0), op("LessOrEqual", field, last)))

    clock = in_seconds(first(dates, _CLOCK, " 0:00"), r"[\d.]+")
    timed = first(dates, rf"{_CLOCK} ?{_ZONE}", " 0:00+00")
    offset = in_seconds(first(timed, _ZONE, ""), r"\d\d")
    offset = op("Where", matches(rf".*{_CLOCK} ?-.*"), op("Neg", offset), offset)
    seconds = graph.cast(op("Mul", days, _DAY), "float64")
    return op("Add", seconds, op("Sub", clock, offset)), known
