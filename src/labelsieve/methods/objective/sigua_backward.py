"""SIGUA on backward correction: ascend on each row whose corrected loss has gone below zero."""

from dataclasses import dataclass

from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.objective.sigua import RECORD as SMALL_LOSS
from labelsieve.methods.parts.transition import SMALL_CLASS_DEPARTURE
from labelsieve.methods.parts.transition_inverse import INVERSE_DEPARTURES, InverseMethod


@dataclass(frozen=True)
class SIGUABackward(InverseMethod):
    ascent: float = option(1.0, "γ, the weight of ascent on negative losses.", 0, 1)

    def reshaped(self, losses: Tensor) -> Tensor:
        return losses.where(losses >= 0, -self.ascent * losses)


RECORD = MethodRecord(
    name="sigua-backward",
    method=SIGUABackward,
    family=Family.REGULARISATION,
    paper=SMALL_LOSS.paper,
    idea="A backward-corrected loss below zero is a sign of overfitting, so the gradient of such "
    "a row is turned round.",
    departures=(
        "Unless T is given, it is estimated after a warm-up of a quarter of the epochs; the paper "
        "is given T.",
        *INVERSE_DEPARTURES,
        SMALL_CLASS_DEPARTURE,
    ),
    source=SMALL_LOSS.source,
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=SMALL_LOSS.paper_recipe,
    paper_options={"identity_share": 0.0, "floor": 1e-7},
)
