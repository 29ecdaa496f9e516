"""The one validated form that every input takes."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError

MISSING = -1  # the code of a row without a label


class Kind(StrEnum):
    """What a column holds, and so the form of `Column.values`."""

    NUMBER = "number"  # float64 array; NaN where missing or infinite
    DATE = "date"  # float64 array of seconds since 1970; NaN where missing
    CATEGORY = "category"  # object array of str; None where missing
    TEXT = "text"  # object array of str; "" where missing
    IMAGE = "image"  # `labelsieve.io.images.Images`
    VECTOR = "vector"  # n × d float32 array (NaN where missing) or CSR matrix


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: Any  # `values[positions]` selects rows, whatever the kind


@dataclass(frozen=True)
class Inputs:
    """The columns that a model may look at, without labels."""

    columns: tuple[Column, ...]
    index: pd.Index  # the caller's own index, one entry per row
    ids: np.ndarray  # object array: the id column, an image's relative path, or else the position
    unreadable: np.ndarray  # bool: the row's image is damaged or missing

    def __len__(self) -> int:
        return len(self.index)

    @property
    def schema(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    def take(self, positions: np.ndarray) -> Inputs:
        return Inputs(
            tuple(Column(c.name, c.kind, c.values[positions]) for c in self.columns),
            self.index[positions],
            self.ids[positions],
            self.unreadable[positions],
        )


@dataclass(frozen=True)
class Labels:
    codes: np.ndarray  # int64 positions in `classes`, or MISSING
    classes: tuple[Hashable, ...]  # as the user typed them; sorted where they can be
    given: np.ndarray  # object array: each row's own spelling; None where missing


@dataclass(frozen=True)
class Votes:
    """Several annotators' labels, with an entry for each vote."""

    rows: np.ndarray  # int64 positions
    annotators: np.ndarray  # int64 positions in `names`
    codes: np.ndarray  # int64 positions in the classes
    names: tuple[Hashable, ...]

    @cached_property
    def weights(self) -> np.ndarray:
        """One annotator's votes on one row add up to 1."""
        pairs = self.annotators * (self.rows.max() + 1) + self.rows
        _, places, repeats = np.unique(pairs, return_inverse=True, return_counts=True)
        return (1 / repeats[places]).astype(np.float32)


@dataclass(frozen=True)
class Reading:
    """How one column's cells become `Column.values`."""

    name: str
    kind: Kind
    decimal: str = "."
    day_first: bool = False
    width: int = 0  # of a vector, before `dropped`
    dropped: tuple[int, ...] = ()  # positions left out of a vector
    value_range: tuple[float, ...] = ()  # black and white, in an array of images
    spellings: tuple[str, ...] = ()  # of categories; other case and spacing is read as these
    unit: str = ""  # of numbers that are written with one


@dataclass(frozen=True)
class Schema:
    """What training used and how it was read, so that prediction can do the same."""

    readings: tuple[Reading, ...] = ()
    names: tuple[str, ...] = ()  # every input column in the caller's order, used or not
    named: bool = True  # False for an array, list or folder, whose column names are ours
    id: str | None = None
    text_labels: bool = False  # the labels came from a file without types

    def to_json(self) -> dict[str, Any]:
        """A dict of plain values, ready for `json.dumps`."""
        readings = [
            {key: list(v) if isinstance(v, tuple) else v for key, v in asdict(r).items()}
            | {"kind": r.kind.value}
            for r in self.readings
        ]
        return vars(self) | {"readings": readings, "names": list(self.names)}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Schema:
        try:
            readings = []
            for stored in record["readings"]:
                fields: dict[str, Any] = {
                    key: tuple(v) if isinstance(v, list) else v for key, v in stored.items()
                }
                fields["kind"] = Kind(stored["kind"])
                readings.append(Reading(**fields))
            fields = record | {"readings": tuple(readings), "names": tuple(record["names"])}
            return cls(**fields)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError("The stored record of columns is damaged. Train again.") from error


@dataclass(frozen=True)
class Dataset:
    inputs: Inputs
    labels: Labels
    trusted: np.ndarray  # bool: the label is known to be right
    copies: np.ndarray  # int64: rows with the same inputs share a number, from 0 up
    groups: np.ndarray  # int64: rows joined as copies, near copies or a group share a number
    column_uses: dict[str, str] = field(default_factory=dict)  # every column, used or not
    warnings: tuple[str, ...] = ()
    schema: Schema = Schema()
    votes: Votes | None = None
    margins: tuple[int, ...] = ()  # rows of totals or units: unlabelled copies of a row of data
    near_duplicates: tuple[tuple[int, ...], ...] = ()  # groups of positions

    def __len__(self) -> int:
        return len(self.inputs)
