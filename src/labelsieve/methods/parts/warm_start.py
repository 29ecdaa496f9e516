"""A start on cross entropy, for losses that pass almost no gradient while p_ỹ is near 1/K."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import LossStage, Method
from labelsieve.training import Batch, Run, Stage

Criterion = Callable[[Tensor, Tensor], Tensor]

WARM_UP = 0.25
DEPARTURE = (
    f"The first {WARM_UP:.0%} of training uses cross entropy, since in a short run this loss "
    "alone leaves some classes unlearnt; warm_up=0 is the paper's method."
)


@dataclass(frozen=True)
class WarmStartMethod(Method):
    warm_up: float = option(WARM_UP, "The share of training spent first on cross entropy.", 0, 1)

    def criterion(self, classes: int) -> Criterion:
        raise NotImplementedError

    def fit(self, run: Run) -> Stage:
        return run.train(WarmStartStage(run, self.criterion(run.classes), self.warm_up))


class WarmStartStage(LossStage):
    def __init__(self, run: Run, criterion: Criterion, warm_up: float) -> None:
        super().__init__(run, criterion)
        self.warm_up = warm_up

    def loss(self, batch: Batch) -> Tensor:
        if self.clock.progress < self.warm_up:
            return cross_entropy(self.net(batch.x), batch.y)
        return super().loss(batch)
