"""What a file's name says: its format, and whether it is compressed."""

from pathlib import Path

import pyarrow as pa

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath
from labelsieve.io import limits

_FORMATS = {
    **dict.fromkeys((".csv", ".txt"), "csv"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), "excel"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), "arrow"),
}
DELIMITED, JSON, COLUMNAR = ("csv", "tsv"), ("jsonl", "json"), ("parquet", "arrow")
FAMILIES = (DELIMITED, JSON, COLUMNAR, ("excel",))  # within each, cells are typed alike
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
_READ_ONLY = (".xls", ".xlsb", ".ods")
_CHUNK = 2**24


def split_name(path: Path) -> tuple[str, str]:
    """The stem, and the suffix with that of any compression: "a" and ".csv.gz"."""
    inner = Path(path.stem).suffix if _codec(path) else ""
    return path.stem.removesuffix(inner), inner + path.suffix


def file_format(path: Path) -> str | None:
    if not _codec(path):
        return _FORMATS.get(path.suffix.lower())
    form = _FORMATS.get(Path(path.stem).suffix.lower())
    return form if form in DELIMITED + JSON else None


def output_format(path: StrPath) -> str:
    """The format that a file name asks for; refuses one that cannot be written."""
    form, suffix = file_format(Path(path)), split_name(Path(path))[1].lower()
    if form is None or (form == "excel" and suffix != ".xlsx"):
        raise InputError(
            f"Files ending in {suffix!r} cannot be written. "
            "Use a name ending in .csv, .tsv, .xlsx, .jsonl, .json, .parquet or .feather."
        )
    return form


def corrected_name(path: Path) -> Path:
    """A name for the corrected copy of a file or folder."""
    stem, suffix = split_name(path)
    if not file_format(path) and suffix.lower() != ".zip":
        stem, suffix = path.name, ""
    return path.parent / f"{stem}-corrected{'.xlsx' if suffix.lower() in _READ_ONLY else suffix}"


def read_unpacked(path: Path) -> bytes:
    if not (codec := _codec(path)):
        return path.read_bytes()
    chunks, size = [], 0
    with path.open("rb") as file, pa.CompressedInputStream(file, codec) as stream:
        while chunk := stream.read(_CHUNK):
            chunks.append(chunk)
            if (size := size + len(chunk)) > limits.MAX_UNPACKED_TEXT:
                raise InputError(
                    f"{path} unpacks to more than the limit of {limits.MAX_UNPACKED_TEXT:,} bytes. "
                    "Unpack it first, or save the table as Parquet."
                )
    return b"".join(chunks)


def open_packed(path: Path) -> pa.NativeFile:
    """For writing, compressed as the name says."""
    return pa.output_stream(path.open("wb"), compression=_codec(path))


def _codec(path: Path) -> str | None:
    return _CODECS.get(path.suffix.lower())
