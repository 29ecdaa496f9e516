"""The model that a named method leaves: its networks' weights, and how inputs reach them."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import best_device
from labelsieve.data import Inputs
from labelsieve.features import Features
from labelsieve.features.scaling import Scaling
from labelsieve.methods.feeding import FeatureFeed, logit_batches, token_source
from labelsieve.methods.preparing import Layout, Projection
from labelsieve.networks import CUSTOM, Network, NetworkFactory
from labelsieve.networks.text_models import Tokenizer
from labelsieve.tasks.classification.by_method import Training
from labelsieve.tasks.classification.predicting import Chunks, Predicting
from labelsieve.training.sources import image_source


@dataclass
class Weights:
    architecture: str  # a name that rebuilds the layers, with no download
    outputs: int
    arrays: dict[str, np.ndarray]


@dataclass
class NetworkModel(Predicting):
    method: str
    options: dict[str, Any]
    custom: bool  # the network is the user's own: code, which is never stored
    shape: list[int]
    classes: int
    feed: FeatureFeed | None  # None for pixels and tokens
    weights: dict[int, Weights]
    history: dict[str, list[Any]]  # by column
    tokenizer: Tokenizer | None = None

    @classmethod
    def of(cls, training: Training, classes: int) -> NetworkModel:
        plan, outcome = training.plan, training.outcome
        weights = [
            Weights(
                network.architecture,
                network.head.out_features,
                {name: value.cpu().numpy() for name, value in network.state_dict().items()},
            )
            for network in outcome.networks
        ]
        columns = dict.fromkeys(name for record in outcome.history for name in record)
        history = {name: [record.get(name) for record in outcome.history] for name in columns}
        history["chosen"] = list(map(bool, history.get("chosen", ())))
        model = cls(
            plan.name,
            json.loads(json.dumps(plan.options(), default=_plain)),
            callable(plan.network),
            list(training.source.shape),
            classes,
            training.feed,
            dict(enumerate(weights)),
            history,
            training.tokenizer,
        )
        return model.restored(plan.network)

    def restored(self, network: str | Callable[..., Any] | None) -> NetworkModel:
        """Ready to predict. `network` matters only if it was the user's own."""
        if self.custom and not callable(network):
            raise InputError(
                "This model was trained with a network of your own, whose code is not stored. "
                "Load it in Python with labelsieve.load(folder, network=the_same_factory)."
            )
        self._maker = network if self.custom and network is not None else CUSTOM
        _ = self.networks  # a network that does not fit is refused now, not at the first row
        return self

    @cached_property
    def networks(self) -> list[Network]:
        factory = NetworkFactory(self._maker, tuple(self.shape), best_device())
        with torch.random.fork_rng(devices=[]):
            networks = [factory(w.outputs, w.architecture) for w in self.weights.values()]
        for network, weights in zip(networks, self.weights.values(), strict=True):
            try:
                network.load_state_dict({k: torch.tensor(v) for k, v in weights.arrays.items()})
            except RuntimeError as error:
                raise InputError(
                    f"The stored weights do not fit the network. Give the one that was trained.\n"
                    f"{error}"
                ) from error
            network.precision = torch.float32
        return networks

    @property
    def width(self) -> int:
        return self.classes

    def chunks_of(self, inputs: Inputs, features: Features) -> Chunks:
        device = self.networks[0].head.weight.device
        if self.tokenizer is not None:
            source = token_source(self.tokenizer, inputs, device)
        elif self.feed is None:
            channels, size, _ = self.shape
            source = image_source(inputs.columns[0].values, size, device, channels)
        else:
            source = self.feed.source(features, device)
        for rows, logits in logit_batches(self.networks, source, self.classes):
            yield rows, softmax(logits, axis=1)

    def __getstate__(self) -> dict[str, Any]:
        """Without the built networks, which are tied to a device."""
        return {name: value for name, value in vars(self).items() if name != "networks"}


def _plain(value: Any) -> Any:
    """A method of the user's own may have options that are code, and those are not kept."""
    return value.tolist() if hasattr(value, "tolist") else None


STORED_TYPES = {
    "networks": NetworkModel,
    "weights": Weights,
    "feed": FeatureFeed,
    "tokenizer": Tokenizer,
    "layout": Layout,
    "projection": Projection,
    "scaling": Scaling,
}
