"""What the estimators for positive and unlabelled rows share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve.data import LabelKind
from labelsieve.methods.plan import Plan
from labelsieve.weak.base import WeakClassifier
from labelsieve.weak.job import Job
from labelsieve.weak.mark_model import MarkScores
from labelsieve.weak.marks import UNLABELLED, Marks


@dataclass(kw_only=True, eq=False, repr=False)
class PUClassifier(WeakClassifier):
    positive: Any = None

    def label_kind(self) -> LabelKind:
        return Marks(positive=self.positive)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class PopulationClassifier(PUClassifier):
    """One whose risk has a mean over U, a sample of the whole population."""

    separate: bool = False

    def plan(self) -> Plan:
        checked("separate", self.separate, bool)
        return super().plan()

    def _population(self, job: Job) -> np.ndarray:
        return job.codes == UNLABELLED if self.separate else job.codes >= 0

    def _check_share(self, name: str, share: float, known: np.ndarray, job: Job) -> None:
        if not self.separate and share < (least := known.sum() / self._population(job).sum()):
            raise InputError(
                f"{name} is {share:g}, but {least:.1%} of the rows are marked so already. Give the "
                "share among all rows; or, if the marked rows were collected apart, set separate."
            )


def mark_scores(job: Job) -> MarkScores:
    return MarkScores.fit(job.features, job.codes, job.dataset.groups, job.seed)
