"""Mean teacher: a network should agree with the moving average of its own weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.objective.pi_model import PAPER_RECIPE
from labelsieve.methods.parts.averaging import WeightAverage
from labelsieve.methods.parts.consistency import ALL_LABELLED_DEPARTURE, gap_weight, squared_gaps
from labelsieve.methods.parts.ramps import gaussian_ramp
from labelsieve.networks import Network
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class MeanTeacher(Method):
    weight: float | None = option(None, "The penalty's final weight; by default 10K.", 0)
    ramp: float = option(0.27, "The share of training over which the weight rises.", 0, 1)
    memory: float = option(0.03, "The share of training that the teacher recalls.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(MeanTeacherStage(run, self))


class MeanTeacherStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: MeanTeacher, *student: Network) -> None:
        super().__init__(run, *student)
        self.weight, self.ramp = gap_weight(method.weight, 10.0, run.classes), method.ramp
        self.teacher = WeightAverage(self.net, method.memory)

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        with torch.no_grad():
            targets = self.teacher.network(batch.weak()).softmax(1)
        weight = self.weight * gaussian_ramp(self.clock, self.ramp)
        return self.supervised(batch, logits) + weight * squared_gaps(logits, targets).mean()

    def supervised(self, batch: Batch, logits: Tensor) -> Tensor:
        return cross_entropy(logits, batch.y)

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        loss = super().update(batch, optimisers)
        self.teacher.follow(self.net, self.clock)
        return loss

    def predictors(self) -> list[Network]:
        return [self.teacher.network]


RECORD = MethodRecord(
    name="mean-teacher",
    method=MeanTeacher,
    family=Family.LABEL_ENSEMBLES,
    paper="Tarvainen and Valpola, Mean Teachers Are Better Role Models, NeurIPS 2017",
    idea="A teacher holds the moving average of the network's weights, and the two must agree on "
    "different views of a row. The teacher predicts.",
    departures=(
        ALL_LABELLED_DEPARTURE,
        "The teacher recalls 3% of training, and starts as a plain mean. The paper's decay is "
        "0.99 during the ramp and then 0.999, over 150,000 steps.",
        "The weight is 10K, which for ten classes is the paper's 100.",
        "The teacher runs without dropout, on an average of the student's batch-norm statistics.",
    ),
    source="The ramp and the defaults were checked against the authors' code, "
    "CuriousAI/mean-teacher.",
    passes=1.33,
    paper_recipe=PAPER_RECIPE,
    paper_options={"weight": 100.0, "memory": 0.007},
)
