"""O2U-Net: swing between overfitting and underfitting, and drop the rows whose loss stays high."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, RateMethod
from labelsieve.methods.parts.filtering import (
    LAST_ROW_DEPARTURE,
    SAME_STEPS_DEPARTURE,
    train_on_kept,
)
from labelsieve.methods.parts.selection import flag_highest
from labelsieve.networks import Network
from labelsieve.training import Batch, Recipe, Run, Stage

LOWEST_RATE = 0.1  # of the peak


@dataclass(frozen=True)
class O2uNet(RateMethod):
    overfitting: float = option(
        0.25, "The first stage's share of a full training, at a constant rate.", positive=True
    )
    cycling: float = option(0.5, "The cycles' share of a full training.", positive=True)
    cycles: int = option(3, "How often the learning rate falls to a tenth.", 1)
    cycle_batch_size: int = option(64, "Rows per step during the cycles.", 2)

    def fit(self, run: Run) -> Stage:
        first = run.train(Stage(run), self.overfitting, select=False, schedule="constant")
        stage = CyclingStage(run, first.net, self.cycles)
        size = min(self.cycle_batch_size, run.recipe.batch_size)
        scores = run.train(stage, self.cycling, select=False, batch_size=size).scores
        suspicion = scores.masked_fill(run.rows.trusted, scores.min())
        return train_on_kept(run, flag_highest(suspicion, self.rate(run)))


class CyclingStage(Stage):
    compilable = True
    scores: Tensor
    latest: Tensor  # each row's loss in this epoch

    def __init__(self, run: Run, network: Network, cycles: int) -> None:
        super().__init__(run, network)
        self.cycles = cycles
        self.register_buffer("scores", torch.zeros(len(run.rows), device=run.device))
        self.register_buffer("latest", torch.zeros_like(self.scores), persistent=False)

    def schedule(self, recipe: Recipe) -> float:
        return 1 - (1 - LOWEST_RATE) * (self.clock.progress * self.cycles % 1)

    def loss(self, batch: Batch) -> Tensor:
        losses = cross_entropy(self.net(batch.x), batch.y, reduction="none")
        self.latest[batch.index] = losses.detach()
        return losses.mean()

    def end_epoch(self) -> None:
        self.scores += self.latest - self.latest.mean()


RECORD = MethodRecord(
    name="o2u-net",
    method=O2uNet,
    family=Family.OPTIMISATION,
    paper="Huang, Qu, Jia and Zhao, O2U-Net, ICCV 2019",
    idea="A sawtooth learning rate makes the network forget, again and again, what it has "
    "memorised. Rows whose loss stays high are dropped, and a fresh network learns from the rest.",
    departures=(
        "The first stage takes a quarter of a training and three cycles take half of one; the "
        "paper trains until it overfits, and then runs cycles of 10 epochs.",
        "The cycles' batches hold 64 rows and not 16, which would take four times the steps.",
        "The rate falls at every step, from the recipe's own peak.",
        SAME_STEPS_DEPARTURE,
        LAST_ROW_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, hjimce/O2U-Net.",
    passes=1.75,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional", "real"),
    paper_recipe={"epochs": 250, "optimiser": "sgd", "learning_rate": 0.01, "weight_decay": 5e-4},
    paper_options={"overfitting": 1.0, "cycling": 1.0, "cycles": 25, "cycle_batch_size": 16},
)
