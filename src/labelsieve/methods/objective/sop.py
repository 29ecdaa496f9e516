"""SOP: each row has variables of its own, which take up a wrong label before the network does."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import kl_div
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.methods.parts.balance import prior_kl
from labelsieve.methods.parts.selection import flag_highest
from labelsieve.training import Batch, Recipe, Run, Stage, Verdict

FLOOR = 1e-4
# The step sizes are stated for a run of this length and a mean over this many rows.
PAPER_EPOCHS = 300
PAPER_BATCH_SIZE = 128


@dataclass(frozen=True)
class SOP(Method):
    u_rate: float = option(0.2, "u's step size at 300 epochs; scaled to the run's length.", 0)
    v_rate: float = option(2.0, "v's step size at 300 epochs; scaled likewise.", 0)
    start: float = option(0.01, "The value of u and v at the start.", high=1, positive=True)
    consistency_weight: float = option(0.0, "On the KL to a strong view; SOP+ has 0.9.", 0)
    balance_weight: float = option(0.0, "On the class-balance term; SOP+ has 0.1.", 0)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=1)

    def fit(self, run: Run) -> Stage:
        return run.train(SOPStage(run, self))


def sop_losses(logits: Tensor, onehot: Tensor, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's cross entropy of the corrected prediction, and its squared error."""
    added, removed = u.square()[:, None] * onehot, v.square() * (1 - onehot)
    corrected = (logits.softmax(1) + added - removed.detach()).clamp(min=FLOOR)
    entropies = corrected.sum(1).log() - (corrected * onehot).sum(1).log()
    guesses = torch.zeros_like(onehot).scatter_(1, logits.argmax(1, keepdim=True), 1)
    return entropies, (guesses + added - removed - onehot).square().sum(1)


class SOPStage(Stage):
    compilable = True
    u: Tensor
    v: Tensor

    def __init__(self, run: Run, method: SOP) -> None:
        super().__init__(run)
        self.method = method
        # A trusted row starts at exactly 0, from where its variables never move.
        self.register_buffer("u", method.start * ~run.rows.trusted)
        self.register_buffer("v", self.u[:, None].repeat(1, run.classes))

    def objective(self, batch: Batch, u: Tensor, v: Tensor) -> Tensor:
        logits = self.net(batch.x)
        loss = torch.add(*sop_losses(logits, batch.onehot, u, v)).mean()
        if weight := self.method.consistency_weight:
            strong = self.net(batch.strong()).log_softmax(1)
            loss = loss + weight * kl_div(strong, logits.detach().softmax(1), reduction="batchmean")
        if weight := self.method.balance_weight:
            loss = loss + weight * prior_kl(logits, self.run.rows.shares)
        return loss

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        # Only the batch's own variables enter the graph, so a step's cost does not grow with n.
        u, v = (held[batch.index].requires_grad_() for held in (self.u, self.v))
        loss = self.objective(batch, u, v)
        (optimiser,) = optimisers
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        scale = PAPER_EPOCHS / self.clock.epochs * len(batch) / PAPER_BATCH_SIZE
        for held, rows, rate in ((self.u, u, self.method.u_rate), (self.v, v, self.method.v_rate)):
            assert rows.grad is not None
            held[batch.index] = (rows.detach() - scale * rate * rows.grad).clamp(-1, 1)
        return loss

    def judge(self) -> Verdict:
        return flag_highest(self.u.square(), self.run.noise_rate)


RECORD = MethodRecord(
    name="sop",
    method=SOP,
    family=Family.LATER,
    paper="Liu, Zhu, Qu and You, Robust Training under Label Noise by Over-parameterization, "
    "ICML 2022",
    idea="Add to each row's prediction a correction of its own, which starts near 0 and grows only "
    "where the network cannot fit the label. Predict without it.",
    departures=(
        "The step sizes of u and v are multiplied by 300 over the number of epochs, and do not "
        "depend on the batch size.",
        "u and v all start at 0.01, not at random near 1e-8, and their step sizes are a fifth of "
        "the paper's, since a short run must grow them in a few even steps.",
        "The share τ with the largest u² is flagged.",
        "u and v are kept within ±1, so that a row at the bound can come back.",
        "SOP+'s two terms are off by default, and its prior is the labels' class shares.",
    ),
    source="Checked against a description of the authors' code, shengliu66/SOP.",
    passes=1,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional", "real"),
    paper_recipe={
        "epochs": 300,
        "optimiser": "sgd",
        "learning_rate": 0.02,
        "weight_decay": 1e-3,
        "schedule": "cosine",
    },
    paper_options={"start": 1e-8, "u_rate": 1.0, "v_rate": 10.0},
)
