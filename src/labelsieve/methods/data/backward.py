"""Backward correction: the losses of all labels, weighted by a row of T⁻¹."""

from dataclasses import dataclass

from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.data.forward import RECORD as FORWARD
from labelsieve.methods.parts.transition import SMALL_CLASS_DEPARTURE
from labelsieve.methods.parts.transition_inverse import INVERSE_DEPARTURES, InverseMethod


@dataclass(frozen=True)
class Backward(InverseMethod):
    """Minimises the corrected loss as it is."""


RECORD = MethodRecord(
    name="backward",
    method=Backward,
    family=Family.DATA,
    paper=FORWARD.paper,
    idea="The losses of all possible labels are weighted by the inverse of the transition matrix, "
    "so that on average the noisy loss equals the clean one.",
    departures=(
        "The warm-up takes a quarter of the epochs, and its network goes on training; the paper "
        "trains twice in full.",
        *INVERSE_DEPARTURES,
        SMALL_CLASS_DEPARTURE,
    ),
    source=FORWARD.source,
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=FORWARD.paper_recipe,
    paper_options={"warm_up": 0.5, "identity_share": 0.0, "floor": 1e-7},
)
