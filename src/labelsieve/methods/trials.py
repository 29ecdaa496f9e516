"""Small made-up sets and brief trainings, for the checks of methods."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from labelsieve.methods.base import MethodRecord, Need
from labelsieve.methods.fitting import Outcome, fit_method
from labelsieve.networks import Network, NetworkFactory
from labelsieve.training import Recipe, Rows
from labelsieve.training.sources import InMemory

CPU = torch.device("cpu")
_WIDTH, _WORDS = 6, 16


class _StandIn(NetworkFactory):
    """Takes the place of pretrained networks, which would need a download."""

    def _named(self, name: str, pretrained: bool) -> tuple[nn.Module, int, str]:
        if self.shape:
            return super()._named(name, False)
        return nn.Sequential(nn.Embedding(_WORDS, 1), nn.Flatten()), _WIDTH, "linear"


def blobs(
    record: MethodRecord,
    rows: int = 65,
    noise: float = 0.3,
    classes: int = 3,
    *,
    truth: np.ndarray | None = None,
    trusted: bool = False,
    tokens: bool = False,
) -> Rows:
    """Clear classes with errors that go to the next one, and whatever else the record needs.

    With `trusted`, the first quarter is trusted although some of its labels are wrong.
    """
    classes = 2 if Need.TWO_CLASSES in record.needs else classes
    rng = np.random.default_rng(0)
    truth = rng.permutation(rows) % classes if truth is None else truth
    X = 4 * np.eye(classes, _WIDTH)[truth] + rng.normal(size=(len(truth), _WIDTH))
    labels = (truth + (rng.random(len(truth)) < noise)) % classes
    known = np.arange(len(truth)) < max(8, len(truth) // 4)
    known &= trusted or Need.TRUSTED in record.needs
    labels = labels if trusted else np.where(known, truth, labels)
    confidences = None
    if Need.CONFIDENCES in record.needs:
        confidences = torch.tensor(np.where(labels == truth, 0.9, 0.4)).float()
    inputs = torch.tensor(X).float()
    if tokens:
        inputs = (inputs + 4).clamp(0, _WORDS - 1).int()
    elif Need.IMAGES in record.needs:
        inputs = (30 * inputs + 60).clamp(0, 255).byte()[:, None, :, None].repeat(1, _WIDTH, 1, 1)
    source = InMemory(inputs, CPU)
    return Rows.of(source, torch.tensor(labels), classes, torch.tensor(known), None, confidences)


@cache
def digits() -> tuple[Rows, np.ndarray, Tensor, Tensor]:
    """Rows with 40% symmetric noise, which of them are wrong, and test inputs and labels."""
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    train, test = np.split(rng.permutation(len(y)), [1350])
    X = (X - X[train].mean(axis=0)) / np.where(X[train].std(axis=0) > 0, X[train].std(axis=0), 1)
    inputs, wrong = torch.tensor(X).float(), rng.random(len(train)) < 0.4
    labels = (y[train] + wrong * rng.integers(1, 10, len(train))) % 10
    rows = Rows.of(InMemory(inputs[train], CPU), torch.tensor(labels), 10)
    return rows, wrong, inputs[test], torch.tensor(y[test])


def fit(
    record: MethodRecord, rows: Rows, rate: float = 0.3, epochs: int | None = 3, **extras: Any
) -> Outcome:
    """With default options. Without `epochs`, by the whole of the usual recipe."""
    mask = {"mask": np.ones((rows.classes,) * 2).tolist()} if Need.MASK in record.needs else {}
    recipe = Recipe.for_features(len(rows)) if epochs is None else Recipe(epochs, batch_size=32)
    recipe = recipe if rows.are_features else replace(recipe, augmentation="none")
    pretrained = rows.are_tokens or Need.PRETRAINED in record.needs
    factory = _StandIn("mlp", rows.source.shape, CPU, pretrained)
    return fit_method(record.method(**mask), rows, factory, recipe, rate, **extras)


def weights(networks: list[Network]) -> Tensor:
    return torch.cat([p.detach().flatten() for net in networks for p in net.parameters()])
