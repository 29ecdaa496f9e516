"""What the scikit-learn estimators share."""

import warnings
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import is_first_rank
from labelsieve._utils.paths import StrPath
from labelsieve.api.datasets import make_dataset
from labelsieve.api.holding_out import training_audit, training_values
from labelsieve.api.model_store import save_model
from labelsieve.data import Dataset, Inputs, make_inputs
from labelsieve.data.raw import take_rows
from labelsieve.data.torch_sets import unpacked
from labelsieve.data.weights import with_copies_as_weights, with_weights
from labelsieve.tasks import find_task
from labelsieve.tasks.base import Settings, Trained
from labelsieve.tasks.estimator_run import EstimatorRun, UserModel
from labelsieve.tasks.references import with_reference

_SOMETIMES_FITTED = ("feature_names_in_", "comparison_", "history_", "label_scores_", "estimator_")


class RobustEstimator(BaseEstimator):
    task: str
    estimator: Any

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        trusted: Any = None,
        annotations: Any = None,
        *,
        confidences: Any = None,
        splits: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Audit the labels, and train a model that allows for the wrong ones.

        Args:
            X: Inputs of any kind that `audit` takes.
            y: A label for each row. It may be None where it may for `audit`.
            groups: Rows that share a value never vouch for each other.
            trusted: True where the label is known to be right.
            annotations: Votes (row, annotator, label); every method then trains on the consensus.
            confidences: Each label's chance of being right, for methods that need it.
            splits: As in `audit`. Test rows are left out before anything is learnt.
            sample_weight: How much each row counts in training. A row of weight 0 is neither
                judged nor trained on.

        Returns:
            The estimator itself.
        """
        plan = self.plan(confidences)
        task = find_task(self.task).taking(sample_weight=sample_weight)
        X, y = unpacked(X, y)
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        reading = {name: getattr(self, name) for name in ("task", "keep", "ignore")}
        dataset = make_dataset(
            X,
            y,
            groups=groups,
            trusted=trusted,
            annotations=annotations,
            splits=splits,
            exact_labels=getattr(self, "exact_labels", False),
            **reading,
        )
        for warning in dataset.warnings:
            warnings.warn(warning, stacklevel=2)
        if sample_weight is not None:
            dataset = with_weights(dataset, sample_weight)
        if self.estimator is not None:
            X = take_rows(X, ~dataset.splits.test_rows) if dataset.splits else X
            run = EstimatorRun(X, dataset.for_training(), self._settings(confidences))
            return self._adopt(run.train())
        if plan is None and annotations is None and "sample_weight" in task.takes:
            dataset = with_copies_as_weights(dataset.for_training())
        return self.fit_dataset(dataset, confidences=confidences)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest true label of each row of `X`, in the shape of those in `fit`."""
        if self._has_users_model():
            return self.trained_.model.predict(unpacked(X)[0])
        inputs = self._inputs(X)
        return find_task(self.task).predict(self.trained_, inputs)

    def save(self, folder: StrPath) -> None:
        """Write the model to `folder` as JSON and arrays, for `load`; under torchrun, on rank 0."""
        if self._has_users_model():
            raise InputError(
                f"Your {type(self.estimator).__name__} cannot be saved, as labelsieve stores no "
                "code or pickles. Store this model, or its estimator_, as you store your others."
            )
        trained, settings = self.trained_, self.get_params(deep=False)
        if not is_first_rank():
            if trained.comparison:  # which each rank fits alone
                warnings.warn(f"Only rank 0 saves; this one left {folder} alone.", stacklevel=2)
            return
        settings = {k: v for k, v in settings.items() if k != "checkpoints" and not callable(v)}
        if trained.comparison is None:
            model = trained.model
            settings |= {"method": model.method, "options": model.options, "epochs": None}
        save_model(folder, settings, trained)

    def plan(self, confidences: Any = None) -> Any:
        """Check the settings, at no cost. Gives the plan of a published method, or None."""
        task = find_task(self.task)
        task.check_trains()
        if task.estimator_type != self.__sklearn_tags__().estimator_type:
            raise InputError(f"For {self.task}, use Robust{task.estimator_type.capitalize()}.")
        return task.check(self._settings(confidences))

    def fit_dataset(self, dataset: Dataset, audit: Any = None, confidences: Any = None) -> Self:
        """Fit to data that is already read. An `audit` of the same rows is used, not repeated.

        Its reviews replace the labels, as trusted rows; dropped and test rows are not trained on.
        """
        self.plan(confidences)
        if self.estimator is not None:
            raise InputError("Your estimator needs X as you have it. Call fit(X, y).")
        record = getattr(audit, "record", audit)
        if record is not None and not record.has(dataset.labels):
            raise InputError(
                "The audit was made from other rows or labels. Audit this data, or train without "
                "one."
            )
        settings = self._settings(training_values(dataset, confidences, "confidences"))
        if (training := dataset.for_training()) is not dataset:
            record = training_audit(dataset, training, record, settings)
        trained = find_task(self.task).train(training, record, settings)
        if trained.label_scores is not None:
            scores = np.full(len(dataset), np.nan, trained.label_scores.dtype)
            scores[dataset.training_rows] = trained.label_scores
            trained = replace(trained, label_scores=scores)
        return self._adopt(with_reference(trained, training, settings.seed))

    def _settings(self, confidences: Any) -> Settings:
        names = {field.name for field in fields(Settings)} & vars(self).keys()
        return Settings(confidences=confidences, **{name: getattr(self, name) for name in names})

    def _has_users_model(self) -> bool:
        check_is_fitted(self)
        return isinstance(self.trained_.model, UserModel)

    def _inputs(self, X: Any) -> Inputs:
        check_is_fitted(self)
        return make_inputs(self.trained_.kind.inputs(unpacked(X)[0]), self.schema_)

    def _adopt(self, trained: Trained) -> Self:
        self.trained_, self.schema_ = trained, trained.schema
        self.noise_rate_, self.warnings_ = trained.noise_rate, trained.warnings
        for name in _SOMETIMES_FITTED:
            self.__dict__.pop(name, None)
        if isinstance(trained.model, UserModel):
            self.estimator_ = trained.model.fitted
        if trained.comparison:
            self.comparison_ = trained.comparison
        self.n_features_in_ = len(self.schema_.names) or self.schema_.readings[0].width
        if self.schema_.named:
            self.feature_names_in_ = np.array(self.schema_.names, dtype=object)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags
