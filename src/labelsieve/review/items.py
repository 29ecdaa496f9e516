"""Rows as a person sees them: from the data itself, or else from the audit's excerpts."""

import io
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from labelsieve.data import Inputs, Kind
from labelsieve.data.chats import readable
from labelsieve.data.columns import infer_reading, read_column
from labelsieve.io.cells import decimal_mark
from labelsieve.io.images import Images
from labelsieve.io.sounds import Clip, Sounds
from labelsieve.results.origin import Origin, preview_images, preview_sound
from labelsieve.results.report import Preview, shorten
from labelsieve.results.report.content import shorten_apart

_MAX_IMAGES, _MAX_TEXTS, _MAX_CELLS = 4, 8, 120
_MAX_TEXT, _MAX_CELL, _MAX_VALUES = 20_000, 200, 4  # characters, characters, a vector's numbers
_MAX_SOUNDS, _PLAYED_RATE, _PLAYED_SECONDS = 4, 32_000, 180
_LOSSLESS_SIDE = 128
_LEAD = 20  # characters before the word that was searched for


class SourceItems:
    def __init__(self, origin: Origin) -> None:
        frame, uses = origin.table.frame, origin.uses
        names = [n for n in frame if uses.get(n) not in ("label", "id", "trusted")]
        names.sort(key=lambda name: uses.get(name) not in set(Kind))  # the audit's inputs first
        images = [name for name in names if uses.get(name) == Kind.IMAGE]
        sounds = [name for name in names if uses.get(name) == Kind.SOUND]
        texts = [name for name in names if uses.get(name) == Kind.TEXT][:_MAX_TEXTS]
        cells = [name for name in names if name not in images + sounds + texts][:_MAX_CELLS]
        self._images = {n: Images(frame[n], origin.table.root) for n in images[:_MAX_IMAGES]}
        self._sounds = {n: Sounds(frame[n], origin.table.root) for n in sounds[:_MAX_SOUNDS]}
        self._texts = {name: frame[name].array for name in texts}
        self._cells = {name: frame[name].array for name in cells}
        self._omitted = len(names) - len([*self._images, *self._sounds, *texts, *cells])
        self._table = origin.table
        self.has_images = bool(images)
        self.name = origin.table.path.name

    def __contains__(self, row: int) -> bool:
        return True

    def show(self, row: int) -> dict[str, Any]:
        texts = {name: cell_text(cells[row], sys.maxsize) for name, cells in self._texts.items()}
        return {
            "images": list(self._images),
            "sounds": list(self._sounds),
            "texts": shorten_apart(texts, _MAX_TEXT),
            "cells": [
                [name, cell_text(cells[row], _MAX_CELL)] for name, cells in self._cells.items()
            ],
            "omitted": self._omitted,
        }

    def image(self, row: int, place: int, size: int) -> Image.Image | None:
        columns = list(self._images.values())
        return columns[place].open(row, size) if 0 <= place < len(columns) else None

    def sound(self, row: int, place: int) -> Clip | None:
        column = dict(enumerate(self._sounds.values())).get(place)
        return None if column is None else column.open(row, _PLAYED_RATE, _PLAYED_SECONDS)

    def searchable(self) -> list[pd.Series]:
        return [cells for _, cells in self._table.frame.items()]

    def inputs(self, uses: Mapping[str, str]) -> Inputs | None:
        """For the report's excerpts: only the columns that the audit used."""
        frame, root = self._table.frame, self._table.root
        names = sorted(name for name in frame if uses.get(name) in set(Kind))
        decimal = decimal_mark(frame[names])
        columns = tuple(
            read_column(frame[n], infer_reading(frame[n], decimal, [], uses[n] == Kind.SOUND), root)
            for n in names
        )
        unreadable = np.zeros(len(frame), bool)
        return Inputs(columns, frame.index, frame.index.to_numpy(), unreadable) if names else None


class PreviewItems:
    """Only the most suspect rows have an excerpt."""

    def __init__(self, previews: Mapping[int, Preview], name: str, rows: int) -> None:
        self._rows = rows
        self._previews = {
            row: shown
            for row, shown in previews.items()
            if shown["images"] or shown.get("sounds") or shown["texts"] or shown["cells"]
        }
        self.has_images = any(shown["images"] for shown in previews.values())
        self.name = name

    def __contains__(self, row: int) -> bool:
        return row in self._previews

    def __len__(self) -> int:
        return len(self._previews)

    def show(self, row: int) -> dict[str, Any]:
        shown = self._previews.get(row, {"images": [], "texts": [], "cells": [], "omitted": 0})
        return shown | {
            key: [one["column"] for one in shown.get(key, ())] for key in ("images", "sounds")
        }

    def image(self, row: int, place: int, size: int) -> Image.Image | None:
        images = preview_images(self._previews[row]) if row in self else []
        return images[place] if 0 <= place < len(images) else None

    def sound(self, row: int, place: int) -> Clip | None:
        sounds = self._previews.get(row, {}).get("sounds", ())
        return preview_sound(sounds[place]) if 0 <= place < len(sounds) else None

    def searchable(self) -> list[pd.Series]:
        texts = {
            row: " ".join(text for _, text in (*shown["texts"], *shown["cells"]))
            for row, shown in self._previews.items()
        }
        return [pd.Series(texts, dtype=object).reindex(range(self._rows))]

    def inputs(self, uses: Mapping[str, str]) -> None:
        return None


def excerpt(shown: Mapping[str, Any], wanted: str) -> str:
    """One line of a row, from near the first word of `wanted`."""
    parts = [text for _, text in shown["texts"]] + [f"{n}: {cell}" for n, cell in shown["cells"]]
    line = " ".join(" · ".join(parts).split())
    place = line.lower().find(next(iter(wanted.lower().split()), ""))
    return shorten(line if place < 2 * _LEAD else f"…{line[place - _LEAD :]}", _MAX_CELL)


def encode(image: Image.Image, size: int) -> tuple[bytes, str]:
    """Fresh pixels and their media type: no byte of the user's file is passed on."""
    image.thumbnail((size, size))
    image.info.clear()
    encoding, buffer = "png" if max(image.size) <= _LOSSLESS_SIDE else "jpeg", io.BytesIO()
    image.save(buffer, encoding, quality=90)
    return buffer.getvalue(), f"image/{encoding}"


def cell_text(cell: Any, limit: int) -> str:
    cell = readable(cell)
    if isinstance(cell, np.ndarray | list) and len(cell) > _MAX_VALUES:
        start = ", ".join(cell_text(value, limit) for value in cell[:_MAX_VALUES])
        return f"{start}, … ({len(cell):,} values)"
    if isinstance(cell, bytes):
        return f"({len(cell):,} bytes)"
    if pd.isna(cell) is True or (isinstance(cell, str) and not cell.strip()):
        return "(empty)"
    if isinstance(cell, float | np.floating):
        return f"{cell:.0f}" if 1e5 <= abs(float(cell)) < 1e15 else f"{cell:.6g}"
    return shorten(cell, limit)
