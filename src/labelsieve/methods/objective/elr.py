"""ELR: what a network predicted early on cancels the pull of a wrong label later."""

from dataclasses import dataclass

from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses.batch import ELRLoss
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.training import Batch, Recipe, Run, Stage

SHORT_RUN_DEPARTURE = (
    "β is 0.9 and λ is 5, so that in a short run the targets gain weight only once most classes "
    "are learnt. The paper has 0.7 and 3 on CIFAR-10, and 0.9 and 7 on CIFAR-100."
)


@dataclass(frozen=True)
class ELR(Method):
    weight: float = option(5.0, "λ, on the regulariser.", 0)
    decay: float = option(0.9, "β, the part of a row's target that a visit keeps.", 0, 0.999)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=1)

    def fit(self, run: Run) -> Stage:
        return run.train(ELRStage(run, self))


class ELRStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: ELR) -> None:
        super().__init__(run)
        self.criterion = ELRLoss(len(run.rows), run.classes, method.weight, method.decay)

    def loss(self, batch: Batch) -> Tensor:
        return self.criterion(self.net(batch.x), batch.y, batch.index)


RECORD = MethodRecord(
    name="elr",
    method=ELR,
    family=Family.LOSSES,
    paper="Liu, Niles-Weed, Razavian and Fernandez-Granda, Early-Learning Regularization Prevents "
    "Memorization of Noisy Labels, NeurIPS 2020",
    idea="Reward agreement with a moving average of each row's own predictions. It keeps right "
    "labels pulling, and cancels the pull of wrong ones.",
    departures=(SHORT_RUN_DEPARTURE,),
    source="Checked against a description of the authors' code, shengliu66/ELR.",
    passes=1,
    designed_for=("symmetric", "class-conditional", "real"),
    paper_recipe={
        "epochs": 120,
        "optimiser": "sgd",
        "learning_rate": 0.02,
        "weight_decay": 1e-3,
        "schedule": "step",
    },
    paper_options={"weight": 3.0, "decay": 0.7},
)
