"""Classes for a user's estimator: by their own names, which its `class_weight` may use."""

from typing import Any

import numpy as np

from labelsieve.data.labels import as_array
from labelsieve.learners.estimators import class_probabilities, fit_classifier
from labelsieve.tasks.classification.kind import Classes
from labelsieve.tasks.targets import Targets


class ClassTargets(Targets):
    measure = "accuracy"

    def __init__(self, kind: Classes) -> None:
        self.kind, self.names = kind, as_array(kind.classes)
        if all(isinstance(name, str) for name in kind.classes):
            return
        if self.names.dtype.kind not in "biuf" or (self.names % 1).any():  # it would refuse them
            self.names = np.arange(len(self.names))

    def encode(self, cells: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self.kind.code, cells), np.int64)

    def decode(self, targets: np.ndarray) -> np.ndarray:
        return as_array(self.kind.classes)[targets]

    def fit(self, estimator: Any, X: Any, targets: np.ndarray, weights: np.ndarray | None) -> Any:
        return fit_classifier(estimator, X, self.names[targets], weights)

    def predict(self, fitted: Any, X: Any) -> np.ndarray:
        codes = {name: code for code, name in enumerate(self.names.tolist())}
        return np.array([codes[name] for name in np.ravel(fitted.predict(X)).tolist()])

    def outputs(self, fitted: Any, X: Any) -> np.ndarray:
        return class_probabilities(fitted, X, self.names)

    def constant(self, targets: np.ndarray) -> Any:
        return np.bincount(targets).argmax()

    def losses(self, targets: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return (targets != predicted).astype(float)

    def score(self, mean_loss: float) -> float:
        return 1 - mean_loss
