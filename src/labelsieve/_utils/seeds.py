"""A caller's `random_state` as one integer."""

import secrets
from numbers import Integral

import numpy as np

from labelsieve._utils.errors import InputError

RandomState = int | np.random.RandomState | np.random.Generator | None


def as_seed(random_state: RandomState) -> int:
    """None gives a fresh seed, and leaves the global generators alone."""
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    if isinstance(random_state, Integral) and 0 <= random_state < 2**32:
        return int(random_state)
    raise InputError(
        "random_state must be a whole number from 0 to 2**32 - 1, a NumPy generator or None; "
        f"got {random_state!r}."
    )


def stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator for each purpose, so that skipping one step does not change the next."""
    return np.random.default_rng([seed, *purpose.encode()])
