"""Labelled and unlabelled rows made from noisy labels, for the semi-supervised methods."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import RateMethod
from labelsieve.methods.parts.selection import masked_mean, ranks_in_classes, row_losses
from labelsieve.training import Batch, Rows, Run, Stage, Verdict

SPLIT_DEPARTURE = (
    "The paper is given labelled and unlabelled rows. Here, at each epoch after a warm-up with "
    "cross entropy, the share τ of each given class with the largest losses counts as unlabelled."
)


def smallest_in_classes(losses: Tensor, rows: Rows, quotas: Tensor) -> Tensor:
    """A mask of each given class's smallest losses. Trusted rows come first, and all stay."""
    ranks = ranks_in_classes(losses.masked_fill(rows.trusted, -torch.inf), rows.labels)
    return rows.trusted | (ranks < quotas[rows.labels])


def class_quotas(shares: Tensor, rows: float) -> Tensor:
    """Each class's share of so many rows, rounded up, but not for a rounding error."""
    return (shares * rows * (1 - 1e-6)).ceil().clamp(min=1)


@dataclass(frozen=True)
class SplitMethod(RateMethod):
    """A semi-supervised method, which treats the labels that it distrusts as missing."""

    warm_up: float = option(0.25, "The share of training before labels are set aside.", 0, 1)


class SplitStage(Stage):
    labelled: Tensor
    compilable = True

    def __init__(self, run: Run, method: SplitMethod) -> None:
        super().__init__(run)
        self.noise_rate, self.warm_up = method.rate(run), method.warm_up
        self.register_buffer("labelled", torch.ones_like(run.rows.trusted))

    def start_epoch(self) -> None:
        if self.clock.after(self.warm_up):
            self.labelled.copy_(~self.judge().flagged)

    def blend(self, batch: Batch, logits: Tensor, unlabelled_losses: Tensor) -> Tensor:
        """The mean cross entropy of the labelled rows, plus the mean loss of the others."""
        labelled = self.labelled[batch.index]
        losses = cross_entropy(logits, batch.y, reduction="none")
        return masked_mean(losses, labelled) + masked_mean(unlabelled_losses, ~labelled)

    def judge(self) -> Verdict:
        rows, losses = self.run.rows, row_losses(self)
        quotas = class_quotas(rows.shares, (1 - self.noise_rate) * len(rows))
        return Verdict(losses, ~smallest_in_classes(losses, rows, quotas))
