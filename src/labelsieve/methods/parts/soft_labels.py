"""Training towards a fixed distribution for each row."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve.training import Batch, Run, Stage


class SoftLabelStage(Stage):
    """A fresh network. Trusted rows keep their own label."""

    compilable = True

    def __init__(self, run: Run, targets: Tensor) -> None:
        super().__init__(run)
        self.targets = targets

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self.net(batch.x), batch.keep_trusted(self.targets[batch.index]))
