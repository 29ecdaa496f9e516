"""The usual way through a task: features, then scores, then a model that builds on the audit."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve.data import Dataset
from labelsieve.estimation.flags import choose_flags
from labelsieve.estimation.rates import ErrorModel
from labelsieve.features import Features, Featurizer
from labelsieve.results.label_model import LabelModel, Scores
from labelsieve.results.reasons import unflagged_reasons
from labelsieve.results.record import Record
from labelsieve.results.recording import make_record
from labelsieve.tasks.base import Settings, Task, Trained

CANNOT_TELL = (
    "The audit cannot tell which labels are wrong: the inputs barely predict them. "
    "Add inputs that say more about them, or more rows."
)
NEW_CLASS = "Not judged: the label has a class that the model has never seen."


@dataclass(frozen=True)
class HeldOut:
    """Plain and robust training, on rows that they did not train on."""

    winner: str  # "robust" or "plain"
    plain: float
    robust: float
    baseline: float  # of the best guess that ignores the inputs
    measure: str
    basis: str  # what stood in for the true labels

    @property
    def verdict(self) -> str:
        kept = "Plain training is kept, as robust training is not clearly better"
        return (
            f"{'Robust training won' if self.winner == 'robust' else kept}. "
            f"On {self.basis}, the {self.measure} "
            f"is {self.robust:.3g} robust, {self.plain:.3g} plain, and {self.baseline:.3g} for a "
            "constant guess."
        )


class Found(Protocol):
    @property
    def error_model(self) -> ErrorModel: ...

    @property
    def disputed(self) -> np.ndarray: ...  # the rows that may be flagged

    @property
    def conclusive(self) -> bool: ...


class CommonTask(Task):
    @abstractmethod
    def judge(self, dataset: Dataset, features: Features, settings: Settings) -> Scores:
        """`features` are empty if the user brought predictions."""

    @abstractmethod
    def fit(
        self, dataset: Dataset, features: Features, record: Record, settings: Settings
    ) -> tuple[Any, HeldOut]:
        """The model, from the labels as the audit and its reviews leave them."""

    def score(self, dataset: Dataset, settings: Settings) -> Scores:
        if settings.pred_probs is not None:
            return self.judge(dataset, Features(len(dataset)), settings)
        return self.judge(dataset, _features(dataset, settings.featurizer()), settings)

    def train(self, dataset: Dataset, record: Record | None, settings: Settings) -> Trained:
        features, warnings = _features(dataset, featurizer := settings.featurizer()), []
        if record is None:
            scores = self.judge(dataset, features, settings)
            record, warnings = make_record(dataset, scores, settings.seed), scores.warnings
        model, comparison = self.fit(dataset, features, record, settings)
        fitted = featurizer, model, record.noise_rate, comparison, warnings
        return Trained(record.kind, dataset.schema, *fitted, features=features)


class AuditOnlyTask(Task):
    """One whose models are left to the user."""

    trains = False

    def train(self, *_: Any, **__: Any) -> Any:
        self.check_trains()

    predict = outputs = predictions = read_batch = batch_judge = stored_types = train


def scores_of(
    model: LabelModel, found: Found, features: Features, predictions: Features, warnings: list[str]
) -> Scores:
    """The reasons of flagged rows are left to the task."""
    error_model, errors = found.error_model, found.error_model.probabilities()
    flagged = choose_flags(errors, found.disputed, error_model.noisy)
    conclusive = found.conclusive or bool(flagged.any())
    reasons = unflagged_reasons(errors)
    if not conclusive:
        reasons[:] = "Not judged: the inputs say too little about the labels."
    return Scores(
        model=model,
        error_model=error_model if conclusive or error_model.blind else error_model.widened(),
        errors=errors * conclusive,
        flagged=flagged,
        reasons=reasons,
        conclusive=conclusive,
        features=features,
        predictions=predictions,
        strata=np.zeros(len(errors), np.int64),
        warnings=warnings + [CANNOT_TELL] * (not conclusive),
    )


def _features(dataset: Dataset, featurizer: Featurizer) -> Features:
    if not dataset.inputs.columns:
        raise InputError("There is nothing to learn from. Give inputs (X), or bring pred_probs.")
    return featurizer.fit_transform(dataset.inputs)
