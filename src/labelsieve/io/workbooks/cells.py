"""The cells in a sheet's XML. Rows and columns count from 1."""

import math
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from openpyxl.utils import column_index_from_string, coordinate_to_tuple, get_column_letter

from labelsieve.io.workbooks.package import Element, new_child, remove
from labelsieve.io.workbooks.references import filled

_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]|_(?=x[0-9A-Fa-f]{4}_)")
_BY_CELL = {"", "IF", "IFERROR", "ABS", "ROUND", "INT", "LN", "LOG", "EXP", "SQRT", "LEN", "TRIM"}
_KEEP_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}


class Cells:
    def __init__(self, root: Element) -> None:
        self.root, number = root, 0
        self.rows: dict[int, Element] = {}
        for row in root.iterfind("{*}sheetData/{*}row"):  # an address may be left to its position
            number = int(row.get("r") or number + 1)
            row.set("r", str(number))
            self.rows[number] = row
            if any(cell.get("r") is None for cell in row):
                column = 0
                for cell in row.iterfind("{*}c"):
                    column = _column(cell) if cell.get("r") else column + 1
                    cell.set("r", f"{get_column_letter(column)}{number}")

    def at(self, row: int, column: int) -> Element:
        """An empty cell is added if there is none."""
        cells = self.rows[row].iterfind("{*}c")
        following = next((cell for cell in cells if _column(cell) >= column), None)
        if following is not None and _column(following) == column:
            return following
        cell = new_child(self.rows[row], "c", r=f"{get_column_letter(column)}{row}")
        if following is not None:
            following.addprevious(cell)
        return cell

    def move(self, row: int, other_row: int, column: int) -> None:
        if row in self.rows and other_row in self.rows:
            target = self.at(other_row, column)
            cell = deepcopy(self.at(row, column))
            cell.set("r", target.get("r"))
            target.getparent().replace(target, cell)

    def hand_down(self, formula: Element, row: int) -> None:
        """Put an array formula in another of its cells, which keeps its own result."""
        old = formula.getparent()
        cell = self.at(row, _column(old))
        cell[:] = [formula, *cell.iterfind("{*}v")]
        if spills := old.get("cm"):
            cell.set("cm", spills)


def set_value(cell: Element, value: Any, like: Element | None = None) -> None:
    """`like` is a cell that holds the same date or time, whose number and style it then takes."""
    kept = {name: cell.get(name) for name in ("r", "s") if cell.get(name)}
    cell.clear()
    cell.attrib.update(kept)
    if like is not None:
        cell.attrib.update({name: like.get(name) for name in ("s", "t") if like.get(name)})
        new_child(cell, "v").text = like.findtext("{*}v")
    elif isinstance(value, bool):
        cell.set("t", "b")
        new_child(cell, "v").text = f"{value:d}"
    elif isinstance(value, int | float) and math.isfinite(value) and abs(value) < 10**15:
        new_child(cell, "v").text = repr(value)
    elif value is not None:
        cell.set("t", "inlineStr")
        text = _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
        new_child(new_child(cell, "is"), "t", **_KEEP_SPACES).text = text


def freeze(formula: Element) -> None:
    """Leave a formula's last results in its place."""
    formula.getparent().attrib.pop("cm", None)  # which marks one that spills
    remove(formula)


def spell_out_shared(root: Element, chosen: Callable[[Element], bool]) -> None:
    """A formula that was filled down is stored in its first cell. If `chosen`, all get it."""
    for formula, text in list(_shared(root, chosen)):
        formula.text = text
        for name in ("t", "si", "ref"):
            formula.attrib.pop(name, None)


def formula_texts(root: Element) -> Iterator[tuple[Element, str]]:
    yield from _shared(root, lambda _: True)
    for formula in root.iterfind("{*}sheetData/*/*/{*}f"):
        if formula.text and formula.get("t") != "shared":
            yield formula, formula.text


def _shared(root: Element, chosen: Callable[[Element], bool]) -> Iterator[tuple[Element, str]]:
    shared = list(root.iterfind("{*}sheetData/*/*/{*}f[@t='shared']"))
    firsts = {
        first.get("si"): (first.text, *coordinate_to_tuple(first.getparent().get("r")))
        for first in shared
        if first.text and first.get("ref") and chosen(first)
    }
    for formula in shared:
        if first := firsts.get(formula.get("si")):
            text, top, left = first
            row, column = coordinate_to_tuple(formula.getparent().get("r"))
            yield formula, filled(text, row - top, column - left)


def is_row_by_row(text: str, top: int, bottom: int) -> bool:
    """Whether an array formula only does arithmetic on its own rows, as in A2:A9*B2:B9."""
    spans = {(int(a), int(b)) for a, b in re.findall(r"([0-9]+):\$?[A-Z]+\$?([0-9]+)", text)}
    functions = set(re.findall(r"([\w.]*)\(", text.upper()))
    return spans == {(top, bottom)} and "!" not in text and functions <= _BY_CELL


def _column(cell: Element) -> int:
    return column_index_from_string(cell.get("r").rstrip("0123456789"))
