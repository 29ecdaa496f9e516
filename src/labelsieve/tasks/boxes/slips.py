"""The mistakes that people make with boxes, for `corrupt` and for learning what they look like."""

import numpy as np

from labelsieve.tasks.boxes.geometry import SAME, centres, inside, overlaps, sides

MISSING, SURPLUS, MISPLACED, MISCLASSED, FAINT = range(5)  # the last is missing, and hard to see
_TRIES = 12


def misplaced(
    box: np.ndarray, others: np.ndarray, size: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """Moved or resized until it no longer marks its object, or any of the `others`."""
    is_moved = rng.random((_TRIES, 1)) < 0.75
    shifts = rng.uniform(0.1, 0.55, (_TRIES, 2)) * rng.choice([-1, 1], (_TRIES, 2))
    factors = rng.uniform(1.3, 2, (_TRIES, 2)) ** rng.choice([-1.0, 1.0], (_TRIES, 1))
    middles = centres(box) + np.where(is_moved, shifts, shifts / 4) * sides(box)
    halves = np.where(is_moved, 1, factors) * sides(box) / 2
    return _first_free(np.hstack([middles - halves, middles + halves]), others, size)


def invented(
    like: np.ndarray, others: np.ndarray, size: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """Of about the size of the box `like`, anywhere that none of the `others` is."""
    extents = np.minimum(sides(like) * rng.uniform(0.7, 1.3, (_TRIES, 2)), size)
    starts = rng.random((_TRIES, 2)) * (size - extents)
    return _first_free(np.hstack([starts, starts + extents]), others, size)


def _first_free(tried: np.ndarray, others: np.ndarray, size: np.ndarray) -> np.ndarray | None:
    tried = inside(tried, size)
    free = (overlaps(tried, others).max(1, initial=0) < 0.9 * SAME) & (sides(tried).min(1) >= 2)
    return tried[free.argmax()] if free.any() else None
