"""CORES²: a reward for confidence, and a sieve that drops the rows the network then disowns."""

from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses.base import at_label
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.selection import AS_CHOSEN_DEPARTURE, judged_as_chosen, masked_mean
from labelsieve.training import Batch, Recipe, Run, Stage, Verdict

# A label's share among similar rows must beat β·π to be learnt. The paper's β = 2 on ten equal
# classes makes that 0.2.
PULL = 0.2
MAX_BETA = 2.0
FLOOR_BELOW_CHANCE = 0.1


@dataclass(frozen=True)
class CORES2(Method):
    beta: float | None = option(None, "β; if not given, 0.2 over the largest share, up to 2.", 0)
    ramp_start: float = option(0.1, "The share of training before β starts to rise.", 0, 1)
    ramp_end: float = option(0.4, "The share of training at which β is whole.", 0, 1)
    sieve_start: float = option(0.3, "The share of training before rows are sieved.", 0, 1)
    floor: float | None = option(
        None, "Added to probabilities to bound the loss; 0.1/K if not given.", high=1, positive=True
    )

    def fit(self, run: Run) -> Stage:
        return judged_as_chosen(run.train(SieveStage(run, self)))


def label_losses(logits: Tensor, floor: float) -> Tensor:
    """CE(p, k) for every label k."""
    return -(logits.softmax(dim=1) + floor).log()


def excess(losses: Tensor, labels: Tensor) -> Tensor:
    """The given label's loss over the mean of all labels'. The sieve passes what is not above 0."""
    return at_label(losses, labels) - losses.mean(dim=1)


class SieveStage(Stage):
    compilable = True
    kept: Tensor
    prior: Tensor

    def __init__(self, run: Run, method: CORES2) -> None:
        super().__init__(run)
        self.method, self.floor = method, method.floor or FLOOR_BELOW_CHANCE / run.classes
        suited = min(MAX_BETA, PULL / run.rows.shares.max().item())
        self.full_beta = suited if method.beta is None else method.beta
        self.register_buffer("kept", torch.ones_like(run.rows.trusted))
        self.register_buffer("prior", run.rows.shares.clone())

    @property
    def beta(self) -> float:
        return self.full_beta * self.clock.ramp(self.method.ramp_end, self.method.ramp_start)

    def schedule(self, recipe: Recipe) -> float:
        # Adam's steps do not grow with the loss, and so need no division.
        return super().schedule(recipe) / (1 if "adam" in recipe.optimiser else 1 + self.beta)

    def loss(self, batch: Batch) -> Tensor:
        losses = label_losses(self.net(batch.x), self.floor)
        if self.clock.after(self.method.sieve_start):
            self.kept[batch.index] = (excess(losses.detach(), batch.y) <= 0) | batch.trusted
        regularised = (losses * (batch.onehot - self.beta * self.prior)).sum(dim=1)
        return masked_mean(regularised, self.kept[batch.index])

    def end_epoch(self) -> None:
        counts = torch.bincount(self.run.rows.labels[self.kept], minlength=self.run.classes)
        self.prior.copy_(counts / counts.sum().clamp(min=1))

    def judge(self) -> Verdict:
        suspicion = self.run.by_row(self, lambda z, y: excess(label_losses(z, self.floor), y))
        return Verdict(suspicion, suspicion > 0)


RECORD = MethodRecord(
    name="cores2",
    method=CORES2,
    family=Family.INSTANCE_DEPENDENT,
    paper="Cheng, Zhu, Li, Gong, Sun and Liu, Learning with Instance-Dependent Label Noise: A "
    "Sample Sieve Approach, ICLR 2021",
    idea="The loss rewards confident predictions, which keeps the network from fitting scattered "
    "wrong labels. Rows whose label it finds less likely than the average label are dropped.",
    departures=(
        "β is 0.2 over the largest class's share, up to 2, which is the paper's value on ten "
        "equal classes; it rises at every step.",
        "0.1/K is added to probabilities, not 1e-8, or a short run would spend its steps on "
        "lowering those that are already negligible.",
        "The learning rate is divided by 1 + β only under SGD.",
        "The optional second phase, consistency training on the dropped rows, is left out.",
        AS_CHOSEN_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, UCSC-REAL/cores.",
    passes=1,
    judges_rows=True,
    designed_for=("instance-dependent",),
    paper_recipe={
        "epochs": 100,
        "batch_size": 64,
        "optimiser": "sgd",
        "momentum": 0.0,
        "learning_rate": 0.1,
        "schedule": "step",
        "weight_decay": 0.0,
    },
    paper_options={"beta": 2.0, "floor": 1e-8},
)
