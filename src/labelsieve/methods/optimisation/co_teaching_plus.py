"""Co-teaching+: Co-teaching on the rows where the two networks disagree."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, RateMethod
from labelsieve.methods.optimisation.co_teaching import PAPER_RECIPE, CoTeaching, CoTeachingStage
from labelsieve.methods.parts.selection import masked_mean, smallest_among
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class CoTeachingPlus(RateMethod):
    ramp: float = option(
        CoTeaching.ramp, "The share of training over which the drop rate rises to τ.", 0, 1
    )
    warm_up: float = option(0.5, "The share of training with plain Co-teaching.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(DisagreementStage(run, self.rate(run), self.ramp, self.warm_up))


class DisagreementStage(CoTeachingStage):
    def __init__(self, run: Run, noise_rate: float, ramp: float, warm_up: float) -> None:
        super().__init__(run, noise_rate, ramp)
        self.warm_up = warm_up

    def exchange(self, batch: Batch, *logits: Tensor) -> Tensor:
        if self.clock.progress < self.warm_up:
            return super().exchange(batch, *logits)
        disputed = logits[0].argmax(1) != logits[1].argmax(1)
        first, second = (cross_entropy(z, batch.y, reduction="none") for z in logits)
        share = 1 - self.noise_rate * self.clock.ramp(self.ramp)
        by_first, by_second = (
            smallest_among(losses, disputed, share, batch.trusted) for losses in (first, second)
        )
        return masked_mean(first, by_second) + masked_mean(second, by_first)


RECORD = MethodRecord(
    name="co-teaching-plus",
    method=CoTeachingPlus,
    family=Family.OPTIMISATION,
    paper="Yu, Han, Yao, Niu, Tsang and Sugiyama, How does Disagreement Help Generalization "
    "against Label Corruption?, ICML 2019",
    idea="Co-teaching among only the rows on which the two networks predict different classes, "
    "which keeps them from becoming one.",
    departures=(
        "Plain Co-teaching takes half of training and the drop rate rises over 40% of it, since "
        "runs are short; on CIFAR-10 the authors take 20 and 10 epochs of 200.",
        "The loss is cross entropy, as in the paper; the authors' code applies softmax twice.",
        "A batch with no dispute has zero loss; early in a run the authors' code uses all of it.",
        "Trusted rows are always learnt from.",
    ),
    source="Checked against a description of the authors' code, xingruiyu/coteaching_plus.",
    passes=2,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=PAPER_RECIPE,
    paper_options={"ramp": 0.05, "warm_up": 0.1},
)
