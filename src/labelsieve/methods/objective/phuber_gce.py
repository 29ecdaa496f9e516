"""Partially Huberised generalised cross entropy."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.losses import PHuberGCELoss
from labelsieve.methods.base import Family, LossStage, Method, MethodRecord
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class PHuberGCE(Method):
    q: float = option(
        0.7, "Near 0 the loss is cross entropy; at 1, half of MAE.", 0, 1, positive=True
    )
    cap: float | None = option(None, "The steepest slope in p; unset, GCE's at p = 1/(2K).", 1.001)

    def fit(self, run: Run) -> Stage:
        # A knee below chance level leaves the start of training as quick as GCE's.
        cap = self.cap or max(1.001, (2 * run.classes) ** (1 - self.q))
        return run.train(LossStage(run, PHuberGCELoss(self.q, cap)))


RECORD = MethodRecord(
    name="phuber-gce",
    method=PHuberGCE,
    family=Family.LOSSES,
    paper="Menon, Rawat, Reddi and Kumar, Can Gradient Clipping Mitigate Label Noise?, ICLR 2020",
    idea="GCE that turns into a straight line where the given label is very unlikely, which "
    "weakens the pull of those rows further.",
    departures=(
        "The cap puts the knee at p = 1/(2K). The paper's cap of 10 puts it at 0.0005, "
        "where in a short run it hardly differs from GCE.",
    ),
    source="Checked against a description of a reimplementation, dmizr/phuber.",
    passes=1,
    paper_options={"cap": 10.0},
)
