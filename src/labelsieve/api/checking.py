"""Checking a new batch against a trained model."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.paths import StrPath
from labelsieve._utils.seeds import RandomState
from labelsieve.api.batches import make_batch
from labelsieve.api.model_store import load_model
from labelsieve.api.result import AuditResult
from labelsieve.data import Dataset
from labelsieve.data.torch_sets import unpacked
from labelsieve.estimation.drift import FEWEST_ROWS, INPUTS, LABELS
from labelsieve.results.record import Record, json_label
from labelsieve.results.recording import make_record
from labelsieve.tasks import find_task
from labelsieve.tasks.base import Settings, Trained

NO_REFERENCE = (
    "Only the labels were checked. Drift and unfamiliar rows need retraining: this model keeps no "
    f"summary of its training rows, as it is from an earlier version or saw under {FEWEST_ROWS} "
    "different rows."
)


def check(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Any = None,
    trusted: Any = None,
    random_state: RandomState = 0,
) -> AuditResult:
    """Judge a new batch by a trained model, and test whether it differs from the training rows.

    Args:
        model: A fitted `RobustClassifier` or `RobustRegressor`, or the folder of one.
        X: The new rows, in the form of those in training.
        y: Their labels, of which any may be missing. By default X's column with the name of the
            training labels, if there is one.
        groups: Rows that share a value count as fewer independent rows in the tests of drift.
        trusted: As in `audit`.
        random_state: As in `audit`.

    Returns:
        An audit with `drift`, `drift_findings` and `new_classes`, whose `outliers` are the rows
            unlike any in training.

    Raises:
        InputError: For input that you can mend. The message says how.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> model = labelsieve.RobustClassifier().fit(X[y < 2], y[y < 2])
        >>> result = labelsieve.check(model, X[::3], y[::3])
        >>> result.drift, result.new_classes
        (True, (2,))
    """
    trained, outcome = _fitted(model) if hasattr(model, "fit") else opened(model)
    batch = make_batch(*unpacked(X, y), trained, groups, trusted)
    settings = Settings(random_state=random_state, outcome=outcome)
    return AuditResult(check_record(trained, batch, settings))


def opened(folder: StrPath) -> tuple[Trained, bool]:
    """And whether its labels are outcomes. Unlike `load`, this needs no scikit-learn."""
    settings, trained = load_model(folder)
    if trained.comparison is None:
        trained.model.restored(None)
    return trained, bool(settings.get("outcome"))


def _fitted(model: Any) -> tuple[Trained, bool]:
    if not isinstance(trained := getattr(model, "trained_", None), Trained):
        raise InputError("check needs a fitted RobustClassifier or RobustRegressor, or its folder.")
    if model.estimator is not None:
        raise InputError(
            "check needs one of labelsieve's own models. Train one without estimator, or audit the "
            "batch with your model's predictions as pred_probs."
        )
    return trained, bool(getattr(model, "outcome", False))


def check_record(trained: Trained, batch: Dataset, settings: Settings) -> Record:
    scores = find_task(trained.kind.task).judge_batch(trained, batch, settings)
    labelled, warnings = int((batch.labels.codes >= 0).sum()), list(scores.warnings)
    if not labelled:
        scores, warnings = replace(scores, conclusive=False), []
    if new := batch.labels.classes[len(trained.kind.classes) :]:
        warnings.append(
            f"The model has never seen these classes, and cannot judge them: {listing(new)}."
        )
    found: dict[str, Any] = dict.fromkeys(("drift", "input_drift", "label_drift"))
    findings, outliers = [], np.empty(0, np.int64)
    if trained.reference is None:
        warnings.append(NO_REFERENCE)
    else:
        features = trained.featurizer.for_drift(scores.features)
        findings, outliers = trained.reference.compare(batch, features)
        drifted = {finding.of for finding in findings}
        found |= {"drift": bool(drifted), "input_drift": INPUTS in drifted}
        found["label_drift"] = LABELS in drifted if labelled else None
    found |= {
        "drift_findings": [asdict(finding) for finding in findings],
        "new_classes": [json_label(label) for label in new],
        "labelled": labelled,
        "training_noise_rate": float(trained.noise_rate),
    }
    record = make_record(batch, replace(scores, warnings=warnings), settings.seed, outliers)
    return replace(record, check=found)
