"""Pre-training: start from weights learned on clean data, and stop before memorising."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Need
from labelsieve.training import Run, Stage


@dataclass(frozen=True)
class PreTraining(Method):
    length: float = option(
        0.25, "The fine-tuning's share of a full training.", high=1, positive=True
    )

    def fit(self, run: Run) -> Stage:
        return run.train(Stage(run), self.length)


RECORD = MethodRecord(
    name="pre-training",
    method=PreTraining,
    family=Family.OPTIMISATION,
    paper="Hendrycks, Lee and Mazeika, Using Pre-Training Can Improve Model Robustness and "
    "Uncertainty, ICML 2019",
    idea="Give a network trained on clean data a new last layer, and fine-tune it briefly. It "
    "learns the classes before it has time to memorise the errors.",
    departures=(
        "Fine-tuning takes a quarter of a full training; the paper's takes 10 epochs.",
        "The loss is cross entropy. For the paper's corrected losses, give a pretrained network "
        "and few epochs to forward or glc.",
    ),
    source="Checked against a description of the authors' code, hendrycks/pre-training.",
    passes=0.25,
    needs=(Need.PRETRAINED,),
    designed_for=("symmetric",),
    paper_recipe={"epochs": 10, "optimiser": "sgd", "learning_rate": 1e-3, "weight_decay": 5e-4},
    paper_options={"length": 1.0},
)
