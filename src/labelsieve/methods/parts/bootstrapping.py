"""What soft and hard bootstrapping share."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve.methods.base import LossStage
from labelsieve.training import Batch

PAPER = (
    "Reed, Lee, Anguelov, Szegedy, Erhan and Rabinovich, Training Deep Neural Networks on Noisy "
    "Labels with Bootstrapping, ICLR workshop 2015"
)


class BootstrappingStage(LossStage):
    """The criterion gives a value for each row. Trusted rows keep their own label as the target."""

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        plain = cross_entropy(logits, batch.y, reduction="none")
        return torch.where(batch.trusted, plain, self.criterion(logits, batch.y)).mean()
