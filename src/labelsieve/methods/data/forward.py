"""Forward correction: the prediction passes through T before it meets the given label."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.parts.transition import (
    SMALL_CLASS_DEPARTURE,
    TransitionMethod,
    split_epochs,
)
from labelsieve.methods.parts.transition_stages import CorrectedStage, Transitions
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class Forward(TransitionMethod):
    restart: bool = option(False, "Train a fresh network once T is estimated.")

    def fit(self, run: Run) -> Stage:
        if (given := self.given(run)) is not None:
            return run.train(CorrectedStage(run, run.network(), Transitions.constant(given)))
        first, rest = split_epochs(run, self.warm_up)
        warm = self.warmed_up(run, first)
        network = run.network() if self.restart else warm.network
        stage = CorrectedStage(run, network, Transitions.constant(warm.transition))
        return run.train(stage, epochs=rest)


RECORD = MethodRecord(
    name="forward",
    method=Forward,
    family=Family.DATA,
    paper="Patrini, Rozza, Menon, Nock and Qu, Making Deep Neural Networks Robust to Label Noise: "
    "a Loss Correction Approach, CVPR 2017",
    idea="The prediction is passed through the transition matrix before it is compared with the "
    "given label, so that the network itself learns the true class.",
    departures=(
        "The warm-up takes a quarter of the epochs, and its network goes on training; the paper "
        "trains twice in full, as warm_up=0.5 and restart=true do.",
        SMALL_CLASS_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, giorgiop/loss-correction.",
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe={
        "epochs": 240,
        "optimiser": "sgd",
        "learning_rate": 0.1,
        "weight_decay": 1e-4,
        "schedule": "step",
    },
    paper_options={"warm_up": 0.5, "restart": True},
)
