"""Losses that draw at random. Like dropout, they use torch's generator unless given another."""

import math

import torch
from torch import Generator, Tensor

from labelsieve._utils.options import checked
from labelsieve.losses.base import RowLoss, at_label

MIN_COMPLEMENT = 1e-5  # the floor on 1 − p in the code of NLNL's authors


class PeerLoss(RowLoss):
    """ℓ(x_i, ỹ_i) − α·ℓ(x_j, ỹ_k), with j and k drawn apart (Liu and Guo, ICML 2020).

    ℓ is −log(p + floor); without the floor the loss would fall without end.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        floor: float = 1e-5,
        reduction: str = "mean",
        generator: Generator | None = None,
    ) -> None:
        super().__init__(reduction)
        self.alpha, self.floor = checked("alpha", alpha, ge=0), checked("floor", floor, gt=0, le=1)
        self.generator = generator

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=1)
        losses = -log_p.logaddexp(log_p.new_full((), math.log(self.floor)))
        rows = len(labels)
        j, k = torch.randint(max(1, rows), (2, rows), generator=self.generator, device=log_p.device)
        return at_label(losses, labels) - self.alpha * at_label(losses[j], labels[k])


def complementary_labels(
    labels: Tensor, classes: int, draws: int, generator: Generator | None = None
) -> Tensor:
    """For each row, `draws` classes drawn evenly from those other than its label."""
    size = (len(labels), draws)
    steps = torch.randint(1, classes, size, generator=generator, device=labels.device)
    return (labels[:, None] + steps) % classes


class NegativeLearningLoss(RowLoss):
    """−log(1 − p_c), summed over `draws` random classes c ≠ ỹ (Kim et al., ICCV 2019)."""

    def __init__(
        self, draws: int = 1, reduction: str = "mean", generator: Generator | None = None
    ) -> None:
        super().__init__(reduction)
        self.draws, self.generator = checked("draws", draws, int, ge=1), generator

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        others = complementary_labels(labels, logits.shape[1], self.draws, self.generator)
        complements = -logits.log_softmax(dim=1).gather(1, others).expm1()
        return -complements.clamp(min=MIN_COMPLEMENT).log().sum(dim=1)
