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
from labelsieve.estimation.drift import FEWEST_IN_BATCH, FEWEST_ROWS, INPUTS, LABELS, Finding
from labelsieve.results.record import Record, json_label
from labelsieve.results.recording import make_record
from labelsieve.tasks import find_task
from labelsieve.tasks.base import Settings, Trained
from labelsieve.tasks.common import NEW_CLASS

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
    task, labelled = find_task(trained.kind.task), batch.labels.codes >= 0
    (features, judge), notes = task.batch_judge(trained, batch, settings), []
    if new := batch.labels.classes[len(trained.kind.classes) :]:
        notes.append(
            f"The model has never seen these classes, and cannot judge them: {listing(new)}."
        )
    findings, outliers = list[Finding](), np.empty(0, np.int64)
    if trained.reference is None:
        notes.append(NO_REFERENCE)
    else:
        findings, outliers = trained.reference.compare(
            batch, trained.featurizer.for_drift(features)
        )
    doubted = labelled & ~batch.trusted
    count = doubted[outliers].sum()
    # The model's word on outliers means little, and would distort its word on the others.
    scores = judge(replace(batch, blank=(*batch.blank, *outliers.tolist())) if count else batch)
    unjudged = scores.reasons == NEW_CLASS
    if count:
        scores.reasons[outliers[~unjudged[outliers]]] = "Not judged."
        unjudged[outliers] = True
        notes.append(f"Labels not judged, as their rows are unlike any in training: {count:,}.")
    unjudged &= doubted
    if (unjudged == labelled).all():
        scores = replace(scores, conclusive=False, warnings=[])
    tested = trained.reference is not None and len(batch) >= FEWEST_IN_BATCH
    found = _verdicts(findings, tested, bool(labelled.any())) | {
        "drift_findings": [asdict(finding) for finding in findings],
        "new_classes": [json_label(label) for label in new],
        "labelled": int(labelled.sum()),
        "unjudged": int(unjudged.sum()),
        "training_noise_rate": float(trained.noise_rate),
    }
    scores = replace(scores, warnings=[*scores.warnings, *notes])
    record = make_record(batch, scores, settings.seed, outliers)
    low, high = record.noise_rate_interval or (0, 1)
    high = min(high + float(unjudged.sum() / max(labelled.sum(), 1)), 1.0)  # all may be wrong
    return replace(record, noise_rate_interval=(low, high), check=found)


def _verdicts(findings: list[Finding], tested: bool, labelled: bool) -> dict[str, Any]:
    """Among a few rows, only a gross change can show, so finding none proves nothing."""
    drifted = {finding.of for finding in findings}
    otherwise = False if tested else None
    return {
        "drift": bool(drifted) or otherwise,
        "input_drift": INPUTS in drifted or otherwise,
        "label_drift": (LABELS in drifted or otherwise) if labelled else None,
    }
