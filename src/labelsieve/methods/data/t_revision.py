"""T-Revision: importance reweighting, then a learned correction of the estimated T."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.parts.transition import SMALL_CLASS_DEPARTURE, split_epochs
from labelsieve.methods.parts.transition_stages import (
    REVISION_DEPARTURE,
    CorrectedStage,
    RevisingMethod,
    Transitions,
    revision_losses,
    reweighted_losses,
)
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class TRevision(RevisingMethod):
    revision: float = option(0.25, "The share of training in which Δ is learned.", 0, 1)

    def fit(self, run: Run) -> Stage:
        first, last, middle = split_epochs(run, self.warm_up, self.revision)
        warm = self.warmed_up(run, first)
        transitions = Transitions.constant(warm.transition)
        run.train(CorrectedStage(run, warm.network, transitions, reweighted_losses), epochs=middle)
        return self.revise(run, warm.network, transitions, revision_losses, last)


RECORD = MethodRecord(
    name="t-revision",
    method=TRevision,
    family=Family.DATA,
    paper="Xia, Liu, Wang, Han, Gong, Niu and Sugiyama, Are Anchor Points Really Indispensable in "
    "Label-Noise Learning?, NeurIPS 2019",
    idea="Trains by importance reweighting with an estimated transition matrix, then learns a "
    "small correction Δ of that matrix along with the network.",
    departures=(
        "The warm-up and the revision take a quarter of the epochs each, and the first two stages "
        "share the recipe's optimiser and schedule.",
        REVISION_DEPARTURE,
        "T + Δ is made non-negative and its rows are normalised, as in the authors' later work.",
        "A weight is at most 100.",
        SMALL_CLASS_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, xiaoboxia/T-Revision.",
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe={
        "epochs": 420,
        "optimiser": "sgd",
        "learning_rate": 0.01,
        "weight_decay": 1e-4,
        "schedule": "step",
        "validation": 0.1,
    },
    paper_options={"warm_up": 0.048, "revision": 0.476, "revision_rate": 5e-7},
)
