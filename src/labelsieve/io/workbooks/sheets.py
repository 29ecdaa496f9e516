"""Choosing a workbook's sheet, and reading its cells."""

import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing, match_column
from labelsieve.io import limits
from labelsieve.io.grids import table_from_grid
from labelsieve.io.tables import Table

# No sheet can have this name. It asks for the largest, even if hidden, as audits of format 1 did.
ANY_SHEET = "*"


def read_sheet(path: Path, name: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(item.file_size for item in archive.infolist())
            if unpacked > limits.MAX_UNPACKED_WORKBOOK:
                raise InputError(
                    f"{path} unpacks to {unpacked:,} bytes; the limit is "
                    f"{limits.MAX_UNPACKED_WORKBOOK:,}. Save the table as CSV or Parquet."
                )
        with CalamineWorkbook.from_path(path) as book, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The default load_merged_cells")  # never used here
            names = _candidates(book, name, path)
            sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    except (CalamineError, zipfile.BadZipFile) as error:
        if "limit exceeded" in str(error):
            raise InputError(f"{path} is past a limit: {limits.WIDE_SHEET}.") from error
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again.") from error
    if not sheets:
        return Table(pd.DataFrame(), path, "excel")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if (sheet.total_height + 1) * (sheet.total_width + 1) > limits.MAX_SHEET_CELLS:
        raise InputError(f"{path} is past a limit: {limits.WIDE_SHEET}.")
    rows = [  # a workbook stores 1 as 1.0
        [int(c) if isinstance(c, float) and c.is_integer() and abs(c) < 2**53 else c for c in row]
        for row in sheet.to_python(skip_empty_area=False)
    ]
    table = table_from_grid(rows, range(len(rows)), path, "excel")
    note = f"Of {len(sheets)} sheets, the largest was read: {sheet.name!r}. --sheet names another."
    notes = (note,) * (len(sheets) > 1)
    frame = table.frame.mask(table.frame == "", None)
    return replace(table, frame=frame, sheet=sheet.name, warnings=table.warnings + notes)


def _candidates(book: Any, name: str | None, path: Path) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if name == ANY_SHEET:
        return names
    if name is None:
        shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if len(shown) < len(names) and not any(book.get_sheet_by_name(n).height for n in shown):
            raise InputError(
                f"{path} has data on no visible sheet. Name one with --sheet: {listing(names, 40)}."
            )
        return shown
    if found := match_column(name, names):
        return [found]
    raise InputError(f"{path} has no sheet {name!r}. Its sheets are {listing(names, 40)}.")
