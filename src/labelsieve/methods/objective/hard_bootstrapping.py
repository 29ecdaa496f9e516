"""Hard bootstrapping: part of each target is the network's own likeliest class."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.losses import HardBootstrappingLoss
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts import bootstrapping
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class HardBootstrapping(Method):
    beta: float = option(0.8, "The given label's share of the target.", 0, 1)

    def fit(self, run: Run) -> Stage:
        criterion = HardBootstrappingLoss(self.beta, reduction="none")
        return run.train(bootstrapping.BootstrappingStage(run, criterion))


RECORD = MethodRecord(
    name="hard-bootstrapping",
    method=HardBootstrapping,
    family=Family.REGULARISATION,
    paper=bootstrapping.PAPER,
    idea="Blend each given label with the class that the network predicts. That slows the "
    "memorising of wrong labels but does not stop it.",
    departures=(),
    source="Checked against a description of a reimplementation, "
    "xingjunm/dimensionality-driven-learning.",
    passes=1,
    designed_for=("symmetric", "class-conditional"),
)
