"""A task's labels as a scikit-learn estimator takes and predicts them."""

from typing import Any, Protocol

import numpy as np


class Targets(Protocol):
    measure: str  # of `losses`, once `score` has summed them up

    def encode(self, cells: np.ndarray) -> np.ndarray:
        """With a line for each cell. None of them is missing."""

    def decode(self, targets: np.ndarray) -> np.ndarray:
        """In the shape of the labels that were given."""

    def screened(self, targets: np.ndarray, outputs: np.ndarray | None) -> np.ndarray:
        """Without errors that would spoil a whole model, as far as a first one's `outputs` show."""
        return targets

    def fit(self, estimator: Any, X: Any, targets: np.ndarray, weights: np.ndarray | None) -> Any:
        """A clone of it."""

    def predict(self, fitted: Any, X: Any) -> np.ndarray: ...

    def outputs(self, fitted: Any, X: Any) -> np.ndarray:
        """What the task takes as `pred_probs`."""

    def constant(self, targets: np.ndarray) -> Any:
        """The best guess that ignores the inputs."""

    def losses(self, targets: np.ndarray, predicted: np.ndarray) -> np.ndarray: ...

    def score(self, mean_loss: float) -> float: ...
