"""The barrier hinge: a loss that is symmetric between two steep walls."""

from dataclasses import dataclass

from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses import BarrierHingeLoss
from labelsieve.methods.base import Family, LossStage, Method, MethodRecord, Need
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class BarrierHinge(Method):
    slope: float = option(10.0, "b: the slope of the walls.", 1.001)
    radius: float = option(4.0, "r: the margin at which the loss is 0.", positive=True)
    balanced: bool = option(True, "Weigh the two classes equally, for the balanced error.")

    def fit(self, run: Run) -> Stage:
        return run.train(BarrierHingeStage(run, self))


class BarrierHingeStage(LossStage):
    def __init__(self, run: Run, method: BarrierHinge) -> None:
        super().__init__(run, BarrierHingeLoss(method.slope, method.radius, reduction="none"))
        self.balanced = method.balanced

    def loss(self, batch: Batch) -> Tensor:
        losses = super().loss(batch)
        return (losses / (2 * self.run.rows.shares[batch.y]) if self.balanced else losses).mean()


RECORD = MethodRecord(
    name="barrier-hinge",
    method=BarrierHinge,
    family=Family.LOSSES,
    paper="Charoenphakdee, Lee and Sugiyama, On Symmetric Losses for Learning from Corrupted "
    "Labels, ICML 2019",
    idea="A convex loss of the margin that is symmetric between two steep walls, which keep "
    "the scores there. It minimises the balanced error whatever the two flip rates.",
    departures=(
        "b = 10 and r = 4, where the paper has 200 and 50: a short run settles better "
        "between gentler walls, and scores of 50 would make every probability 0 or 1.",
        "The score is the difference of two logits.",
        "The paper's pairwise form, for the AUC, is not offered.",
    ),
    source="Checked against a description of the authors' code, nolfwin/symloss-ber-auc.",
    passes=1,
    needs=(Need.TWO_CLASSES,),
    designed_for=("symmetric", "class-conditional"),
    paper_options={"slope": 200.0, "radius": 50.0},
)
