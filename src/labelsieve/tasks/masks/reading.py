"""What the numbers and colours in a set of masks mean."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from labelsieve._utils.errors import InputError
from labelsieve.data.shapes import other_tasks
from labelsieve.io.images import SUFFIXES
from labelsieve.io.masks import COLOUR, opened, values_of

MAX_CLASSES = 255
_TOO_MANY = (
    f"There are over {MAX_CLASSES} values or colours, which is the most. Give each class one "
    "value, and save masks as PNG, resized without smoothing."
)
_THIN_CLASSES = 5  # the most in a mask that fill no area in any
_BLUR = 24  # levels by which compression or smoothing moves most black and white pixels


class Values(NamedTuple):
    """An entry for each value in one mask."""

    numbers: np.ndarray  # in a palette, its position
    colours: np.ndarray
    counts: np.ndarray  # of pixels
    solid: np.ndarray  # whether it fills an area, and not just lines
    has_palette: bool


def values_in(cell: Any) -> Values:
    pixels = values_of(mask := opened(cell))
    numbers, counts = np.unique(pixels, return_counts=True)
    if len(numbers) > 256:  # as many greys may be a blurred black and white
        raise InputError(_TOO_MANY)
    inner = pixels[1:-1, 1:-1]
    around = pixels[:-2, 1:-1], pixels[2:, 1:-1], pixels[1:-1, :-2], pixels[1:-1, 2:]
    solid = np.isin(numbers, pd.unique(inner[np.all([inner == one for one in around], axis=0)]))
    if not (isinstance(mask, Image.Image) and mask.mode == "P"):
        return Values(numbers, numbers, counts, solid, False)
    palette = mask.crop((0, 0, len(numbers), 1))
    palette.putdata(numbers.tolist())
    return Values(numbers, values_of(palette, by_colour=True)[0], counts, solid, True)


def smoothed(masks: Mapping[int, Values]) -> list[int]:
    """The few rows whose borders have blends of the classes, which would pass for more classes."""
    solid = np.unique(np.concatenate([one.colours[one.solid] for one in masks.values()]))
    rows = [r for r, one in masks.items() if len(np.setdiff1d(one.colours, solid)) > _THIN_CLASSES]
    classes = {colour for row in masks.keys() - rows for colour in masks[row].colours.tolist()}
    # Blends of black and white are read as the nearer.
    return rows if len(rows) < len(masks) / 5 and len(classes) > 2 else []


def meaning(masks: Collection[Values], warnings: list[str]) -> dict[str, Any]:
    """The fields of `Masks`."""
    numbers, colours, counts = (np.concatenate([one[k] for one in masks]) for k in range(3))
    entries = {pair for one in masks if one.has_palette for pair in zip(*one[:2], strict=True)}
    by_number, seen = np.unique(numbers).tolist(), np.unique(colours).tolist()
    shuffled = len(dict(entries)) < len(entries) and len(seen) <= MAX_CLASSES
    by_colour = shuffled or len(seen) < len(by_number) or by_number[-1] >= COLOUR
    values = seen if by_colour else by_number
    ends = counts[np.minimum(numbers, 255 - numbers) < _BLUR].sum()
    is_blurred = len({*values} & {*range(256 - _BLUR, 256)}) > 3 and values[-1] < 256
    if is_blurred and len(values) > 12 and ends > 0.8 * counts.sum():
        return {"classes": (0, 255), "by_colour": by_colour, "blurred": True}
    if len(values) > MAX_CLASSES:
        raise InputError(_TOO_MANY)
    if values[-1] >= COLOUR:
        names = (f"#{v - COLOUR if v >= COLOUR else v * 0x010101:06x}" for v in values)
        return {"classes": tuple(names), "by_colour": True}
    if values == [0, 1, 255] and not any({1, 255} <= {*one.numbers} for one in masks):
        warnings.append("Some masks have 0 and 1, and others 0 and 255. These were read alike.")
        usual = 1 if np.sum(numbers == 1) > np.sum(numbers == 255) else 255
        return {"classes": (0, usual), "by_colour": by_colour}
    # Not in 0 and 255, nor in greys that are spread out to be seen, such as 0, 128 and 255.
    if void := len(values) > 2 and values[-1] == 255 and values[-2] < max(64, 2 * len(values)):
        warnings.append("Pixels of 255 were read as void: they have no class, and stay so.")
    return {"classes": tuple(values), "by_colour": by_colour, "void": void}


def refuse_other_labels(cells: list[Any]) -> None:
    """`cells` are those that hold anything. One that may be a damaged mask is enough."""
    if not cells:
        raise InputError("No row has a mask. Check that this is the label column.")
    if isinstance(cells[0], list | tuple | np.ndarray | set | frozenset):
        items = [item for cell in cells[:50] if np.iterable(cell) for item in cell]
        fits = items and all(np.iterable(one) and not isinstance(one, str | dict) for one in items)
    else:
        fits = any(
            not isinstance(c, str | Real) or str(c).lower().endswith(SUFFIXES) for c in cells
        )
    if not fits:
        raise InputError(
            "The labels are no masks, which are images of class numbers: paths, bytes or arrays."
            + other_tasks(cells, "masks")
        )
