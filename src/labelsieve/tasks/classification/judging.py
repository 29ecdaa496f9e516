"""The verdict on every label: from our models, a user's probabilities, a method, or votes."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from labelsieve._utils.effort import find_effort
from labelsieve._utils.names import listing
from labelsieve.data import Dataset, probabilities_for
from labelsieve.data.probabilities import Probabilities
from labelsieve.features import Features
from labelsieve.learners.terms import in_chunks
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities
from labelsieve.results.label_model import Scores
from labelsieve.results.reasons import DOUBTFUL, quoted, unflagged_reasons
from labelsieve.tasks.base import Settings
from labelsieve.tasks.classification.consensus import Consensus, vote_reasons
from labelsieve.tasks.classification.kind import Classes
from labelsieve.tasks.classification.label_model import ClassModel
from labelsieve.tasks.classification.posterior import suggest
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation
from labelsieve.tasks.classification.scoring.findings import Findings
from labelsieve.tasks.classification.scoring.signal import MIN_CLASS_ROWS
from labelsieve.tasks.common import CANNOT_TELL

_IN_SAMPLE_AGREEMENT = 0.995
_EVEN = 0.95  # a ratio of two probabilities that says nothing


def judge_labels(dataset: Dataset, settings: Settings) -> Scores:
    findings, features, warnings = _findings(dataset, dataset, settings)
    warnings += limits(dataset, findings)
    if settings.outcome:
        warnings.append(
            "The labels were taken for outcomes, so only all but impossible ones count as wrong. "
            "Errors so common that they pass for chance are in neither the flags nor the rate."
        )
    return _scores(dataset, findings, features, warnings)


def judge_with_method(dataset: Dataset, settings: Settings, plan: Any) -> Scores:
    from labelsieve.tasks.classification.by_method import judge_by_method

    findings, features, warnings = judge_by_method(
        plan, dataset, settings.featurizer(), settings.seed, settings.confidences
    )
    texts = np.array([f"Not flagged by {plan.name}.", f"Flagged by {plan.name}."], object)
    scores = _scores(dataset, findings, features, warnings + limits(dataset, findings))
    return replace(scores, reasons=texts[findings.flagged.astype(int)])


def judge_votes(dataset: Dataset, settings: Settings) -> Scores:
    """An audit of the votes' own consensus gives each row the prior for a second one."""
    consensus = Consensus(dataset)
    agreed = consensus.relabelled()
    found, features = None, Features(len(dataset))
    warnings: list[str] = []
    if dataset.inputs.columns or settings.pred_probs is not None:
        found, features, warnings = _findings(agreed, dataset, settings)
    posterior = consensus.posterior(found)
    findings = consensus.findings(found, posterior)
    if not findings.judgeable.any():
        warnings += limits(dataset, findings)
    elif found is not None and not found.judgeable.any():
        warnings.append("The inputs barely predict the classes, so only the votes were used.")
    elif found is not None and not consensus.voted.all():
        warnings += [f"Of the rows without votes: {text}" for text in limits(agreed, found)]
    return replace(
        _scores(dataset, findings, features, warnings),
        strata=agreed.labels.codes,
        crowd=consensus.crowd(posterior, findings),
        vote_reasons=vote_reasons(consensus, findings),
    )


def _findings(
    judged: Dataset, given: Dataset, settings: Settings
) -> tuple[Findings, Features, list[str]]:
    """A user's probabilities are checked against the labels as `given`."""
    brought = settings.pred_probs is not None
    featurizer = settings.featurizer(for_classes=True)
    features = Features(len(given)) if brought else featurizer.fit_transform(given.inputs)
    cv = CrossValidation.of(judged, features, settings.seed, find_effort(settings.effort))
    warnings: list[str] = []
    if brought:
        findings = _from_probabilities(cv, given, settings, warnings)
        return findings, features, warnings
    return cv.findings(outcome=settings.outcome), features, warnings


def _from_probabilities(
    cv: CrossValidation, dataset: Dataset, settings: Settings, warnings: list[str]
) -> Findings:
    classes, codes = dataset.labels.classes, dataset.labels.codes
    given = settings.pred_probs
    if unchecked := not settings.out_of_sample:
        given = probabilities_for(dataset, given, warnings).matrix
    given = Probabilities(given[:, : len(classes)], floor=1e-9)
    findings = cv.findings(given, settings.outcome)
    agreeing, even = np.empty((2, len(codes)), bool)
    for rows in in_chunks(len(codes), len(classes)):
        part = given[rows]
        leading = part >= _EVEN * part.max(axis=1, keepdims=True)
        agreeing[rows] = part.argmax(axis=1) == codes[rows]
        even[rows] = leading[np.arange(len(part)), codes[rows]] & (leading.sum(axis=1) > 1)
    if unchecked and agreeing[codes >= 0].mean() >= _IN_SAMPLE_AGREEMENT:
        warnings.append(
            "pred_probs agree with nearly every label, so they look in-sample: a model that "
            "trained on a row cannot reveal its error, and the audit cannot tell how many there "
            "are. Bring out-of-sample (cross-validated) probabilities."
        )
        findings = replace(findings, error_model=findings.error_model.widened())
    return replace(findings, flagged=findings.flagged & ~even)


def limits(dataset: Dataset, findings: Findings) -> list[str]:
    """What the audit could not judge."""
    if not findings.judgeable.any():
        return [CANNOT_TELL]
    codes, classes = dataset.labels.codes, dataset.labels.classes
    small = np.bincount(codes[codes >= 0], minlength=len(classes)) < MIN_CLASS_ROWS
    causes = {
        "have too few rows to be judged": small,
        "cannot be told from the others by the inputs": ~findings.judgeable & ~small,
    }
    return [
        f"These classes {cause}, so none of their rows is flagged: {_named(classes, which)}."
        for cause, which in causes.items()
        if which.any()
    ]


def _named(classes: Sequence[Hashable], which: np.ndarray) -> str:
    return listing([classes[k] for k in np.flatnonzero(which).tolist()])


def _scores(
    dataset: Dataset, findings: Findings, features: Features, warnings: list[str]
) -> Scores:
    labels, predicted = dataset.labels, findings.probabilities
    assert isinstance(labels.kind, Classes)
    return Scores(
        model=ClassModel.of(labels.kind, labels.codes, predicted, findings.posterior),
        error_model=findings.error_model,
        errors=findings.errors,
        flagged=findings.flagged,
        reasons=_reasons(labels.classes, labels.codes, findings),
        conclusive=bool(findings.judgeable.any()),
        features=features,
        predictions=features if features.dense or features.sparse else as_features(predicted),
        strata=labels.codes,
        warnings=warnings,
        evidence={
            "sharp": np.array(findings.clustered),
            "opinions": findings.model_scores.astype(np.float16),
        },
    )


def as_features(predicted: ByClass) -> Features:
    if isinstance(predicted, TopProbabilities):
        return Features(len(predicted), sparse={"beliefs": csr_matrix(predicted.tocsr().sqrt())})
    return Features(len(predicted), {"beliefs": np.sqrt(predicted)})


def _reasons(classes: Sequence[Hashable], codes: np.ndarray, findings: Findings) -> np.ndarray:
    reasons, predicted = unflagged_reasons(findings.errors), findings.probabilities
    own = predicted[np.arange(len(codes)), codes]
    unsupported = (own < 0.5) & (findings.errors < DOUBTFUL)
    reasons[unsupported] = "The inputs neither support the label nor speak enough against it."
    reasons[~findings.judgeable[codes]] = "Not judged: the data says too little about this class."
    rows, names = np.flatnonzero(findings.flagged), [quoted(label) for label in classes]
    rivals = suggest(findings.posterior, codes, findings.flagged)[rows]
    for row, rival, share in zip(rows, rivals, predicted[rows, rivals], strict=True):
        other, given = f"{names[rival]} ({share:.0%})", f"{names[codes[row]]} ({own[row]:.0%})"
        reasons[row] = (
            f"The inputs point to {other}, not {given}."
            if share > own[row]
            else f"One reading of the inputs favours {other}, "
            f"though on the whole they allow {given}."
        )
    return reasons
