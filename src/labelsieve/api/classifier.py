"""The scikit-learn classifier."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from labelsieve._utils.effort import find_effort
from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import is_first_rank
from labelsieve._utils.paths import StrPath, as_path
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.api.auditing import audit_dataset, limits
from labelsieve.api.model_store import Trained, class_array, load_model, save_model
from labelsieve.data import MISSING, Dataset, Inputs, make_dataset, make_inputs
from labelsieve.data.frames import as_pandas
from labelsieve.data.labels import as_typed
from labelsieve.estimation.flags import true_class_chances
from labelsieve.features import Featurizer
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities
from labelsieve.results.record import AuditResult
from labelsieve.results.reviewing import class_codes, reviewed_dataset
from labelsieve.tasks.classification import training as auto
from labelsieve.tasks.classification.choice import check_outcome, plan_for
from labelsieve.tasks.classification.consensus import relabel
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation
from labelsieve.tasks.classification.transitions import as_matrix

if TYPE_CHECKING:
    from labelsieve.methods import Method
    from labelsieve.methods.plan import Plan

OWN_METHODS = ("auto", "plain")
_SOMETIMES_FITTED = ("feature_names_in_", "comparison_", "history_", "label_scores_")


class RobustClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for tables, texts and images that allows for wrong labels.

    `method="auto"` estimates the noise, trains on corrected labels, and keeps that model only if
    it beats plain training; `comparison_` says which won. `noise_rate_` is the estimated share of
    wrong labels. `effort` is fast, normal or thorough. `keep` and `ignore` force columns in or out.
    With `outcome`, the labels record what happened, and only all but impossible ones are corrected.

    Any other `method` is a published one, by name or as an object from `labelsieve.methods`. It
    trains `network`: by default an MLP on frozen features. `options` are the method's own and the
    training recipe's. `history_` has a line for each epoch, and `label_scores_` the suspicion of
    each row, if the method judges rows. A fit that is killed resumes from `checkpoints`, a folder.
    """

    def __init__(
        self,
        method: str | Method = "auto",
        *,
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
        keep: Iterable[Any] = (),
        ignore: Iterable[Any] = (),
        exact_labels: bool = False,
    ) -> None:
        self.method = method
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
        self.keep = keep
        self.ignore = ignore
        self.exact_labels = exact_labels

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        trusted: Any = None,
        annotations: Any = None,
        *,
        confidences: Any = None,
    ) -> Self:
        """With `annotations` (row, annotator, label), every method trains on the consensus.

        `confidences`, each label's chance of being right, are for methods that need them.
        """
        self.plan(confidences)
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        dataset = make_dataset(
            X,
            y,
            groups=groups,
            trusted=trusted,
            annotations=annotations,
            keep=self.keep,
            ignore=self.ignore,
            exact_labels=self.exact_labels,
        )
        for warning in dataset.warnings:
            warnings.warn(warning, stacklevel=2)
        return self.fit_dataset(dataset, confidences=confidences)

    def plan(self, confidences: Any = None) -> Plan | None:
        """Check the settings, at no cost. None for labelsieve's own methods."""
        names = ("options", "network", "pretrained", "frozen", "epochs", "image_size")
        settings = {name: getattr(self, name) for name in names}
        plan = plan_for(self.method, OWN_METHODS, confidences, self.effort, **settings)
        check_outcome(self.outcome, plan)
        return plan

    def fit_dataset(
        self, dataset: Dataset, audit: AuditResult | None = None, confidences: Any = None
    ) -> Self:
        """Fit to data that is already read. An `audit` of the same rows is used, not repeated.

        Its reviews replace the labels, as trusted rows; dropped rows are not trained on.
        """
        plan = self.plan(confidences)
        self.warnings_: list[str] = []  # what its own audit could not judge
        if dataset.votes is not None and audit is None:
            audit = self._audit_votes(dataset, plan)
        if audit is not None:
            _check_same_labels(audit, dataset)
            if dataset.votes is not None and audit.crowd is None:
                raise InputError(
                    "The audit was made without annotations. Audit with them, or train without it."
                )
            given = reviewed_dataset(dataset, audit)
            dataset = _on_consensus(given, audit)
        if plan:
            return self._fit_named(plan, dataset, audit, confidences)
        effort = find_effort(self.effort)
        featurizer = Featurizer(self.text_encoder, self.image_encoder, effort)
        features = featurizer.fit_transform(dataset.inputs)
        cv = CrossValidation.of(dataset, features, as_seed(self.random_state), effort)
        codes = dataset.labels.codes
        if audit is None:
            findings = cv.findings(outcome=self.outcome)
            chances, clustered = findings.chances, findings.clustered
            least_noise = findings.noise_rate(codes >= 0).low
            self.warnings_ = limits(dataset, findings)
        else:
            chances, clustered = _chances_from(audit, given), bool(audit.evidence["sharp"])
            least_noise = (audit.noise_rate_interval or [audit.noise_rate])[0]
        labelled = np.flatnonzero(codes >= 0)
        noise_rate = float(1 - chances[labelled, codes[labelled]].mean(dtype=float))
        noise_rate = audit.noise_rate if audit and (audit.reviews or audit.crowd) else noise_rate
        model, comparison = auto.train(cv, chances, clustered, self.method == "auto", least_noise)
        classes = dataset.labels.classes
        return self._adopt(
            Trained(classes, dataset.schema, featurizer, model, noise_rate, comparison)
        )

    def _audit_votes(self, dataset: Dataset, plan: Plan | None) -> AuditResult:
        image_encoder = self.image_encoder
        if plan and image_encoder is None:
            from labelsieve.tasks.classification.by_method import encoder_at_hand, reads_pixels

            image_encoder = encoder_at_hand(plan) if reads_pixels(plan, dataset.inputs) else None
        return audit_dataset(
            dataset,
            random_state=self.random_state,
            text_encoder=self.text_encoder,
            image_encoder=image_encoder,
            outcome=self.outcome,
            effort=self.effort,
        )

    def _fit_named(
        self, plan: Plan, dataset: Dataset, audit: AuditResult | None, confidences: Any
    ) -> Self:
        from labelsieve.tasks.classification.by_method import train_method
        from labelsieve.tasks.classification.network_model import NetworkModel
        from labelsieve.training.ranks import from_first, together

        featurizer = Featurizer(self.text_encoder, self.image_encoder)
        with together():
            training = train_method(
                plan,
                dataset,
                featurizer,
                from_first(as_seed(self.random_state)),
                confidences=confidences,
                noise_rate=None if audit is None else _rate_left(audit, dataset),
                checkpoints=None if self.checkpoints is None else as_path(self.checkpoints),
            )
        classes = dataset.labels.classes
        model = NetworkModel.of(training, len(classes))
        estimated = getattr(plan.method, "noise_rate", None) is None
        noise_rate = audit.noise_rate if audit and estimated else training.noise_rate
        self._adopt(Trained(classes, dataset.schema, featurizer, model, noise_rate, None))
        if training.outcome.suspicion is not None:
            self.label_scores_ = training.by_row(training.outcome.suspicion, np.nan)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each true class, in the order of `classes_`."""
        check_is_fitted(self)
        return self.predict_proba_inputs(make_inputs(X, self.schema_))

    def predict_proba_inputs(self, inputs: Inputs) -> np.ndarray:
        model, featurizer = self._trained.model, self._trained.featurizer
        if isinstance(model, auto.StackedModel):
            return model.probabilities(featurizer.transform(inputs))
        return model.probabilities_of(inputs, featurizer)

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        model, inputs = self._trained.model, make_inputs(X, self.schema_)
        if isinstance(model, auto.StackedModel):
            return self.classes_[model.likeliest(self._trained.featurizer.transform(inputs))]
        return self.classes_[self.predict_proba_inputs(inputs).argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. A `ClassLabel` column is read by its names, as in `fit`."""
        return super().score(X, as_pandas(y), sample_weight)

    def save(self, folder: StrPath) -> None:
        """Write the model as JSON and arrays, for `labelsieve.load`; under torchrun, on rank 0."""
        check_is_fitted(self)
        if not is_first_rank():
            if isinstance(self._trained.model, auto.StackedModel):  # which each rank fits alone
                warnings.warn(f"Only rank 0 saves; this one left {folder} alone.", stacklevel=2)
            return
        settings, model = self.get_params(deep=False) | {"checkpoints": None}, self._trained.model
        settings["network"] = None if callable(self.network) else self.network
        if not isinstance(model, auto.StackedModel):
            settings |= {"method": model.method, "options": model.options, "epochs": None}
        save_model(folder, _storable(settings), self._trained)

    def _adopt(self, trained: Trained) -> Self:
        self._trained = trained
        self.schema_ = schema = trained.schema
        self.classes_as_written_ = class_array(classes := trained.classes)
        self.classes_ = class_array(as_typed(classes) if schema.text_labels else classes)
        self.noise_rate_ = trained.noise_rate
        for name in _SOMETIMES_FITTED:
            self.__dict__.pop(name, None)
        if isinstance(trained.model, auto.StackedModel):
            assert trained.comparison is not None
            self.comparison_ = trained.comparison
        else:
            self.history_ = pd.DataFrame(trained.model.history)
        self.n_features_in_ = len(schema.names) or schema.readings[0].width
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def load(folder: StrPath, network: Callable[..., Any] | None = None) -> RobustClassifier:
    """A model saved by `RobustClassifier.save` or `labelsieve train`.

    Code is never stored, so a `network` of your own must be given again.
    """
    settings, trained = load_model(folder)
    model = trained.model
    if network is not None:
        if isinstance(model, auto.StackedModel) or not model.custom:
            raise InputError(f"The model in {folder} has no network of yours. Remove network.")
        settings["network"] = network
    if not isinstance(model, auto.StackedModel):
        model.restored(network)
    return RobustClassifier(**settings)._adopt(trained)


def _check_same_labels(audit: AuditResult, dataset: Dataset) -> None:
    labels = dataset.labels
    if audit.classes != labels.classes or not np.array_equal(audit.codes, labels.codes):
        raise InputError(
            "The audit was made from other rows or labels. Audit this data, or train without one."
        )


def _on_consensus(dataset: Dataset, audit: AuditResult) -> Dataset:
    if audit.crowd is None:
        return dataset
    suggested = np.array(class_codes(audit, audit.rows["suggested"]))
    return relabel(dataset, (audit.crowd.row_votes > 0) & ~audit.trusted, suggested)


def _rate_left(audit: AuditResult, reviewed: Dataset) -> float:
    """The noise rate of the labels that are trained on."""
    if audit.crowd:
        voted, errors = audit.crowd.row_votes > 0, audit.rows["error_probability"].to_numpy()
        errors = np.where(voted, 1 - audit.crowd.confidence, errors) * ~audit.trusted
        return float(errors[reviewed.labels.codes >= 0].mean())
    if not audit.reviews:
        return audit.noise_rate
    return audit.errors_remaining / int((reviewed.labels.codes >= 0).sum())


def _chances_from(audit: AuditResult, dataset: Dataset) -> ByClass:
    errors = np.where(dataset.trusted, 0, audit.rows["error_probability"].to_numpy())
    transition = as_matrix(audit.transition)
    codes, width = dataset.labels.codes, len(dataset.labels.classes)
    new = codes >= len(audit.classes)  # of a class that only reviews know
    known = np.where(new, MISSING, codes)
    chances = true_class_chances(audit.probabilities, transition, known, errors)
    if not new.any():
        return chances
    if isinstance(chances, TopProbabilities):
        return replace(chances, width=width).settled(np.flatnonzero(new), codes[new])
    chances = np.pad(chances, [(0, 0), (0, len(audit.new_classes))])
    chances[new] = codes[new, None] == np.arange(width)
    return chances


def _storable(setting: Any) -> Any:
    """A constructor argument for JSON. Generators and code are not kept."""
    if isinstance(setting, str | os.PathLike):
        return os.fspath(setting)
    if isinstance(setting, Mapping):
        return {key: _storable(value) for key, value in setting.items()}
    if isinstance(setting, Iterable):
        return [_storable(item) for item in setting]
    if isinstance(setting, np.generic):
        return setting.item()
    return setting if isinstance(setting, int | float) else None
