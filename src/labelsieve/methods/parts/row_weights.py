"""The loss of methods that give each row a weight."""

from torch import Tensor
from torch.nn.functional import cross_entropy


def weighted_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The mean over rows, which is not divided by the sum of the weights."""
    return (weights * cross_entropy(logits, targets, reduction="none")).mean()
