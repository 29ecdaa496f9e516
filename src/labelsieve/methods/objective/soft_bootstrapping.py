"""Soft bootstrapping: part of each target is the network's own prediction."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.losses import SoftBootstrappingLoss
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts import bootstrapping
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class SoftBootstrapping(Method):
    beta: float = option(0.95, "The given label's share of the target.", 0, 1)

    def fit(self, run: Run) -> Stage:
        criterion = SoftBootstrappingLoss(self.beta, reduction="none")
        return run.train(bootstrapping.BootstrappingStage(run, criterion))


RECORD = MethodRecord(
    name="soft-bootstrapping",
    method=SoftBootstrapping,
    family=Family.REGULARISATION,
    paper=bootstrapping.PAPER,
    idea="Blend each given label with the network's own prediction, which comes to cross "
    "entropy plus a penalty on entropy.",
    departures=(),
    source="Checked against a reimplementation, giorgiop/loss-correction.",
    passes=1,
    designed_for=("symmetric", "class-conditional"),
)
