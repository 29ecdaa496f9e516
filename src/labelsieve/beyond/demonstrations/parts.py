"""What the systems here share: checked arrays, small networks and borrowed generators."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from labelsieve._utils.errors import InputError
from labelsieve._utils.seeds import RandomState, as_seed


def numbers(values: Any, name: str, *, gaps: bool = False) -> np.ndarray:
    """A copy as floats, all finite but for NaN where `gaps` allows it."""
    try:
        array = np.asarray(values).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{name} must be an array with at least one entry; got {values!r}.")
    if (bad := np.isinf(array) if gaps else ~np.isfinite(array)).any():
        row = np.argwhere(bad)[0, 0]
        raise InputError(f"{name} must be finite; got {array[bad][0]} in row {row}.")
    return array


def indices(values: Any, name: str, count: int, first: int = 0) -> np.ndarray:
    """Positions from 0, of a sequence of whole numbers that count from `first`."""
    array = numbers(values, name)
    if array.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must have one number for each step; got shape {array.shape}.")
    if (bad := (array % 1 != 0) | (array < first) | (array >= first + count)).any():
        raise InputError(
            f"{name} must be whole numbers from {first} to {first + count - 1}; "
            f"got {array[bad][0]:g}."
        )
    return array.ravel().astype(int) - first


def listed(trajectories: Any, name: str) -> list[Any]:
    if not np.iterable(trajectories):
        raise InputError(f"{name} must be a list of trajectories; got {trajectories!r}.")
    return list(trajectories)


class Standardise(nn.Module):
    """Gives the columns of `rows` mean 0 and variance 1, so that their units do not matter."""

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        varies = rows.amax(0) > rows.amin(0)
        self.mean, self.scale = rows.mean(0), rows.std(0, correction=0).where(varies, 1)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.scale


def perceptron(
    rows: Tensor,
    width: int,
    outputs: int = 1,
    activation: Callable[[], nn.Module] = nn.Tanh,
    dropout: float = 0,
) -> nn.Sequential:
    """Two hidden layers, for inputs like `rows`."""
    layers: list[nn.Module] = [Standardise(rows)]
    for inputs in (rows.shape[1], width):
        layers += [nn.Linear(inputs, width), activation(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(width, outputs))


def draw(rows: Tensor, count: int = 256) -> Tensor:
    """The positions of a batch."""
    return torch.randint(len(rows), (count,))


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


@contextmanager
def seeded(random_state: RandomState) -> Iterator[None]:
    """Stable-Baselines3 draws from the global generators, so seed them and then put them back."""
    seed = as_seed(random_state)
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
