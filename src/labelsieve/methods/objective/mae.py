"""Mean absolute error between the prediction and the given label."""

from dataclasses import dataclass

from labelsieve.losses import MAELoss
from labelsieve.losses.base import RowLoss
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.parts import warm_start


@dataclass(frozen=True)
class MAE(warm_start.WarmStartMethod):
    def criterion(self, classes: int) -> RowLoss:
        return MAELoss()


RECORD = MethodRecord(
    name="mae",
    method=MAE,
    family=Family.LOSSES,
    paper="Ghosh, Kumar and Sastry, Robust Loss Functions under Label Noise for Deep Neural "
    "Networks, AAAI 2017",
    idea="The loss 2(1 − p) of the given label sums to a constant over all labels, so "
    "symmetric noise does not move its minimum.",
    departures=(warm_start.DEPARTURE,),
    source="Checked against a description of a reimplementation, HanxunH/Active-Passive-Losses.",
    passes=1,
    paper_options={"warm_up": 0.0},
)
