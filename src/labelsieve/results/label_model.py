"""What a task hands over when it has judged the labels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from labelsieve.data import LabelKind
from labelsieve.estimation.crowd import Crowd
from labelsieve.estimation.rates import ErrorModel, Estimate
from labelsieve.estimation.review_model import FirstAudit, ReviewModel
from labelsieve.features import Features
from labelsieve.results.answers import is_wrong

Arrays = dict[str, np.ndarray]
Answers = Mapping[int, Any]  # by row, in order: a label or DROP


class LabelModel(ABC):
    """What an audit keeps of each row's true label, to learn from answers without the inputs."""

    kind: LabelKind
    probabilities: Any  # rows × classes, from the inputs alone; None without classes
    transition: pd.DataFrame | None

    @abstractmethod
    def suggest(self, rows: np.ndarray) -> list[Any]:
        """The likeliest labels, supposing that the given ones are wrong or absent."""

    @abstractmethod
    def odds(self, first: FirstAudit, answers: Answers, wrong: np.ndarray) -> np.ndarray:
        """Each label's log-odds of being wrong, from all answers but its own."""

    @abstractmethod
    def revised(self, learnt: ReviewModel, answers: Answers) -> Self:
        """With what the answers say about the true labels."""

    @abstractmethod
    def sections(self, summary: Mapping[str, Any], issues: pd.DataFrame) -> dict[str, Any]:
        """The values for the task's part of the report."""

    @abstractmethod
    def pack(self, arrays: Arrays) -> dict[str, Any]:
        """For config.json, with the rest added to `arrays`. `Task.unpack` reverses it."""

    def summary(self) -> dict[str, Any]:
        """For summary.json."""
        return {}

    def parts(self, rows: pd.DataFrame, least: float = 0.0) -> pd.DataFrame | None:
        """The verdict on each part, where a label has parts. `rows` is the verdict on rows.

        Parts that are not flagged are left out if their probability of error is below `least`.
        """
        return None

    def overlay(self, row: int, suggested: Any) -> str:
        """For the report: the row's label and the cell `suggested`, to lay over its first image.

        The data URI of a see-through PNG or SVG in the image's proportions; "" for none.
        """
        return ""

    def page(self, row: int) -> dict[str, Any]:
        """What else the review page's editor needs of a row, as JSON values."""
        return {}

    def disputed(self) -> np.ndarray | bool:
        """The rows whose label is not the likeliest, for an audit stored in format 1."""
        return False

    def accuracy(
        self, learnt: ReviewModel, answers: Answers, given: np.ndarray, predictions: Any
    ) -> Estimate:
        """The share of the labelled rows whose prediction is not wrong."""
        kind, first = self.kind, learnt.first
        predicted = list(map(kind.parse, kind.cells(predictions, "predictions", len(given))))
        agrees, rows = np.zeros(len(given)), np.flatnonzero(first.labelled)
        agrees[rows] = [not kind.differs(predicted[row], kind.parse(given[row])) for row in rows]
        known = np.where(first.doubted, np.nan, agrees)
        for row, answer in answers.items():
            known[row] = not is_wrong(kind, predicted[row], answer)
        errors = expit(learnt.odds) if learnt.sampled else learnt.errors
        return learnt.share(agrees * (1 - errors), known)


@dataclass(frozen=True, kw_only=True)
class Scores:
    """A task's verdict on every label, out of sample."""

    model: LabelModel
    error_model: ErrorModel
    errors: np.ndarray  # the chance that each label is wrong
    flagged: np.ndarray
    reasons: np.ndarray  # object array
    conclusive: bool  # False if the inputs say too little
    features: Features  # the inputs' own, which may be empty
    predictions: Features  # what stands in for empty ones in telling similar rows
    strata: np.ndarray  # codes of rows that an outlier must also be far from
    warnings: list[str]
    evidence: Arrays = field(default_factory=dict)  # to be stored with the audit
    crowd: Crowd | None = None
    vote_reasons: Mapping[int, str] = field(default_factory=dict)  # these replace any others
