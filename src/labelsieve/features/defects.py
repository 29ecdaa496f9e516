"""Inputs that are poor whatever their label: blank, blurred, tiny, silent, empty or garbled."""

import os
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from labelsieve.data.dataset import Column, Inputs, Kind
from labelsieve.features.cache import Batches, embed_through_cache
from labelsieve.io.images import Images

Defects = dict[str, tuple[int, ...]]  # positions, by each name in NAMES that some row has
NAMES = (
    *("blank_images", "blurred_images", "tiny_images"),
    *("silent_sounds", "empty_texts", "garbled_texts"),
)

_SIDE = 128  # about as encoders see an image; blur that vanishes at this size does no harm
_LEAST_SIDE_FOR_BLUR = 16
_BLURRED, _MORE_BLURRED = 0.55, 0.22  # of blur_effect, from 0 to 1: at least, and over the median
_AT_ONCE = 1024
_MOST_EMPTY = 0.2  # with more, a column is an optional one
_CHARACTERS = 2000
# What decoding leaves of lost characters, and binary data. Word and terminals use the other codes.
_DAMAGE = re.compile(r"[\ufffd\ud800-\udfff\x00-\x06\x0e-\x1a]")
_LOST_SCRIPT = re.compile(r"\?{2,} \?{2,} \?{2,}|^\?{8,}$")


def find_defects(inputs: Inputs, skipped: Collection[int] = ()) -> Defects:
    """In any of a row's columns. Blur and size count only where the set's other images differ."""
    found = {name: np.zeros(len(inputs), bool) for name in NAMES}
    for column in inputs.columns:
        for name, mask in _of_column(column, alone=len(inputs.columns) == 1).items():
            found[name] |= mask
    rows = {name: np.setdiff1d(np.flatnonzero(m), list(skipped)) for name, m in found.items()}
    return {name: tuple(map(int, positions)) for name, positions in rows.items() if len(positions)}


def _of_column(column: Column, alone: bool) -> dict[str, np.ndarray]:
    if column.kind is Kind.IMAGE:
        return _of_images(column.values)
    if column.kind is Kind.SOUND:
        return {"silent_sounds": column.values.find_blank()}
    if column.kind is not Kind.TEXT:
        return {}
    empty = np.array([not text.strip() for text in column.values])
    return {
        "empty_texts": empty & (alone or empty.mean() <= _MOST_EMPTY),
        "garbled_texts": np.array([is_garbled(text[:_CHARACTERS]) for text in column.values]),
    }


def is_garbled(text: str) -> bool:
    if _DAMAGE.search(text) or ("??" in text and _LOST_SCRIPT.search(text)):
        return True
    if text.isascii():
        return False
    from ftfy import fix_encoding

    # It changes a text only if that looks bad, and another decoding explains it.
    return fix_encoding(text) != text


def _of_images(images: Images) -> dict[str, np.ndarray]:
    blank, (sides, blur) = images.find_blank(), _measure(images)
    tiny, blurred = np.zeros_like(blank), np.zeros_like(blank)
    if (readable := sides > 0).any():
        tiny = readable & (sides <= np.quantile(sides[readable], 0.25) / 2)
    if (judged := readable & np.isfinite(blur) & ~blank & ~tiny).any():
        blurred = judged & (blur >= max(_BLURRED, np.median(blur[judged]) + _MORE_BLURRED))
    return {"blank_images": blank, "blurred_images": blurred, "tiny_images": tiny & ~blank}


def _measure(images: Images) -> np.ndarray:
    """Each one's longer side, up to `_SIDE`, and its blur or NaN. Both are 0 if unreadable."""

    def compute(positions: list[int]) -> Batches:
        from skimage.measure import blur_effect

        def measure(position: int) -> tuple[int, float]:
            if not ((image := images.open(position, _SIDE)) and image.width and image.height):
                return 0, np.nan
            grey = image.convert("L")
            grey.thumbnail((_SIDE, _SIDE))
            if min(grey.size) < _LEAST_SIDE_FOR_BLUR:
                return max(grey.size), np.nan
            # Over both axes, since a sharp horizon is smooth along one.
            return max(grey.size), blur_effect(np.asarray(grey, np.float32), reduce_func=np.mean)

        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            for start in range(0, len(positions), _AT_ONCE):
                batch = np.array(positions[start : start + _AT_ONCE])
                measured = np.array(list(pool.map(measure, batch.tolist())))
                readable = measured[:, 0] > 0  # a failure may pass, so it is not stored
                yield batch[readable].tolist(), measured[readable]

    digests = [images.digest(position) for position in range(len(images))]
    return embed_through_cache(f"blur {_SIDE}", digests, compute, lambda: 2, "Checking images").T
