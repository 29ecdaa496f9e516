"""X as the user has it, for a model of their own."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.errors import InputError
from labelsieve.data.dataset import Dataset
from labelsieve.data.sources import FEATURES, to_frame

_POSITION = re.compile(rf"{FEATURES}\[(\d+)\]")
_WITHHELD = ("left out: ignored", "split")
_HARMLESS = ("ignored", "empty", "constant", "looks like an id")


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """`rows` is a mask."""
    if isinstance(X := _indexable(X), list):
        return [X[row] for row in np.flatnonzero(rows).tolist()]
    if isinstance(X, pd.DataFrame | pd.Series | np.ndarray) or sparse.issparse(X):
        return X[rows]
    return nw.from_native(X, allow_series=True)[np.flatnonzero(rows)].to_native()


@dataclass(frozen=True)
class Columns:
    """Those that the model is shown: all that are not ignored."""

    names: tuple[Any, ...]  # of a table
    ignored: tuple[str, ...]

    @classmethod
    def chosen(cls, X: Any, dataset: Dataset) -> Self:
        if X is None:
            raise InputError("An estimator needs inputs. Give X, or bring pred_probs instead.")
        ignored = tuple(k for k, use in dataset.column_uses.items() if use in _WITHHELD)
        X = _indexable(X)
        names = X.columns if isinstance(X, pd.DataFrame) else ()
        return cls(tuple(name for name in names if str(name) not in ignored), ignored)

    def of(self, X: Any) -> Any:
        X = _indexable(X)
        if self.names and isinstance(X, pd.DataFrame) and set(self.names) <= set(X.columns):
            return X[list(self.names)]
        return _changed(X, self.ignored, None) if self.ignored else X

    def for_training(self, X: Any, dataset: Dataset, rng: np.random.Generator) -> Any:
        """A column that gives the label away is shuffled, as a pipeline may ask for it."""
        uses = dataset.column_uses.items()
        reasons = {
            k: use.removeprefix("left out: ") for k, use in uses if use.startswith("left out")
        }
        leaks = tuple(name for name, why in reasons.items() if why not in _HARMLESS)
        return _changed(self.of(X), leaks, rng.permutation(len(dataset))) if leaks else self.of(X)


def _indexable(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, list | np.ndarray | pd.DataFrame | pd.Series):
        return X
    if isinstance(
        nw.from_native(X, pass_through=True, allow_series=True), nw.DataFrame | nw.Series
    ):
        return X
    if (frame := to_frame(X)) is not None:
        return frame
    return np.asarray(X) if hasattr(X, "__array__") else list(X)


def _changed(X: Any, names: tuple[str, ...], order: np.ndarray | None) -> Any:
    """With those columns in another order of rows. Without one, they are dropped or blank."""
    if isinstance(X, list) and isinstance(X[0], Mapping):
        if order is None:
            return [{k: v for k, v in row.items() if str(k) not in names} for row in X]
        others = ({k: v for k, v in X[i].items() if str(k) in names} for i in order)
        return [
            {**row, **other} for row, other in zip(_changed(X, names, None), others, strict=True)
        ]
    if (frame := to_frame(X)) is not None:
        own = [name for name in frame if str(name) in names]
        if order is None:
            return frame.drop(columns=own)
        frame = frame.copy()
        frame[own] = frame[own].iloc[order].set_axis(frame.index)
        return frame
    # An array's positions stay where they are, since a pipeline may ask for them by number.
    places = [int(found[1] if (found := _POSITION.fullmatch(name)) else name) for name in names]
    matrix: Any = (
        X.tolil() if sparse.issparse(X) else np.array(X, object if isinstance(X, list) else None)
    )
    matrix[:, places] = 0 if order is None else matrix[:, places][order]
    return matrix.tocsr() if sparse.issparse(X) else matrix
