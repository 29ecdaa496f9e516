"""What the normalised and active-passive losses share (Ma et al., ICML 2020)."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.losses import ActivePassiveLoss, NCELoss, NFLLoss, NGCELoss
from labelsieve.losses.base import RowLoss
from labelsieve.methods.base import Method
from labelsieve.methods.parts import warm_start

PAPER = (
    "Ma, Huang, Wang, Romano, Erfani and Bailey, Normalized Loss Functions for Deep Learning "
    "with Noisy Labels, ICML 2020"
)
SOURCE = "Checked against a description of the authors' code, HanxunH/Active-Passive-Losses."
PAPER_RECIPE = {
    "epochs": 120,
    "optimiser": "sgd",
    "learning_rate": 0.01,
    "weight_decay": 1e-4,
    "schedule": "cosine",
}
NO_CLIPPING = "The gradient's norm is not clipped; the authors' code clips it at 5."
DEPARTURES = (
    "α is (K/10)², and at least 1, with β = 1. That gives the paper's ratios for CIFAR-10 and "
    "CIFAR-100; the paper tunes them for each set.",
    warm_start.DEPARTURE,
    NO_CLIPPING,
)


@dataclass(frozen=True)
class NormalisedMethod(Method):
    active: str = option(
        "nce", "The normalised loss: cross entropy, focal or GCE.", choices=["nce", "nfl", "ngce"]
    )
    gamma: float = option(0.5, "γ of the focal loss, for active=nfl.", 0, 20)
    q: float = option(0.7, "q of GCE, for active=ngce.", 0, 1, positive=True)

    def normalised(self) -> RowLoss:
        return {"nce": NCELoss(), "nfl": NFLLoss(self.gamma), "ngce": NGCELoss(self.q)}[self.active]


@dataclass(frozen=True)
class ActivePassiveMethod(NormalisedMethod, warm_start.WarmStartMethod):
    alpha: float | None = option(None, "The active loss's weight; unset, max(1, (K/10)²).", 0)
    beta: float = option(1.0, "The passive loss's weight.", 0)

    def with_passive(self, passive: RowLoss, classes: int) -> RowLoss:
        alpha = max(1.0, (classes / 10) ** 2) if self.alpha is None else self.alpha
        return ActivePassiveLoss(self.normalised(), passive, alpha, self.beta)
