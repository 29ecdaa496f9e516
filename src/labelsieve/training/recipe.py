"""The settings of training that every method shares."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import optim

from labelsieve._utils.options import Options, option
from labelsieve.training.adam import Adam
from labelsieve.training.augmentation import AUGMENTATIONS
from labelsieve.training.schedules import SCHEDULES

OPTIMISERS = ("sgd", "nesterov", "adam", "adamw")


@dataclass(frozen=True)
class Recipe(Options):
    epochs: int = option(20, "The length of a full training.", 1)
    batch_size: int = option(128, "Rows per step.", 2)
    optimiser: str = option("adamw", "The optimiser.", choices=OPTIMISERS)
    learning_rate: float = option(2e-3, "The peak learning rate.", positive=True)
    momentum: float = option(0.9, "SGD's momentum, or Adam's first β.", 0, 0.999)
    weight_decay: float = option(1e-2, "Weight decay.", 0)
    schedule: str = option("one-cycle", "How the learning rate moves.", choices=list(SCHEDULES))
    augmentation: str = option("jitter", "The weak view.", choices=list(AUGMENTATIONS))
    validation: float = option(
        0.1, "The share of rows held out to choose an epoch; 0 keeps the last epoch.", 0, 0.5
    )
    compile: str = option(
        "auto", "torch.compile; auto is for long runs on CUDA.", choices=["auto", "always", "never"]
    )

    @classmethod
    def for_features(cls, rows: int) -> Recipe:
        """Small sets get smaller batches and more epochs, to have steps enough to learn."""
        batch_size = 128 if rows >= 3000 else 64 if rows >= 500 else 32
        epochs = min(60, max(20, round(500 / math.ceil(rows / batch_size))))
        return cls(epochs=epochs, batch_size=batch_size)

    @classmethod
    def for_images(cls, rows: int, device: torch.device) -> Recipe:
        """For training from scratch. No flips, since a mirror changes digits, letters and signs."""
        if device.type == "cpu":
            epochs = min(40, max(5, round(300_000 / rows)))
            batch_size = 64 if rows >= 500 else 32
            return cls(epochs, batch_size, learning_rate=3e-3, augmentation="light-crop")
        epochs = min(100, max(10, round(2_000_000 / rows)))
        batch_size = 256 if rows >= 20_000 else 64
        return cls(epochs, batch_size, weight_decay=0.1, augmentation="crop")

    @classmethod
    def for_tokens(cls, rows: int, width: int) -> Recipe:
        """For fine-tuning a transformer. The wider it is, the smaller the rate that it bears."""
        batch_size = 32 if rows >= 1000 else 16
        epochs = min(10, max(3, round(300 / math.ceil(rows / batch_size))))
        rate = 1e-4 * min(1, 384 / width)
        return cls(epochs, batch_size, learning_rate=rate, augmentation="none")

    def make_optimiser(self, groups: Iterable[Any]) -> optim.Optimizer:
        rate, decay, momentum = self.learning_rate, self.weight_decay, self.momentum
        if self.optimiser in ("adam", "adamw"):
            apart, betas = self.optimiser == "adamw", (momentum, 0.999)
            return Adam(groups, rate, betas=betas, weight_decay=decay, decoupled_weight_decay=apart)
        nesterov = self.optimiser == "nesterov" and momentum > 0
        # Not fused: that fails when a parameter gets its first gradient later than the others.
        return optim.SGD(
            groups, rate, momentum, weight_decay=decay, nesterov=nesterov, foreach=True
        )
