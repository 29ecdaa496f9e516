"""Images in any form, opened one at a time and only when asked for."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from labelsieve._utils.errors import InputError
from labelsieve.io.limits import MAX_PIXELS
from labelsieve.io.media import Media

SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pbm"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
)
# Only plain rasters: Pillow would hand a PostScript file to Ghostscript, whatever its name.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
_CHUNK = 256
_THUMBNAIL = 8
_FLAT = 2  # the levels by which compression makes one colour vary


class Images(Media):
    """A lazy sequence over paths, encoded bytes, PIL images or one n×H×W[×C] array.

    Relative paths are resolved against `root`. `value_range` fixes the values that become black
    and white in an array that is not uint8; without it they are chosen from the whole array.
    """

    def __init__(
        self,
        items: Iterable[Any],
        root: str | Path | None = None,
        value_range: tuple[float, float] | None = None,
    ) -> None:
        self.value_range: tuple[float, float] | None = None
        if isinstance(items, np.ndarray) and items.ndim > 2:
            items, self.value_range = _to_pixels(items, value_range)
        super().__init__(items, root)

    @property
    def array(self) -> np.ndarray | None:
        """The uint8 n×H×W×C pixels, if the images came as one array."""
        return self._items if self._items.ndim == 4 else None

    def detached(self, positions: np.ndarray) -> Images:
        return super().detached(positions) if self.array is None else Images(self.array[positions])

    def open(self, position: int, size: int | None = None) -> Image.Image | None:
        """The image, upright and in RGB, or None if it is damaged or missing.

        `size` allows a JPEG to be decoded at a smaller scale, with no side under `size` pixels.
        """
        item = self._items[position]
        try:
            if isinstance(item, np.ndarray):
                pixels = _to_pixels(item[None], None)[0][0]
                item = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
            if isinstance(item, Image.Image):
                return _to_rgb(item)
            path = self.path(position)
            if not (path.is_file() if path else isinstance(item, bytes)):
                return None
            with Image.open(path or io.BytesIO(item), formats=readable_formats()) as image:
                if image.width * image.height > MAX_PIXELS:
                    return None
                if size:
                    image.draft(None, (size, size))
                return _to_rgb(image)
        except MemoryError:
            raise
        except Exception:  # Pillow's decoders raise many types on damaged files
            return None

    def find_unreadable(self) -> np.ndarray:
        """Decode every image at a small scale, and mark those that fail."""
        return np.zeros(len(self), dtype=bool) if self.array is not None else self._survey[1]

    def thumbnails(self) -> np.ndarray:
        """n × 8 × 8 × channels bytes; black where an image is unreadable."""
        return self._survey[0] if self.array is None else _shrink(self.array)

    def find_blank(self) -> np.ndarray:
        """The images of one colour. A thumbnail alone would miss fine print."""
        blank = (np.ptp(self.thumbnails(), axis=(1, 2)) <= _FLAT).all(axis=1)
        for i in np.flatnonzero(blank).tolist():
            image = self.open(i)
            blank[i] = image is not None and np.ptp(image.getextrema(), axis=1).max() <= _FLAT
        return blank & ~self.find_unreadable()

    @cached_property
    def _survey(self) -> tuple[np.ndarray, np.ndarray]:
        pixels = np.zeros((len(self), _THUMBNAIL, _THUMBNAIL, 3), np.uint8)
        unreadable = np.ones(len(self), dtype=bool)
        size, smooth = (_THUMBNAIL, _THUMBNAIL), Image.Resampling.BILINEAR

        def decode(start: int) -> None:
            for i in range(start, min(start + _CHUNK, len(self))):
                if (image := self.open(i, 4 * _THUMBNAIL)) and image.width and image.height:
                    pixels[i] = np.asarray(image.resize(size, smooth, reducing_gap=8))
                    unreadable[i] = False

        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            list(pool.map(decode, range(0, len(self), _CHUNK)))
        return pixels, unreadable

    def _hold(self, items: Iterable[Any]) -> np.ndarray:
        return items if isinstance(items, np.ndarray) and items.ndim > 2 else super()._hold(items)

    def _in_memory(self, position: int) -> bytes:
        item = self._items[position]
        if isinstance(item, Image.Image):
            item = np.asarray(self.open(position) or ())
        if isinstance(item, np.ndarray):
            return f"{item.shape}{item.dtype}".encode() + item.tobytes()
        return super()._in_memory(position)


def readable_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _shrink(array: np.ndarray) -> np.ndarray:
    def weights(side: int) -> np.ndarray:
        centres = (np.arange(side) + 0.5) * _THUMBNAIL / side - 0.5
        near = (1 - np.abs(centres - np.arange(_THUMBNAIL)[:, None])).clip(1e-6)
        return (near / near.sum(axis=1, keepdims=True)).astype(np.float32)

    _, height, width, channels = array.shape
    down, across = weights(height), np.kron(weights(width).T, np.eye(channels, dtype=np.float32))
    step = 1 + 2**20 // array[0].size
    chunks = (array[i : i + step].astype(np.float32) for i in range(0, len(array), step))
    small = [(down @ c.reshape(len(c), height, -1) @ across).astype(np.uint8) for c in chunks]
    return np.concatenate(small).reshape(-1, _THUMBNAIL, _THUMBNAIL, channels)


def _white_level(high: float) -> float:
    # The margin allows for the overshoot that resampling leaves.
    return 1.0 if high <= 1.5 else 255.0 if high <= 280 else high


def _to_pixels(
    array: np.ndarray, value_range: tuple[float, float] | None
) -> tuple[np.ndarray, tuple[float, float] | None]:
    if array.ndim == 3:
        array = array[..., None]
    if array.ndim != 4 or not 1 <= array.shape[3] <= 4 or array.dtype.kind not in "buif":
        raise InputError(
            "An array of images must hold numbers in the shape n×H×W or n×H×W×C, with at most 4 "
            f"channels, not {array.shape}. For channels first, pass X.transpose(0, 2, 3, 1)."
        )
    if array.dtype == np.uint8 and (value_range is None or value_range == (0, 255)):
        return array, None
    chunks = np.array_split(array, 1 + len(array) // _CHUNK)  # so that no copy is large
    if value_range is None:
        low = min(float(chunk.min(initial=0, where=np.isfinite(chunk))) for chunk in chunks)
        high = max(float(chunk.max(initial=0, where=np.isfinite(chunk))) for chunk in chunks)
        value_range = (0.0, _white_level(high)) if low >= -0.1 * high else (low, high)
    low, high = value_range
    pixels = np.empty(array.shape, dtype=np.uint8)
    for chunk, target in zip(chunks, np.array_split(pixels, len(chunks)), strict=True):
        scaled = (chunk.astype(np.float32) - low) * (255 / (high - low))
        target[:] = np.nan_to_num(scaled).clip(0, 255).round()
    return pixels, value_range


def _to_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":  # `convert` would clip these at 255
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = _white_level(float(values.max()))
        if image.mode.startswith("I;16") or (image.mode == "I" and white > 255):
            white = max(white, 65535.0)
        image = Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
