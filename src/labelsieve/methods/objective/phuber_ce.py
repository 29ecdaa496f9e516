"""Partially Huberised cross entropy."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.losses import PHuberCELoss
from labelsieve.losses.base import RowLoss
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.parts import warm_start


@dataclass(frozen=True)
class PHuberCE(warm_start.WarmStartMethod):
    cap: float | None = option(None, "The steepest slope in p; unset, K/2, from 2 to 10.", 1.001)

    def criterion(self, classes: int) -> RowLoss:
        return PHuberCELoss(min(10.0, max(2.0, classes / 2)) if self.cap is None else self.cap)


RECORD = MethodRecord(
    name="phuber-ce",
    method=PHuberCE,
    family=Family.LOSSES,
    paper="Menon, Rawat, Reddi and Kumar, Can Gradient Clipping Mitigate Label Noise?, ICLR 2020",
    idea="Cross entropy that turns into a straight line where the given label is unlikely, "
    "so that no row can pull very hard.",
    departures=(
        "The cap is K/2, held between the paper's values of 2 for CIFAR-10 and 10 for CIFAR-100.",
        warm_start.DEPARTURE,
    ),
    source="Checked against a description of a reimplementation, dmizr/phuber.",
    passes=1,
    paper_options={"cap": 2.0, "warm_up": 0.0},
)
