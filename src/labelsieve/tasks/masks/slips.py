"""The mistakes that people make in a mask, one region at a time."""

import numpy as np
from scipy import ndimage

from labelsieve.tasks.masks.scenes import VOID, regions

SLIPS = ("reclassed", "missed", "spilled", "shrunk", "shifted", "stray")
_SHARES = (0.3, 0.25, 0.25, 0.07, 0.06, 0.07)
_SMALLEST, _LARGEST = 0.004, 0.35  # of the image, for a region to be preferred
_REACH = (0.015, 0.05)  # of the image's side
_TRIES = 8


def slipped(
    mask: np.ndarray, related: np.ndarray, rng: np.random.Generator, slip: str | None = None
) -> np.ndarray:
    """A copy with one slip, unless there is no room for any.

    `related` is classes × classes: how readily each is mistaken for each other one.
    """
    numbers = regions(mask)
    shares = np.bincount(numbers.ravel())[1:] / mask.size
    weights = np.where(shares < _SMALLEST, shares**2, np.where(shares > _LARGEST, 0.02, 1))
    for _ in range(_TRIES if len(shares) else 0):
        region = numbers == 1 + rng.choice(len(shares), p=weights / weights.sum())
        new = _with_slip(mask, region, slip or rng.choice(SLIPS, p=_SHARES), related, rng)
        new = np.where((mask == VOID) | (new == VOID), mask, new)
        if (new != mask).mean() >= 0.75 * _SMALLEST:
            return new
    return mask


def _with_slip(
    mask: np.ndarray, region: np.ndarray, slip: str, related: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    own, reach = mask[region][0], max(rng.uniform(*_REACH) * mask.size**0.5, 2)
    if slip in ("reclassed", "stray"):
        weights = related[own] * (np.arange(len(related)) != own)
        if slip == "stray":
            centre = rng.choice(np.argwhere(region))
            down, across = (np.indices(mask.shape).T - centre).T / reach
            region = np.hypot(down / rng.uniform(1, 4), across / rng.uniform(1, 4)) < 1
        return np.where(region, np.uint8(rng.choice(len(weights), p=weights / weights.sum())), mask)
    if slip == "spilled":
        metric = rng.choice(["taxicab", "chessboard"])
        return np.where(ndimage.distance_transform_cdt(~region, metric) <= reach, own, mask)
    if (hidden := region | (mask == VOID)).all():
        return mask
    depth, nearest = ndimage.distance_transform_edt(hidden, return_indices=True)
    without = mask[tuple(nearest)]
    if slip == "shifted":
        angle = rng.uniform(0, 2 * np.pi)
        step = 1.5 * reach * np.array([np.sin(angle), np.cos(angle)])
        return np.where(ndimage.shift(region, step, order=0, mode="nearest"), own, without)
    return without if slip == "missed" else np.where(depth > reach, mask, without)
