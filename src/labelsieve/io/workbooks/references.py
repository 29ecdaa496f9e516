"""Where a reference points once some rows of a sheet are deleted.

openpyxl's tokenizer takes A1:INDEX( for a function's name and leaves sheets and tables unparsed.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence

from openpyxl.formula.translate import Translator

LAST_ROW = 1_048_576
_COLUMN, _ROW = r"\$?[A-Za-z]{1,3}", r"\$?[0-9]+"
_BARE = r"""[^\s'"!:\[\](){}+\-*/^&=<>,;%]+"""
_SHEET = rf"(?:'(?:[^']|'')+'|(?!{_COLUMN}{_ROW}:)(?:\[[0-9]+\])?{_BARE}(?::{_BARE})?)!"
_TEXT = r'"((?:[^"]|"")*)"'
# Quoted text, errors and a table's columns in brackets are matched only to be passed over.
OPERAND = re.compile(
    rf"{_TEXT}|(?<![\w.$\\])(?P<sheet>{_SHEET})?(?:#REF!|"
    rf"(?P<area>{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_ROW}:{_ROW}|{_COLUMN}:{_COLUMN})(?![\w.(\[!])"
    r"|(?=[\w.\\\[])(?P<name>[\w.\\]*)(?P<columns>\[(?:'.|[^\[\]']|\[(?:'.|[^\]'])*\])*\])?)"
)
# Sheet!A1:Sheet!A9 is one range, and may lose either end.
_SHEET_TWICE = re.compile(rf"{_TEXT}|(?<![\w.])(?P<start>(?P<on>{_SHEET}){_COLUMN}{_ROW}:)(?P=on)")
_ROW_NUMBER = re.compile(r"(\$?)([0-9]+)")


class Unkeepable(Exception):
    """No formula would mean what this one meant. The message says why."""


class Deletion:
    """Of rows, counted from 1, from one of the `sheets` of a workbook."""

    def __init__(self, sheet: str, rows: Collection[int], sheets: Sequence[str]) -> None:
        self.sheet, self._gone, self._sheets = sheet, sorted(rows), sheets

    def __contains__(self, row: int) -> bool:
        return bisect_left(self._gone, row) != bisect_right(self._gone, row)

    def row(self, row: int) -> int:
        """The new number of this row, or of the next one that stays."""
        return row - bisect_left(self._gone, row)

    def next_kept(self, row: int) -> int:
        """The old number of the first row from this one on that stays."""
        while row in self:
            row += 1
        return row

    def area(self, area: str, offset: int | None = None) -> str | None:
        """A cell or range of the sheet; None if it is gone.

        With an `offset`, rows without a $ are relative, as in a rule for many rows, and move by it.
        """
        if not (marks := _ROW_NUMBER.findall(area)):
            return area
        old = [int(number) for _, number in marks]
        top, bottom = min(old), max(old)
        first = self.row(top)
        last = LAST_ROW if bottom == LAST_ROW else self.row(bottom + 1) - 1
        fixed = [offset is None or bool(dollar) for dollar, _ in marks]
        if first > last and all(fixed):
            return None
        ends = [first, last] if old[0] == top else [last, first]
        numbers = (
            end if is_fixed else (row + (offset or 0) - 1) % LAST_ROW + 1
            for row, end, is_fixed in zip(old, ends, fixed, strict=False)
        )
        return _ROW_NUMBER.sub(lambda found: f"{found[1]}{next(numbers)}", area)

    def formula(self, formula: str, home: str | None, offset: int | None = None) -> str:
        """A formula of the sheet `home`, without its =. `offset` is as for `area`."""
        if home != self.sheet and "!" not in formula:
            return formula

        def moved(found: re.Match[str]) -> str:
            prefix, old = found["sheet"] or "", found["area"]
            sheets = sheets_named(prefix, self._sheets) if prefix else [home]
            if not old or self.sheet not in sheets or _is_name(old):
                return found[0]
            if (area := self.area(old, offset)) is None:
                raise Unkeepable(f"needs {old}, which would be dropped")
            if area != old and len(sheets) > 1:
                raise Unkeepable("takes the same rows from several sheets")
            return prefix + area

        if "INDIRECT(" in formula.upper():
            for text in re.findall(_TEXT, formula):
                self._check_text(text, home)
        joined = _SHEET_TWICE.sub(lambda found: found["start"] or found[0], formula)
        return formula if (new := OPERAND.sub(moved, joined)) == joined else new

    def _check_text(self, text: str, home: str | None) -> None:
        """INDIRECT reads an address from text, which no spreadsheet keeps up to date."""
        sheet = self.sheet.casefold().replace("'", "''")
        from_afar = home != self.sheet and re.fullmatch(
            rf"'?{re.escape(sheet)}'?!{_COLUMN}\$?", text.casefold()
        )
        if from_afar or self.formula(text, home) != text:
            raise Unkeepable("builds an address from text, and its rows would move")


def filled(formula: str, down: int, right: int = 0) -> str:
    """As it reads when it is copied to another cell."""

    def moved(found: re.Match[str]) -> str:
        if not found["area"] or _is_name(found["area"]):
            return found[0]
        return (found["sheet"] or "") + Translator.translate_range(found["area"], down, right)

    return OPERAND.sub(moved, formula)


def sheets_named(prefix: str, sheets: Sequence[str]) -> Sequence[str]:
    """Those that Sheet! or First:Last! stands for; none if they are another workbook's."""
    name = prefix[1:-2].replace("''", "'") if prefix.startswith("'") else prefix[:-1]
    ends, order = name.casefold().split(":"), [sheet.casefold() for sheet in sheets]
    if not set(ends) <= set(order):
        return []
    places = [order.index(end) for end in ends]
    return sheets[min(places) : max(places) + 1]


def _is_name(area: str) -> bool:
    """Such as YTD2024, whose letters are past the last column."""
    return any(letters > "XFD" for letters in re.findall("[A-Z]{3}", area.upper()))
