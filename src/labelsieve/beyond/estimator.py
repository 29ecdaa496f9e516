"""What the classifiers for domains and similarities share: checked inputs, and a small network."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from labelsieve._utils.errors import InputError, refusing
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.features.scaling import Scaling
from labelsieve.losses.correction import MIN_SINGULAR_VALUE
from labelsieve.methods.parts.standalone import Columns, coded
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
        x = torch.from_numpy(self.scaling_.apply(self.columns_.read(X)))
        return outputs(self.network_, x).double().softmax(dim=1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest of `classes_` for each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _read(self, **inputs: Any) -> list[Tensor]:
        """All on one scale, so that a difference between them is kept."""
        self.__dict__.pop("network_", None)  # a fit that fails must not leave half a model
        self.columns_ = Columns(inputs["X"])
        matrices = [self.columns_.read(values, name) for name, values in inputs.items()]
        are_images = len(self.columns_.shape) > 1
        self.scaling_ = Scaling.fit(np.concatenate(matrices), per_dimension=not are_images)
        return [torch.from_numpy(self.scaling_.apply(matrix)) for matrix in matrices]


@contextmanager
def seeded(random_state: RandomState) -> Iterator[None]:
    """The caller's own generator is as it was afterwards."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(as_seed(random_state))
        yield


def read_labels(y: Any, rows: int) -> tuple[np.ndarray, Tensor]:
    """The classes in sorted order, and each row's place among them."""
    codes, classes = coded(y, "y", rows)
    return classes, torch.from_numpy(codes)


def invertible(transition: np.ndarray) -> np.ndarray:
    if np.linalg.matrix_rank(transition, tol=MIN_SINGULAR_VALUE) < len(transition):
        raise InputError(
            "The transition matrix is singular, so the labels cannot tell some classes apart. "
            "Give one that has an inverse."
        )
    return transition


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
