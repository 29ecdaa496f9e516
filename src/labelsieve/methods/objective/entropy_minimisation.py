"""Entropy minimisation: rows without a label should still get a confident prediction."""

from dataclasses import dataclass

from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.parts.sharpening import entropy
from labelsieve.methods.parts.splitting import SPLIT_DEPARTURE, SplitMethod, SplitStage
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class EntropyMinimisation(SplitMethod):
    weight: float = option(0.3, "λ, on the entropy of the unlabelled rows.", 0)
    ramp: float = option(0.8, "The share of training by which λ has risen from 0.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(EntropyStage(run, self))


class EntropyStage(SplitStage):
    def __init__(self, run: Run, method: EntropyMinimisation) -> None:
        super().__init__(run, method)
        self.method = method

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        weight = self.method.weight * self.clock.ramp(self.method.ramp, self.warm_up)
        return self.blend(batch, logits, weight * entropy(logits))


RECORD = MethodRecord(
    name="entropy-minimisation",
    method=EntropyMinimisation,
    family=Family.REGULARISATION,
    paper="Grandvalet and Bengio, Semi-supervised Learning by Entropy Minimization, NeurIPS 2004",
    idea="Set doubtful labels aside and ask for confident predictions on their rows, which moves "
    "the boundaries into gaps between the classes.",
    departures=(
        SPLIT_DEPARTURE,
        "λ rises evenly from 0, so that early mistakes are not entrenched. It weighs a mean over "
        "the unlabelled rows against a mean over the labelled; the paper tunes it, on sums.",
    ),
    source="From the paper as recalled; not checked against it or against code.",
    passes=1.25,
    judges_rows=True,
)
