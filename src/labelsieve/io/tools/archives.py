"""Zip files of tables, as doccano exports them."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from labelsieve._utils.errors import InputError
from labelsieve.io import limits
from labelsieve.io.formats import DELIMITED, JSON, file_format


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def is_export_file(path: Path) -> bool:
    is_text = file_format(path) in DELIMITED + JSON and path.suffix.lower() != ".txt"
    return is_text and not path.name.startswith(".")


def unpack(path: Path, folder: Path) -> dict[str, Path]:
    """Its tables, by their names in the archive."""
    try:
        with ZipFile(path) as archive:
            members = [one for one in archive.infolist() if is_export_file(Path(one.filename))]
            if sum(one.file_size for one in members) > limits.MAX_UNPACKED_TEXT:
                raise InputError(
                    f"{path} unpacks to more than the limit of {limits.MAX_UNPACKED_TEXT:,} bytes. "
                    "Unpack it first."
                )
            members.sort(key=lambda one: one.filename)
            return {one.filename: Path(archive.extract(one, folder)) for one in members}
    except (BadZipFile, EOFError, OSError, RuntimeError, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Export it again.") from error


def repack(original: Path, replaced: Mapping[str, Path], path: Path) -> None:
    with ZipFile(original) as old, ZipFile(path, "w") as new:
        for one in old.infolist():
            name = one.filename
            new.writestr(one, replaced[name].read_bytes() if name in replaced else old.read(one))
