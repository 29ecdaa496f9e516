"""Numbers for a user's estimator."""

from typing import Any

import numpy as np

from labelsieve.learners.estimators import fit_clone
from labelsieve.tasks.regression.kind import Numbers
from labelsieve.tasks.regression.values import Warp, spikes, typical_gap
from labelsieve.tasks.targets import Targets

_FENCE, _GROSS = 4.0, 6.0  # in typical gaps from the median; in median residuals


class ValueTargets(Targets):
    measure = "RMSE"

    def __init__(self, kind: Numbers) -> None:
        self.kind = kind

    def encode(self, cells: np.ndarray) -> np.ndarray:
        return cells.astype(float)

    def decode(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def fit(self, estimator: Any, X: Any, targets: np.ndarray, weights: np.ndarray | None) -> Any:
        return fit_clone(estimator, X, targets, weights)

    def screened(self, targets: np.ndarray, outputs: np.ndarray | None) -> np.ndarray:
        unknown = np.isin(targets, [value for value, apart in spikes(targets).items() if apart])
        warp = Warp.of(targets[~unknown])
        warped, middle = warp(targets), np.median(targets[~unknown])
        gap = typical_gap(warped[~unknown])
        if outputs is None:
            wild = unknown | (np.abs(warped - warp(middle)) > _FENCE * gap)
            ends = targets[~wild].min(initial=middle), targets[~wild].max(initial=middle)
            return np.where(unknown, middle, targets.clip(*ends))
        residuals = np.abs(warped - warp(outputs))
        gross = unknown | (residuals > max(_GROSS * np.median(residuals), gap / 2))
        return np.where(gross, outputs, targets)

    def predict(self, fitted: Any, X: Any) -> np.ndarray:
        return np.ravel(fitted.predict(X))

    outputs = predict

    def constant(self, targets: np.ndarray) -> Any:
        return targets.mean()

    def losses(self, targets: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return (targets - predicted) ** 2

    def score(self, mean_loss: float) -> float:
        return mean_loss**0.5
