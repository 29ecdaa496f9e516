"""Slips put into clean marks."""

import numpy as np


def corrupt(marks: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """In `rate` of the rows, a class is left out, added or swapped, as far as the row allows."""
    noisy, rows = marks.copy(), rng.permutation(len(marks))[: round(rate * len(marks))]
    own, kinds = marks[rows], rng.integers(3, size=len(rows))
    leaves = own.any(axis=1) & ((kinds != 1) | own.all(axis=1))
    adds = ~own.all(axis=1) & ((kinds != 0) | ~leaves)
    for chosen, weights in ((leaves, own), (adds, ~own * (marks.sum(axis=0) + 1))):
        classes = (weights / rng.exponential(size=own.shape)).argmax(axis=1)
        noisy[rows[chosen], classes[chosen]] ^= True
    return noisy
