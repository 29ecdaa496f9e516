"""A label that is an image of classes."""

import os
import re
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, listing
from labelsieve._utils.paths import as_path
from labelsieve.data import Column, Kind, LabelKind, Labels
from labelsieve.data.dataset import LabelColumn
from labelsieve.data.shapes import nested_cells
from labelsieve.io.images import SUFFIXES
from labelsieve.io.limits import MAX_PIXELS
from labelsieve.io.linked import LinkedFile
from labelsieve.io.mask_folders import MaskFolders
from labelsieve.io.masks import COLOUR, digest_of, opened, packed, repainted, values_of
from labelsieve.tasks.masks.reading import meaning, refuse_other_labels, smoothed, values_in
from labelsieve.tasks.masks.scenes import VOID

_HARMLESS = 0.0002  # of the pixels
_JITTER = 1 / 250  # of the image's side
_CLASSES_SHOWN = 3


@dataclass(frozen=True)
class Masks(LabelKind):
    """Its labels are PNG files' bytes, which hold the user's own numbers or colours."""

    task = "masks"
    approximate = True
    layouts = (MaskFolders(),)
    holds_images = True
    preview_side = 400
    classes: tuple[Hashable, ...] = ()  # numbers, or colours as "#rrggbb"
    by_colour: bool = False  # a palette's colours count, and not their positions
    blurred: bool = False  # black and white, with greys that belong to the nearer
    void: bool = False  # the last class, 255, marks pixels that have none
    root: Path = field(default=Path(), compare=False)

    def at(self, root: Path) -> Self:
        return replace(self, root=root)

    def cells(self, y: Any, name: str, count: int | None = None, exact: bool = False) -> np.ndarray:
        return nested_cells(np.asarray(y) if getattr(y, "ndim", 0) > 2 else y, name, count, 2)

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        absent = {"", *map(canonical, column.missing)}
        cells = {
            row: cell
            for row, cell in enumerate(column.cells)
            if not (pd.isna(cell) is True or (isinstance(cell, str) and canonical(cell) in absent))
        }
        refuse_other_labels(list(cells.values()))
        masks, faults = {}, {}
        for row, cell in cells.items():
            try:
                masks[row] = values_in(self._located(cell))
            except InputError as error:
                faults[row] = f"In row {row}: {error}"
        if not masks:
            raise InputError(f"No row has a readable mask. {faults[min(faults)]}")
        for row in smoothed(masks):
            faults[row] = f"In row {row}: The mask's classes blend. Resize it without smoothing."
            del masks[row]
        if faults:
            warnings.append(
                f"Damaged or missing masks, whose rows count as unlabelled: {len(faults):,} "
                f"(row {listing(sorted(faults), 20)}). {faults[min(faults)]}"
            )
        kind = Masks(**meaning(masks.values(), warnings), root=self.root)
        if len(kind.classes) < 2:
            raise InputError(
                f"The masks hold only {listing(kind.classes)}. Two classes are needed."
            )
        given = np.full(len(column.cells), None, object)
        for row in masks:
            given[row] = kind.parse(cells[row])
        return Labels(pd.factorize(given)[0], given, kind)

    def unused(self, inputs: list[Column]) -> dict[str, str]:
        images = [column.name for column in inputs if column.kind is Kind.IMAGE]
        named = [name for name in images if re.search("(?i)image|img|photo|pixel|rgb", name)]
        used = [name for name in named or images if not re.search("(?i)mask|label|seg", name)]
        why = "masks are judged by one column of images"
        return {c.name: why for c in inputs if [c.name] != (used or images)[:1] and images}

    def parse(self, cell: Any) -> bytes:
        return cell if digest_of(cell) else self.label(self.places(cell))

    def places(self, cell: Any) -> np.ndarray:
        """Height × width: each pixel's position among the classes."""
        values = self._read(cell)
        if self._is_binary and np.isin(values, (0, 1, 255)).all():
            return (values > 0).astype(np.uint8)
        places = np.searchsorted(self._values[:-1], values).astype(np.uint8)
        if (unknown := values[self._values[places] != values]).size:
            raise InputError(
                f"The mask holds {listing(np.unique(unknown).tolist(), 3)}, but the classes are "
                f"{listing(self.classes)}. Give a mask of these, or labelsieve.DROP."
            )
        return places

    def judged(self, cell: Any) -> np.ndarray:
        """As `places`, with VOID for pixels that have no class."""
        places = self.places(cell)
        return np.where(places == len(self.classes) - self.void, np.uint8(VOID), places)

    def label(self, places: np.ndarray) -> bytes:
        """Reverses `places` and `judged`."""
        return packed(self._values.take(places, mode="clip"))

    def differs(self, given: bytes, truth: bytes) -> bool:
        """Not where a border has merely moved by a pixel or so."""
        if digest_of(given) == digest_of(truth):
            return False
        first, second = self.judged(given), self.judged(truth)
        if first.shape != second.shape:
            return True
        down, across = np.nonzero((first != second) & (first != VOID) & (second != VOID))
        reach, near = max(round(_JITTER * first.size**0.5), 1), np.zeros((2, len(down)), bool)
        for dy, dx in product({round(reach * step / 2) for step in range(-2, 3)}, repeat=2):
            there = (down + dy).clip(0, len(first) - 1), (across + dx).clip(0, first.shape[1] - 1)
            near |= [first[there] == second[down, across], second[there] == first[down, across]]
        return bool(np.sum(~near.all(axis=0)) > _HARMLESS * first.size)

    def classes_in(self, label: bytes) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.bincount(self.places(label).ravel())).tolist())

    def show(self, cell: Any) -> str:
        places = self.places(cell)
        shares = np.bincount(places.ravel()) / places.size
        largest = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        named = [f"{self.classes[k]}: {shares[k]:.1%}" for k in largest[:_CLASSES_SHOWN]]
        return ", ".join(named + ["…"] * (len(largest) > _CLASSES_SHOWN))

    def in_lists(self, cell: Any) -> Any:
        if isinstance(cell, str | os.PathLike | LinkedFile):
            return str(cell)
        try:
            return self.show(cell)
        except InputError:
            return None

    def keys(self, cells: np.ndarray) -> Iterable[str]:
        for cell in cells:
            try:
                yield digest_of(self.parse(cell)).hex()
            except InputError:
                yield ""

    def write(self, labels: Mapping[int, Any], frame: pd.DataFrame) -> dict[str, dict[int, Any]]:
        cells = frame.iloc[:, 0]
        like = cells.dropna().iloc[0]
        written = {row: self._written(cells.iloc[row], one, like) for row, one in labels.items()}
        return {frame.columns[0]: written}

    def to_page(self, label: bytes) -> str:
        """The width, and then each run of pixels as its class and its length."""
        places = self.places(label)
        starts = np.flatnonzero(np.diff(places.ravel().astype(int), prepend=-1))
        runs = np.column_stack([places.ravel()[starts], np.diff(starts, append=places.size)])
        return f"mask:{places.shape[1]}," + ",".join(map(str, runs.ravel().tolist()))

    def from_page(self, choice: int | str) -> bytes:
        if re.fullmatch(r"mask:[1-9]\d{0,8}(?:,\d{1,3},[1-9]\d{0,8})++", str(choice)):
            numbers = np.array(str(choice).removeprefix("mask:").split(","), np.int64)
            width, places, lengths = numbers[0], numbers[1::2], numbers[2::2]
            fits = lengths.sum() <= MAX_PIXELS and lengths.sum() % width == 0
            if fits and places.max() < len(self.classes):
                return self.label(places.astype(np.uint8).repeat(lengths).reshape(-1, width))
        raise InputError("That is no mask of these classes. Reload the page.")

    def form(self) -> dict[str, Any]:
        return {"by_colour": self.by_colour, "blurred": self.blurred, "void": self.void}

    def _written(self, cell: Any, label: bytes, like: Any) -> Any:
        """The old cell with just the pixels that differ, or else a new one `like` another."""
        new, values, content = self.places(label), self._read(label), None
        with suppress(InputError):
            if (old := self.places(cell)).shape == new.shape:
                where, content = old != new, self._located(cell)
                if not where.any():
                    return cell
                if self._is_binary and (white := self._read(cell).max()):  # its own 1 or 255
                    values = new.astype(int) * white
                content = repainted(content, where, values[where], self.by_colour)
        if isinstance(like, str):
            is_path = isinstance(cell, str) and cell.lower().endswith(SUFFIXES)
            return LinkedFile(cell if is_path else "mask.png", content or label)
        if isinstance(like, np.ndarray | list):
            return (np.asarray(opened(label)) if content is None else content).tolist()
        fresh = {"bytes": label, "path": None} if isinstance(like, Mapping) else label
        return fresh if content is None or isinstance(content, Image.Image) else content

    def _read(self, cell: Any) -> np.ndarray:
        values = values_of(opened(self._located(cell)), self.by_colour)
        return 255 * (values > 127) if self.blurred and values.max() > 1 else values

    def _located(self, cell: Any) -> Any:
        if isinstance(cell, Mapping) and not cell.get("bytes") and cell.get("path"):
            return {**cell, "path": str(self.root / cell["path"])}
        return self.root / as_path(cell) if isinstance(cell, str | os.PathLike) else cell

    @property
    def _is_binary(self) -> bool:
        return self._values.tolist() in ([0, 1], [0, 255])

    @cached_property
    def _values(self) -> np.ndarray:
        """Of the classes, rising, as `values_of` gives them."""
        values = np.array([int(c[1:], 16) if isinstance(c, str) else c for c in self.classes])
        if isinstance(self.classes[0], str):
            return np.where(values == (values & 255) * 0x010101, values & 255, values + COLOUR)
        return values
