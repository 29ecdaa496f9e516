"""What a task hands over when it has judged the labels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from labelsieve.data import LabelKind
from labelsieve.estimation.comparing import Outcomes
from labelsieve.estimation.crowd import Crowd
from labelsieve.estimation.estimates import MIN_SAMPLE
from labelsieve.estimation.ranking import recalibrate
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

    def suggest_again(self, rows: np.ndarray, first: Self, cells: Mapping[int, Any]) -> list[Any]:
        """As `suggest`. Where that is slow, it may reuse the `cells` that `first` suggested."""
        return self.suggest(rows)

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
        predicted = self.parsed(predictions, len(given))
        found = self.outcomes(learnt, answers, given, predicted, learnt.sample.rows)
        return learnt.share(found.expected, found.known)

    def parsed(self, predictions: Any, count: int) -> np.ndarray:
        cells = self.kind.cells(predictions, "predictions", count)
        return np.fromiter(map(self.kind.parse, cells), object)

    def outcomes(
        self,
        learnt: ReviewModel,
        answers: Answers,
        given: np.ndarray,
        predicted: np.ndarray,
        sampled: np.ndarray,
    ) -> Outcomes:
        """Whether the `predicted` labels are right; None never is. `sampled` rows are random."""
        kind, first = self.kind, learnt.first
        present = np.fromiter((label is not None for label in predicted), bool)
        agrees, rows = np.zeros(len(given), bool), np.flatnonzero(first.labelled & present)
        agrees[rows] = [not kind.differs(predicted[row], kind.parse(given[row])) for row in rows]
        known = np.where(first.doubted, np.nan, agrees)
        for row, answer in answers.items():
            known[row] = present[row] and not is_wrong(kind, predicted[row], answer)
        measured = len(sampled) >= MIN_SAMPLE  # then no row's chance may have seen its own answer
        errors = expit(learnt.odds) if measured else learnt.errors
        right = self.chances_right(predicted, agrees, errors, present & first.doubted)
        if measured:
            # The model may know what the audit does not, above all where it disputes a label.
            marks = np.column_stack([agrees, ~agrees])
            right = recalibrate(right.astype(float), marks, sampled, known[sampled] > 0)
        return Outcomes(agrees.astype(float), right * present, known)

    def chances_right(
        self, predicted: np.ndarray, agrees: np.ndarray, errors: np.ndarray, wanted: np.ndarray
    ) -> np.ndarray:
        """Of the `wanted` rows' predictions, where a wrong label should be the suggested one."""
        right, rows = agrees * (1 - errors), np.flatnonzero(wanted & ~agrees)
        fits = (
            not self.kind.differs(*pair)
            for pair in zip(predicted[rows], self.suggest(rows), strict=True)
        )
        right[rows] = errors[rows] * np.fromiter(fits, bool)
        return right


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
