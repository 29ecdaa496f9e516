"""Co-teaching: two networks, each trained on the rows that its peer finds easiest."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, RateMethod
from labelsieve.methods.parts.selection import (
    flag_highest,
    kept_count,
    masked_mean,
    row_losses,
    smallest,
)
from labelsieve.training import Batch, Run, Stage, Verdict

PAPER_RECIPE = {
    "epochs": 200,
    "optimiser": "adam",
    "learning_rate": 1e-3,
    "weight_decay": 0.0,
    "schedule": "hold-then-linear",
}


@dataclass(frozen=True)
class CoTeaching(RateMethod):
    # In a short run, a quicker ramp can drop a whole class before it has been learnt.
    ramp: float = option(0.4, "The share of training over which the drop rate rises to τ.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(CoTeachingStage(run, self.rate(run), self.ramp))


class CoTeachingStage(Stage):
    compilable = True

    def __init__(self, run: Run, noise_rate: float, ramp: float) -> None:
        super().__init__(run, run.network(), run.network())
        self.noise_rate, self.ramp = noise_rate, ramp

    def loss(self, batch: Batch) -> Tensor:
        return self.exchange(batch, *(net(batch.x) for net in self.nets))

    def kept(self, rows: int) -> int:
        """R: how many of a batch's rows each network picks."""
        return kept_count(rows, self.noise_rate, self.clock, self.ramp)

    def exchange(self, batch: Batch, *logits: Tensor) -> Tensor:
        """The sum of each network's mean loss on its peer's choice."""
        first, second = (cross_entropy(z, batch.y, reduction="none") for z in logits)
        count = self.kept(len(batch))
        by_first, by_second = (smallest(losses, count, batch.trusted) for losses in (first, second))
        return masked_mean(first, by_second) + masked_mean(second, by_first)

    def judge(self) -> Verdict:
        return flag_highest(row_losses(self), self.noise_rate)


RECORD = MethodRecord(
    name="co-teaching",
    method=CoTeaching,
    family=Family.OPTIMISATION,
    paper="Han, Yao, Yu, Niu, Xu, Hu, Tsang and Sugiyama, Co-teaching, NeurIPS 2018",
    idea="Two networks each pick the small-loss rows of a batch, and each learns from the other's "
    "pick, so that neither feeds on its own mistakes.",
    departures=(
        "The drop rate rises at every step over 40% of training, since runs are short; the "
        "paper takes 10 epochs of 200.",
        "The loss is the mean over the rows kept; the authors' code divides by their number twice.",
        "Adam's first β does not drop when the learning rate starts to decay.",
    ),
    source="Checked against a description of the authors' code, bhanML/Co-teaching.",
    passes=2,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=PAPER_RECIPE,
    paper_options={"ramp": 0.05},
)
