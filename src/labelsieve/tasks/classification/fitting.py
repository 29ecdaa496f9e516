"""Training on the labels as an audit and its reviews leave them."""

from dataclasses import replace
from typing import Any

import numpy as np

from labelsieve._utils.effort import find_effort
from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import as_path
from labelsieve.data import MISSING, Dataset, Labels
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities
from labelsieve.results.answers import packed
from labelsieve.results.record import Record
from labelsieve.tasks.base import Settings, Trained
from labelsieve.tasks.classification import training
from labelsieve.tasks.classification.consensus import relabel
from labelsieve.tasks.classification.judging import limits
from labelsieve.tasks.classification.kind import Classes
from labelsieve.tasks.classification.label_model import ClassModel
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation


def fit_own(dataset: Dataset, record: Record | None, settings: Settings) -> Trained:
    given = reviewed_dataset(dataset, record)
    dataset, warnings = _on_consensus(given, record), []
    featurizer = settings.featurizer(for_classes=True)
    features, codes = featurizer.fit_transform(dataset.inputs), dataset.labels.codes
    cv = CrossValidation.of(dataset, features, settings.seed, find_effort(settings.effort))
    if record is None:
        findings = cv.findings(outcome=settings.outcome)
        posterior, clustered = findings.posterior, findings.clustered
        least_noise, warnings = findings.noise_rate(codes >= 0).low, limits(dataset, findings)
    else:
        posterior, clustered = _posterior(record, given), bool(record.evidence["sharp"])
        least_noise = (record.noise_rate_interval or [record.noise_rate])[0]
    labelled = np.flatnonzero(codes >= 0)
    noise_rate = float(1 - posterior[labelled, codes[labelled]].mean(dtype=float))
    noise_rate = record.noise_rate if record and (record.reviews or record.crowd) else noise_rate
    robust, cv = settings.method == "auto", cv.weighted(dataset.weights)
    model, comparison = training.train(cv, posterior, clustered, robust, least_noise)
    kind = Classes(dataset.labels.classes)
    fitted = featurizer, model, noise_rate, comparison, warnings
    return Trained(kind, dataset.schema, *fitted, features=features)


def fit_named(dataset: Dataset, record: Record | None, settings: Settings, plan: Any) -> Trained:
    from labelsieve.tasks.classification.by_method import train_method
    from labelsieve.tasks.classification.network_model import NetworkModel
    from labelsieve.training.ranks import from_first, together

    dataset = replace(_on_consensus(reviewed_dataset(dataset, record), record), votes=dataset.votes)
    featurizer, kind = settings.featurizer(), Classes(dataset.labels.classes)
    with together():
        done = train_method(
            plan,
            dataset,
            featurizer,
            from_first(settings.seed),
            confidences=settings.confidences,
            noise_rate=None if record is None else _rate_left(record, dataset),
            checkpoints=None if settings.checkpoints is None else as_path(settings.checkpoints),
        )
    model, suspicion = NetworkModel.of(done, len(kind.classes)), done.outcome.suspicion
    estimated = getattr(plan.method, "noise_rate", None) is None
    noise_rate = record.noise_rate if record and estimated else done.noise_rate
    scores = None if suspicion is None else done.by_row(suspicion, np.nan)
    fitted = kind, dataset.schema, featurizer, model, noise_rate, None
    return Trained(*fitted, label_scores=scores, features=done.features)


def reviewed_dataset(dataset: Dataset, record: Record | None) -> Dataset:
    """With the answers as trusted labels, and no label on dropped rows. New classes come last."""
    if record is None or not record.reviews:
        return dataset
    labels, ((rows, truths), _) = dataset.labels, packed(record.reviews, record.classes)
    classes = (*labels.classes, *record.new_classes)
    codes, given, trusted = labels.codes.copy(), labels.given.copy(), dataset.trusted.copy()
    codes[rows], trusted[rows] = truths, truths != MISSING
    given[rows] = np.fromiter([*classes, None], object)[truths]
    if len(np.unique(codes[codes != MISSING])) < 2:
        raise InputError("The reviews leave fewer than two classes to train on. Check them.")
    return replace(dataset, labels=Labels(codes, given, Classes(classes)), trusted=trusted)


def _on_consensus(dataset: Dataset, record: Record | None) -> Dataset:
    if record is None or record.crowd is None:
        return dataset
    assert isinstance(record.kind, Classes)
    suggested = np.fromiter(map(record.kind.code, record.rows["suggested"]), np.int64)
    return relabel(dataset, (record.crowd.row_votes > 0) & ~record.trusted, suggested)


def _rate_left(record: Record, reviewed: Dataset) -> float:
    """The noise rate of the labels that are trained on."""
    if record.crowd:
        voted, errors = record.crowd.row_votes > 0, record.rows["error_probability"].to_numpy()
        errors = np.where(voted, 1 - record.crowd.confidence, errors) * ~record.trusted
        return float(errors[reviewed.labels.codes >= 0].mean())
    if not record.reviews:
        return record.noise_rate
    return record.errors_remaining / int((reviewed.labels.codes >= 0).sum())


def _posterior(record: Record, dataset: Dataset) -> ByClass:
    assert isinstance(record.model, ClassModel)
    errors = np.where(dataset.trusted, 0, record.rows["error_probability"].to_numpy())
    codes, width = dataset.labels.codes, len(dataset.labels.classes)
    new = codes >= len(record.classes)  # of a class that only reviews know
    posterior = record.model.posterior_given(errors, np.where(new, MISSING, codes))
    if not new.any():
        return posterior
    if isinstance(posterior, TopProbabilities):
        return replace(posterior, width=width).settled(np.flatnonzero(new), codes[new])
    posterior = np.pad(posterior, [(0, 0), (0, len(record.new_classes))])
    posterior[new] = codes[new, None] == np.arange(width)
    return posterior
