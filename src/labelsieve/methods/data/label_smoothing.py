"""Label smoothing: a part of each label is spread over all classes."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.losses import LabelSmoothingLoss
from labelsieve.methods.base import Family, LossStage, Method, MethodRecord
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class LabelSmoothing(Method):
    alpha: float = option(0.1, "The share of each label that is spread over all classes.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(LossStage(run, LabelSmoothingLoss(self.alpha)))


RECORD = MethodRecord(
    name="label-smoothing",
    method=LabelSmoothing,
    family=Family.DATA,
    paper="Szegedy et al., CVPR 2016; for label noise, Lukasik, Bhojanapalli, Menon and "
    "Kumar, Does Label Smoothing Mitigate Label Noise?, ICML 2020",
    idea="Spread a part of each label evenly over all classes. It adds noise rather than "
    "undoing it, and helps as shrinkage does.",
    departures=(),
    source="From the papers as recalled, not checked beyond the later one's abstract; the "
    "loss is PyTorch's label_smoothing.",
    passes=1,
)
