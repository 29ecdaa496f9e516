"""Importance reweighting: each row counts by how likely its label is without the noise."""

from dataclasses import dataclass

from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.parts.transition import (
    SMALL_CLASS_DEPARTURE,
    TransitionMethod,
    split_epochs,
)
from labelsieve.methods.parts.transition_stages import (
    CorrectedStage,
    Transitions,
    reweighted_losses,
)
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class Reweight(TransitionMethod):
    def fit(self, run: Run) -> Stage:
        first, rest = split_epochs(run, self.warm_up)
        warm = self.warmed_up(run, first)
        transitions = Transitions.constant(warm.transition)
        stage = CorrectedStage(run, warm.network, transitions, reweighted_losses)
        return run.train(stage, epochs=rest)


RECORD = MethodRecord(
    name="reweight",
    method=Reweight,
    family=Family.REWEIGHTING,
    paper="Liu and Tao, Classification with Noisy Labels by Importance Reweighting, TPAMI 2016",
    idea="Each row's loss is weighted by the chance of its label without the noise over its chance "
    "with the noise, so that labels which the transition matrix explains count for little.",
    departures=(
        "This is the multi-class form of Xia et al. (NeurIPS 2019), with a network's posterior; "
        "the paper has two classes.",
        "The warm-up takes a quarter of the epochs, not 20 of 220, and shares the recipe's "
        "optimiser and schedule.",
        "A weight is at most 100.",
        SMALL_CLASS_DEPARTURE,
    ),
    source="Checked against a description of the multi-class code, "
    "xiaoboxia/Classification-with-noisy-labels-by-importance-reweighting.",
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe={
        "epochs": 220,
        "optimiser": "sgd",
        "learning_rate": 0.01,
        "weight_decay": 1e-4,
        "schedule": "step",
        "validation": 0.1,
    },
    paper_options={"warm_up": 0.09},
)
