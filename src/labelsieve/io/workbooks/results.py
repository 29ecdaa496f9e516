"""Removing the stored results of formulas whose inputs change.

Excel works every formula out again if asked to. LibreOffice does so only for those without a
result, and pandas never does, so both would show an outdated total as if it were right.
"""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import product
from typing import NamedTuple

from openpyxl.utils import range_boundaries

from labelsieve.io.workbooks.cells import Cells, formula_texts, is_row_by_row
from labelsieve.io.workbooks.package import Element, Package, remove
from labelsieve.io.workbooks.references import LAST_ROW, OPERAND, sheets_named

_LAST_COLUMN = 16_384


class _Area(NamedTuple):
    sheet: str
    left: int
    top: int
    right: int
    bottom: int


def _area(sheet: str, address: str) -> _Area:
    left, top, right, bottom = range_boundaries(address)
    left, right = sorted((left or 1, right or _LAST_COLUMN))
    top, bottom = sorted((top or 1, bottom or LAST_ROW))
    return _Area(sheet, left, top, right, bottom)


def forget_outdated(
    package: Package, sheet: str, changed: dict[int, list[int]], dropped: Collection[int]
) -> list[str]:
    """Call before the rows are dropped. Returns the sheets that hold such formulas."""
    parts = {name: part for name, part in package.sheets.items() if package.has_formulas(part)}
    book, gone = _Book(package), sorted(dropped)
    cells = {name: Cells(package.open(part)) for name, part in parts.items()}
    waiting = []
    for name in parts:
        for formula, text in formula_texts(cells[name].root):
            is_array = formula.get("t") == "array"
            own = _area(name, formula.get("ref") if is_array else formula.getparent().get("r"))
            if is_array or not (name == sheet and own.top in dropped):
                by_row = is_array and is_row_by_row(text, own.top, own.bottom)
                waiting.append((own, list(book.inputs(text, own)), [] if by_row else gone))

    outdated: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    outdated[sheet].update(changed)  # by column, the rows in order

    def is_outdated(area: _Area, gone: list[int]) -> bool:
        columns = outdated[area.sheet].items()
        rows = [rows for place, rows in columns if area.left <= place <= area.right]
        return any(
            bisect_left(some, area.top) < bisect_left(some, area.bottom + 1)
            for some in ([*rows, gone] if area.sheet == sheet else rows)
        )

    emptied = set()
    while waiting:
        rest = []
        for entry in waiting:
            own, inputs, lost = entry
            if not any(is_outdated(area, lost) for area in inputs):
                rest.append(entry)
                continue
            places = product(range(own.top, own.bottom + 1), range(own.left, own.right + 1))
            for row, place in places:
                insort(outdated[own.sheet][place], row)
                if row in cells[own.sheet].rows and _forget(cells[own.sheet].at(row, place)):
                    emptied.add(own.sheet)
        waiting = rest[::-1] if len(rest) < len(waiting) else []  # chains run either way
    return [name for name in parts if name in emptied]


def _forget(cell: Element) -> bool:
    if (result := cell.find("{*}v")) is None:
        return False
    cell.attrib.pop("t", None)
    remove(result)
    return bool(result.text)


class _Book:
    """What the names in a formula stand for."""

    def __init__(self, package: Package) -> None:
        self.sheets = list(package.sheets)
        self.names: dict[str, list[str]] = defaultdict(list)  # several, if sheets have their own
        for name in package.open(package.book).iter("{*}definedName"):
            self.names[name.get("name").casefold()].append(name.text or "")
        self.tables: dict[str, tuple[_Area, list[str]]] = {}
        for sheet, part in package.sheets.items():
            links = package.links(part) if part else ()
            for table in (package.open(path) for _, kind, path in links if kind == "table"):
                columns = [one.get("name").casefold() for one in table.iter("{*}tableColumn")]
                area = _area(sheet, table.get("ref"))
                self.tables[table.get("displayName").casefold()] = area, columns

    def inputs(self, text: str, own: _Area, within: tuple[str, ...] = ()) -> Iterator[_Area]:
        for found in OPERAND.finditer(text):
            name = (found["name"] or found["area"] or "").casefold()
            if name in self.tables:
                yield self._in_table(name, (found["columns"] or "").casefold(), own)
            elif name in self.names and name not in within:
                for meaning in self.names[name]:
                    yield from self.inputs(meaning, own, (*within, name))
            elif found["area"]:
                named = found["sheet"]
                for sheet in sheets_named(named, self.sheets) if named else [own.sheet]:
                    yield _area(sheet, found["area"])

    def _in_table(self, name: str, brackets: str, own: _Area) -> _Area:
        area, columns = self.tables[name]
        brackets = re.sub("'(.)", r"\1", brackets)
        if places := [i for i, one in enumerate(columns, area.left) if f"[{one}]" in brackets]:
            area = area._replace(left=min(places), right=max(places))
        return area._replace(top=own.top, bottom=own.bottom) if "#this row" in brackets else area
