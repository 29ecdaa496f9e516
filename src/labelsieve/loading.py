"""Opening a stored model of either kind. It lies above `weak`, which `api` may not import."""

from collections.abc import Callable
from typing import Any

from labelsieve._utils.paths import StrPath
from labelsieve.api.model_store import WEAK_KIND, load_ready
from labelsieve.io.storage import kind_of
from labelsieve.tasks.base import Trained


def load(folder: StrPath, network: Callable[..., Any] | None = None) -> Any:
    """Load a model that `save` or `labelsieve train` wrote. Nothing from the folder is run.

    Args:
        folder: The model's folder.
        network: A network of your own must be given again, since code is never stored.

    Returns:
        A fitted `RobustClassifier` or `RobustRegressor`, or an estimator of `labelsieve.weak`.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> labelsieve.RobustClassifier().fit(X, y).save("model")
        >>> labelsieve.load("model").predict(X[:2]).tolist()
        [0, 0]
    """
    if kind_of(folder) != WEAK_KIND:
        from labelsieve.api.estimators import load_robust

        return load_robust(folder, network)
    from labelsieve import weak  # which loads torch
    from labelsieve.methods.catalogue import records_in
    from labelsieve.weak.store import load_weak_model

    return load_weak_model(folder, network, {r.name: r.method for r in records_in(weak)})


def load_trained(folder: StrPath) -> Trained:
    """Without the estimator around it, which would load scikit-learn."""
    return load(folder).trained_ if kind_of(folder) == WEAK_KIND else load_ready(folder)[1]
