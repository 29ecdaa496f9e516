"""The deep abstaining classifier: an extra output lets the network pass over a row, at a price."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.losses.cross_entropy import abstention_terms
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.selection import AS_CHOSEN_DEPARTURE, judged_as_chosen, row_losses
from labelsieve.training import Batch, Run, Stage, Verdict

AVERAGING = 0.05  # the weight of a new batch in the warm-up's moving average
START_DIVISOR = 64


@dataclass(frozen=True)
class DAC(Method):
    alpha: float = option(1.0, "The price of abstaining at the end.", positive=True)
    warm_up: float = option(0.5, "The share of training spent first on cross entropy.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return judged_as_chosen(run.train(DACStage(run, self.alpha, self.warm_up)))


class DACStage(Stage):
    compilable = True
    average: Tensor  # of (1 − a)c during the warm-up; 0 before the first batch

    def __init__(self, run: Run, final_alpha: float, warm_up: float) -> None:
        super().__init__(run, run.network(run.classes + 1))
        self.final_alpha, self.warm_up = final_alpha, warm_up
        self.register_buffer("average", torch.zeros(()))

    def alpha(self) -> Tensor:
        first = self.clock.epoch_at(self.warm_up)
        risen = (self.clock.epoch - first) / max(1, self.clock.epochs - 1 - first)
        return (1 - risen) * self.average / START_DIVISOR + risen * self.final_alpha

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        plain = cross_entropy(logits, batch.y, reduction="none")
        answered, penalty = abstention_terms(logits, batch.y)
        if not self.clock.after(self.warm_up):
            self.average.lerp_(
                answered.detach().mean(), torch.where(self.average > 0, AVERAGING, 1)
            )
            return plain.mean()
        return torch.where(batch.trusted, plain, answered + self.alpha() * penalty).mean()

    def judge(self) -> Verdict:
        losses = row_losses(self)
        return Verdict(losses, losses > self.final_alpha)  # where abstaining lowers the loss


RECORD = MethodRecord(
    name="dac",
    method=DAC,
    family=Family.LOSSES,
    paper="Thulasidasan, Bhattacharya, Bilmes, Chennupati and Mohd-Yusof, Combating Label "
    "Noise in Deep Learning Using Abstention, ICML 2019",
    idea="An extra output lets the network abstain on a row and so escape its cross "
    "entropy, at a price that rises during training.",
    departures=(
        "The warm-up is half of the training, since runs are short; the published commands "
        "take a tenth.",
        "The abstaining network is itself the model, through its K real outputs; the paper "
        "also retrains a new one on the rows not abstained on.",
        "A row is flagged if abstaining on it would lower the loss at the final α, which is when "
        "its cross entropy exceeds α. The extra output does not see the label, so in a "
        "short run it cannot single out wrong ones.",
        AS_CHOSEN_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, thulas/dac-label-noise.",
    passes=1,
    judges_rows=True,
    designed_for=("symmetric", "instance-dependent"),
    paper_recipe={"epochs": 200},
    paper_options={"warm_up": 0.1},
)
