"""Where a reference points once some rows of a sheet are deleted."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence

from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.formula.translate import Translator

LAST_ROW = 1_048_576
_COLUMN, _ROW = r"\$?[A-Za-z]{1,3}", r"\$?[0-9]+"
_BARE = r"""[^\s'"!:\[\](){}+\-*/^&=<>,;%]+"""
_SHEET = rf"(?:'(?:[^']|'')+'|(?:\[[0-9]+\])?{_BARE}(?::{_BARE})?)!"
# Within one token. Brackets hold a table's columns, which have no row numbers.
_REFERENCE = re.compile(
    rf"(?<![\w.$\\])(?!{_COLUMN}{_ROW}:)(?P<sheet>{_SHEET})|(?P<brackets>\[(?:'.|[^\]'])*\])"
    rf"|(?<![\w.$\\])(?P<area>{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_ROW}:{_ROW})(?![\w.(\[!])"
)
# Within a whole formula. Quoted text is matched only to be passed over.
OPERAND = re.compile(
    rf'"(?:[^"]|"")*"|(?<![\w.$\\])(?P<sheet>{_SHEET})?(?:'
    rf"(?P<area>{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_ROW}:{_ROW}|{_COLUMN}:{_COLUMN})(?![\w.(\[!])"
    r"|(?P<name>[\w.\\]+)(?P<columns>\[(?:'.|[^\[\]']|\[(?:'.|[^\]'])*\])*\])?)"
)
_ROW_NUMBER = re.compile(r"(\$?)([0-9]+)")


class Unkeepable(Exception):
    """No formula would mean what this one meant. The message says why."""


class Deletion:
    """Of rows, counted from 1, from one of the `sheets` of a workbook."""

    def __init__(self, sheet: str, rows: Collection[int], sheets: Sequence[str]) -> None:
        self.sheet, self._gone = sheet, sorted(rows)
        self._order = [name.casefold() for name in sheets]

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
        try:
            tokens = Tokenizer(f"={formula}").items
        except (TokenizerError, IndexError) as error:
            if home != self.sheet and self.sheet.casefold() not in formula.casefold():
                return formula
            raise Unkeepable("cannot be parsed") from error
        old = [token.value for token in tokens]
        if any(value.upper().endswith("INDIRECT(") for value in old):
            for token in (token for token in tokens if token.subtype == Token.TEXT):
                self._check_text(token.value[1:-1], home)
        # In A1:INDEX(...), the first cell is part of the function's token.
        new = [
            self._token(token.value, home, offset)
            if token.subtype == Token.RANGE or (token.type == Token.FUNC and ":" in token.value)
            else token.value
            for token in tokens
        ]
        return formula if new == old else "".join(new)

    def _check_text(self, text: str, home: str | None) -> None:
        """INDIRECT reads an address from text, which no spreadsheet keeps up to date."""
        sheet = self.sheet.casefold().replace("'", "''")
        from_afar = home != self.sheet and re.fullmatch(
            rf"'?{re.escape(sheet)}'?!{_COLUMN}\$?", text.casefold()
        )
        if from_afar or self._token(text, home, None) != text:
            raise Unkeepable("builds an address from text, and its rows would move")

    def _token(self, token: str, home: str | None, offset: int | None) -> str:
        sheets: Sequence[str] = [(home or "").casefold()]

        def moved(found: re.Match[str]) -> str:
            nonlocal sheets
            if found["sheet"]:
                sheets = sheets_named(found["sheet"], self._order)
            if not found["area"] or self.sheet.casefold() not in sheets or _is_name(found[0]):
                return found[0]
            if (area := self.area(found[0], offset)) is None:
                raise Unkeepable(f"needs {found[0]}, which would be dropped")
            if area != found[0] and len(sheets) > 1:
                raise Unkeepable("takes the same rows from several sheets")
            return area

        # Sheet!A1:Sheet!A9 is one range, and may lose either end.
        return _REFERENCE.sub(moved, re.sub(rf"^({_SHEET})({_COLUMN}{_ROW}:)\1", r"\1\2", token))


def filled(formula: str, down: int, right: int = 0) -> str:
    """As it reads when it is copied to another cell. openpyxl would miss the A1 in A1:INDEX(."""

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
