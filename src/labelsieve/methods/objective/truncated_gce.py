"""Truncated GCE: GCE on the rows whose given label is likely enough, chosen again and again."""

from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses import GCELoss
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.confident import confidences, confident
from labelsieve.training import Batch, Run, Stage, Verdict


@dataclass(frozen=True)
class TruncatedGCE(Method):
    q: float = option(
        0.7, "Near 0 the loss is cross entropy; at 1, half of MAE.", 0, 1, positive=True
    )
    threshold: float = option(0.5, "k: rows whose label is no likelier are pruned.", 0, 1)
    relative: bool = option(True, "Take k as a share of the highest probability in the class.")
    warm_up: float = option(0.5, "The share of training before the first pruning.", 0, 1)
    interval: float = option(1 / 12, "The share of training between prunings.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(TruncatedGCEStage(run, self))


class TruncatedGCEStage(Stage):
    compilable = True
    kept: Tensor

    def __init__(self, run: Run, method: TruncatedGCE) -> None:
        super().__init__(run)
        self.method, self.criterion = method, GCELoss(method.q, reduction="none")
        self.register_buffer("kept", torch.ones_like(run.rows.trusted))

    def start_epoch(self) -> None:
        since = self.clock.epoch - self.clock.epoch_at(self.method.warm_up)
        if since >= 0 and since % self.run.epochs(self.method.interval) == 0:
            self.kept.copy_(~self.judge().flagged)

    def loss(self, batch: Batch) -> Tensor:
        return (self.kept[batch.index] * self.criterion(self.net(batch.x), batch.y)).mean()

    def judge(self) -> Verdict:
        p, method = confidences(self), self.method
        return Verdict(1 - p, ~confident(p, method.threshold, self.run.rows, method.relative))


RECORD = MethodRecord(
    name="truncated-gce",
    method=TruncatedGCE,
    family=Family.LOSSES,
    paper="Zhang and Sabuncu, Generalized Cross Entropy Loss for Training Deep Neural "
    "Networks with Noisy Labels, NeurIPS 2018",
    idea="Train with GCE, and from time to time prune the rows whose given label has a "
    "probability below k. Pruned rows can return.",
    departures=(
        "k is a share of the highest probability in the row's class, so that a class which "
        "is not yet learnt is not pruned whole; relative=false is the paper's rule.",
        "Pruning starts after half of the training, since runs are short; the paper waits "
        "for 40 epochs of 120.",
        "Rows are pruned by the current network; the paper, as recalled, uses the best so "
        "far on validation rows.",
    ),
    source="Checked against a description of a reimplementation, AlanChou/Truncated-Loss.",
    passes=1.1,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe={
        "epochs": 120,
        "optimiser": "sgd",
        "learning_rate": 0.01,
        "weight_decay": 0.0001,
        "schedule": "step",
    },
    paper_options={"relative": False, "warm_up": 1 / 3},
)
