"""Text files: bytes to lines, and lines to rows of cells."""

import codecs
import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from labelsieve._utils.errors import InputError
from labelsieve.io.formats import open_packed, read_unpacked
from labelsieve.io.limits import LONG_CELL, MAX_CELL

_DELIMITERS = "\t;,|"  # of two that fit equally well, the first is the less likely as punctuation
_SAMPLE = 30_000  # characters from which the delimiter is chosen
_SHARED = 2**14
_TITLE = re.compile(r'\A(?:# .*\n)+|\A(?:[^"\n]+\n){1,3}\r?\n(?=.+\n[^\r\n])')  # or notes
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
    try:
        encoding = _detect_encoding(raw, path) if b"\0" in raw[:4] else "utf-8"
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        text = raw.decode(encoding := _detect_encoding(raw, path))
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    return Text(list(io.StringIO(text[len(bom) :], newline="")), encoding, bom)


def _detect_encoding(raw: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes

    if (best := from_bytes(raw, cp_isolation=_ENCODINGS).best()) is None:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    if best.encoding in ("utf_16", "utf_32"):  # name the byte order, so that a copy keeps it
        return best.encoding + ("_le" if raw.startswith(codecs.BOM_UTF16_LE) else "_be")
    return best.encoding


def _fit(sample: str, delimiter: str, quoting: Any) -> tuple[float, ...]:
    """The share of rows that are split, the share of the usual width, and that width.

    csv.Sniffer and CleverCSV are more often misled by decimal commas, lists in cells and titles.
    """
    lines = io.StringIO(sample, newline="")
    rows = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True)
    widths = [len(row) for row in rows if row]
    split = Counter(width for width in widths if width > 1)
    # A delimiter is in the header, or in most lines below a title; otherwise it is punctuation.
    if not split or (widths[0] == 1 and split.total() <= 0.6 * (len(widths) - 1)):
        return ()
    width, count = split.most_common(1)[0]
    return split.total() / len(widths), count / len(widths), width


def split_cells(lines: list[str], path: Path, form: str) -> Grid:
    sample = _TITLE.sub("", "".join(lines[:200])[:_SAMPLE])
    fits = {mark: _fit(sample, mark, csv.QUOTE_MINIMAL) for mark in _DELIMITERS}
    fits["\t"] = max(fits["\t"], _fit(sample, "\t", csv.QUOTE_NONE))
    usual = "\t" if form == "tsv" else ","
    delimiter = max(fits, key=fits.__getitem__) if any(fits.values()) else usual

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
    shared = lru_cache(_SHARED)(str)  # equal cells as one object: less memory, and quicker to scan
    previous_limit = csv.field_size_limit(MAX_CELL)
    try:
        for row in reader:
            rows.append([*map(shared, row)])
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
