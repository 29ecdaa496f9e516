"""SIGUA on small losses: descend on the easiest rows, and gently ascend on the next ones."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, RateMethod
from labelsieve.methods.optimisation.co_teaching import PAPER_RECIPE
from labelsieve.methods.parts.selection import (
    flag_highest,
    kept_count,
    masked_mean,
    row_losses,
    smallest,
)
from labelsieve.training import Batch, Run, Stage, Verdict


@dataclass(frozen=True)
class SIGUA(RateMethod):
    ascent: float = option(0.01, "γ, the weight of ascent on the bad rows.", 0, 1)
    bad_share: float = option(0.3, "δ, the share of the dropped rows that count as bad.", 0, 1)
    ramp: float = option(0.4, "The share of training over which the drop rate rises to τ.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(SIGUAStage(run, self))


class SIGUAStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: SIGUA) -> None:
        super().__init__(run)
        self.method, self.noise_rate = method, method.rate(run)

    def loss(self, batch: Batch) -> Tensor:
        losses = cross_entropy(self.net(batch.x), batch.y, reduction="none")
        kept = kept_count(len(batch), self.noise_rate, self.clock, self.method.ramp)
        used = kept + int(self.method.bad_share * (len(batch) - kept))
        good = smallest(losses, kept, batch.trusted)
        bad = smallest(losses, used, batch.trusted) & ~good
        return masked_mean(losses, good) - self.method.ascent * masked_mean(losses, bad)

    def judge(self) -> Verdict:
        return flag_highest(row_losses(self), self.noise_rate)


RECORD = MethodRecord(
    name="sigua",
    method=SIGUA,
    family=Family.REGULARISATION,
    paper="Han, Niu, Yu, Yao, Xu, Tsang and Sugiyama, SIGUA: Forgetting May Make Learning with "
    "Noisy Labels More Robust, ICML 2020",
    idea="One network learns from the small-loss rows of each batch, and slightly unlearns the "
    "rows that come next, so that it forgets what it began to memorise.",
    departures=(
        "The drop rate rises at every step over 40% of training, since runs are short; the "
        "paper takes 10 epochs of 200.",
        "γ and δ are the same for all noise; the paper sets δ from 0.3 to 0.7 for each.",
    ),
    source="Checked against a description of the authors' code, bhanML/SIGUA.",
    passes=1,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=PAPER_RECIPE,
    paper_options={"ramp": 0.05},
)
