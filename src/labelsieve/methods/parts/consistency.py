"""Squared differences between predictions, as the consistency methods and MixMatch use them."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve.methods.parts.mixing import mix
from labelsieve.methods.parts.selection import masked_mean
from labelsieve.networks import Network

ALL_LABELLED_DEPARTURE = (
    "Every row counts as labelled, and the penalty alone resists the wrong labels."
)


def squared_gaps(logits: Tensor, targets: Tensor) -> Tensor:
    """‖p − target‖²/K for each row."""
    return (logits.softmax(1) - targets).square().mean(1)


def gap_weight(given: float | None, per_class: float, classes: int) -> float:
    """The gaps are divided by K, so only a weight that grows with K means the same on any set."""
    return per_class * classes if given is None else given


def mixmatch_loss(
    network: Network, views: Tensor, targets: Tensor, labelled: Tensor, blend: float, weight: float
) -> tuple[Tensor, Tensor]:
    """The loss and the logits, given two views of a batch, one after the other.

    Labelled and unlabelled rows share one pool of partners, and one pass, for batch norm's sake.
    """
    x, targets = mix(views, torch.cat([targets, targets]), blend)
    logits, labelled = network(x), torch.cat([labelled, labelled])
    supervised = masked_mean(cross_entropy(logits, targets, reduction="none"), labelled)
    return supervised + weight * masked_mean(squared_gaps(logits, targets), ~labelled), logits


@torch.no_grad()
def mean_guess(network: Network, views: Tensor) -> Tensor:
    """Each row's prediction, averaged over its two views."""
    return network(views).softmax(1).unflatten(0, (2, -1)).mean(0)
