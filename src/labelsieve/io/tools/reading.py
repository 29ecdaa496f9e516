"""Reading data that may be a labelling tool's export."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.io.formats import DELIMITED, JSON
from labelsieve.io.reading import read_table
from labelsieve.io.tables import Layout, Table
from labelsieve.io.tools import archives, doccano, label_studio
from labelsieve.io.tools.merging import ExportCopier

_TRIED = 3  # files of a folder, since those of idle annotators may be empty


def read_data(
    path: StrPath | Sequence[StrPath], sheet: str | None = None, layouts: Sequence[Layout] = ()
) -> Table:
    """As `read_table`, but an export has a row for each task, however many annotated it."""
    paths = [as_path(one) for one in ([path] if isinstance(path, str | os.PathLike) else path)]
    if len(paths) == 1 and archives.is_archive(paths[0]):
        return _read_archive(paths[0], sheet)
    if len(paths) == 1 and paths[0].is_dir() and (table := _read_folder(paths[0], sheet)):
        return table
    table = read_table(paths, sheet, layouts)
    return _as_export(table, table.path, table.members) or table


def _as_export(
    plain: Table, path: Path, members: tuple[str, ...] = (), surely: bool = False
) -> Table | None:
    """`path` and `members` are what the user named."""
    if plain.layout or plain.format not in DELIMITED + JSON:
        return None
    files = plain.parts or (plain,)
    whole = Table(
        plain.frame, path, plain.format, plain.warnings, members=members, splits=plain.splits
    )
    if path == plain.path and not plain.parts:
        whole = plain
    elif path.is_dir():
        whole = replace(whole, files=tuple(file.path for file in files))
    table = label_studio.read(whole, files) or doccano.read(whole, files, surely)
    if table and plain.splits is not None and isinstance(table.layout, ExportCopier):
        starts = np.cumsum([0, *(len(file.frame) for file in files)])
        lines = [starts[item.places[0][0]] + item.places[0][1] for item in table.layout.items]
        return replace(table, splits=plain.splits[lines])
    return table


def _read_archive(path: Path, sheet: str | None) -> Table:
    with TemporaryDirectory() as scratch:
        members = [*archives.unpack(path, Path(scratch)).values()]
        try:
            table = _as_export(read_table(members, sheet), path, surely=True) if members else None
        except InputError as error:
            raise InputError(str(error).replace(scratch, str(path))) from error
    if table is None:
        raise InputError(f"{path} is no export of doccano. Unpack it, and name what it holds.")
    return table


def _read_folder(path: Path, sheet: str | None) -> Table | None:
    """A folder of images or shards may hold other tables, which need not even be readable."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (as `read_table` names several files)
    entries = sorted(path.glob("[!._]*"))
    members = [*filter(archives.is_export_file, sorted(path.glob("*")))]
    for member in members[:_TRIED]:
        with suppress(InputError):
            frame = read_table(member).frame
            if doccano.has_columns(frame) and (doccano.COMMENTS in frame or entries == members):
                break
    else:
        return None
    return _as_export(read_table(members, sheet), path)
