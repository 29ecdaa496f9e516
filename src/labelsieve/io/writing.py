"""Writing a frame as a new file, straight to the path given; the caller replaces it atomically."""

import io
import json
import math
import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.io import columnar
from labelsieve.io.formats import COLUMNAR, DELIMITED, open_packed, output_format

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_RISKY = tuple("=+-@\t\r")  # at the start of a cell
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767


def write_results(frame: pd.DataFrame, path: StrPath) -> None:
    """Write a table by its suffix, so that no text in it runs as a spreadsheet formula."""
    if output_format(path) in DELIMITED:
        columns = {
            j: _escaped(cells) for j, (_, cells) in enumerate(frame.reset_index(drop=True).items())
        }
        frame = pd.DataFrame(columns).set_axis([_escape(str(name)) for name in frame], axis=1)
    write_frame(frame, as_path(path))


def object_column(values: Any) -> pd.Series:
    return pd.Series(np.fromiter(values, dtype=object), dtype=object)


def _escaped(cells: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(cells)
    if cells.dtype.kind in "biufM" or kind == "integer":
        return cells
    return object_column(map(cache(_escape) if kind == "string" else _escape, cells.tolist()))


def _escape(cell: Any) -> Any:
    if isinstance(cell, list):
        return json.dumps(cell, ensure_ascii=False, default=str)
    risky = isinstance(cell, str) and cell.lstrip(" \n").startswith(_RISKY)
    return "'" + cell if risky and not _NUMBER.fullmatch(cell.strip(" ")) else cell


def plain_cell(cell: Any, binary: bool = False) -> Any:
    """The cell as a built-in value, with None for a missing one."""
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if isinstance(cell, list | tuple):
        return [plain_cell(item, binary) for item in cell]
    if isinstance(cell, dict):
        return {key: plain_cell(item, binary) for key, item in cell.items()}
    if isinstance(cell, bytes) and not binary:
        raise InputError(
            "Only Parquet and Arrow can hold bytes, such as images. Write a .parquet file."
        )
    return None if pd.isna(cell) else cell


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    form = output_format(path)
    frame = frame.rename(columns=str)
    if form in COLUMNAR:
        columnar.write(pa.table({n: columnar.to_arrow(cells) for n, cells in frame.items()}), path)
    elif form == "excel":
        _write_workbook(frame, path)
    else:
        errors = "replace" if form in DELIMITED else "backslashreplace"
        with open_packed(path) as file, io.TextIOWrapper(file, "utf-8", errors, newline="") as text:
            if form in DELIMITED:  # with \r and \n in the line end, a cell holding either is quoted
                separator = "\t" if form == "tsv" else ","
                frame.to_csv(text, sep=separator, index=False, lineterminator="\r\n")
            else:
                _write_json(frame, text, as_array=form == "json")


def _write_json(frame: pd.DataFrame, file: io.TextIOWrapper, as_array: bool) -> None:
    file.write("[\n" * as_array)
    for number, row in enumerate(frame.itertuples(index=False, name=None), 1):
        record = dict(zip(frame.columns, map(plain_cell, row), strict=True))
        end = ",\n" if as_array and number < len(frame) else "\n"
        file.write(json.dumps(record, ensure_ascii=False, default=str) + end)
    file.write("]\n" * as_array)


def _set_cell(cell: Any, value: Any) -> Any:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, TIME_TYPES

    plain = value if isinstance(value, tuple) else plain_cell(value)
    storable = isinstance(plain, TIME_TYPES) and getattr(plain, "tzinfo", None) is None
    if isinstance(plain, int | float):  # a sheet keeps 15 digits of a whole number
        storable = abs(plain) < 10**15 if isinstance(plain, int) else math.isfinite(plain)
    if plain is None or storable:
        cell.value = plain
        return cell
    if len(str(plain)) > _SHEET_CELL:
        raise InputError(f"A workbook's cell holds {_SHEET_CELL:,} characters. Write a .csv file.")
    cell.value = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(plain))
    cell.data_type = "s"  # never a formula
    return cell


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(frame) > _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise InputError("The table is too large for a workbook. Write a .csv or .parquet file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (frame.columns, *frame.itertuples(index=False, name=None)):
        sheet.append([_set_cell(WriteOnlyCell(sheet), value) for value in row])
    # By way of memory: at a full disk, openpyxl leaves its archive open to fail again later.
    book.save(packed := io.BytesIO())
    path.write_bytes(packed.getbuffer())
