"""The scikit-learn estimators."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from labelsieve._utils.paths import StrPath
from labelsieve._utils.seeds import RandomState
from labelsieve.api.base import RobustEstimator
from labelsieve.api.model_store import load_ready
from labelsieve.data import Inputs
from labelsieve.data.labels import as_array, as_typed
from labelsieve.data.torch_sets import unpacked
from labelsieve.tasks import DEFAULT_TASK, find_task
from labelsieve.tasks.base import Trained


class RobustClassifier(ClassifierMixin, RobustEstimator):
    """A scikit-learn classifier for tables, texts, images and sounds that allows for wrong labels.

    Args:
        method: "auto" trains on corrected labels, and keeps that model only if it beats "plain"
            training. Any other is a published method, by name or from `labelsieve.methods`.
        estimator: A scikit-learn classifier or pipeline. A clone of it is the final model, under
            "auto" or "plain". It is given `X` as it is, and cannot be saved.
        task: "classification", or another of `audit`'s, which has only "auto" and "plain".
        outcome: As in `audit`.
        effort: As in `audit`.
        options: A published method's own, and those of its training. A `transition` or `mask`
            follows the order of `classes_`, unless it names the classes.
        network: What such a method, or "auto", trains: a name, or a function that makes a torch
            module from `()`, `(classes)` or `(inputs, classes)`. A module itself is copied, and
            drawn afresh unless `pretrained`. By default an MLP on frozen features.
        pretrained: Start an image network or a text transformer from its published weights.
        frozen: Train only its last layer.
        epochs: The length of training. By default it follows the number of rows.
        image_size: The side at which a network reads images. By default their own, up to 64 on a
            CPU and 224 on a GPU.
        checkpoints: A folder. A fit that is killed resumes from there to the same model.
        random_state: As in `audit`.
        text_encoder: As in `audit`.
        image_encoder: As in `audit`.
        audio_encoder: As in `audit`.
        keep: As in `audit`.
        ignore: As in `audit`.
        exact_labels: As in `audit`.

    Attributes:
        classes_ (ndarray): The classes, in the order of `predict_proba`.
        estimator_: The fitted clone of `estimator`; for multilabel, it may be a list by class.
        classes_as_written_ (ndarray): The same as a CSV file spelled them, such as "1" for 1.
        warnings_ (list): What its own audit could not judge. It is not saved.
        noise_rate_ (float): The method's `noise_rate` if you gave one. Otherwise the audit's
            estimate, for a published method from at most 20,000 rows.
        comparison_: For "auto" and "plain": which training won; `verdict` says it in words.
            For classification, `plain`, `robust` and `baseline` (always the largest class) are
            accuracies, and `plain_brier` and `robust_brier` decide.
        history_ (DataFrame): For a published method, a line for each epoch.
        label_scores_ (ndarray): For a method that judges rows, each row's suspicion on its own
            scale; NaN if the row was held out or has no label. It is not saved.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_wine
        >>> X, truth = load_wine(return_X_y=True)
        >>> y = labelsieve.noise.corrupt(truth, "symmetric:0.2")
        >>> labelsieve.RobustClassifier().fit(X, y).score(X, truth) > 0.9
        True
    """

    def __init__(
        self,
        method: Any = "auto",
        *,
        estimator: Any = None,
        task: str = DEFAULT_TASK,
        outcome: bool = False,
        effort: str = "normal",
        options: Mapping[str, Any] | None = None,
        network: str | Callable[..., Any] | None = None,
        pretrained: bool = False,
        frozen: bool = False,
        epochs: int | None = None,
        image_size: int | None = None,
        checkpoints: StrPath | None = None,
        random_state: RandomState = 0,
        text_encoder: str | Sequence[str] | None = None,
        image_encoder: str | None = None,
        audio_encoder: str | None = None,
        keep: Iterable[Any] = (),
        ignore: Iterable[Any] = (),
        exact_labels: bool = False,
    ) -> None:
        self.method = method
        self.estimator = estimator
        self.task = task
        self.outcome = outcome
        self.effort = effort
        self.options = options
        self.network = network
        self.pretrained = pretrained
        self.frozen = frozen
        self.epochs = epochs
        self.image_size = image_size
        self.checkpoints = checkpoints
        self.random_state = random_state
        self.text_encoder = text_encoder
        self.image_encoder = image_encoder
        self.audio_encoder = audio_encoder
        self.keep = keep
        self.ignore = ignore
        self.exact_labels = exact_labels

    @available_if(lambda self: self.estimator is None or hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row of `X`, the probability of each true class, in the order of `classes_`."""
        if self._has_users_model():
            return self.trained_.model.outputs(unpacked(X)[0])
        return self.predict_proba_inputs(self._inputs(X))

    def predict_proba_inputs(self, inputs: Inputs) -> np.ndarray:
        return find_task(self.task).outputs(self.trained_, inputs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows whose whole label is predicted. `y` is read as in `fit`."""
        from sklearn.metrics import accuracy_score

        X, y = unpacked(X, y)
        predicted, task = self.predict(X), find_task(self.task)
        truths, guesses = (task.targets(self.trained_, labels) for labels in (y, predicted))
        return float(accuracy_score(truths, guesses, sample_weight=sample_weight))

    def _adopt(self, trained: Trained) -> Self:
        super()._adopt(trained)
        self.classes_as_written_ = as_array(classes := trained.kind.classes)
        self.classes_ = as_array(as_typed(classes) if trained.schema.text_labels else classes)
        if trained.comparison is None:
            self.history_ = pd.DataFrame(trained.model.history)
        if trained.label_scores is not None:
            self.label_scores_ = trained.label_scores
        return self


class RobustRegressor(RegressorMixin, RobustEstimator):
    """A scikit-learn regressor for tables, texts, images and sounds that allows for wrong values.

    Args:
        method: "auto" mends slips, placeholders and other likely errors, and keeps that model
            only if it beats "plain" training.
        estimator: As in `RobustClassifier`, but a regressor.
        tolerance: As in `audit`.
        effort: As in `audit`.
        random_state: As in `audit`.
        text_encoder: As in `audit`.
        image_encoder: As in `audit`.
        audio_encoder: As in `audit`.
        keep: As in `audit`.
        ignore: As in `audit`.

    Attributes:
        estimator_: The fitted clone of `estimator`.
        tolerance_ (float): The one that was given, or taken from the data.
        noise_rate_ (float): The estimated share of labels that are further off than that.
        comparison_: Which training won; `verdict` says it in words.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import make_regression
        >>> X, truth = make_regression(300, 5, noise=5, random_state=0)
        >>> y = truth.copy()
        >>> y[::20] = -9999
        >>> labelsieve.RobustRegressor().fit(X, y).score(X, truth) > 0.95
        True
    """

    task = "regression"

    def __init__(
        self,
        method: str = "auto",
        *,
        estimator: Any = None,
        tolerance: float | None = None,
        effort: str = "normal",
        random_state: RandomState = 0,
        text_encoder: str | Sequence[str] | None = None,
        image_encoder: str | None = None,
        audio_encoder: str | None = None,
        keep: Iterable[Any] = (),
        ignore: Iterable[Any] = (),
    ) -> None:
        self.method = method
        self.estimator = estimator
        self.tolerance = tolerance
        self.effort = effort
        self.random_state = random_state
        self.text_encoder = text_encoder
        self.image_encoder = image_encoder
        self.audio_encoder = audio_encoder
        self.keep = keep
        self.ignore = ignore

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        trusted: Any = None,
        *,
        splits: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """As `RobustClassifier.fit`. A frame that only wraps an array gives the array's model."""
        unnamed = isinstance(X, pd.DataFrame) and X.columns.equals(pd.RangeIndex(X.shape[1]))
        is_array = unnamed and all(dtype.kind in "iuf" for dtype in X.dtypes)
        X = X.to_numpy(float) if is_array and self.estimator is None else X
        return super().fit(X, y, groups, trusted, splits=splits, sample_weight=sample_weight)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R² of the predictions for `X`. `y` is read as in `fit`."""
        check_is_fitted(self)
        X, y = unpacked(X, y)
        return super().score(X, find_task(self.task).targets(self.trained_, y), sample_weight)

    def _adopt(self, trained: Trained) -> Self:
        self.tolerance_ = trained.kind.form()["tolerance"]
        return super()._adopt(trained)


def estimator_for(task: str, **settings: Any) -> RobustEstimator:
    """The estimator of this task. A setting that it lacks must be at its default."""
    found = find_task(task)
    estimator = {"classifier": RobustClassifier, "regressor": RobustRegressor}[
        found.estimator_type
    ]()
    own = estimator.get_params().keys()
    found.taking(**{k: v for k, v in settings.items() if k not in {*own, "checkpoints"}})
    return estimator.set_params(**{k: v for k, v in {**settings, "task": task}.items() if k in own})


def load_robust(folder: StrPath, network: Callable[..., Any] | None = None) -> Any:
    settings, trained = load_ready(folder, network)
    return estimator_for(**settings | {"task": trained.kind.task})._adopt(trained)
