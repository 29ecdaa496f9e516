"""For systems with an interface of their own: a caller's arrays, checked and made into a run."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.sparse import issparse

from labelsieve._utils.errors import InputError
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.data.labels import as_array, in_order, one_per_row
from labelsieve.networks import NetworkFactory
from labelsieve.noise.arrays import as_matrix
from labelsieve.training import Recipe, Rows, Run
from labelsieve.training.sources import InMemory

CPU = torch.device("cpu")


def numbers(X: Any, width: int | None = None) -> np.ndarray:
    """A dense, flat row of finite floats for each example."""
    if isinstance(X, pd.DataFrame) and all(map(pd.api.types.is_numeric_dtype, X.dtypes)):
        X = X.to_numpy(float, na_value=np.nan)  # booleans beside numbers would give objects
    matrix = as_matrix(X)
    if width not in (None, matrix.shape[1]):
        raise InputError(f"X must have {width} columns, as in training; got {matrix.shape[1]}.")
    return (matrix.toarray() if issparse(matrix) else matrix).astype(float)


def coded(values: Any, name: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the distinct values, and those in sorted order."""
    codes, distinct = pd.factorize(one_per_row(values, name, rows))
    if (codes < 0).any():
        raise InputError(f"{name} must have a value in every row; row {codes.argmin()} has none.")
    if len(distinct) < 2:
        raise InputError(f"{name} must hold at least two different values; got one.")
    order = in_order(np.arange(len(distinct)), distinct, from_text=False)
    return np.argsort(order)[codes], as_array(tuple(distinct[order]))


def run_on(
    X: np.ndarray, codes: np.ndarray, classes: int, random_state: RandomState, **recipe: Any
) -> Run:
    """Of MLPs on the CPU, with no row held out. `X` is already standardised."""
    source = InMemory(torch.tensor(X, dtype=torch.float32), CPU)
    return Run(
        Rows.of(source, torch.tensor(codes), classes),
        NetworkFactory("mlp", source.shape, CPU),
        Recipe.for_features(len(X)).updated({"validation": 0.0} | recipe),
        noise_rate=float("nan"),
        seed=as_seed(random_state),
    )
