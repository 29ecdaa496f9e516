"""The curriculum loss: a bound on the error count that chooses its own rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses import CurriculumLoss
from labelsieve.losses.batch import curriculum_choice, loss_budget, soft_hinges
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.optimisation.co_teaching import PAPER_RECIPE
from labelsieve.methods.parts.selection import AS_CHOSEN_DEPARTURE, judged_as_chosen, masked_mean
from labelsieve.training import Batch, Run, Stage, Verdict

PAPER = (
    "Lyu and Tsang, Curriculum Loss: Robust Learning and Generalization against Label "
    "Corruption, ICLR 2020"
)
SOURCE = (
    "From the paper as recalled, not checked against the authors' code; the selection "
    "is tested against brute force."
)
DEPARTURES = (
    "The burn-in on all rows is 30% of training, since runs are short; the paper takes "
    "10 epochs of 200.",
    "The loss is the mean over the rows selected, where the objective has their sum.",
)


@dataclass(frozen=True)
class Curriculum(Method):
    warm_up: float = option(0.3, "The share of training spent first on all rows.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return judged_as_chosen(run.train(CurriculumStage(run, CurriculumLoss(), self.warm_up)))


class CurriculumStage(Stage):
    compilable = True

    def __init__(self, run: Run, criterion: CurriculumLoss, warm_up: float) -> None:
        super().__init__(run)
        self.criterion, self.warm_up = criterion, warm_up

    def loss(self, batch: Batch) -> Tensor:
        losses, chosen = self.criterion.select(self.net(batch.x), batch.y)
        if not self.clock.after(self.warm_up):
            return losses.mean()
        return masked_mean(losses, chosen | batch.trusted)

    def judge(self) -> Verdict:
        losses, wrong = self.run.by_row(self, lambda z, y: torch.stack(soft_hinges(z, y), 1)).T
        budget = loss_budget(wrong, self.criterion.noise_rate, self.criterion.adaptive)
        return Verdict(losses, ~curriculum_choice(losses, budget))


RECORD = MethodRecord(
    name="curriculum-loss",
    method=Curriculum,
    family=Family.LOSSES,
    paper=PAPER,
    idea="Learn from as many of the smallest losses in a batch as fit a budget, which gives "
    "a tighter bound on the error count than their sum. It needs no noise rate.",
    departures=(*DEPARTURES, AS_CHOSEN_DEPARTURE),
    source=SOURCE,
    passes=1,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=PAPER_RECIPE,
    paper_options={"warm_up": 0.05},
)
