"""Reading every column of a source, and choosing those that a model may look at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.data.columns import (
    infer_reading,
    read_column,
    respell,
    usual_spellings,
    why_useless,
)
from labelsieve.data.dataset import Column, Kind, Labels, Reading
from labelsieve.data.sources import FEATURES, IMAGE, TEXT, Source, to_matrix, without
from labelsieve.io.cells import decimal_mark
from labelsieve.io.images import Images
from labelsieve.io.sounds import FORMATS


@dataclass(frozen=True)
class Selection:
    columns: list[Column]
    readings: list[Reading]
    left_out: dict[str, str]  # with the reason


class Candidates:
    """The columns as read, before the labels are known. `data` holds the rows that count."""

    def __init__(
        self,
        source: Source,
        data: np.ndarray,
        keep: list[str],
        ignore: list[str],
        warnings: list[str],
        alike: Sequence[str] = (),
    ) -> None:
        if both := set(keep) & set(ignore):
            raise InputError(f"{listing(sorted(both))} is both kept and ignored. Choose one.")
        self._keep, self._ignore, self._warnings = keep, ignore, warnings
        self.decimal = decimal_mark(source.frame.drop(columns=ignore, errors="ignore"))
        self._read = read = _read_all(source, ignore, self.decimal, warnings, alike)
        self._as_written = [column for column, _ in read.values() if column.kind == Kind.CATEGORY]
        for column in self._as_written:
            if column.name not in keep:
                spellings = usual_spellings(column, warnings)
                reading = replace(read[column.name][1], spellings=spellings)
                read[column.name] = (respell(column, spellings), reading)
        self._columns = [column for column, _ in read.values()]
        self._useless = {
            c.name: why
            for c in self._columns
            if c.name not in keep and (why := why_useless(c, data))
        }
        self.useful = [column for column in self._columns if column.name not in self._useless]

    def select(self, labels: Labels) -> Selection:
        leaks = self._leaks(labels)
        unused = labels.kind.unused([c for c in self.useful if c.name not in leaks])
        left_out = dict.fromkeys(self._ignore, "ignored") | self._useless | unused | leaks
        used, readings = [], []
        for column, reading in self._read.values():
            if column.kind == Kind.VECTOR:
                names = [f"{column.name}[{j}]" for j in range(reading.width)]
                dropped = tuple(j for j, name in enumerate(names) if name in left_out)
                if len(dropped) == reading.width:
                    continue
                column, reading = without(column, dropped), replace(reading, dropped=dropped)
            if column.name not in left_out:
                used.append(column)
                readings.append(reading)
        if left_out and not used:
            reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:10])
            raise InputError(
                f"No input is left to learn from ({reasons}). Add other inputs, or force a column "
                "in with --keep (keep=[...] in Python)."
            )
        self._warnings += [
            f"Column {name!r} was left out because it {why}, which would hide wrong labels. "
            "If it is a fair input, force it in with --keep."
            for name, why in leaks.items()
        ]
        return Selection(used, readings, left_out)

    def _leaks(self, labels: Labels) -> dict[str, str]:
        columns = [
            c for c in self._columns if self._useless.get(c.name, "looks").startswith("looks")
        ]
        columns = [c for c in columns if c.kind != Kind.VECTOR or c.name not in self._keep]
        # Where A and a are two classes, a column may restate them only as it was written.
        merged = [c for c in self._as_written if (c.values != self._read[c.name][0].values).any()]
        leaks = labels.kind.leaks(merged, labels) | labels.kind.leaks(columns, labels)
        leaks |= labels.kind.proxies(self.useful, labels, {*leaks, *self._ignore})
        return {
            name: why
            for name, why in leaks.items()
            if not {name, name.rpartition("[")[0]} & set(self._keep)
        }


def _names_absent_sounds(column: Column, cells: pd.Series) -> bool:
    if column.kind != Kind.SOUND or not all(isinstance(cell, str) for cell in cells.dropna()):
        return False
    return bool(column.values.find_unreadable().all())


def _read_all(
    source: Source, ignore: list[str], decimal: str, warnings: list[str], alike: Sequence[str]
) -> dict[str, tuple[Column, Reading]]:
    if source.array is not None and source.array.ndim == 2:
        reading = Reading(FEATURES, Kind.VECTOR, width=source.array.shape[1])
        return {FEATURES: (Column(FEATURES, Kind.VECTOR, to_matrix(source.array)), reading)}
    if source.array is not None:
        images = Images(source.array)
        reading = Reading(IMAGE, Kind.IMAGE, value_range=images.value_range or ())
        return {IMAGE: (Column(IMAGE, Kind.IMAGE, images), reading)}
    frame = source.frame
    names = sorted(set(frame.columns) - set(ignore))
    read = {}
    for name in names:
        if name == TEXT and not source.named:
            reading = Reading(name, Kind.TEXT, chat=name in alike)
        elif name in alike:
            cells = pd.concat([frame[one] for one in alike], ignore_index=True).rename(name)
            reading = infer_reading(cells, decimal)
            if reading.kind in (Kind.CATEGORY, Kind.DATE, Kind.TEXT):
                reading = Reading(name, Kind.TEXT, chat=True)
        else:
            reading = infer_reading(frame[name], decimal, warnings)
        column = read_column(frame[name], reading, source.root)
        # A table of measurements may name the recordings that they came from.
        if len(names) > 1 and name not in alike and _names_absent_sounds(column, frame[name]):
            reading = infer_reading(frame[name], decimal, warnings, sounds=False)
            column = read_column(frame[name], reading, source.root)
            warnings.append(
                f"No file in column {name!r} can be read, so no sound was heard. Paths start from "
                f"the table's folder, and the formats are {FORMATS}."
            )
        read[name] = (column, reading)
    return read
