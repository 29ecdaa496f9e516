"""The s-model: a softmax layer of noise, the same for every row, on top of the network."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.methods.parts.transition import split_epochs
from labelsieve.methods.parts.transition_layers import (
    PAPER,
    SOURCE,
    AdaptationStage,
    confusion_logits,
)
from labelsieve.training import Recipe, Run, Stage


@dataclass(frozen=True)
class SModel(Method):
    warm_up: float = option(0.25, "The share of training with plain cross entropy.", 0, 1)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(classes_by_classes=6)

    def fit(self, run: Run) -> Stage:
        first, rest = split_epochs(run, self.warm_up)
        network = run.train(Stage(run), epochs=first).net
        return run.train(AdaptationStage(run, network, confusion_logits(run, network)), epochs=rest)


RECORD = MethodRecord(
    name="s-model",
    method=SModel,
    family=Family.DATA,
    paper=PAPER,
    idea="A second softmax layer turns the network's prediction into a given label. It starts "
    "from a plain network's confusion matrix, and is learned along with the network.",
    departures=(
        "The plain network gets a quarter of the epochs, not a full training, so that it has not "
        "yet memorised the labels.",
        "A class that is never predicted starts with its row of the identity.",
    ),
    source=SOURCE,
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_options={"warm_up": 0.5},
)
