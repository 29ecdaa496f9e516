"""Fitting and reading a user's scikit-learn estimator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from labelsieve._utils.errors import InputError, use_task

if TYPE_CHECKING:  # elsewhere it is imported where it is used, as `check` does without it
    from sklearn.utils import Tags


def checked_estimator(estimator: Any, wanted: str, seed: int) -> Any:
    """A clone, with a seed wherever it has none. `wanted` is "classifier" or "regressor"."""
    from sklearn.base import clone

    methods = ("fit", "predict", "get_params")
    if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in methods):
        raise InputError(
            f"estimator must be an instance of a scikit-learn {wanted}, or a pipeline that ends "
            f"in one; got {estimator!r}."
        )
    if (tags := tags_of(estimator)) and tags.estimator_type not in (None, wanted):
        other = {"regressor": "regression", "classifier": "classification"}.get(
            tags.estimator_type or ""
        )
        raise InputError(
            f"{type(estimator).__name__} is a {tags.estimator_type}, but these labels need a "
            f"{wanted}. Give one" + (f", or {use_task(other)}." if other else ".")
        )
    params = estimator.get_params()
    unset = [k for k in params if k.rpartition("__")[2] == "random_state" and params[k] is None]
    estimator = clone(estimator)
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator


def tags_of(estimator: Any) -> Tags | None:
    """Of the model inside any pipelines and searches."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils import get_tags

    while isinstance(estimator, Pipeline) or _is_search(estimator):
        estimator = estimator.estimator if _is_search(estimator) else estimator[-1]
    return get_tags(estimator) if hasattr(estimator, "__sklearn_tags__") else None


def weight_argument(estimator: Any) -> str:
    """The name under which its `fit` takes the rows' weights."""
    from sklearn import get_config
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if get_config()["enable_metadata_routing"]:
        return "sample_weight"
    if _is_search(estimator):
        return weight_argument(estimator.estimator)
    if isinstance(estimator, Pipeline):
        return f"{estimator.steps[-1][0]}__{weight_argument(estimator[-1])}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight. Leave it out, or choose another "
            "estimator."
        )
    return "sample_weight"


def fit_clone(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
    from sklearn.base import clone

    model = clone(estimator)
    arguments = {} if weights is None else {weight_argument(estimator): weights}
    try:
        model.fit(X, y, **arguments)
    except Exception as error:
        error.add_note(
            f"This came from fitting your {type(model).__name__} to {len(y):,} rows of X, as a "
            f"{type(X).__name__}. Check that it can be fitted to X by itself."
        )
        raise
    return model


def fit_classifier(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
    """Most classifiers refuse a single class, which is all that a fold may hold."""
    from sklearn.dummy import DummyClassifier

    if (y == y[0]).all():
        return DummyClassifier().fit(np.zeros(len(y)), y)
    return fit_clone(estimator, X, y, weights)


def class_probabilities(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Rows × `classes`. Without `predict_proba`, they are not calibrated."""
    if not hasattr(model, "classes_"):
        return (np.ravel(model.predict(X))[:, None] == classes).astype(float)
    if hasattr(model, "predict_proba"):
        return _placed(model.predict_proba(X), model.classes_, classes)
    if hasattr(model, "decision_function") and not _scores_pairs(model):
        scores = model.decision_function(X)
        scores = np.outer(scores, [0, 1]) if scores.ndim == 1 else scores
        return _placed(softmax(scores, axis=1), model.classes_, classes)
    return (np.ravel(model.predict(X))[:, None] == classes).astype(float)


def _placed(columns: np.ndarray, own: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The columns of the classes that a model met, among zeros for the others."""
    place = {label: k for k, label in enumerate(classes.tolist())}
    matrix = np.zeros((len(columns), len(classes)))
    matrix[:, [place[label] for label in np.asarray(own).tolist()]] = columns
    return matrix


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def _scores_pairs(model: Any) -> bool:
    params = model.get_params().items()
    return any(k.endswith("decision_function_shape") and v == "ovo" for k, v in params)
