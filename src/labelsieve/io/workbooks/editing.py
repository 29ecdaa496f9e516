"""A copy of a workbook with new labels and without some rows. All else in it stays."""

import zipfile
from collections.abc import Collection, Mapping
from copy import deepcopy
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from openpyxl.utils import range_boundaries

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.io.tables import Changes, Table
from labelsieve.io.workbooks.cells import Cells, freeze, set_value, spell_out_shared
from labelsieve.io.workbooks.dropping import drop_rows
from labelsieve.io.workbooks.package import Package
from labelsieve.io.workbooks.results import forget_outdated


def edit_workbook(table: Table, path: Path, changes: Changes, drop: Collection[int]) -> list[str]:
    """Rows are positions in the table. Returns warnings."""
    if not zipfile.is_zipfile(table.path):
        raise InputError(f"{table.path} is an older kind of workbook. Write a .csv file.")
    gone, changed, warnings = {table.records[row] + 1 for row in drop}, {}, []
    with zipfile.ZipFile(table.path) as archive:
        package = Package(archive)
        cells = Cells(package.open(package.sheets[table.sheet]))
        for column, new in changes.items():
            if numbers := {table.records[row] + 1: cell for row, cell in new.items()}:
                field = table.fields[table.frame.columns.get_loc(column)] + 1
                warnings += _relabel(cells, table, column, field, numbers)
                changed[field] = sorted(numbers)
        if changed or drop:
            package.recalculate_on_opening()
            if sheets := forget_outdated(package, table.sheet, changed, gone):
                warnings.append(
                    f"Formulas on {listing(sheets)} depend on the changes. Other programs read "
                    "them as empty until you open and save the copy in a spreadsheet."
                )
        if drop:
            drop_rows(package, table.sheet, gone)
        package.save(path)
    return warnings


def _relabel(
    cells: Cells, table: Table, column: str, field: int, numbers: Mapping[int, Any]
) -> list[str]:
    targets = {cells.at(number, field): label for number, label in numbers.items()}
    spell_out_shared(cells.root, lambda first: first.getparent() in targets)
    warnings = []
    for formula in list(cells.root.iterfind("{*}sheetData/*/*/{*}f[@t='array']")):
        left, top, right, bottom = range_boundaries(area := formula.get("ref"))
        if left <= field <= right and any(row in numbers for row in range(top, bottom + 1)):
            freeze(formula)
            if (left, top) != (right, bottom):
                warnings.append(f"The array formula in {area} became its results, to be corrected.")
    # A date is a number in a style that shows it as one, so it is copied from a cell that has it.
    held = zip(table.frame[column], table.records, strict=True)
    rows = {cell: row + 1 for cell, row in held if isinstance(cell, date | time | timedelta)}
    dates = {cell: deepcopy(cells.at(row, field)) for cell, row in rows.items()}
    for cell, label in targets.items():
        set_value(cell, label, None if isinstance(label, list) else dates.get(label))
    return warnings
