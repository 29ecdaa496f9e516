"""Generalised cross entropy: between cross entropy and mean absolute error."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.losses import GCELoss
from labelsieve.methods.base import Family, LossStage, Method, MethodRecord
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class GCE(Method):
    q: float = option(
        0.7, "Near 0 the loss is cross entropy; at 1, half of MAE.", 0, 1, positive=True
    )

    def fit(self, run: Run) -> Stage:
        return run.train(LossStage(run, GCELoss(self.q)))


RECORD = MethodRecord(
    name="gce",
    method=GCE,
    family=Family.LOSSES,
    paper="Zhang and Sabuncu, Generalized Cross Entropy Loss for Training Deep Neural "
    "Networks with Noisy Labels, NeurIPS 2018",
    idea="Cross entropy with each row's gradient multiplied by p^q of its given label, so "
    "that labels which the network disbelieves count for little.",
    departures=(),
    source="Checked against descriptions of two reimplementations, "
    "HanxunH/Active-Passive-Losses and AlanChou/Truncated-Loss; the training recipe is "
    "recalled, not checked.",
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe={
        "epochs": 120,
        "optimiser": "sgd",
        "learning_rate": 0.01,
        "weight_decay": 0.0001,
        "schedule": "step",
    },
)
