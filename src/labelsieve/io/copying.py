"""Copies of the user's data with other cells, and without some rows."""

import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import find_column, unused_name
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.io import columnar
from labelsieve.io.delimited import read_text, replace_cell, split_cells
from labelsieve.io.folders import copy_other_files, renew_description
from labelsieve.io.formats import COLUMNAR, DELIMITED, JSON, file_format, output_format
from labelsieve.io.json_rows import edit_rows
from labelsieve.io.numerals import spelled_like, with_numbers
from labelsieve.io.tables import Changes, Table
from labelsieve.io.writing import object_column, plain_cell, write_frame


def copy_is_folder(table: Table, path: Path) -> bool:
    """Several files become as many again, unless `path` is the name of one table."""
    return table.format == "folder" or bool(
        not table.is_one_file and table.format and not file_format(path)
    )


def keeps_format(table: Table, path: Path) -> bool:
    """Whether a copy at `path` is the input with edits. Refuses a name that cannot be written."""
    if copy_is_folder(table, path):
        return True
    suffix = path.suffix.lower()
    same_suffix = not table.parts and suffix == table.path.suffix.lower()
    if table.layout and table.is_one_file and same_suffix:
        return True
    if table.format == "excel" and same_suffix and suffix in (".xlsx", ".xlsm"):
        return True
    form = output_format(path)
    if table.parts or table.layout or table.format in ("", "excel"):
        return False
    return form in (table.format, file_format(table.path))


def write_like(
    table: Table, path: StrPath, changes: Changes, drop: Collection[int] = ()
) -> list[str]:
    """Copy the user's data with new cells, by column and row, and without the rows in `drop`.

    Writes straight to `path`. Returns warnings about what the copy could not keep. Name the label
    column even if none of it changes: a copy in another format then keeps its classes apart.
    """
    path, drop = as_path(path), {int(row) for row in drop}
    if outside := [r for r in drop.union(*changes.values()) if not 0 <= r < len(table.frame)]:
        raise InputError(f"{table.path} has no row {outside[0]}. Audit the file again.")
    if path.exists() and path.samefile(table.path):
        raise InputError(f"{path} is the input, which is never changed. Choose another path.")
    fitted, classes = {}, dict(table.class_names)
    for name, cells in changes.items():
        column = find_column(name, table.frame.columns, "--label")
        kept = {int(row): cell for row, cell in cells.items() if row not in drop}
        kept = {row: plain_cell(cell, table.format in COLUMNAR) for row, cell in kept.items()}
        fitted[column] = _fitted(table, column, kept)
        if column in classes:  # a new class gets the next number
            new = object_column(kept.values()).explode().dropna().map(str)
            classes[column] = [*dict.fromkeys([*classes[column], *new])]
    return _write(replace(table, class_names=classes), path, fitted, drop)


def _fitted(table: Table, column: str, cells: dict[int, Any]) -> dict[int, Any]:
    """New cells in the type, or the spelling, of their column."""
    if table.format in DELIMITED:
        return spelled_like(table.frame, column, cells)
    held, fitted = pd.api.types.infer_dtype(table.frame[column]), dict(cells)
    for row, cell in cells.items():
        if held == "boolean" and cell in (0, 1):
            fitted[row] = bool(cell)
        elif held == "integer" and isinstance(cell, bool | float) and cell % 1 == 0:
            fitted[row] = int(cell)
        elif held == "floating" and isinstance(cell, bool):
            fitted[row] = float(cell)
        elif held == "decimal" and isinstance(cell, float):
            fitted[row] = Decimal(str(cell))
    return fitted


def _write(table: Table, path: Path, changes: Changes, drop: set[int]) -> list[str]:
    if copy_is_folder(table, path):
        _start_folder(table, path)
        if table.parts:
            return _copy_parts(table, path, changes, drop)
        if table.layout:
            return table.layout.write(table, path, changes, drop)
        _copy_images(table, path, changes.get("label", {}), drop)
    elif not keeps_format(table, path):
        _convert(table, path, changes, drop)
    elif table.layout:
        return table.layout.write(table, path, changes, drop)
    elif table.format == "excel":
        from labelsieve.io.workbooks.editing import edit_workbook

        return edit_workbook(table, path, changes, drop)
    elif table.format in COLUMNAR:
        edited = columnar.edit(columnar.read(table.path), changes, drop, table.class_names)
        columnar.write(edited, path, like=table.path)
    elif table.format in JSON:
        text = read_text(table.path)
        text.write(edit_rows(text.lines, table.path, changes, drop), path)
    else:
        _copy_delimited(table, path, changes, drop)
    return []


def _convert(table: Table, path: Path, changes: Changes, drop: set[int]) -> None:
    form, files = output_format(path), table.parts or [table]
    splits = _split_column(table)
    if table.format in COLUMNAR and form in COLUMNAR:  # types survive only within Arrow
        stored = [columnar.read(file.path) for file in files]
        alike = all(one.schema == stored[0].schema for one in stored)
        if alike and set(table.frame) <= set(stored[0].column_names):
            whole = pa.concat_tables(stored)
            for name, names in splits.items():
                whole = whole.append_column(name, pa.array(names))
            edited = columnar.edit(whole, changes, drop, table.class_names)
            columnar.write(edited, path, like=files[0].path)
            return
    frame = table.frame.assign(**splits)
    for name, cells in changes.items():
        frame[name] = object_column(cells.get(row, old) for row, old in enumerate(frame[name]))
    if file_format(files[0].path) in DELIMITED and form not in DELIMITED:
        frame = with_numbers(frame, changes, one_type=form in COLUMNAR)
    frame = frame.drop(index=list(drop))
    if form not in COLUMNAR:  # NumPy would shorten a long vector with "..."
        for name in frame.columns[frame.dtypes == np.dtype(object)]:
            frame[name] = np.fromiter(map(plain_cell, frame[name]), dtype=object)
    write_frame(frame, path)


def _split_column(table: Table) -> dict[str, np.ndarray]:
    """In one file, only a column can keep the test rows apart."""
    if table.splits is None or any(
        np.array_equal(cells.astype(str), table.splits) for _, cells in table.frame.items()
    ):
        return {}
    return {unused_name("split", table.frame): table.splits}


def _copy_delimited(table: Table, path: Path, changes: Changes, drop: set[int]) -> None:
    text = read_text(table.path)
    grid = split_cells(text.lines, table.path, table.format)
    records = ["".join(text.lines[a:b]) for a, b in zip(grid.starts, grid.starts[1:], strict=False)]
    for column, cells in changes.items():
        field = table.fields[table.frame.columns.get_loc(column)]
        for row, cell in cells.items():
            i = table.records[row]
            records[i] = replace_cell(records[i], field, cell, grid.delimiter, grid.quoted)
    for row in drop:
        records[table.records[row]] = ""
    text.write(records, path)


def _start_folder(table: Table, path: Path) -> None:
    if any(path.resolve().is_relative_to(given.resolve()) for given in table.inputs):
        raise InputError(f"{path} is inside the input folder. Choose a folder outside it.")
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already holds something. Choose a new or empty folder.")
    path.mkdir(parents=True, exist_ok=True)


def _copy_parts(table: Table, path: Path, changes: Changes, drop: set[int]) -> list[str]:
    written, warnings, start = {part.path for part in table.parts}, [], 0
    for folder in filter(Path.is_dir, table.inputs):
        copy_other_files(folder, path / folder.relative_to(table.path), written)
    for part in table.parts:
        rows = range(start, start := start + len(part.frame))
        target = path / part.path.relative_to(table.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if not rows:
            shutil.copyfile(part.path, target)
            continue
        own = {
            column: {row - rows.start: cell for row, cell in cells.items() if row in rows}
            for column, cells in changes.items()
        }
        gone = {row - rows.start for row in drop if row in rows}
        warnings += _write(replace(part, class_names=table.class_names), target, own, gone)
        renew_description(target.parent, table.class_names)
    if table.format in COLUMNAR:
        _share_types(path, table, changes)
    return warnings


def _share_types(copy: Path, table: Table, changes: Changes) -> None:
    """Readers want the same classes and types in every file, also in splits not audited."""
    old, new = table.parts[0].class_names, table.class_names
    fractional = [c for c in columnar.fractional(changes) if table.frame[c].dtype.kind != "f"]
    for file in copy.rglob("*") if fractional or old != new else ():
        if file.is_file() and file_format(file) in COLUMNAR:
            stored = columnar.read(file)
            classes = new if columnar.class_names(stored.schema) == old else {}
            retyped = columnar.retyped(stored, classes, fractional)
            if not retyped.schema.equals(stored.schema, check_metadata=True):
                columnar.write(retyped, file, like=file)
            renew_description(file.parent, classes, set(fractional) & set(stored.column_names))


def folder_targets(
    table: Table, changes: Mapping[int, Any], drop: Collection[int]
) -> dict[int, Path]:
    """Where each image goes in a copy of its folder. Some disks do not tell a from A."""
    targets = {row: Path(name) for row, name in enumerate(table.frame["id"]) if row not in drop}
    taken = {str(target).casefold() for row, target in targets.items() if row not in changes}
    for row, label in sorted(changes.items()):
        folder = "" if label is None else str(label)
        if folder.startswith(".") or re.search(r"[/\\\0]", folder):
            raise InputError(f"The label {label!r} cannot be a folder's name. Choose another.")
        parts = targets[row].parts
        depth = int(table.splits is not None and len(parts) > 1)  # of the split's folder
        inner = parts[-1:] if label is None else parts[depth + 1 :]
        wanted = target = Path(*parts[:depth], folder, *(inner or parts[-1:]))
        number = 1
        while str(target).casefold() in taken:  # the new class already has an image of this name
            number += 1
            target = wanted.with_stem(f"{wanted.stem}-{number}")
        taken.add(str(target).casefold())
        targets[row] = target
    return targets


def _copy_images(table: Table, path: Path, changes: Mapping[int, Any], drop: set[int]) -> None:
    sources = [table.path / name for name in table.frame["id"]]
    for row, target in folder_targets(table, changes, drop).items():
        (path / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(sources[row], path / target, follow_symlinks=sources[row].exists())
    copy_other_files(table.path, path, set(sources))
