"""The unhinged loss: the hinge without its floor."""

from dataclasses import dataclass

from torch import Tensor

from labelsieve.losses import UnhingedLoss
from labelsieve.methods.base import Family, LossStage, Method, MethodRecord, Need
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class Unhinged(Method):
    def fit(self, run: Run) -> Stage:
        return run.train(UnhingedStage(run, UnhingedLoss()))


class UnhingedStage(LossStage):
    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        # The loss needs bounded scores. A common scale bounds them and changes no prediction.
        size = (logits.diff(dim=1).square().mean() + 1e-12).sqrt()
        return self.criterion(logits / size, batch.y)


RECORD = MethodRecord(
    name="unhinged",
    method=Unhinged,
    family=Family.LOSSES,
    paper="van Rooyen, Menon and Williamson, Learning with Symmetric Label Noise: The "
    "Importance of Being Unhinged, NeurIPS 2015",
    idea="The loss 1 − margin is linear, so symmetric noise only scales its gradient.",
    departures=(
        "Scores are bounded by dividing by their root mean square in the batch. The paper "
        "puts a ridge penalty on a linear or kernel score, which would not bound a deep "
        "network.",
        "The score is the difference of two logits. Its scale is free, so the "
        "probabilities rank rows but are not calibrated.",
    ),
    source="From the paper as recalled, not checked. The formula agrees with a "
    "reimplementation, giorgiop/loss-correction.",
    passes=1,
    needs=(Need.TWO_CLASSES,),
)
