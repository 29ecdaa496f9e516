"""Symmetric cross entropy: cross entropy in both directions."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.losses import SCELoss
from labelsieve.losses.confidence import LOG_ZERO
from labelsieve.methods.base import Family, LossStage, Method, MethodRecord
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class SCE(Method):
    alpha: float | None = option(None, "The weight of cross entropy; unset, max(0.1, K/50).", 0)
    beta: float = option(1.0, "The weight of reverse cross entropy.", 0)
    log_zero: float = option(LOG_ZERO, "A, which stands for log 0.", -100, 0)

    def fit(self, run: Run) -> Stage:
        # The reverse term's gradient starts at about 1/K of the other's.
        alpha = max(0.1, run.classes / 50) if self.alpha is None else self.alpha
        return run.train(LossStage(run, SCELoss(alpha, self.beta, self.log_zero)))


RECORD = MethodRecord(
    name="sce",
    method=SCE,
    family=Family.LOSSES,
    paper="Wang, Ma, Chen, Luo, Yi and Bailey, Symmetric Cross Entropy for Robust Learning "
    "with Noisy Labels, ICCV 2019",
    idea="Add to cross entropy its reverse, with label and prediction swapped. The reverse "
    "term tolerates noise, and the plain one keeps hard classes learning.",
    departures=(
        "α is K/50, and at least 0.1, with β = 1; the paper tunes (α, β) to (0.1, 1) for "
        "CIFAR-10 and (6, 0.1) for CIFAR-100.",
        "A is log 0.0001, as in the authors' code; the paper, as recalled, states −4.",
    ),
    source="Checked against a description of the authors' code, "
    "YisenWang/symmetric_cross_entropy_for_noisy_labels.",
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_options={"alpha": 0.1},
)
