"""Deep k-NN: drop the rows that their neighbours, among a first model's logits, outvote."""

from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses.base import margins
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.methods.parts.filtering import (
    LAST_ROW_DEPARTURE,
    SAME_STEPS_DEPARTURE,
    train_on_kept,
)
from labelsieve.methods.parts.neighbours import neighbourhoods, tally
from labelsieve.training import Recipe, Run, Stage, Verdict

FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 10, 500


@dataclass(frozen=True)
class DeepKnn(Method):
    neighbours: int | None = option(
        None, "k; if not given, an eighth of the smallest class, from 10 to 500.", 1
    )
    preliminary: float = option(1.0, "The first model's share of a full training.", positive=True)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=2)

    def fit(self, run: Run) -> Stage:
        labels = run.rows.labels
        eighth = int(labels.unique(return_counts=True)[1].min()) // 8
        count = self.neighbours or min(MOST_NEIGHBOURS, max(FEWEST_NEIGHBOURS, eighth))
        logits = run.logits(self.first_model(run))
        return train_on_kept(run, outvoted(logits, labels, run.classes, count))

    def first_model(self, run: Run) -> Stage:
        """Trained on all rows, or on the trusted ones alone if that validates better."""
        rows, candidates = run.rows, [run.train(Stage(run), self.preliminary)]
        if len(run.validation) and len(rows.labels[rows.trusted].unique()) == run.classes:
            trusted = rows.trusted.nonzero()[:, 0]
            candidates.append(run.train(Stage(run), self.preliminary, rows=trusted))
            return max(candidates, key=run.validation_accuracy)
        return candidates[0]


def outvoted(points: Tensor, labels: Tensor, classes: int, count: int) -> Verdict:
    """Suspicion is the lead of the best other class, in votes. A tie goes to the given label."""
    blocks = neighbourhoods(points, labels, count)
    lead = -torch.cat(
        [
            margins(tally(theirs, torch.ones_like(gaps), classes), own)
            for own, gaps, theirs in blocks
        ]
    )
    return Verdict(lead, lead > 0)


RECORD = MethodRecord(
    name="deep-knn",
    method=DeepKnn,
    family=Family.OPTIMISATION,
    paper="Bahri, Jiang and Gupta, Deep k-NN for Noisy Labels, ICML 2020",
    idea="Place each row by a first model's logits, and drop it if its nearest neighbours vote "
    "for another label. A fresh network learns from the rest.",
    departures=(
        "k follows the smallest class; the paper takes 500 on images and about 50 on tables.",
        "The first model stops at its best epoch. Noisy validation rows choose that epoch, and "
        "choose between all rows and the trusted ones; the paper holds out trusted rows.",
        SAME_STEPS_DEPARTURE,
        LAST_ROW_DEPARTURE,
    ),
    source="Checked against the paper's abstract and introduction only; the rest is not checked.",
    passes=2,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_options={"neighbours": 500},
)
