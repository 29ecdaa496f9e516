"""Images and masks at the size at which they are judged, and their connected regions."""

import numpy as np
from PIL import Image
from scipy import ndimage

from labelsieve.io.images import Images

VOID = 255  # among class positions: a pixel that is neither learnt from nor doubted
_FEWEST_PIXELS, _MOST_PIXELS = 128**2, 224**2


def working_shape(height: int, width: int) -> tuple[int, int]:
    """Half the size, within limits, and never enlarged."""
    area = height * width
    scale = min(np.clip(area / 4, _FEWEST_PIXELS, _MOST_PIXELS) / area, 1) ** 0.5
    return max(round(height * scale), 1), max(round(width * scale), 1)


def picture(images: Images | None, row: int, shape: tuple[int, int]) -> np.ndarray:
    """Height × width × 3, from 0 to 1; black where there is no image."""
    image = (images and images.open(row, max(shape))) or Image.new("RGB", shape[::-1])
    return np.asarray(image.resize(shape[::-1], Image.Resampling.BOX), np.float32) / 255


def resized(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    down, across = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip(shape, mask.shape, strict=False)
    )
    return mask[down][:, across]


def regions(mask: np.ndarray) -> np.ndarray:
    """Numbers from 1 for the connected regions of one class; 0 for void."""
    height, width = mask.shape
    linked = np.zeros((2 * height - 1, 2 * width - 1), bool)  # pixels, and the links between them
    linked[::2, ::2] = known = mask != VOID
    linked[1::2, ::2] = (mask[1:] == mask[:-1]) & known[1:]
    linked[::2, 1::2] = (mask[:, 1:] == mask[:, :-1]) & known[:, 1:]
    return ndimage.label(linked)[0][::2, ::2].astype(np.intp)
