"""MentorNet with a predefined curriculum: rows count only while their loss is below the rest's."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, RateMethod
from labelsieve.methods.parts.onset import EARLY_END, EARLY_END_DEPARTURE, Onset
from labelsieve.methods.parts.selection import row_losses
from labelsieve.training import Batch, Run, Stage, Verdict

PAPER = "Jiang, Zhou, Leung, Li and Fei-Fei, MentorNet, ICML 2018"
PAPER_OPTIONS = {
    "burn_in": 0.18,
    "early_end": False,
    "burn_in_dropout": 0.5,
    "threshold_decay": 0.5,
}
DEPARTURES = (
    "The percentile behind λ₁ is 1 − τ, where the authors choose one for each noise rate.",
    "The burn-in is 40% of training, not 18%, and zeroes 5% of its weights, not half, since a "
    "short run must learn every class before it drops rows.",
    EARLY_END_DEPARTURE,
    "λ₁'s average decays by 0.9, not 0.5, which steadies it in small batches.",
    "No paper recipe is given: the authors' schedules were not checked.",
)
SOFT_FROM = 0.9  # the share of training after which the predefined rule softens


@dataclass(frozen=True)
class MentorMethod(RateMethod):
    """The options that both MentorNets have."""

    burn_in: float = option(0.4, "The share of training in which every weight is 1.", 0, 1)
    early_end: bool = option(True, EARLY_END)
    threshold_decay: float = option(0.9, "The decay of λ₁'s moving average, per step.", 0, 0.999)
    burn_in_dropout: float = option(0.05, "The share of weights zeroed in the burn-in.", 0, 0.95)
    weight_dropout: float = option(0.05, "The share of weights zeroed afterwards.", 0, 0.95)


@dataclass(frozen=True)
class MentorNet(MentorMethod):
    softness: float = option(1.0, "λ₂ in the last tenth of training; before that it is 0.", 0)

    def fit(self, run: Run) -> Stage:
        return run.train(StudentStage(run, self, self.softness))


def predefined_weights(excess: Tensor, softness: float) -> Tensor:
    """v, from ℓ − λ₁ and λ₂."""
    return (1 - excess / softness).clamp(0, 1) if softness else (excess <= 0).float()


class StudentStage(Stage):
    compilable = True
    threshold: Tensor  # λ₁

    def __init__(self, run: Run, method: MentorMethod, softness: float = 0.0) -> None:
        super().__init__(run)
        self.method, self.softness = method, softness
        self.onset = Onset(method.burn_in, method.early_end)
        self.register_buffer("threshold", torch.tensor(math.log(run.classes), device=run.device))

    def start_epoch(self) -> None:
        self.onset.watch(self)

    def mentor_weights(self, losses: Tensor) -> Tensor:
        softness = self.softness * (self.clock.progress >= SOFT_FROM)
        return predefined_weights(losses - self.threshold, softness)

    def percentile(self, losses: Tensor) -> Tensor:
        return losses.sort().values[round((1 - self.method.rate(self.run)) * (len(losses) - 1))]

    @torch.no_grad()
    def weights(self, batch: Batch, losses: Tensor) -> Tensor:
        self.threshold.lerp_(self.percentile(losses), 1 - self.method.threshold_decay)
        if not self.onset.passed(self):
            weights, dropout = torch.ones_like(losses), self.method.burn_in_dropout
        else:
            weights, dropout = self.mentor_weights(losses), self.method.weight_dropout
        return (weights * (torch.rand_like(losses) >= dropout)).masked_fill(batch.trusted, 1)

    def loss(self, batch: Batch) -> Tensor:
        losses = cross_entropy(self.net(batch.x), batch.y, reduction="none")
        return (self.weights(batch, losses) * losses).mean()

    def judge(self) -> Verdict:
        losses = row_losses(self)
        return Verdict(losses, losses > self.percentile(losses))


RECORD = MethodRecord(
    name="mentornet",
    method=MentorNet,
    family=Family.OPTIMISATION,
    paper=PAPER,
    idea="After a burn-in, a row counts only if its loss is below a moving percentile of the "
    "batches' losses. Near the end that cut becomes a slope.",
    departures=(
        "The curriculum's formula is used directly; the authors train a network to imitate it.",
        *DEPARTURES,
    ),
    source="Checked against a description of the authors' code, google/mentornet.",
    passes=1,
    judges_rows=True,
    paper_options=PAPER_OPTIONS,
)
