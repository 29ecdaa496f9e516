"""Sets of classes for a user's estimator: a 0/1 matrix, or a clone for each class."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from labelsieve.learners.estimators import (
    class_probabilities,
    fit_classifier,
    fit_clone,
    tags_of,
)
from labelsieve.tasks.multilabel.kind import ClassSets
from labelsieve.tasks.targets import Targets

_MARKS = np.array([0, 1])


class MarkTargets(Targets):
    measure = "share of right marks"

    def __init__(self, kind: ClassSets) -> None:
        self.kind = kind

    def encode(self, cells: np.ndarray) -> np.ndarray:
        return self.kind.marks(cells).astype(int)

    def decode(self, targets: np.ndarray) -> np.ndarray:
        if self.kind.shape in ("matrix", "columns"):
            return targets
        return np.fromiter(map(self.kind.shaped, self.kind.labels(targets)), object)

    def fit(self, estimator: Any, X: Any, targets: np.ndarray, weights: np.ndarray | None) -> Any:
        tags = tags_of(estimator)
        if tags is None or not (
            tags.target_tags.multi_output
            or (tags.classifier_tags and tags.classifier_tags.multi_label)
        ):
            return [fit_classifier(estimator, X, column, weights) for column in targets.T]
        # Some refuse a class that no row has. One made-up mark costs less than the whole fold.
        targets, constant = targets.copy(), np.flatnonzero(np.ptp(targets, axis=0) == 0)
        targets[constant % len(targets), constant] ^= 1
        return fit_clone(estimator, X, targets, weights)

    def predict(self, fitted: Any, X: Any) -> np.ndarray:
        if isinstance(fitted, list):
            return np.column_stack([one.predict(X) for one in fitted]).astype(int)
        marks = fitted.predict(X)
        return (marks.toarray() if sparse.issparse(marks) else marks).astype(int)

    def outputs(self, fitted: Any, X: Any) -> np.ndarray:
        if isinstance(fitted, list):
            return np.column_stack([class_probabilities(one, X, _MARKS)[:, 1] for one in fitted])
        if not hasattr(fitted, "predict_proba"):
            scored = hasattr(fitted, "decision_function")
            return expit(fitted.decision_function(X)) if scored else self.predict(fitted, X) * 1.0
        if isinstance(probabilities := fitted.predict_proba(X), list):
            return np.column_stack([one[:, 1] for one in probabilities])
        return probabilities

    def constant(self, targets: np.ndarray) -> Any:
        return targets.mean(axis=0) > 0.5

    def losses(self, targets: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return (targets != predicted).mean(axis=1)

    def score(self, mean_loss: float) -> float:
        return 1 - mean_loss
