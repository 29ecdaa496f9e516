"""Elkan and Noto: the chance of a mark is the chance of being positive, times a constant."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.plan import Plan
from labelsieve.weak.base import FAMILY, WeakClassifier
from labelsieve.weak.job import Fit, Job
from labelsieve.weak.objective import LOGISTIC, Objective, Sample
from labelsieve.weak.positive_unlabelled import PUClassifier, mark_scores


@dataclass(kw_only=True, eq=False, repr=False)
class ElkanNoto(PUClassifier):
    """Learn from one table in which each positive had the same chance c of being marked.

    `y` is as in `NonNegativePU`, and the settings of `WeakClassifier` apply too.

    Args:
        positive: As in `NonNegativePU`.
        weighted: Train a network with each unlabelled row's chance of being positive as its soft
            label. Otherwise predict the chance of a mark divided by c, with no network.
        estimate: How c is read from the marked rows' held-out chances of a mark: near their "top",
            or as their "mean", which is too low where the classes overlap.

    Attributes:
        label_frequency_ (float): The estimate of c.
        prior_ (float): The share of positives that follows from it.
        unlabelled_ (DataFrame): As in `NonNegativePU`.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.weak import ElkanNoto
        >>> from sklearn.datasets import make_blobs
        >>> X, truth = make_blobs(400, centers=[[0, 0], [5, 5]], random_state=0)
        >>> ElkanNoto(epochs=5).fit(X, truth * (np.arange(400) < 150)).score(X, truth) > 0.95
        True
    """

    name = "elkan-noto"
    weighted: bool = True
    estimate: str = "top"

    def plan(self) -> Plan:
        checked("estimate", self.estimate, str, ("top", "mean"))
        plan = super().plan()
        if not checked("weighted", self.weighted, bool) and plan != WeakClassifier().plan():
            raise InputError("Unless weighted, ElkanNoto trains no network. Remove its settings.")
        return plan

    def _train(self, job: Job) -> Fit:
        scores = mark_scores(job)
        scores.check_informative()
        c = scores.top if self.estimate == "top" else float(scores.h[scores.marked].mean())
        used = job.codes >= 0
        weights = unlabelled_weights(scores.h, c)
        learned = {"label_frequency": c, "prior": min(1.0, float(scores.marked[used].mean()) / c)}
        chances = np.where(scores.unlabelled, weights, np.nan)
        if not self.weighted:
            return Fit(replace(scores.model, c=c), job.dataset.labels.classes, learned, chances)
        targets = np.where(scores.marked, 1, weights)
        objective = Objective([used], soft_label_loss, soft_label_loss, targets)
        return Fit(job.train(objective.train, 2), job.dataset.labels.classes, learned, chances)


def unlabelled_weights(h: np.ndarray, c: float) -> np.ndarray:
    return np.minimum(1, (1 - c) / c * h / (1 - h))


def soft_label_loss(rows: Sample) -> Tensor:
    return (rows.targets * LOGISTIC(rows.g) + (1 - rows.targets) * LOGISTIC(-rows.g)).mean()


RECORD = SystemRecord(
    name=ElkanNoto.name,
    method=ElkanNoto,
    family=FAMILY,
    paper="Elkan and Noto, Learning Classifiers from Only Positive and Unlabeled Data, KDD 2008",
    idea="A calibrated model of which rows are marked is the wanted one times a constant, which "
    "held-out marked rows reveal. Unlabelled rows then count as partly positive.",
    departures=(
        "The model of the marks is labelsieve's stack of quick learners, not an SVM, and c and the "
        "weights come from its out-of-fold values, not from one held-out split.",
        "Its Platt scaling has a fitted upper limit, since no row's chance of a mark exceeds c.",
        "By default c is the paper's third estimate, the largest h, taken as the marked rows' 95th "
        'percentile. The paper prefers its first, which is `estimate="mean"`.',
        "The weighted version trains a network on soft labels, and its weights are clipped at 1.",
    ),
    source="The mean estimate of c was checked against pulearn, a reimplementation. The other "
    "estimate and the retraining are recalled.",
    needs=("positives", "unlabelled rows"),
)
