"""Copies of the user's data with other labels, and without some rows."""

import re
import shutil
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import find_column
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.io.columnar import (
    class_names,
    edit_columnar,
    read_columnar,
    with_class_names,
    write_columnar,
)
from labelsieve.io.delimited import read_text, replace_cell, split_cells
from labelsieve.io.folders import copy_other_files, renew_description
from labelsieve.io.formats import COLUMNAR, DELIMITED, JSON, file_format, output_format
from labelsieve.io.json_rows import edit_rows
from labelsieve.io.numerals import with_numbers
from labelsieve.io.tables import Table
from labelsieve.io.writing import object_column, plain_cell, write_frame

Changes = dict[int, Hashable]


def copy_is_folder(table: Table, path: Path) -> bool:
    """Several files become as many again, unless `path` is the name of one table."""
    return table.format == "folder" or bool(table.parts and table.format and not file_format(path))


def keeps_format(table: Table, path: Path) -> bool:
    """Whether a copy at `path` is the input with edits. Refuses a name that cannot be written."""
    if copy_is_folder(table, path):
        return True
    suffix = path.suffix.lower()
    same_suffix = not table.parts and suffix == table.path.suffix.lower()
    if table.format == "excel" and same_suffix and suffix in (".xlsx", ".xlsm"):
        return True
    form = output_format(path)
    if table.parts or table.format in ("", "excel"):
        return False
    return form in (table.format, file_format(table.path))


def write_like(
    table: Table,
    path: StrPath,
    *,
    label_column: str,
    labels: Mapping[int, Hashable],
    drop: Collection[int] = (),
) -> list[str]:
    """Copy the user's data with new labels in some rows, and without others (by position).

    Writes straight to `path`. Returns warnings about what the copy could not keep.
    """
    path = as_path(path)
    drop = {int(row) for row in drop}
    changes = {int(row): label for row, label in labels.items() if row not in drop}
    if outside := [row for row in (*changes, *drop) if not 0 <= row < len(table.frame)]:
        raise InputError(f"{table.path} has no row {outside[0]}. Audit the file again.")
    if path.exists() and path.samefile(table.path):
        raise InputError(f"{path} is the input, which is never changed. Choose another path.")
    column = find_column(label_column, table.frame.columns, "--label")
    if column in table.class_names:  # a new class gets the next number
        names = [*table.class_names[column], *(str(n) for n in changes.values() if n is not None)]
        table = replace(table, class_names={**table.class_names, column: [*dict.fromkeys(names)]})
    values = {row: plain_cell(label) for row, label in changes.items()}

    if copy_is_folder(table, path):
        _start_folder(table, path)
        if table.parts:
            return _copy_parts(table, path, column, changes, drop)
        _copy_images(table, path, changes, drop)
    elif not keeps_format(table, path):
        _convert(table, path, column, changes, drop)
    elif table.format == "excel":
        from labelsieve.io.workbooks.editing import edit_workbook

        return edit_workbook(table, path, column, values, drop)
    elif table.format in COLUMNAR:
        write_columnar(_edited_columns(table, column, changes, drop), path, like=table.path)
    elif table.format in JSON:
        text = read_text(table.path)
        text.write(edit_rows(text.lines, table.path, column, values, drop), path)
    else:
        _copy_delimited(table, path, column, changes, drop)
    return []


def _convert(table: Table, path: Path, column: str, changes: Changes, drop: set[int]) -> None:
    form, files = output_format(path), table.parts or [table]
    if table.format in COLUMNAR and form in COLUMNAR:  # types survive only within Arrow
        stored = [read_columnar(file.path) for file in files]
        alike = all(one.schema == stored[0].schema for one in stored)
        if alike and set(table.frame) <= set(stored[0].column_names):
            edited = _edited_columns(table, column, changes, drop, pa.concat_tables(stored))
            write_columnar(edited, path, like=files[0].path)
            return
    frame = table.frame.copy()
    frame[column] = object_column(changes.get(row, old) for row, old in enumerate(frame[column]))
    if file_format(files[0].path) in DELIMITED and form not in DELIMITED:
        frame = with_numbers(frame, column, one_type=form in COLUMNAR)
    frame = frame.drop(index=list(drop))
    if form not in COLUMNAR:  # NumPy would shorten a long vector with "..."
        for name in frame.columns[frame.dtypes == np.dtype(object)]:
            frame[name] = np.fromiter(map(plain_cell, frame[name]), dtype=object)
    write_frame(frame, path)


def _edited_columns(
    table: Table, column: str, changes: Changes, drop: set[int], stored: pa.Table | None = None
) -> pa.Table:
    stored = read_columnar(table.path) if stored is None else stored
    if changes and column not in stored.column_names:
        raise InputError(
            f"The column {column!r} is held in the names of the folders, so its changes cannot be "
            "written shard by shard. Write one .parquet file."
        )
    if names := table.class_names.get(column):
        numbers = {name: number for number, name in enumerate(names)}
        changes = {row: -1 if new is None else numbers[str(new)] for row, new in changes.items()}
        stored = with_class_names(stored, column, names)
    return edit_columnar(stored, column, changes, drop)


def _copy_delimited(
    table: Table, path: Path, column: str, changes: Changes, drop: set[int]
) -> None:
    text = read_text(table.path)
    grid = split_cells(text.lines, table.path, "\t" if table.format == "tsv" else ",")
    records = ["".join(text.lines[a:b]) for a, b in zip(grid.starts, grid.starts[1:], strict=False)]
    field = table.fields[table.frame.columns.get_loc(column)]
    for row, label in changes.items():
        i, cell = table.records[row], "" if label is None else str(label)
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


def _copy_parts(
    table: Table, path: Path, column: str, changes: Changes, drop: set[int]
) -> list[str]:
    written, warnings = {part.path for part in table.parts}, []
    for folder in filter(Path.is_dir, table.inputs):
        copy_other_files(folder, path / folder.relative_to(table.path), written)
    for part, rows in _part_rows(table):
        target = path / part.path.relative_to(table.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if not rows:
            shutil.copyfile(part.path, target)
            continue
        if part.format in JSON and column not in part.frame:
            part = replace(part, frame=part.frame.assign(**{column: None}))
        labels = {row - rows.start: label for row, label in changes.items() if row in rows}
        gone = [row - rows.start for row in drop if row in rows]
        warnings += write_like(part, target, label_column=column, labels=labels, drop=gone)
        renew_description(target.parent, part.class_names)
    if column in table.parts[0].class_names:
        _share_new_classes(path, column, table.parts[0], table.class_names[column])
    return warnings


def _share_new_classes(copy: Path, column: str, original: Table, names: Sequence[str]) -> None:
    """`datasets` wants the same classes in every split, also in those that were not audited."""
    old = original.class_names.get(column)
    for file in copy.rglob("*.arrow") if old != names else ():
        stored = read_columnar(file)
        if class_names(stored.schema).get(column) == old:
            write_columnar(with_class_names(stored, column, names), file, like=file)
            renew_description(file.parent, {column: names})


def _part_rows(table: Table) -> Iterator[tuple[Table, range]]:
    start = 0
    for part in table.parts:
        rows = range(start, start := start + len(part.frame))
        yield replace(part, class_names=table.class_names), rows


def folder_targets(table: Table, changes: Changes, drop: Collection[int]) -> dict[int, Path]:
    """Where each image goes in a copy of its folder. Some disks do not tell a from A."""
    targets = {row: Path(name) for row, name in enumerate(table.frame["id"]) if row not in drop}
    taken = {str(target).casefold() for row, target in targets.items() if row not in changes}
    for row, label in sorted(changes.items()):
        folder = "" if label is None else str(label)
        if folder.startswith(".") or re.search(r"[/\\\0]", folder):
            raise InputError(f"The label {label!r} cannot be a folder's name. Choose another.")
        wanted = target = Path(folder, *(targets[row].parts[1:] or targets[row].parts))
        if label is None:
            wanted = target = Path(wanted.name)
        number = 1
        while str(target).casefold() in taken:  # the new class already has an image of this name
            number += 1
            target = wanted.with_stem(f"{wanted.stem}-{number}")
        taken.add(str(target).casefold())
        targets[row] = target
    return targets


def _copy_images(table: Table, path: Path, changes: Changes, drop: set[int]) -> None:
    sources = [table.path / name for name in table.frame["id"]]
    for row, target in folder_targets(table, changes, drop).items():
        (path / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(sources[row], path / target, follow_symlinks=sources[row].exists())
    copy_other_files(table.path, path, set(sources))
