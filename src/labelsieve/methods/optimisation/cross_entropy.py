"""Plain cross entropy, with early stopping."""

from dataclasses import dataclass

from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class CrossEntropy(Method):
    def fit(self, run: Run) -> Stage:
        return run.train(Stage(run))


RECORD = MethodRecord(
    name="ce",
    method=CrossEntropy,
    family=Family.OPTIMISATION,
    paper="Arpit et al., A Closer Look at Memorization in Deep Networks, ICML 2017",
    idea="Train on the labels as given. Networks fit the consistent labels first, so the epoch "
    "that does best on noisy validation rows comes before the errors are memorised.",
    departures=(),
    source="Not checked against code. The papers' CE baseline is this method's last epoch.",
    passes=1,
    paper_recipe={"optimiser": "adam", "learning_rate": 1e-3, "schedule": "constant"},
)
