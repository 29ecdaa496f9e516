"""Positive-confidence learning: each positive also stands for the negatives near it."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve.data import MISSING, Column, LabelKind, Labels
from labelsieve.data.dataset import LabelColumn
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.plan import Plan
from labelsieve.methods.supplied import read_confidences
from labelsieve.tasks.classification.kind import Classes
from labelsieve.weak.base import FAMILY, OUR_RECIPE, WeakClassifier
from labelsieve.weak.job import Fit, Job
from labelsieve.weak.objective import LOGISTIC, BinaryLoss, Objective, Sample, zero_one


@dataclass(kw_only=True, eq=False, repr=False)
class Pconf(WeakClassifier):
    """Learn from positive rows alone, each with the probability that such a row is positive.

    `y` holds those probabilities, and the classes are 0 and 1. Nothing is learned about inputs
    that no positive comes near. The settings of `WeakClassifier` apply too.

    Args:
        floor: A lower confidence is raised to this, since a row's weight grows as its inverse.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.weak import Pconf
        >>> X = np.random.default_rng(0).normal(1, 1, (300, 1))
        >>> model = Pconf(network="linear", epochs=30).fit(X, 1 / (1 + np.exp(-2 * X[:, 0])))
        >>> model.predict([[-1.0], [1.0]]).tolist()
        [0, 1]
    """

    name = "pconf"
    floor: float = 0.01

    def label_kind(self) -> LabelKind:
        return _Confidences()

    def plan(self) -> Plan:
        checked("floor", self.floor, gt=0, le=0.5)
        return super().plan()

    def _train(self, job: Job) -> Fit:
        objective = Objective(
            [job.codes >= 0],
            lambda rows: pconf_risk(rows, LOGISTIC),
            lambda rows: pconf_risk(rows, zero_one),
            np.maximum(job.dataset.labels.given.astype(float), self.floor),
        )
        return Fit(job.train(objective.train, 2), (0, 1))


def pconf_risk(rows: Sample, loss: BinaryLoss) -> Tensor:
    r = rows.targets
    return (loss(rows.g) + (1 - r) / r * loss(-rows.g)).mean()


class _Confidences(Classes):
    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        rows = ~np.broadcast_to(column.margins, len(column.cells))
        confidences = read_confidences(column.cells, rows)
        if np.isin(confidences[rows], (0, 1)).all():
            raise InputError(
                "Every confidence is 0 or 1, which says nothing of where the negatives lie. Give "
                "only positive rows, each with a probability; for marks, use NonNegativePU."
            )
        return Labels(np.where(rows, 0, MISSING), confidences.astype(object), _Confidences((1,)))

    def leaks(self, inputs: list[Column], labels: Labels) -> dict[str, str]:
        return {}

    def proxies(self, inputs: list[Column], labels: Labels, gone: set[str]) -> dict[str, str]:
        return {}


RECORD = SystemRecord(
    name=Pconf.name,
    method=Pconf,
    family=FAMILY,
    paper="Ishida, Niu and Sugiyama, Binary Classification from Positive-Confidence Data, "
    "NeurIPS 2018",
    idea="A positive with confidence r also stands for (1 − r)/r negatives at the same place, so "
    "positives alone give the whole risk.",
    departures=(OUR_RECIPE,),
    source="Checked against a description of the authors' code, takashiishida/pconf.",
    needs=("positives", "confidences"),
)
