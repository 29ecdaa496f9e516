"""How a dataset's inputs reach a network, as features, pixels or tokens, and what comes out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.data import Inputs, Kind, Schema
from labelsieve.features import Features
from labelsieve.methods.plan import Plan
from labelsieve.methods.preparing import Layout
from labelsieve.networks import reads_features
from labelsieve.networks.bodies import DENSE
from labelsieve.networks.network import evaluating
from labelsieve.networks.text_models import Tokenizer, names_a_repository
from labelsieve.training.augmentation import plain
from labelsieve.training.sources import InMemory, Source
from labelsieve.training.stage import mean_logits

_FEATURE_ROWS_AT_ONCE, _OTHER_ROWS_AT_ONCE = 256, 32


@dataclass
class FeatureFeed:
    layout: Layout
    gaps: list[int]  # left out of an array, and zero for a user's network, which expects them

    @classmethod
    def fit(cls, features: Features, schema: Schema, plan: Plan, seed: int) -> FeatureFeed:
        whole = callable(plan.network) and [r.kind for r in schema.readings] == [Kind.VECTOR]
        gaps = list(schema.readings[0].dropped) if whole else []
        return cls(Layout.fit(features, seed, whole), gaps)

    def source(self, features: Features, device: torch.device) -> Source:
        matrix = self.layout.matrix(features)
        if self.gaps:
            matrix = np.insert(matrix, np.array(self.gaps) - np.arange(len(self.gaps)), 0, axis=1)
        return InMemory(torch.from_numpy(matrix), device)


def token_source(tokenizer: Tokenizer, inputs: Inputs, device: torch.device) -> Source:
    return InMemory(tokenizer.encode([column.values for column in inputs.columns]), device)


def reads_tokens(network: Any, inputs: Inputs) -> bool:
    kinds = [column.kind for column in inputs.columns]
    is_named = names_a_repository(network) and not reads_features(network)
    return is_named and kinds in ([Kind.TEXT], [Kind.TEXT] * 2)


def reads_pixels(plan: Plan, inputs: Inputs) -> bool:
    only_images = [column.kind for column in inputs.columns] == [Kind.IMAGE]
    suits = only_images or reads_features(plan.network) or reads_tokens(plan.network, inputs)
    if isinstance(plan.network, str) and not suits:
        raise InputError(
            f"The network {plan.network!r} does not suit the inputs {listing(inputs.schema)}. Use "
            f"{' or '.join(DENSE)}; an image network needs one column of images, and a text "
            "transformer (OWNER/MODEL or a folder) one or two of texts, with any others left out "
            "by --ignore."
        )
    pixels = only_images and not reads_features(plan.network)
    if plan.image_size is not None and not pixels:
        raise InputError("image_size is for a network that reads pixels. Name one, or remove it.")
    return pixels


def probabilities(networks: Sequence[nn.Module], source: Source, classes: int) -> np.ndarray:
    """Float64."""
    table = np.empty((len(source), classes))
    for rows, logits in logit_batches(networks, source, classes):
        table[rows] = softmax(logits, axis=1)
    return table


def logit_batches(
    networks: Sequence[nn.Module], source: Source, classes: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows and their logits. Each batch is filled to one size, as rounding differs by size."""
    size = _FEATURE_ROWS_AT_ONCE if len(source.shape) == 1 else _OTHER_ROWS_AT_ONCE
    batches = torch.arange(len(source), device=source.device).split(size)
    with evaluating(*networks):
        for rows, raw in zip(batches, source.load(batches), strict=True):
            filled = raw[torch.arange(size, device=raw.device) % len(raw)]
            with torch.no_grad():
                logits = mean_logits(networks, plain(filled), classes)[: len(raw)]
            yield rows.cpu().numpy(), logits.cpu().double().numpy()
