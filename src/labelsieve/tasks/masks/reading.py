"""What the numbers and colours in a set of masks mean."""

from collections import Counter
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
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
_BLUR = 24  # levels by which compression or smoothing moves most black and white pixels


@dataclass
class Survey:
    """The values of all masks, in each way of reading a palette."""

    numbers: Counter[int] = field(default_factory=Counter)
    colours: set[int] = field(default_factory=set)
    entries: set[tuple[int, int]] = field(default_factory=set)  # a palette's position and colour

    def add(self, cell: Any) -> None:
        mask = opened(cell)
        values, counts = np.unique(values_of(mask), return_counts=True)
        if len(values) > 256:  # as many greys may be a blurred black and white
            raise InputError(_TOO_MANY)
        if isinstance(mask, Image.Image) and mask.mode == "P":
            palette = mask.crop((0, 0, len(values), 1))
            palette.putdata(values.tolist())
            colours = values_of(palette, by_colour=True)[0].tolist()
            self.entries |= set(zip(values.tolist(), colours, strict=True))
        else:
            colours = values.tolist()
        if len(self.numbers) < 2**16:  # a colour for each object would fill the memory
            self.numbers.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
            self.colours.update(colours)

    def meaning(self) -> dict[str, Any]:
        """The fields of `Masks`."""
        shuffled = len(dict(self.entries)) < len(self.entries) and len(self.colours) <= MAX_CLASSES
        by_colour = shuffled or len(self.colours) < len(self.numbers) or max(self.numbers) >= COLOUR
        values = sorted(self.colours if by_colour else self.numbers)
        ends = sum(n for value, n in self.numbers.items() if min(value, 255 - value) < _BLUR)
        is_blurred = len({*values} & {*range(256 - _BLUR, 256)}) > 3 and values[-1] < 256
        if is_blurred and len(values) > 12 and ends > 0.8 * self.numbers.total():
            return {"classes": (0, 255), "by_colour": by_colour, "blurred": True}
        if len(values) > MAX_CLASSES:
            raise InputError(_TOO_MANY)
        if values[-1] >= COLOUR:
            names = (f"#{v - COLOUR if v >= COLOUR else v * 0x010101:06x}" for v in values)
            return {"classes": tuple(names), "by_colour": True}
        # Not in 0 and 255, nor in greys that are spread out to be seen, such as 0, 128 and 255.
        void = len(values) > 2 and values[-1] == 255 and values[-2] < max(64, 2 * len(values))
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
