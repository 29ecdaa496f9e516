"""Inputs that belong to no class, under labels that stay (Wang et al., CVPR 2018)."""

from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve.data.dataset import MISSING
from labelsieve.noise.matrices import check_rate

_NOISE_DEVIATIONS = 3
_OCCLUDED_SIDE = 0.85
_COARSE_CELLS = 3


def choose_rows(codes: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Choose labelled rows at random.

    Args:
        codes: Each row's class as a number from 0, or -1 where it has no label.
        rate: The share of the labelled rows to choose, from 0 to 1.
        rng: The source of randomness.

    Returns:
        A mask of the chosen rows.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import choose_rows
        >>> rows = choose_rows(np.array([0, 1, 0, 1, -1]), 0.5, np.random.default_rng(0))
        >>> int(rows.sum())
        2
    """
    check_rate(rate)
    labelled = np.flatnonzero(np.asarray(codes) != MISSING)
    chosen = np.zeros(len(codes), dtype=bool)
    chosen[rng.choice(labelled, round(rate * len(labelled)), replace=False)] = True
    return chosen


def replace_inputs(
    inputs: Any, rows: np.ndarray, pool: Any, rng: np.random.Generator
) -> np.ndarray:
    """Replace some rows' inputs, each by a different row of a pool.

    Args:
        inputs: An array with one entry for each row.
        rows: A mask of the rows to change, such as from `choose_rows`.
        pool: Inputs of the same shape that belong to no class, at least as many as are replaced.
        rng: The source of randomness.

    Returns:
        A changed copy of the inputs.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import replace_inputs
        >>> rows = np.array([False, True])
        >>> replace_inputs([[1, 2], [3, 4]], rows, [[9, 9]], np.random.default_rng(0))
        array([[1, 2],
               [9, 9]])
    """
    if pool is None:
        raise InputError(
            "Open-set noise needs inputs that belong to none of the classes. Give them with "
            "--pool or pool=, or use damaged:RATE."
        )
    inputs, pool, count = np.asarray(inputs), np.asarray(pool), int(np.sum(rows))
    if pool.ndim == 0 or pool.shape[1:] != inputs.shape[1:]:
        raise InputError(
            f"The pool's rows have the shape {pool.shape[1:]}, and the inputs' "
            f"{inputs.shape[1:]}. Prepare both in the same way."
        )
    replaced = inputs.astype(np.result_type(inputs, pool))
    replaced[rows] = pool[draw_from_pool(len(pool), count, rng)]
    return replaced


def draw_from_pool(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    if size < count:
        raise InputError(
            f"The pool has {size:,} rows, and {count:,} are to be replaced. "
            "Give a larger pool or a lower rate."
        )
    return rng.choice(size, count, replace=False)


def damage_inputs(inputs: Any, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Damage some rows' inputs beyond recognition.

    Numbers get heavy noise. An image gets that, a block over most of it, or 3 × 3 resolution.

    Args:
        inputs: Rows of numbers, or images of one size.
        rows: A mask of the rows to change, such as from `choose_rows`.
        rng: The source of randomness.

    Returns:
        A changed copy of the inputs, with the same type and within the same range.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import damage_inputs
        >>> rng = np.random.default_rng(0)
        >>> inputs = rng.random((3, 20))
        >>> damaged = damage_inputs(inputs, np.array([False, True, False]), rng)
        >>> (damaged != inputs).any(axis=1)
        array([False,  True, False])
    """
    damaged = np.array(inputs)
    if damaged.ndim not in (2, 3, 4) or damaged.dtype.kind not in "uif":
        raise InputError("Only images and rows of numbers can be damaged. Use open-set noise.")
    if damaged.ndim == 2:
        low, high = np.nanmin(damaged, axis=0), np.nanmax(damaged, axis=0)
        damaged[rows] = _drown(damaged[rows], np.nanstd(damaged, axis=0), low, high, rng)
        return damaged
    low, high = damaged.min(), damaged.max()
    for row in np.flatnonzero(rows):
        damaged[row] = damage_image(damaged[row], low, high, rng)
    return damaged


def damage_image(
    image: np.ndarray, low: float, high: float, rng: np.random.Generator
) -> np.ndarray:
    """Heavy noise, occlusion or a very low resolution. The two longest axes are the sides."""
    sides = np.argsort(image.shape, kind="stable")[-2:].tolist()
    pixels = np.moveaxis(image, sides, (0, 1)).copy()
    match rng.integers(3):
        case 1:
            spans = [max(1, round(_OCCLUDED_SIDE * side)) for side in pixels.shape[:2]]
            top, left = rng.integers(np.subtract(pixels.shape[:2], spans) + 1)
            pixels[top : top + spans[0], left : left + spans[1]] = low
        case 2:
            for band in np.array_split(pixels, min(_COARSE_CELLS, pixels.shape[0])):
                for cell in np.array_split(band, min(_COARSE_CELLS, pixels.shape[1]), axis=1):
                    cell[:] = cell.mean(axis=(0, 1))
    damaged = np.moveaxis(pixels, (0, 1), sides)
    if np.array_equal(damaged, image):  # noise was drawn, or the image is too plain for the others
        return _drown(image, (float(high) - float(low)) / 3, low, high, rng)
    return damaged


def _drown(
    values: np.ndarray, deviation: Any, low: Any, high: Any, rng: np.random.Generator
) -> np.ndarray:
    noisy = values + _NOISE_DEVIATIONS * deviation * rng.standard_normal(values.shape)
    noisy = noisy.clip(low, high)
    return (noisy if values.dtype.kind == "f" else noisy.round()).astype(values.dtype)
