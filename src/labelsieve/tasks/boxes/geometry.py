"""Boxes as arrays of left, top, right and bottom."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

SAME = 0.5  # the overlap from which two boxes mark one object


class Drawn(NamedTuple):
    """One image's label."""

    corners: np.ndarray
    codes: np.ndarray  # positions in the classes
    crowds: np.ndarray  # the corners of regions whose objects need no boxes


class Votes(NamedTuple):
    """A detector's boxes for one image, of which many may mark the same object."""

    corners: np.ndarray
    scores: np.ndarray
    classes: np.ndarray  # votes × classes: probabilities, supposing that there is an object
    likenesses: np.ndarray  # as `scores`, but with unboxed objects not taken for background
    spreads: np.ndarray  # the expected error of an edge, as a share of the box's side


def sides(corners: np.ndarray) -> np.ndarray:
    return (corners[..., 2:] - corners[..., :2]).clip(0)


def centres(corners: np.ndarray) -> np.ndarray:
    return (corners[..., 2:] + corners[..., :2]) / 2


def areas(corners: np.ndarray) -> np.ndarray:
    width, height = sides(corners).T
    return width * height


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    a, b = first.T[:, :, None], second.T[:, None]
    width, height = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0)
    return width * height


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, of each of the first with each of the second."""
    shared = intersections(first, second)
    return shared / (areas(first)[:, None] + areas(second) - shared + 1e-12)


def partners(worth: np.ndarray, least: float) -> np.ndarray:
    """For each row its column in the best pairing, or -1. No pair is worth less than `least`."""
    rows, columns = linear_sum_assignment(np.where(worth >= least, worth, 0), maximize=True)
    found = np.full(len(worth), -1)
    found[rows] = np.where(worth[rows, columns] >= least, columns, -1)
    return found


def inside(corners: np.ndarray, size: np.ndarray) -> np.ndarray:
    return corners.clip(0, np.tile(size, 2))


def corners_of(boxes: Sequence[Sequence[Any]]) -> np.ndarray:
    """Of boxes that start with their class, x, y, w and h."""
    places = np.array([box[1:5] for box in boxes], np.float32).reshape(-1, 4)
    return np.hstack([places[:, :2], places[:, :2] + places[:, 2:]])
