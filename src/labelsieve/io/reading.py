"""Reading files, or a folder, into one table."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.io import columnar, images, limits, sounds
from labelsieve.io.delimited import read_text, split_cells
from labelsieve.io.folders import find_shards, partition_cells, saved_splits, visible_files
from labelsieve.io.formats import COLUMNAR, DELIMITED, FAMILIES, JSON, file_format
from labelsieve.io.grids import table_from_grid
from labelsieve.io.json_rows import parse_rows
from labelsieve.io.splits import (
    OTHER,
    are_splits,
    is_test,
    is_training,
    splits_of_images,
    splits_of_paths,
)
from labelsieve.io.tables import Layout, Table, check_unique
from labelsieve.io.workbooks.sheets import ANY_SHEET, read_sheet

_SUFFIXES = images.SUFFIXES + sounds.SUFFIXES


def read_table(
    path: StrPath | Sequence[StrPath], sheet: str | None = None, layouts: Sequence[Layout] = ()
) -> Table:
    """Read a file or a folder, or several as one set. `sheet` is for workbooks.

    A task's own `layouts` are tried first.
    """
    paths = [as_path(one) for one in ([path] if isinstance(path, str | os.PathLike) else path)]
    tables = [_read(one, sheet, layouts) for one in paths]
    table = tables[0] if len(tables) == 1 else _join_named(tables)
    if table.frame.empty:
        raise InputError(f"{table.path} has no data. It needs column names and at least one row.")
    if sheet not in (None, ANY_SHEET) and table.format != "excel":
        raise InputError(f"--sheet is for workbooks, and {paths[0]} is none. Leave it out.")
    return table


def without_test_files(table: Table) -> Table:
    """For commands that treat all rows alike, and so would spoil a folder's own test split."""
    if table.splits is None or table.members or table.layout:
        return table
    if table.format == "folder":
        raise InputError(
            f"The subfolders of {table.path} are splits, not classes. Give one split, such as "
            f"{table.path / max(set(table.splits), key=is_training)}."
        )
    starts = np.cumsum([0, *(len(part.frame) for part in table.parts)])
    tested = [name for name in dict.fromkeys(table.splits) if is_test(name)]
    parts = [
        part
        for part, start in zip(table.parts, starts, strict=False)
        if len(part.frame) and table.splits[start] not in tested
    ]
    if not parts:
        raise InputError(f"{table.path} holds only the splits {listing(tested)}. Name one of them.")
    notes = [f"These splits were left alone: {listing(tested)}."] * bool(tested)
    return _join(parts, table.path, [*table.warnings, *notes])


def _read(path: Path, sheet: str | None = None, layouts: Sequence[Layout] = ()) -> Table:
    form = file_format(path)
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        for layout in layouts:
            if table := layout.read(path):
                if table.path.is_dir() and "image" in table.frame:
                    images = table.frame["image"].astype(str).tolist()
                    table = replace(table, splits=splits_of_images(table.path, images))
                return replace(table, layout=layout)
        if path.is_dir():
            return _read_folder(path)
        if form in DELIMITED:
            return _read_delimited(path, form)
        if form in JSON:
            return _read_json(path)
        if form in COLUMNAR:
            return _read_columnar(path, form)
        if form == "excel":
            return read_sheet(path, sheet)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}. Check the file and access.") from error
    raise InputError(
        f"The format of {path} is not known. Give a .csv, .tsv, .jsonl or .json file, which may "
        "end in .gz or .zst; an .xlsx, .parquet, .feather or .arrow file; or a folder."
    )


def _read_delimited(path: Path, form: str) -> Table:
    text = read_text(path)
    grid = split_cells(text.lines, path, form)
    table = table_from_grid(grid.rows, grid.starts, path, form)
    if not text.encoding.startswith("utf"):
        note = f"The file was read as {text.encoding}. If letters look wrong, save it as UTF-8."
        table = replace(table, warnings=(*table.warnings, note))
    return table


def _read_json(path: Path) -> Table:
    found = parse_rows(read_text(path).lines, path)
    rows = found.rows
    names = list(dict.fromkeys(name for row in rows for name in row))
    limits.check_columns(len(names), path)
    limits.check_absent_cells(len(names) * len(rows) - sum(map(len, rows)), path)
    columns = {name: pd.Series([row.get(name) for row in rows], dtype=object) for name in names}
    return Table(pd.DataFrame(columns), path, "json" if found.is_array else "jsonl")


def _read_columnar(path: Path, form: str) -> Table:
    stored = columnar.read(path)
    check_unique(stored.column_names)
    names = [name for name in stored.column_names if not re.fullmatch(r"__index_level_\d+__", name)]
    frame = stored.select(names).to_pandas(ignore_metadata=True, integer_object_nulls=True)
    classes = columnar.class_names(stored.schema)
    # Parquet keeps its single numbers, which stored audits and models of such files hold.
    named = (name for name in names if form == "arrow" or stored[name].type.num_fields)
    classes = {name: classes[name] for name in named if name in classes}
    for name, known in classes.items():
        by_number, cells = dict(enumerate(known)), stored[name].to_pylist()  # -1 means no label
        cells = [
            [*map(by_number.get, c)] if isinstance(c, list) else by_number.get(c) for c in cells
        ]
        frame[name] = pd.Series(cells, dtype=object)
    return Table(frame, path, form, class_names=classes)


def _read_folder(path: Path) -> Table:
    names = sorted(visible_files(path))
    pictures, clips = (
        [name for name in names if name.lower().endswith(suffixes)]
        for suffixes in (images.SUFFIXES, sounds.SUFFIXES)
    )
    if pictures:  # a folder of clips may hold their covers, and one of photographs a voice memo
        if len(clips) > len(pictures):
            return _by_class(path, "sound", clips, len(pictures))
        return _by_class(path, "image", pictures, len(clips))
    by_split = saved_splits(path, names) or _shards_by_split(path, find_shards(names))
    if clips and not by_split:
        return _by_class(path, "sound", clips, 0)
    if not any(by_split.values()):
        raise InputError(
            f"{path} holds no images, sounds, or Parquet or Arrow files. Give a folder with one "
            "subfolder of images or sounds per class, or name the files of a table."
        )
    parts: list[Table] = []
    splits, notes = [], []
    for split in sorted(by_split, key=lambda split: not is_training(split)):
        own = [_read_shard(path, shard) for shard in by_split[split]]
        if parts and own and not _same_columns(parts[0], own[0]):
            notes.append(f"The split {split!r} has other columns or classes, and was not read.")
            continue
        parts += own
        splits += [split] * sum(len(part.frame) for part in own)
    table = _join(parts, path, notes)
    return replace(table, splits=np.array(splits, object)) if len(by_split) > 1 else table


def _shards_by_split(path: Path, shards: list[str]) -> dict[str, list[Path]]:
    by_split: dict[str, list[Path]] = {}
    splits = (shards and splits_of_paths(shards)) or [""] * len(shards)
    for shard, split in zip(shards, splits, strict=True):
        by_split.setdefault(split, []).append(path / shard)
    return by_split


def _read_shard(path: Path, shard: Path) -> Table:
    if os.path.relpath(shard, path).startswith(".."):  # a copy would be written outside too
        raise InputError(f"The dataset in {path} names a file outside it. Save it again.")
    part = _read(shard)
    cells = partition_cells(shard.relative_to(path)).items()
    added = {name: cell for name, cell in cells if name not in part.frame}
    return replace(part, frame=part.frame.assign(**added))


def _same_columns(one: Table, other: Table) -> bool:
    return set(one.frame) == set(other.frame) and one.class_names == other.class_names


def _by_class(path: Path, column: str, ids: list[str], others: int) -> Table:
    frame = pd.DataFrame({"id": ids, column: ids}, dtype=object)
    folders, splits = [name.split("/")[:-1] for name in ids], None
    if are_splits({own[0] for own in folders if own}) and any(own[1:] for own in folders):
        splits = np.array([own.pop(0) if own else OTHER for own in folders], object)
    if any(folders):  # files beside the class folders have no label
        frame["label"] = pd.Series([own[0] if own else None for own in folders], dtype=object)
    note = (
        f"The folder holds images and sounds. Its {len(ids):,} {column}s were read, and the "
        f"{others:,} others were not."
    )
    return Table(frame, path, "folder", (note,) * bool(others), splits=splits)


def _join_named(tables: list[Table]) -> Table:
    if folders := [table.path for table in tables if table.format == "folder"]:
        raise InputError(
            f"{folders[0]} is a folder of images or sounds, which is read alone. Name only it."
        )
    paths = [Path(os.path.abspath(table.path)) for table in tables]  # noqa: PTH100 (links stay)
    home = Path(os.path.commonpath([path.parent for path in paths]))
    parts = [
        replace(part, path=path / part.path.relative_to(table.path))
        for table, path in zip(tables, paths, strict=True)
        for part in table.parts or [table]
    ]
    notes = [f"{table.path}: {note}" for table in tables for note in table.warnings]
    members = tuple(path.relative_to(home).as_posix() for path in paths)
    named, splits = splits_of_paths(members), None
    if named or any(table.splits is not None for table in tables):
        splits = np.concatenate(
            [
                np.full(len(table.frame), name, object) if table.splits is None else table.splits
                for table, name in zip(tables, named or [OTHER] * len(tables), strict=True)
            ]
        )
    return replace(_join(parts, home, notes), members=members, splits=splits)


def _join(parts: list[Table], home: Path, notes: list[str]) -> Table:
    filled = [part for part in parts if len(part.frame)] or parts[:1]
    first, seen = filled[0], set()
    for part in parts:
        if (real := part.path.resolve()) in seen:
            raise InputError(f"{part.path} is named twice. Name each file once.")
        seen.add(real)
    for part in filled:
        both = f"{first.path} and {part.path}"
        if not any(
            {first.format, part.format} <= {*family} for family in (*FAMILIES, [first.format])
        ):
            raise InputError(f"{both} differ in format. Save all files of a set in one format.")
        if first.class_names != part.class_names:
            raise InputError(f"{both} number their classes differently. Give them one ClassLabel.")
        # A JSON object may leave out its empty cells.
        if (odd := set(first.frame) ^ set(part.frame)) and (
            first.format not in JSON or set(first.frame).isdisjoint(part.frame)
        ):
            raise InputError(
                f"{both} differ in their columns: {listing(sorted(odd))}. "
                "Give all files of a set the same columns."
            )
    frames = [_seen_from(home, part) for part in filled]
    # pandas would round whole numbers to floats beside a file in which they have a gap.
    types = pd.DataFrame([frame.dtypes for frame in frames])
    mixed = types.columns[types.nunique(dropna=False) > 1]
    frames = [frame.astype({name: object for name in mixed if name in frame}) for frame in frames]
    frame = pd.concat(frames, ignore_index=True)
    table = Table(frame, home, first.format, tuple(notes), layout=first.layout)
    return replace(table, class_names=first.class_names, parts=tuple(parts))


def _seen_from(home: Path, part: Table) -> pd.DataFrame:
    """The frame, with the paths of images or sounds beside its file made relative to `home`."""
    frame, folder = part.frame, part.root.relative_to(home)
    for name in frame.columns[[dtype.kind == "O" for dtype in frame.dtypes]] if folder.name else ():
        paths = (cell for cell in frame[name].dropna().head(20) if isinstance(cell, str))
        if any(p.lower().endswith(_SUFFIXES) and os.path.isfile(part.root / p) for p in paths):  # noqa: PTH113
            moved = frame[name].map(lambda p: p and (folder / p).as_posix(), na_action="ignore")
            frame = frame.assign(**{name: moved})
    return frame
