"""Rows that have a copy or near copy in another split."""

import numpy as np


def find_twins(near: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """For each row, one in another split that shares its number in `near`, or -1."""
    order = np.lexsort((splits, near))
    starts = np.flatnonzero(np.diff(near[order], prepend=-1))
    first, last = order[starts][near], order[np.append(starts[1:], 0) - 1][near]
    other = np.where(splits[first] != splits, first, last)
    return np.where(splits[other] != splits, other, -1)
