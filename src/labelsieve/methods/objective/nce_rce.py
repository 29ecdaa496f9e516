"""The active-passive loss NCE + RCE."""

from dataclasses import dataclass

from labelsieve.losses import RCELoss
from labelsieve.losses.base import RowLoss
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.parts import active_passive


@dataclass(frozen=True)
class NCERCE(active_passive.ActivePassiveMethod):
    def criterion(self, classes: int) -> RowLoss:
        return self.with_passive(RCELoss(), classes)


RECORD = MethodRecord(
    name="nce-rce",
    method=NCERCE,
    family=Family.LOSSES,
    paper=active_passive.PAPER,
    idea="Add reverse cross entropy to normalised cross entropy. Each tolerates noise, and "
    "together they underfit less.",
    departures=active_passive.DEPARTURES,
    source=active_passive.SOURCE,
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=active_passive.PAPER_RECIPE,
    paper_options={"alpha": 1.0, "warm_up": 0.0},
)
