"""A user's own predictions: for each row, a map of each class's probability, or a mask."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.paths import as_path
from labelsieve.data.sources import to_frame
from labelsieve.io.folders import visible_files
from labelsieve.io.reading import read_table
from labelsieve.tasks.masks.kind import Masks
from labelsieve.tasks.masks.scenes import resized

_DOUBT = 0.02  # of a predicted mask, which says nothing of its own


class UserPredictions:
    """Read a row at a time. In a folder, a row's file has the name of its image."""

    def __init__(self, value: Any, kind: Masks, ids: np.ndarray) -> None:
        self._kind = kind.at(Path())
        if isinstance(value, str | os.PathLike):
            path = as_path(value)
            self._kind = kind.at(path.parent)
            if path.is_dir():
                value = _by_name(path.absolute(), ids)
            else:
                value = _array(path) if path.suffix.lower() == ".npy" else read_table(path).frame
        if (frame := to_frame(value)) is not None:
            if frame.shape[1] != 1:
                raise InputError("A table of pred_probs must have one column, of predicted masks.")
            value = frame.iloc[:, 0].tolist()
        if not hasattr(value, "__len__") or len(value) != len(ids):
            raise InputError(f"pred_probs needs an entry for each of the {len(ids):,} rows.")
        self._entries = value

    def __call__(self, row: int, colours: np.ndarray) -> np.ndarray:
        """Height × width × classes, at the size of `colours`."""
        shape = colours.shape[:2]
        try:
            maps = self._maps(self._entries[row], shape)
        except InputError as error:
            raise InputError(f"Row {row} of pred_probs cannot be used. {error}") from None
        scaled = (
            Image.fromarray(one).resize(shape[::-1], Image.Resampling.BILINEAR) for one in maps
        )
        return np.dstack([np.asarray(one) for one in scaled])

    def _maps(self, entry: Any, shape: tuple[int, ...]) -> np.ndarray:
        kind, count = self._kind, len(self._kind.classes) - self._kind.void
        if isinstance(entry, str | os.PathLike) and PurePath(entry).suffix == ".npy":
            entry = _array(kind.root / entry)
        if not isinstance(entry, str | os.PathLike | bytes | Mapping | Image.Image):
            entry = np.asarray(entry)
            entry = entry[0] if entry.ndim == 3 and len(entry) == 1 else entry
            if entry.dtype.kind == "f" and (entry.ndim == 3 or (entry % 1 != 0).any()):
                return self._probabilities(entry.astype(np.float32), count)
        marks = resized(kind.judged(entry), shape) == np.arange(count)[:, None, None]
        maps = marks + ndimage.gaussian_filter(marks.astype(np.float32), (0, 1, 1)) + _DOUBT / count
        return maps / maps.sum(axis=0)

    def _probabilities(self, maps: np.ndarray, count: int) -> np.ndarray:
        maps = np.stack([1 - maps, maps]) if maps.ndim == 2 else maps
        numbers: Any = list(self._kind.classes[:count])
        numbered = all(isinstance(number, int) and number < len(maps) for number in numbers)
        if maps.ndim != 3 or not (len(maps) == count or numbered):
            raise InputError(
                f"Its shape is {maps.shape}. Give classes × height × width, for {listing(numbers)}."
            )
        if not (maps.min() >= 0 and np.allclose(maps.sum(axis=0), 1, atol=0.05)):
            raise InputError(
                "Give classes × height × width, with each pixel's probabilities adding up to 1. "
                "If these are logits, apply softmax first."
            )
        return maps[numbers] if numbered else maps


def _array(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} is no readable array. Write it with numpy.save.") from error


def _by_name(folder: Path, ids: np.ndarray) -> list[Path]:
    """The longest ending of an image's path that names a file, whatever their suffixes."""
    files = {PurePath(name).with_suffix("").parts: folder / name for name in visible_files(folder)}
    found = []
    for name in map(str, ids):
        parts = PurePath(name).with_suffix("").parts
        if not (own := [files[parts[k:]] for k in range(len(parts)) if parts[k:] in files]):
            raise InputError(f"{folder} has no prediction for {name}. Name each after its image.")
        found.append(own[0])
    if len(set(found)) < len(set(ids)):
        raise InputError(f"Some images share a name. Give {folder} the same subfolders as theirs.")
    return found
