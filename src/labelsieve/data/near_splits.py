"""Rows that have a copy or near copy in another split."""

import numpy as np
import pandas as pd

from labelsieve.data.copies import find_groups, identical_rows
from labelsieve.data.dataset import Inputs

_MOST_CHANCE = 0.1  # the share of identical pairs across splits that may be expected by chance


def find_twins(
    inputs: Inputs, near: np.ndarray, blank: np.ndarray, splits: np.ndarray
) -> np.ndarray:
    """For each row, a copy or near copy in another split, or -1. `near` numbers the known ones."""
    same = identical_rows(inputs)
    if _repeat_mainly_across(same, splits):
        near = find_groups(near, same)
    near = pd.factorize(np.where(blank, -1 - np.arange(len(near)), near))[0]
    order = np.lexsort((splits, near))
    starts = np.flatnonzero(np.diff(near[order], prepend=-1))
    first, last = order[starts][near], order[np.append(starts[1:], 0) - 1][near]
    other = np.where(splits[first] != splits, first, last)
    return np.where(splits[other] != splits, other, -1)


def _repeat_mainly_across(same: np.ndarray, splits: np.ndarray) -> bool:
    """Rows of a few categories repeat by chance, but then within splits as often as across."""
    within, possible = _pairs(same * (splits.max() + 1) + splits), _pairs(splits)
    by_chance = (within + 0.5) / (possible + 1) * (_pairs(splits * 0) - possible)
    return by_chance <= _MOST_CHANCE * (_pairs(same) - within)


def _pairs(codes: np.ndarray) -> float:
    sizes = np.bincount(pd.factorize(codes)[0])
    return float(sizes @ (sizes - 1) / 2)
