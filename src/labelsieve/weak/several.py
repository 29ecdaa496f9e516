"""Learning from several complementary labels for each row."""

from collections.abc import Sized
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.options import checked
from labelsieve.data import Column, LabelKind, Labels
from labelsieve.data.dataset import LabelColumn
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.plan import Plan
from labelsieve.tasks.multilabel.kind import ClassSets
from labelsieve.weak.base import FAMILY, OUR_RECIPE, WeakClassifier
from labelsieve.weak.job import Fit, Job
from labelsieve.weak.objective import Objective, Sample

LOSSES = ("log", "exp", "mae", "unbiased")


@dataclass(kw_only=True, eq=False, repr=False)
class SeveralComplementary(WeakClassifier):
    """Learn from a set of classes that each row is not.

    `y` holds a list of classes for each row, or is a matrix with 1 for each class that is ruled
    out. A set must be drawn evenly from those of its size. The settings of `WeakClassifier` apply.

    Args:
        loss: "log", "exp" or "mae" of the probability outside the set, or "unbiased" for the
            unbiased cross entropy, which overfits.

    Examples:
        >>> from labelsieve.weak import SeveralComplementary
        >>> from sklearn.datasets import make_blobs
        >>> X, truth = make_blobs(300, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
        >>> y = [[(k + 1) % 3, (k + 2) % 3] for k in truth]
        >>> SeveralComplementary(epochs=5).fit(X, y).score(X, truth) > 0.9
        True
    """

    name = "complementary-several"
    loss: str = "log"

    def label_kind(self) -> LabelKind:
        return _WrongClasses()

    def plan(self) -> Plan:
        checked("loss", self.loss, str, LOSSES)
        return super().plan()

    def _train(self, job: Job) -> Fit:
        labels, used = job.dataset.labels, job.codes >= 0
        assert isinstance(labels.kind, ClassSets)
        sets, count = labels.kind.marks(labels.given), len(labels.classes)
        if len(bad := np.flatnonzero(used & (sets.all(axis=1) | ~sets.any(axis=1)))):
            raise InputError(
                f"Each row must rule out from 1 to {count - 1} of the {count} classes. These rule "
                f"out none or all: row {listing(bad, 5)}."
            )
        objective = Objective(
            [used], lambda rows: set_loss(rows, self.loss), set_error, sets, count
        )
        return Fit(job.train(objective.train, count), labels.classes)


def unbiased(losses: Tensor, ruled_out: Tensor) -> Tensor:
    """For each row, an estimate of the true class's loss from those of all classes."""
    classes, size = losses.shape[1], ruled_out.sum(dim=1, keepdim=True)
    return torch.where(ruled_out, -(classes - 1 - size) * losses / size, losses).sum(dim=1)


def set_loss(rows: Sample, loss: str) -> Tensor:
    logs, ruled_out = rows.logits.log_softmax(dim=1), rows.targets
    if loss == "unbiased":
        return unbiased(-logs, ruled_out).mean()
    log_s = logs.masked_fill(ruled_out, -torch.inf).logsumexp(dim=1)
    bounded = {"mae": 1 - log_s.exp(), "exp": (-log_s.exp()).exp(), "log": -log_s}[loss]
    return ((2 * logs.shape[1] - 2) / ruled_out.sum(dim=1) * bounded).mean()


def set_error(rows: Sample) -> Tensor:
    classes = torch.arange(rows.logits.shape[1], device=rows.logits.device)
    mistakes = classes != rows.logits.argmax(dim=1, keepdim=True)
    return unbiased(mistakes.float(), rows.targets).mean()


class _WrongClasses(ClassSets):
    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        if all(not isinstance(cell, Sized) or len(cell) == 1 for cell in column.cells):
            raise InputError("Every row rules out just one class, so use BiasedComplementary.")
        return super().read(column, inputs, warnings)


RECORD = SystemRecord(
    name=SeveralComplementary.name,
    method=SeveralComplementary,
    family=FAMILY,
    paper="Feng, Kaneko, Han, Niu, An and Sugiyama, Learning with Multiple Complementary Labels, "
    "ICML 2020",
    idea="A row's set of wrong classes is used whole, by raising the probability outside it. The "
    "losses bound an unbiased estimate of the mean absolute error.",
    departures=(OUR_RECIPE,),
    source="The bounded losses were checked against a description of ntucllab/libcll, a "
    "reimplementation. The unbiased one is recalled, and tested to be unbiased.",
    needs=("sets of complementary labels",),
)
