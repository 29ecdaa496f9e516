"""What the estimators share."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import is_first_rank
from labelsieve._utils.names import listing
from labelsieve._utils.paths import StrPath
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.api.datasets import make_dataset
from labelsieve.data import Dataset, Inputs, LabelKind, make_inputs
from labelsieve.data.labels import as_array, as_typed
from labelsieve.features import Featurizer
from labelsieve.methods.base import Method
from labelsieve.methods.plan import Plan
from labelsieve.tasks import find_task
from labelsieve.tasks.base import Trained
from labelsieve.tasks.classification.kind import Classes
from labelsieve.training import Recipe
from labelsieve.weak.job import Fit, Job
from labelsieve.weak.store import save_weak_model

FAMILY = "weak supervision"
OUR_RECIPE = (
    "The network, the optimiser and the length of training are labelsieve's, and follow the "
    "size of the data."
)


@dataclass(kw_only=True, eq=False, repr=False)
class WeakClassifier(ClassifierMixin, BaseEstimator):
    """The settings and methods of every estimator here. They take tables, texts and images.

    Where there are rows to spare, a tenth is held out, and the epoch is chosen by the method's
    unbiased estimate of the error on them.

    Args:
        options: Those of training, such as `learning_rate`, `batch_size` and `validation`.
        network: As in `RobustClassifier`.
        pretrained: As in `RobustClassifier`.
        frozen: As in `RobustClassifier`.
        epochs: As in `RobustClassifier`.
        image_size: As in `RobustClassifier`.
        random_state: As in `audit`.
        text_encoder: As in `audit`.
        image_encoder: As in `audit`.
        audio_encoder: As in `audit`.
        keep: As in `audit`.
        ignore: As in `audit`.
        exact_labels: As in `audit`.

    Attributes:
        classes_ (ndarray): The classes, in the order of `predict_proba`. Of a negative and a
            positive one, the positive is second.
        history_ (DataFrame): A line for each epoch.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> labelsieve.weak.Pconf(epochs=2).fit(X[:50], [0.9] * 50).save("model")
        >>> labelsieve.load("model").predict_proba(X).shape
        (150, 2)
    """

    name: ClassVar[str]  # in the catalogue, and in a stored model
    task: ClassVar[str] = "classification"  # of its predictions

    options: Mapping[str, Any] | None = None
    network: str | Callable[..., Any] | None = None
    pretrained: bool = False
    frozen: bool = False
    epochs: int | None = None
    image_size: int | None = None
    random_state: RandomState = 0
    text_encoder: str | Sequence[str] | None = None
    image_encoder: str | None = None
    audio_encoder: str | None = None
    keep: Iterable[Any] = ()
    ignore: Iterable[Any] = ()
    exact_labels: bool = False

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on weak labels.

        Args:
            X: Inputs of any kind that `audit` takes.
            y: A weak label for each row, as the estimator describes it.
            groups: Rows that share a value are held out together.

        Returns:
            The estimator itself.
        """
        return self.fit_dataset(self._read(X, y, groups))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest true class of each row of `X`."""
        inputs = self._inputs(X)
        return find_task(self.task).predict(self.trained_, inputs)

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row of `X`, a share of 1 for each class, in the order of `classes_`.

        Those of `ElkanNoto`, `UnbiasedPU` and `NonNegativePU` are scaled to be probabilities. The
        others are the softmax of the network's outputs, which under a sigmoid loss only ranks.
        """
        inputs = self._inputs(X)
        return find_task(self.task).outputs(self.trained_, inputs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on `X`. Here `y` holds true classes, not weak labels."""
        guesses, kind = self.predict_proba(X).argmax(axis=1), self.trained_.kind
        assert isinstance(kind, Classes)
        cells = kind.cells(y, "y", len(guesses))
        truths = np.fromiter(map(kind.code, cells), int)
        if (truths < 0).all() and len(names := dict.fromkeys(cells)) > 1:
            raise InputError(
                f"y has {listing(names)}, but the model's classes are {listing(kind.classes)}. "
                "Give the true classes by those names."
            )
        if len(kind.classes) == 2:  # the negatives may go by any name
            truths = truths == 1
        return float(np.average(truths == guesses, weights=sample_weight))

    def save(self, folder: StrPath) -> None:
        """Write the model to `folder` as JSON and arrays, for `labelsieve.load`."""
        check_is_fitted(self)
        if is_first_rank():
            settings, rows = self.get_params(deep=False), getattr(self, "unlabelled_", None)
            save_weak_model(folder, self.name, settings, self.trained_, self._learned, rows)

    def label_kind(self) -> LabelKind:
        """How `y` is read."""
        return Classes()

    def plan(self) -> Plan:
        """Check the settings, at no cost. Gives those of the network and its training."""
        if isinstance(self.options, Mapping):
            Recipe().updated(self.options)
        names = ("network", "pretrained", "frozen", "epochs", "image_size")
        return Plan.of(Method(), self.options, **{name: getattr(self, name) for name in names})

    def fit_dataset(self, dataset: Dataset) -> Self:
        """Fit to data that was read with `label_kind`."""
        featurizer = Featurizer(
            self.text_encoder, self.image_encoder, audio_encoder=self.audio_encoder
        )
        job = Job(self.name, self.plan(), dataset, featurizer, as_seed(self.random_state))
        fit = self._train(job)
        trained = Trained(Classes(fit.classes), dataset.schema, featurizer, fit.model, 0.0, None)
        if fit.chances is not None:
            rows = np.flatnonzero(np.isfinite(fit.chances))
            rows = rows[np.argsort(-fit.chances[rows], kind="stable")]
            columns = {"id": dataset.inputs.ids[rows], "probability": fit.chances[rows]}
            self.unlabelled_ = pd.DataFrame({"row": rows, **columns})
        return self.adopt(trained, fit.learned)

    def adopt(self, trained: Trained, learned: dict[str, Any]) -> Self:
        """Become a model that was trained or loaded. `learned` holds further attributes."""
        self.trained_, self.schema_, self._learned = trained, trained.schema, learned
        classes = trained.kind.classes
        self.classes_ = as_array(as_typed(classes) if self.schema_.text_labels else classes)
        self.history_ = pd.DataFrame(getattr(trained.model, "history", None))
        self.n_features_in_ = len(self.schema_.names) or self.schema_.readings[0].width
        self.__dict__.pop("feature_names_in_", None)
        if self.schema_.named:
            self.feature_names_in_ = np.array(self.schema_.names, dtype=object)
        self.__dict__.update({f"{name}_": value for name, value in learned.items()})
        return self

    def _train(self, job: Job) -> Fit:
        raise NotImplementedError

    def _read(self, X: Any, y: Any, groups: Any, trusted: Any = None) -> Dataset:
        self.plan()
        reading = {name: getattr(self, name) for name in ("keep", "ignore", "exact_labels")}
        kind = self.label_kind()
        dataset = make_dataset(X, y, kind=kind, groups=groups, trusted=trusted, **reading)
        for warning in dataset.warnings:
            warnings.warn(warning, stacklevel=3)
        return dataset

    def _inputs(self, X: Any) -> Inputs:
        check_is_fitted(self)
        return make_inputs(X, self.schema_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
