"""Model-bootstrapped EM: a network's predictions judge the annotators, even from single votes."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax

from labelsieve._utils.options import option
from labelsieve.data.dataset import Votes
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.methods.parts.soft_labels import SoftLabelStage
from labelsieve.methods.parts.transition import on_device
from labelsieve.training import Recipe, Rows, Run, Stage

FLOOR = 1e-10


@dataclass(frozen=True)
class MBEM(Method):
    rounds: int = option(2, "How many networks are trained, one after another.", 1)
    early_share: float = option(
        0.5, "Each earlier network's epochs, as a share of the last's.", 0, 1
    )
    smoothing: float = option(
        1.0, "Votes that are spread evenly over each row of an annotator's matrix.", 0
    )
    prior: str = option(
        "votes", "Whose class shares are the prior π.", choices=("votes", "predictions")
    )

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=9, in_numpy=8)

    def fit(self, run: Run) -> Stage:
        votes = votes_on(run.rows)
        soft = np.zeros((len(run.rows), run.classes))
        np.add.at(soft, (votes.rows, votes.codes), votes.weights)
        soft /= soft.sum(axis=1, keepdims=True)
        sizes = soft.sum(axis=0)
        for _ in range(self.rounds - 1):
            stage = run.train(SoftLabelStage(run, on_device(run, soft)), self.early_share)
            guesses = torch.where(run.rows.trusted, run.rows.labels, run.likeliest(stage))
            if self.prior == "predictions":
                sizes = guesses.bincount(minlength=run.classes).cpu().numpy()
            soft = soft_labels(votes, guesses.cpu().numpy(), sizes, self.smoothing)
        return run.train(SoftLabelStage(run, on_device(run, soft)))


def votes_on(rows: Rows) -> Votes:
    """By training row. The labels of rows without votes all count as one more annotator's."""
    none = np.empty(0, np.int64)
    votes, labels = rows.votes or Votes(none, none, none, ()), rows.labels.cpu().numpy()
    row_at = np.full(len(rows.source), -1)
    row_at[rows.positions.cpu().numpy()] = np.arange(len(rows))
    voted = row_at[votes.rows]
    kept, silent = voted >= 0, np.setdiff1d(np.arange(len(rows)), voted)
    return Votes(
        np.concatenate([voted[kept], silent]),
        np.concatenate([votes.annotators[kept], np.full(len(silent), len(votes.names))]),
        np.concatenate([votes.codes[kept], labels[silent]]),
        (*votes.names, None),
    )


def soft_labels(
    votes: Votes, guesses: np.ndarray, sizes: np.ndarray, smoothing: float
) -> np.ndarray:
    """In proportion to π_k·Π T_a[k, vote]. Only the columns of each T_a that occur are made."""
    classes = len(sizes)
    columns, column_of = np.unique(votes.annotators * classes + votes.codes, return_inverse=True)
    counts, totals = np.zeros((len(columns), classes)), np.zeros((len(votes.names), classes))
    np.add.at(counts, (column_of, guesses[votes.rows]), votes.weights)
    np.add.at(totals, (votes.annotators, guesses[votes.rows]), votes.weights)
    added = smoothing + FLOOR  # with no counts, a row is uniform
    logs = np.log((counts + added / classes) / (totals[columns // classes] + added))
    scores = np.tile(np.log(sizes + FLOOR), (len(guesses), 1))
    np.add.at(scores, votes.rows, votes.weights[:, None] * logs[column_of])
    return softmax(scores, axis=1)


RECORD = MethodRecord(
    name="mbem",
    method=MBEM,
    family=Family.LABEL_ENSEMBLES,
    paper="Khetan, Lipton and Anandkumar, Learning From Noisy Singly-labeled Data, ICLR 2018",
    idea="Each annotator's confusion matrix is counted against a network's predictions, so that "
    "one vote a row is enough. A fresh network learns the posteriors of the votes.",
    departures=(
        "Votes come from the annotations. Labels without any count as one annotator's.",
        "Earlier networks get half the epochs and end at their best on the noisy validation rows, "
        "since to one that has memorised, every annotator looks perfect.",
        "One vote is spread over each row of each matrix; smoothing=0 is the paper's rule.",
        "The prior is the classes' shares of the votes. The paper's, prior=predictions, feeds on "
        "itself until classes vanish if most votes are random; the authors' code has none.",
        "The authors' code also retrains each network on its own predictions.",
    ),
    source="Checked against a description of the authors' code, khetan2/MBEM; the prior is as "
    "recalled from the paper.",
    passes=1.5,
    designed_for=("class-conditional", "real"),
    paper_options={"early_share": 1.0, "smoothing": 0.0, "prior": "predictions"},
)
