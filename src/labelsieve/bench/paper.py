"""The protocol and the tables of the ReIDVAE paper.

Deng, Zhang and Zhang, Rethinking the Value of Labels for Instance-Dependent Label Noise Learning,
arXiv 2305.06247. Where it is silent the protocol is CausalNL's, whose figures it carries over.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd

CREDIT = "Deng, Zhang and Zhang, arXiv 2305.06247"
# On Clothing1M every method has it: their own rates are for random weights, and reach 0.1.
OPTIMISER = {
    "optimiser": "adam",
    "learning_rate": 1e-3,
    "weight_decay": 0.0,
    "schedule": "constant",
}
RECIPE = {"epochs": 150, "batch_size": 128, "augmentation": "crop", "validation": 0.0, **OPTIMISER}


@dataclass(frozen=True)
class Protocol:
    network: str | None = None
    pretrained: bool = False
    image_size: int | None = None
    seeds: int = 5
    recipe: Mapping[str, Any] = field(default_factory=dict)  # overrides each method's own


_CIFAR = Protocol("wrn-28-2")  # the paper does not give its wide ResNet's size
PROTOCOLS = {
    "fashion-mnist": Protocol("resnet18"),
    "svhn": Protocol("resnet34"),
    **dict.fromkeys(("cifar10", "cifar100", "cifar10n", "cifar100n"), _CIFAR),
    "clothing1m": Protocol("resnet50", True, 224, seeds=1, recipe={"epochs": 40, **OPTIMISER}),
}


@cache
def published() -> pd.DataFrame:
    """Accuracy in per cent: table, data, noise, method, mean and deviation."""
    with files(__package__).joinpath("published.csv").open() as file:
        return pd.read_csv(file)


def table_grid(number: int) -> tuple[str, list[str], list[str]]:
    """The set, the noises and the methods of one of the paper's tables."""
    rows = published()[published()["table"] == number]
    return rows["data"].iloc[0], list(rows["noise"].unique()), list(rows["method"].unique())
