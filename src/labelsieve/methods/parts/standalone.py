"""For systems with an interface of their own: a caller's arrays, checked and made into a run."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.sparse import issparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

from labelsieve._utils.errors import InputError, refusing
from labelsieve._utils.names import listing
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.data.labels import as_array, in_order, one_per_row
from labelsieve.networks import NetworkFactory
from labelsieve.training import Recipe, Rows, Run
from labelsieve.training.sources import InMemory

CPU = torch.device("cpu")
MAX_FRACTIONAL_CLASSES = 20  # half stars are classes; more are measurements


def numbers(X: Any, name: str = "X") -> np.ndarray:
    """A dense array of finite numbers, with a row or an image for each example."""
    with refusing(f"{name} must be rows of finite numbers"):
        return check_array(X.toarray() if issparse(X) else X, allow_nd=True)


class Columns:
    """The layout of the training rows, which all later rows must share."""

    def __init__(self, X: Any) -> None:
        self.shape = numbers(X).shape[1:]
        self.names = X.columns if isinstance(X, pd.DataFrame) else None

    def read(self, X: Any, name: str = "X") -> np.ndarray:
        """As flat rows."""
        rows, rule = numbers(X, name), f"{name} must have the training rows'"
        flat = rows.reshape(len(rows), -1)
        if flat.shape[1] != (width := np.prod(self.shape)):
            raise InputError(f"{rule} {width} columns; got {flat.shape[1]}.")
        if len(self.shape) > 1 and rows.ndim > 2 and rows.shape[1:] != self.shape:
            raise InputError(f"{rule} shape, {self.shape}; got {rows.shape[1:]}.")
        if self.names is None or not isinstance(X, pd.DataFrame) or X.columns.equals(self.names):
            return flat
        raise InputError(
            f"{rule} columns in order: {listing(self.names)}; got {listing(X.columns)}."
        )


class Standardised(Columns):
    """Reads rows on the scale at which the training columns have mean 0 and variance 1."""

    def __init__(self, X: Any) -> None:
        super().__init__(X)
        self.scaler = StandardScaler().fit(super().read(X).astype(float))

    def read(self, X: Any, name: str = "X") -> np.ndarray:
        return self.scaler.transform(super().read(X, name).astype(float))


def coded(values: Any, name: str, rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the distinct values, and those in sorted order."""
    cells = pd.Series(one_per_row(values, name, rows), dtype=object)
    with refusing(f"{name} must hold names or numbers"):
        codes, distinct = pd.factorize(cells.mask(cells == "").to_numpy())
    if (codes < 0).any():
        raise InputError(f"{name} must have a value in every row; row {codes.argmin()} has none.")
    if len(distinct) < 2:
        raise InputError(f"{name} must hold at least two different values; got {len(distinct)}.")
    fractions = sum(isinstance(value, float | np.floating) and value % 1 > 0 for value in distinct)
    if fractions > MAX_FRACTIONAL_CLASSES:
        raise InputError(f"{name} must hold classes; got {len(distinct):,} different measurements.")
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
