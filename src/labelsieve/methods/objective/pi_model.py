"""The Π-model: two random views of a row should get the same prediction."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.consistency import ALL_LABELLED_DEPARTURE, gap_weight, squared_gaps
from labelsieve.methods.parts.ramps import gaussian_ramp
from labelsieve.training import Batch, Run, Stage

PAPER_RECIPE = {
    "epochs": 300,
    "batch_size": 100,
    "optimiser": "adam",
    "learning_rate": 3e-3,
    "weight_decay": 0.0,
}


@dataclass(frozen=True)
class PiModel(Method):
    weight: float | None = option(None, "The penalty's final weight; by default 10K.", 0)
    ramp: float = option(0.27, "The share of training over which the weight rises.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(PiStage(run, gap_weight(self.weight, 10.0, run.classes), self.ramp))


class PiStage(Stage):
    compilable = True

    def __init__(self, run: Run, weight: float, ramp: float) -> None:
        super().__init__(run)
        self.weight, self.ramp = weight, ramp

    def loss(self, batch: Batch) -> Tensor:
        first, second = self.net(torch.cat([batch.x, batch.weak()])).chunk(2)
        weight = self.weight * gaussian_ramp(self.clock, self.ramp)
        gap = squared_gaps(first, second.softmax(1)).mean()
        return cross_entropy(first, batch.y) + weight * gap


RECORD = MethodRecord(
    name="pi-model",
    method=PiModel,
    family=Family.LABEL_ENSEMBLES,
    paper="Laine and Aila, Temporal Ensembling for Semi-Supervised Learning, ICLR 2017",
    idea="Predict each row twice, under different random changes, and penalise the difference. "
    "It needs an augmentation or dropout.",
    departures=(
        ALL_LABELLED_DEPARTURE,
        "The weight is 10K, which for ten classes is the paper's 100.",
        "The learning rate follows the recipe, not the weight's ramp, and the built-in networks "
        "have no dropout.",
    ),
    source="Checked against a description of the authors' code, smlaine2/tempens.",
    passes=2,
    paper_recipe=PAPER_RECIPE,
    paper_options={"weight": 100.0},
)
