"""Unlabelled-unlabelled learning, with each class's risk kept from going negative."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import leaky_relu

from labelsieve._utils.options import checked
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.plan import Plan
from labelsieve.weak.base import FAMILY, OUR_RECIPE
from labelsieve.weak.uu import UnbiasedUU


@dataclass(kw_only=True, eq=False, repr=False)
class CorrectedUU(UnbiasedUU):
    """`UnbiasedUU` with a correction against overfitting, for flexible networks.

    Args:
        shares: As in `UnbiasedUU`.
        prior: As in `UnbiasedUU`.
        loss: "logistic" or "sigmoid".
        warm_up: As in `NonNegativePU`.
        slope: λ, the factor on a class's risk where that is negative: 0 leaves it out, and −1
            takes its absolute value.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.weak import CorrectedUU
        >>> truth = np.repeat([1, 0, 1, 0], [160, 40, 60, 140])
        >>> X = np.random.default_rng(0).normal(4 * truth[:, None], 1, (400, 2))
        >>> model = CorrectedUU(shares={"town": 0.8, "village": 0.3}, epochs=5)
        >>> model.fit(X, ["town"] * 200 + ["village"] * 200).score(X, truth) > 0.95
        True
    """

    name = "uu-corrected"
    loss: str = "logistic"
    slope: float = -0.5

    def plan(self) -> Plan:
        checked("slope", self.slope, le=0)
        return super().plan()

    def _step(self, positive_risk: Tensor, negative_risk: Tensor) -> Tensor:
        return leaky_relu(positive_risk, self.slope) + leaky_relu(negative_risk, self.slope)


RECORD = SystemRecord(
    name=CorrectedUU.name,
    method=CorrectedUU,
    family=FAMILY,
    paper="Lu, Zhang, Niu and Sugiyama, Mitigating Overfitting in Supervised Classification from "
    "Two Unlabeled Datasets, AISTATS 2020",
    idea="Each class's part of the UU risk goes below zero only by overfitting, so below zero it "
    "is flattened or turned upward.",
    departures=("λ is −0.5 unless given; the paper tunes it.", OUR_RECIPE),
    source="Recalled, and not checked against the paper. The two terms are those of `uu`.",
    needs=("two unlabelled sets", "their shares of positives"),
)
