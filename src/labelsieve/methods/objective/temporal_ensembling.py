"""Temporal ensembling: a row's prediction should stay near the average of its earlier ones."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.methods.objective.pi_model import PAPER_RECIPE
from labelsieve.methods.parts.averaging import PredictionAverage
from labelsieve.methods.parts.consistency import gap_weight, squared_gaps
from labelsieve.methods.parts.ramps import gaussian_ramp
from labelsieve.training import Batch, Recipe, Run, Stage


@dataclass(frozen=True)
class TemporalEnsembling(Method):
    weight: float | None = option(None, "The penalty's final weight; by default 10K.", 0)
    ramp: float = option(0.27, "The share of training over which the weight rises.", 0, 1)
    decay: float = option(0.6, "α, the part of a row's average that an epoch keeps.", 0, 0.999)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=1)

    def fit(self, run: Run) -> Stage:
        return run.train(TemporalStage(run, self))


class TemporalStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: TemporalEnsembling) -> None:
        super().__init__(run)
        self.weight, self.ramp = gap_weight(method.weight, 10.0, run.classes), method.ramp
        self.ensemble = PredictionAverage(len(run.rows), run.classes, method.decay)

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        # A row comes once an epoch, so this is the ensemble as the last epoch left it.
        gap = squared_gaps(logits, self.ensemble.corrected(batch.index)).mean()
        self.ensemble.add(batch.index, logits.softmax(1))
        weight = self.weight * gaussian_ramp(self.clock, self.ramp) if self.clock.epoch else 0.0
        return cross_entropy(logits, batch.y) + weight * gap


RECORD = MethodRecord(
    name="temporal-ensembling",
    method=TemporalEnsembling,
    family=Family.LABEL_ENSEMBLES,
    paper="Laine and Aila, Temporal Ensembling for Semi-Supervised Learning, ICLR 2017",
    idea="Keep a moving average of each row's predictions over the epochs, and penalise straying "
    "from it. What was learnt early then outweighs a wrong label.",
    departures=(
        "The weight is 10K, since a heavier one stalls a short run. With corrupted labels and ten "
        "classes the paper has 300, and 3,000 from 50% corruption up.",
        "The learning rate follows the recipe, not the weight's ramp.",
    ),
    source="Checked against a description of the authors' code, smlaine2/tempens.",
    passes=1,
    paper_recipe=PAPER_RECIPE,
    paper_options={"weight": 300.0, "ramp": 0.27},
)
