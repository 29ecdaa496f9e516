"""What a folder holds: images, shards of one table, or a dataset that `datasets` saved."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from labelsieve._utils.errors import InputError
from labelsieve.io.columnar import ClassNames, describe
from labelsieve.io.formats import COLUMNAR, file_format

_SYSTEM_FOLDERS = ("__MACOSX", "__pycache__", "@eaDir")
_STATE, _INFO, _SPLITS = "state.json", "dataset_info.json", "dataset_dict.json"
# Summaries and caches of the rows as they were: Spark's, and those of `Dataset.map`.
_STALE = re.compile(r"_metadata|cache-.*\.arrow")


def visible_files(path: Path) -> Iterator[str]:
    """Relative paths, without hidden files."""

    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for folder, subfolders, files in os.walk(path, onerror=fail, followlinks=True):
        if (real := Path(folder).resolve()) in seen:  # a link back to a folder already read
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(s for s in subfolders if s[0] != "." and s not in _SYSTEM_FOLDERS)
        relative = Path(folder).relative_to(path)
        yield from ((relative / name).as_posix() for name in files if name[0] != ".")


def saved_splits(path: Path, names: Sequence[str]) -> dict[str, list[Path]] | None:
    """The files of each split, if `datasets` saved the folder. A lone dataset's split is ""."""
    try:
        if _SPLITS in names:
            splits = json.loads((path / _SPLITS).read_bytes())["splits"]
            return {split: _saved_shards(path / split) for split in splits}
        return {"": _saved_shards(path)} if _STATE in names and _INFO in names else None
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"The dataset in {path} is damaged ({error!r}). Save it again.") from error


def find_shards(names: Sequence[str]) -> list[str]:
    """The files of a table among a folder's, in order."""
    return sorted(filter(_is_shard, names), key=_numbers_in_order)


def _saved_shards(path: Path) -> list[Path]:
    files = json.loads((path / _STATE).read_bytes())["_data_files"]
    return [path / file["filename"] for file in files]


def _is_shard(name: str) -> bool:
    # Spark and Delta keep their logs and unfinished work under names that start with _.
    is_internal = any(part.startswith("_") and "=" not in part for part in name.split("/"))
    return file_format(Path(name)) in COLUMNAR and not is_internal


def _numbers_in_order(name: str | Path) -> list[str | int]:
    """So that part-2 comes before part-10."""
    return [int(w) if i % 2 else w for i, w in enumerate(re.split("([0-9]+)", str(name)))]


def partition_cells(shard: Path) -> dict[str, str | None]:
    """The cells that a shard's relative path holds, as in year=2024/part-0.parquet."""
    pairs = (unquote(part).partition("=") for part in shard.parent.parts)
    return {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, found, v in pairs if found}


def copy_other_files(source: Path, copy: Path, written: Collection[Path]) -> None:
    """Notes, licences, descriptions and other splits travel with the rows."""
    for name in visible_files(source):
        file = source / name
        if file not in written and file.is_file() and not _STALE.fullmatch(file.name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy / name)


def renew_description(folder: Path, classes: ClassNames, floats: Collection[str] = ()) -> None:
    """Of a saved dataset whose rows have changed. `datasets` finds its caches by fingerprint."""
    if not (folder / _STATE).exists() or not (folder / _INFO).exists():
        return
    state, info = (json.loads((folder / name).read_bytes()) for name in (_STATE, _INFO))
    state["_fingerprint"] = uuid.uuid4().hex[:16]
    describe(info["features"], classes, floats)
    for name, document in ((_STATE, state), (_INFO, info)):
        (folder / name).write_text(json.dumps(document, indent=2), encoding="utf-8")
