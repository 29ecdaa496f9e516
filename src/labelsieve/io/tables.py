"""A table of cells, and where in its files they are."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.paths import checksum

Changes = Mapping[str, Mapping[int, Any]]  # new cells, by column and then by row position


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # unique string column names; indexed by position
    path: Path  # of several named files, the folder that holds them all
    format: str  # csv, tsv, excel, jsonl, json, parquet, arrow, or folder (of images)
    warnings: tuple[str, ...] = ()
    # Where the cells are in the file, for writing a copy:
    records: Sequence[int] = ()  # each row's record or sheet row, from 0
    fields: Sequence[int] = ()  # each column's place in a record, from 0
    sheet: str = ""
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # stored as numbers
    parts: tuple[Table, ...] = ()  # a table for each file, if the rows come from several
    members: tuple[str, ...] = ()  # if several were named: each one's path from `path`

    @property
    def is_one_file(self) -> bool:
        return self.format != "folder" and not self.parts

    @property
    def root(self) -> Path:
        """The folder against which relative image paths resolve."""
        return self.path.parent if self.is_one_file else self.path

    @property
    def inputs(self) -> list[Path]:
        """The files or folders that were named."""
        return [self.path / name for name in self.members] or [self.path]

    def checksum(self) -> str:
        """Of the files that hold the rows. Not for a folder of images."""
        if not self.parts:
            return checksum(self.path)
        return hashlib.sha256("".join(part.checksum() for part in self.parts).encode()).hexdigest()


def check_unique(names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"More than one column is named {listing(repeated)}. Give each column its own name, "
            "in a header above the data."
        )
