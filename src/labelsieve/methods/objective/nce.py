"""Normalised cross entropy, or the normalised focal loss or GCE."""

from dataclasses import dataclass

from labelsieve.methods.base import Family, LossStage, MethodRecord
from labelsieve.methods.parts import active_passive
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class NCE(active_passive.NormalisedMethod):
    def fit(self, run: Run) -> Stage:
        return run.train(LossStage(run, self.normalised()))


RECORD = MethodRecord(
    name="nce",
    method=NCE,
    family=Family.LOSSES,
    paper=active_passive.PAPER,
    idea="Divide cross entropy by its sum over all labels, which makes it tolerate "
    "symmetric noise. Alone it underfits.",
    departures=(active_passive.NO_CLIPPING,),
    source=active_passive.SOURCE,
    passes=1,
    paper_recipe=active_passive.PAPER_RECIPE,
)
