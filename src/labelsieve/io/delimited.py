"""Text files: bytes to lines, and lines to rows of cells."""

import codecs
import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from labelsieve._utils.errors import InputError
from labelsieve.io.formats import open_packed, read_unpacked
from labelsieve.io.limits import LONG_CELL, MAX_CELL

_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE = 30_000  # characters shown to the dialect detector
# Short files look valid in many rare code pages, so only those that spreadsheets write are tried.
_ENCODINGS = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "cp932"),
    *("gb18030", "cp949", "big5", "utf_16", "utf_32", "utf_16_le", "utf_16_be"),
]


@dataclass(frozen=True)
class Text:
    lines: list[str]  # with their own line ends
    encoding: str
    bom: str

    def write(self, lines: list[str], path: Path) -> None:
        try:
            with open_packed(path) as file:
                file.write((self.bom + "".join(lines)).encode(self.encoding))
        except UnicodeEncodeError as error:
            raise InputError(
                f"A new label cannot be written in the file's encoding, {self.encoding}. "
                "Save the data as UTF-8 first."
            ) from error


@dataclass(frozen=True)
class Grid:
    rows: list[list[str]]
    starts: list[int]  # each row's first line, then the number of lines
    delimiter: str
    quoted: bool


def read_text(path: Path) -> Text:
    raw = read_unpacked(path)
    encoding = "utf-8"
    if b"\0" in raw[:4] or not _is_utf8(raw):
        from charset_normalizer import from_bytes

        matches = from_bytes(raw, cp_isolation=_ENCODINGS)
        if (best := matches.best()) is None:
            raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
        encoding = best.encoding
        if encoding in ("utf_16", "utf_32"):  # name the byte order, so that a copy keeps it
            encoding += "_le" if raw.startswith(codecs.BOM_UTF16_LE) else "_be"
    text = raw.decode(encoding)
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    return Text(list(io.StringIO(text[len(bom) :], newline="")), encoding, bom)


def _is_utf8(raw: bytes) -> bool:
    try:
        raw.decode()
    except UnicodeDecodeError:
        return False
    return True


def split_cells(lines: list[str], path: Path, usual_delimiter: str) -> Grid:
    from clevercsv import Detector

    sample = "".join(lines[:200])[:_SAMPLE].replace("\0", "")
    dialect = Detector().detect(sample, delimiters=_DELIMITERS) if sample.strip() else None
    delimiter = dialect.delimiter if dialect else ""
    # A separator is in the header, or in most lines below a title; otherwise it is punctuation.
    first, *others = [line for line in lines[:20] if line.strip()] or [""]
    if not delimiter or delimiter not in first:
        in_first = [mark for mark in _DELIMITERS if mark in first]
        if len(in_first) == 1 and all(in_first[0] in line for line in others):
            delimiter = in_first[0]
        elif not delimiter or sum(delimiter in line for line in others) <= len(others) * 0.6:
            delimiter = in_first[0] if len(in_first) == 1 else usual_delimiter

    # Many tab-separated files quote nothing, and there a stray " must not swallow other rows.
    tabs = {line.count("\t") for line in lines if line.strip()} if delimiter == "\t" else set()
    ends = {line.endswith("\r\n") for line in lines[:-1]} if tabs else set()
    one_row_per_line = len(tabs) == 1 and tabs != {0} and len(ends) < 2  # a cell's break is \n
    try:
        grid = _parse(lines, path, delimiter, quoted=True)
        if not one_row_per_line or len(grid.rows) == len(lines):
            return grid
    except InputError:
        if not one_row_per_line:
            raise
    return _parse(lines, path, delimiter, quoted=False)


def _parse(lines: list[str], path: Path, delimiter: str, quoted: bool) -> Grid:
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows, starts = [], [0]
    previous_limit = csv.field_size_limit(MAX_CELL)
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"Line {starts[-1] + 1} of {path} starts a cell that is too long; {LONG_CELL}, "
                "or close its quotation marks."
            ) from error
        raise InputError(
            f"Line {starts[-1] + 1} of {path} cannot be read ({error}). Close its quotation "
            'marks, and write a " inside a quoted cell as "".'
        ) from error
    finally:
        csv.field_size_limit(previous_limit)
    return Grid(rows, starts, delimiter, quoted)


def replace_cell(record: str, position: int, value: str, delimiter: str, quoted: bool) -> str:
    """One row's text with one cell replaced, and every other character as it was."""
    body = record.rstrip("\r\n")
    plain = f"[^{re.escape(delimiter)}]*"
    cell = re.compile(f' *"(?:[^"]+|"")*+"|{plain}' if quoted else plain)
    cells, start = [], 0
    while start <= len(body) and (found := cell.match(body, start)):
        cells.append(found[0])
        start = found.end() + 1
    cells += [""] * (position + 1 - len(cells))
    old = cells[position].lstrip(" ")
    needs_quotes = old.startswith('"') or re.search(f'^ |["\r\n{delimiter}]', value)
    new = '"' + value.replace('"', '""') + '"' if quoted and needs_quotes else value
    cells[position] = cells[position].removesuffix(old) + new
    return delimiter.join(cells) + record[len(body) :]
