"""What the classifiers for domains and similarities share: checked inputs, and a small network."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
from torch import Tensor, nn

from labelsieve._utils.errors import InputError
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.features.scaling import Scaling
from labelsieve.networks.network import evaluating

ON_FEATURES = "It trains a small dense network on rows of numbers, on the CPU."
_ROWS_AT_ONCE = 8192


class FeatureClassifier(ClassifierMixin, BaseEstimator):
    """Reads rows of numbers, or an array of images as rows of pixels."""

    network_: nn.Module
    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        check_is_fitted(self, "network_")
        x = torch.from_numpy(self.scaling_.apply(self._matrix(X, "X")))
        return outputs(self.network_, x).double().softmax(dim=1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest of `classes_` for each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _read(self, **inputs: Any) -> list[Tensor]:
        """All on one scale, so that a difference between them is kept."""
        self.__dict__.pop("network_", None)  # a fit that fails must not leave half a model
        matrices = [self._matrix(values, name, name == "X") for name, values in inputs.items()]
        are_images = getattr(inputs["X"], "ndim", 2) > 2
        self.scaling_ = Scaling.fit(np.concatenate(matrices), per_dimension=not are_images)
        return [torch.from_numpy(self.scaling_.apply(matrix)) for matrix in matrices]

    def _matrix(self, values: Any, name: str, reset: bool = False) -> np.ndarray:
        if getattr(values, "ndim", 2) > 2 and len(values):
            values = values.reshape(len(values), -1)
        with refusing(f"{name} must be rows of finite numbers, with the columns of X"):
            return validate_data(
                self, values.toarray() if issparse(values) else values, reset=reset
            )


@contextmanager
def refusing(rule: str) -> Iterator[None]:
    """Turns a library's complaint into ours."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise InputError(f"{rule}: {str(error).splitlines()[0]}") from error


@contextmanager
def seeded(random_state: RandomState) -> Iterator[None]:
    """The caller's own generator is as it was afterwards."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(as_seed(random_state))
        yield


def read_labels(y: Any, rows: int) -> tuple[np.ndarray, Tensor]:
    """The classes in sorted order, and each row's place among them."""
    with refusing("y must have a class for every row"):
        check_classification_targets(y)
        classes, codes = np.unique(column_or_1d(y), return_inverse=True)
    if len(codes) != rows or len(classes) < 2:
        raise InputError(
            f"y must have a label for each of {rows:,} rows, and at least two classes; got "
            f"{len(codes):,} labels in {len(classes)}."
        )
    return classes, torch.from_numpy(codes)


def read_pairs(pairs: Any, name: str, rows: int) -> np.ndarray:
    """Pairs × 2 positions."""
    rule = f"{name} must be pairs of row numbers from 0 to {rows - 1}"
    with refusing(rule):
        ends = np.asarray(pairs)
    if ends.ndim != 2 or ends.shape[1] != 2 or not len(ends) or ends.dtype.kind not in "iuf":
        raise InputError(f"{rule}, one pair a row; got {ends.dtype} of shape {ends.shape}.")
    if (bad := ~np.isin(ends, np.arange(rows)).all(axis=1)).any():
        raise InputError(f"{rule}; got {ends[bad][0].tolist()}.")
    return ends.astype(np.int64)


def outputs(network: nn.Module, x: Tensor) -> Tensor:
    with evaluating(network), torch.no_grad():
        return torch.cat([network(part) for part in x.split(_ROWS_AT_ONCE)])


def sample(rows: int, count: int) -> Tensor:
    """Up to `count` different positions."""
    return torch.randperm(rows)[:count]


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
