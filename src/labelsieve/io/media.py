"""What images and sounds share: items that are opened one at a time, and known by content."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np

from labelsieve._utils.paths import as_path

_LOWEST_RATE = 1000  # samples a second


class Media:
    """A lazy sequence over paths or encoded bytes. Relative paths are resolved against `root`."""

    def __init__(self, items: Iterable[Any], root: str | Path | None = None) -> None:
        self._root = Path(root or ".").absolute()
        self._items = self._hold(items)
        # Selections share their parent's digests, so each item is hashed once.
        self._keys = np.arange(len(self._items))
        self._digests: dict[int, bytes] = {}

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, positions: np.ndarray | slice) -> Self:
        if isinstance(positions, int | np.integer):
            raise TypeError("Select items with an array of positions, or call open(position).")
        chosen = object.__new__(type(self))
        vars(chosen).update(vars(self), _items=self._items[positions], _keys=self._keys[positions])
        vars(chosen).pop("_survey", None)
        return chosen

    def followed_by(self, others: Self) -> Self:
        """For two columns of one table."""
        return type(self)([*self._items, *others._items], self._root)

    def path(self, position: int) -> Path | None:
        item = self._items[position]
        return self._root / as_path(item) if isinstance(item, str | os.PathLike) else None

    def detached(self, positions: np.ndarray) -> Self:
        """These items with their files' content in place of paths, to send to another machine."""
        return type(self)(self._content(i) if self.path(i) else self._items[i] for i in positions)

    def digest(self, position: int) -> bytes:
        """A hash of the item's content; the same for every missing item."""
        key = int(self._keys[position])
        if key not in self._digests:
            with self._stream(position) as stream:
                self._digests[key] = hashlib.file_digest(stream, "sha256").digest()[:16]
        return self._digests[key]

    def _hold(self, items: Iterable[Any]) -> np.ndarray:
        return np.fromiter(map(unwrap, items), dtype=object)

    def _stream(self, position: int) -> io.BufferedReader | io.BytesIO:
        """The item's bytes; none if it is missing."""
        with suppress(OSError):
            if (path := self.path(position)) and path.is_file():
                return path.open("rb")
        return io.BytesIO(self._in_memory(position))

    def _in_memory(self, position: int) -> bytes:
        item = self._items[position]
        if isinstance(item, Mapping):
            with suppress(TypeError, ValueError):
                frames = decoded_frames(item)
                return f"{frames.shape}{item.get('sampling_rate')}".encode() + frames.tobytes()
        return item if isinstance(item, bytes) else b""

    def _content(self, position: int) -> bytes:
        with self._stream(position) as stream:
            return stream.read()


def unwrap(item: Any) -> Any:
    """Hugging Face stores a file as a dict. One that holds decoded samples stays as it is.

    A pair of samples and their rate, in either order, becomes such a dict.
    """
    for samples, rate in (item, item[::-1]) if isinstance(item, tuple) and len(item) == 2 else ():
        if getattr(samples, "ndim", 0) and isinstance(rate, Real) and float(rate) >= _LOWEST_RATE:
            return {"array": samples, "sampling_rate": rate}
    if isinstance(item, Mapping) and item.get("array") is None:
        item = item.get("bytes") or item.get("path")
    return bytes(item) if isinstance(item, bytearray | memoryview) else item


def decoded_frames(item: Mapping[str, Any]) -> np.ndarray:
    """Its `array` as frames × channels, whichever way round they were given."""
    frames = np.asarray(item["array"])
    frames = np.atleast_2d(np.array(list(frames) if frames.dtype == object else frames, np.float32))
    return frames.T if len(frames) < frames.shape[1] else frames


def is_wrapped(item: Mapping[str, Any]) -> bool:
    """Whether a dict is one image or sound, and not a row."""
    return (
        bool(item)
        and set(item) <= {"bytes", "path", "array", "sampling_rate"}
        and (("array" in item) == ("sampling_rate" in item))
    )
