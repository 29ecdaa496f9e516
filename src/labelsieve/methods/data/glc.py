"""Gold loss correction: forward correction, with T measured on trusted rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Need, Tables
from labelsieve.methods.parts.anchors import class_sums
from labelsieve.methods.parts.transition import on_device
from labelsieve.methods.parts.transition_inverse import steadying_share
from labelsieve.methods.parts.transition_stages import CorrectedStage, Transitions
from labelsieve.noise.matrices import normalise_rows
from labelsieve.training import Recipe, Rows, Run, Stage


@dataclass(frozen=True)
class GLC(Method):
    first_stage: float = option(
        0.5, "The first network's epochs, as a share of the second's.", 0, 1
    )
    steady: bool = option(True, "Blend a nearly singular T with the identity.")

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(classes_by_classes=4)

    def fit(self, run: Run) -> Stage:
        check_trusted_classes(run, "GLC")
        trusted = run.rows.take(run.rows.trusted)
        untrusted = (~run.rows.trusted).nonzero()[:, 0]
        first = run.train(Stage(run), self.first_stage, rows=untrusted)
        matrix = class_means(run, first, trusted)
        if self.steady:
            identity = torch.eye(run.classes, device=run.device)
            matrix = matrix.lerp(identity, steadying_share(matrix))
        return run.train(CorrectedStage(run, run.network(), Transitions.constant(matrix)))


def check_trusted_classes(run: Run, method: str) -> None:
    shares = run.rows.take(run.rows.trusted).shares
    if lacking := ((shares == 0) & (run.rows.shares > 0)).nonzero()[:, 0].tolist():
        places = ", ".join(str(code + 1) for code in lacking)
        raise InputError(
            f"{method} needs trusted rows of every class, and has none of class number {places} "
            "(counting from 1 in sorted order). Mark at least one row of each as trusted."
        )


def class_means(run: Run, stage: Stage, rows: Rows) -> Tensor:
    """Row i is the mean prediction for the rows of class i."""
    return on_device(run, normalise_rows(class_sums(run, stage, rows).cpu().numpy()))


RECORD = MethodRecord(
    name="glc",
    method=GLC,
    family=Family.DATA,
    paper="Hendrycks, Mazeika, Wilson and Gimpel, Using Trusted Data to Train Deep Networks on "
    "Labels Corrupted by Severe Noise, NeurIPS 2018",
    idea="What a network trained on the noisy rows predicts for the trusted rows gives the "
    "transition matrix. A fresh network then trains through it, and plainly on the trusted rows.",
    departures=(
        "The first network gets half as many epochs as the second, and ends at its best epoch on "
        "the noisy validation rows.",
        "T is blended with the identity until its smallest singular value is 0.2. Otherwise "
        "classes that get the same labels trade places freely; steady=false is the paper's rule.",
    ),
    source="Checked against a description of the authors' code, mmazeika/glc.",
    passes=1.5,
    needs=(Need.TRUSTED,),
    designed_for=("symmetric", "class-conditional"),
    paper_recipe={
        "epochs": 75,
        "optimiser": "sgd",
        "learning_rate": 0.1,
        "weight_decay": 5e-4,
        "schedule": "cosine",
    },
    paper_options={"first_stage": 1.0, "steady": False},
)
