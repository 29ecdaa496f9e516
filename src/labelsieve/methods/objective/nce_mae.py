"""The active-passive loss NCE + MAE."""

from dataclasses import dataclass

from labelsieve.losses import RCELoss
from labelsieve.losses.base import RowLoss
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.parts import active_passive


@dataclass(frozen=True)
class NCEMAE(active_passive.ActivePassiveMethod):
    def criterion(self, classes: int) -> RowLoss:
        # The paper's weights go with MAE = 1 − p_ỹ, which is RCE with A = −1.
        return self.with_passive(RCELoss(log_zero=-1), classes)


RECORD = MethodRecord(
    name="nce-mae",
    method=NCEMAE,
    family=Family.LOSSES,
    paper=active_passive.PAPER,
    idea="Add mean absolute error to normalised cross entropy. It is nce-rce with a ninth "
    "of the weight on the passive term.",
    departures=active_passive.DEPARTURES,
    source=active_passive.SOURCE,
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=active_passive.PAPER_RECIPE,
    paper_options={"alpha": 1.0, "warm_up": 0.0},
)
