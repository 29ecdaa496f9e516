"""Finding on this disk the images and sounds that a tool names by its own addresses."""

import os
import re
from itertools import product
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

import pandas as pd

from labelsieve.io import images, sounds
from labelsieve.io.writing import object_column

_SAMPLE, _DEEPEST = 20, 8
_HOMES = ("", "images", "audio", "media")
_UPLOADED = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")  # Label Studio puts this before a name


def with_local_files(frame: pd.DataFrame, root: Path) -> tuple[pd.DataFrame, list[str]]:
    """Also returns the columns of such files. Nothing is ever downloaded."""
    names = [name for name in frame if _names_files(frame[name])]
    return frame.assign(**{name: _found(frame[name], root) for name in names}), names


def _names_files(cells: pd.Series) -> bool:
    sample = [_path_in(cell).lower() for cell in cells.dropna().head(_SAMPLE)]
    return sum(one.endswith(images.SUFFIXES + sounds.SUFFIXES) for one in sample) > len(sample) / 2


def _path_in(cell: object) -> str:
    if not isinstance(cell, str) or not re.match(r"/data/|\w+://[\w.-]", cell):
        return cell if isinstance(cell, str) else ""
    address = urlsplit(re.sub(r"^\w+://[^/]*", "", cell))
    return parse_qs(address.query).get("d", [unquote(address.path)])[0]


def _found(cells: pd.Series, root: Path) -> pd.Series:
    """The one rule that finds most files, and gives no two of them the same path."""
    paths = {cell: _path_in(cell) for cell in cells if isinstance(cell, str) and cell}
    sample = list(paths.values())[:: len(paths) // _SAMPLE + 1]

    def moved(path: str, cut: int, home: str, bare: bool) -> str:
        parts = PurePosixPath(_UPLOADED.sub("", path) if bare else path).parts
        return PurePosixPath(home, *parts[cut:] or parts[-1:]).as_posix()

    rules = product(range(_DEEPEST), _HOMES, (False, True))
    hits = {r: sum(os.path.isfile(root / moved(p, *r)) for p in sample) for r in rules}  # noqa: PTH113
    for rule in sorted(filter(hits.get, hits), key=lambda rule: -hits[rule]):
        local = {cell: moved(path, *rule) for cell, path in paths.items()}
        if len(set(local.values())) == len(set(paths.values())):
            return object_column(local.get(c, c) if isinstance(c, str) else c for c in cells)
    return cells
