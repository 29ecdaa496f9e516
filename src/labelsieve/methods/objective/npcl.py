"""The noise-pruned curriculum loss."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.losses import CurriculumLoss
from labelsieve.methods.base import Family, MethodRecord, RateMethod
from labelsieve.methods.objective.curriculum_loss import DEPARTURES, PAPER, SOURCE, CurriculumStage
from labelsieve.methods.optimisation.co_teaching import PAPER_RECIPE
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class NPCL(RateMethod):
    warm_up: float = option(0.3, "The share of training spent first on all rows.", 0, 1)
    adaptive: bool = option(True, "Let the budget grow with the batch's errors; else (1 − τ)B.")

    def fit(self, run: Run) -> Stage:
        criterion = CurriculumLoss(self.rate(run), self.adaptive)
        return run.train(CurriculumStage(run, criterion, self.warm_up))


RECORD = MethodRecord(
    name="npcl",
    method=NPCL,
    family=Family.LOSSES,
    paper=PAPER,
    idea="The curriculum loss with its budget cut by the noise rate, so that the rows with "
    "the largest losses are pruned.",
    departures=DEPARTURES,
    source=SOURCE,
    passes=1,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=PAPER_RECIPE,
    paper_options={"warm_up": 0.05},
)
