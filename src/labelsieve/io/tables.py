"""A table of cells, and where in its files they are."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.paths import checksum

Changes = Mapping[str, Mapping[int, Any]]  # new cells, by column and then by row position


class Copier(Protocol):
    def write(self, table: Table, path: Path, changes: Changes, drop: Collection[int]) -> list[str]:
        """A copy with nothing else changed, and warnings. For a folder, `path` is an empty one."""


class Layout(Copier, Protocol):
    """A field's own way to lay out inputs and labels in a file or folder, such as COCO.

    Its tables have the column "label", and "id" if rows have names.
    """

    def read(self, path: Path) -> Table | None:
        """None if the file or folder is not in this layout."""


@dataclass(frozen=True)
class Export:
    """What a labelling tool's export holds besides its table, which has the agreed labels."""

    tool: str
    shapes: Mapping[str, str]  # of each label column: choice, choices, number, rating, spans, boxes
    # For each annotation: its row, its annotator, whether it is the ground truth, and its cells.
    answers: Sequence[tuple[int, str, bool, Mapping[str, Any]]]
    unused: tuple[str, ...]  # columns about the annotating, which are no inputs
    data: Sequence[Mapping[str, Any]] = ()  # of each task, as the tool has it
    targets: Mapping[str, str] = field(default_factory=dict)  # the tag that each control labels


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
    layout: Copier | None = None  # that read it, and writes its copies; `format` is its name
    files: tuple[Path, ...] = ()  # of a folder in a layout: those that the rows were read from
    splits: np.ndarray | None = None  # each row's, where the names of files or folders tell
    export: Export | None = None

    @property
    def is_one_file(self) -> bool:
        in_folder = (self.layout or self.files) and self.path.is_dir()
        return self.format != "folder" and not self.parts and not in_folder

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
        if self.is_one_file:
            return checksum(self.path)
        sums = [part.checksum() for part in self.parts] or map(checksum, self.files)
        return hashlib.sha256("".join(sums).encode()).hexdigest()


def check_unique(names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"More than one column is named {listing(repeated)}. Give each column its own name, "
            "in a header above the data."
        )
