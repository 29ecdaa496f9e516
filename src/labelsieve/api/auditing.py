"""Running an audit."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from labelsieve._utils.effort import find_effort
from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.data import Dataset, make_dataset, probabilities_for
from labelsieve.data.fingerprints import input_fingerprints
from labelsieve.estimation.evidence import gather_evidence
from labelsieve.estimation.outliers import find_outliers
from labelsieve.features import Features, Featurizer
from labelsieve.results.previews import make_previews
from labelsieve.results.record import AuditResult
from labelsieve.results.row_keys import CONTENTS
from labelsieve.tasks.classification.choice import audit_plan, check_outcome
from labelsieve.tasks.classification.consensus import Consensus
from labelsieve.tasks.classification.crowd import Crowd, vote_reasons
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation
from labelsieve.tasks.classification.scoring.findings import Findings
from labelsieve.tasks.classification.scoring.signal import MIN_CLASS_ROWS
from labelsieve.tasks.classification.verdicts import (
    Remarks,
    transition_table,
    verdict_rows,
    without_margins,
)

if TYPE_CHECKING:
    from labelsieve.methods import Method
    from labelsieve.methods.plan import Plan

_IN_SAMPLE_AGREEMENT = 0.995
_EVEN = 0.95  # a ratio of two probabilities that says nothing


def audit(
    X: Any,
    y: Any,
    groups: Any = None,
    trusted: Any = None,
    annotations: Any = None,
    pred_probs: Any = None,
    random_state: RandomState = 0,
    *,
    outcome: bool = False,
    effort: str = "normal",
    keep: Iterable[Any] = (),
    ignore: Iterable[Any] = (),
    exact_labels: bool = False,
    text_encoder: str | Sequence[str] | None = None,
    image_encoder: str | None = None,
    method: str | Method = "auto",
    options: Mapping[str, Any] | None = None,
    network: Any = None,
    pretrained: bool = False,
    confidences: Any = None,
) -> AuditResult:
    """Find the wrong labels in `y`, and estimate how many there are.

    X is a DataFrame, an array of features or images, a sparse matrix, or a list of texts or image
    paths. Rows that share a value in `groups` never vouch for each other. `trusted` marks labels
    known to be right. `pred_probs` are out-of-sample probabilities from a model of your own; X may
    then be None. `effort` is fast, normal or thorough. `outcome` says that the label records what
    happened, such as a sale or a default, so that only an all but impossible one is flagged.

    `annotations` is a table or file with a line for each vote: row, annotator, label. `suggested`
    is then the consensus of votes and inputs, and `y` may be None.

    A published `method` that judges rows can give its own verdict instead; it takes
    `options`, `network`, `pretrained` and `confidences` as in `RobustClassifier`.
    """
    plan = audit_plan(
        method,
        pred_probs,
        confidences,
        effort,
        options=options,
        network=network,
        pretrained=pretrained,
    )
    dataset = make_dataset(
        X,
        y,
        groups=groups,
        trusted=trusted,
        annotations=annotations,
        keep=keep,
        ignore=ignore,
        exact_labels=exact_labels,
    )
    return audit_dataset(
        dataset,
        pred_probs=pred_probs,
        random_state=random_state,
        text_encoder=text_encoder,
        image_encoder=image_encoder,
        outcome=outcome,
        effort=effort,
        plan=plan,
        confidences=confidences,
    )


def audit_dataset(
    dataset: Dataset,
    *,
    pred_probs: Any = None,
    random_state: RandomState = 0,
    text_encoder: str | Sequence[str] | None = None,
    image_encoder: str | None = None,
    outcome: bool = False,
    effort: str = "normal",
    plan: Plan | None = None,
    confidences: Any = None,
) -> AuditResult:
    seed, warnings = as_seed(random_state), list(dataset.warnings)
    check_outcome(outcome, plan, dataset.votes is not None)
    if dataset.votes is not None:
        if plan is not None:
            raise InputError(
                f"{plan.name} judges one label for each row, and cannot use annotations. "
                "Leave out the method or the annotations."
            )
        featurizer = Featurizer(text_encoder, image_encoder, find_effort(effort))
        return _audit_votes(dataset, pred_probs, featurizer, seed, effort)
    if plan is not None:
        from labelsieve.tasks.classification.by_method import judge_by_method

        featurizer = Featurizer(text_encoder, image_encoder)
        findings, features, caveats = judge_by_method(plan, dataset, featurizer, seed, confidences)
        cv, warnings = CrossValidation.of(dataset, features, seed), warnings + caveats
    elif pred_probs is None:
        spent = find_effort(effort)
        features = Featurizer(text_encoder, image_encoder, spent).fit_transform(dataset.inputs)
        cv = CrossValidation.of(dataset, features, seed, spent)
        findings = cv.findings(outcome=outcome)
    else:
        cv = CrossValidation.of(dataset, Features(len(dataset)), seed)
        findings = _from_probabilities(cv, pred_probs, dataset, warnings, outcome)
    readable = ~dataset.inputs.unreadable
    outliers = find_outliers(cv.features, dataset.labels.codes, readable, cv.rng("outliers"))
    warnings += limits(dataset, findings)
    if outcome:
        warnings.append(
            "The labels were taken for outcomes, so only all but impossible ones count as wrong. "
            "Errors so common that they pass for chance are in neither the flags nor the rate."
        )
    evidence = gather_evidence(cv, findings)
    return _result(dataset, findings, outliers, warnings, plan.name if plan else None, evidence)


def _audit_votes(
    dataset: Dataset, pred_probs: Any, featurizer: Featurizer, seed: int, effort: str
) -> AuditResult:
    """An audit of the votes' own consensus gives each row the prior for a second one."""
    consensus, warnings = Consensus(dataset), list(dataset.warnings)
    agreed = consensus.relabelled()
    learning = pred_probs is None and bool(dataset.inputs.columns)
    features = featurizer.fit_transform(dataset.inputs) if learning else Features(len(dataset))
    cv = CrossValidation.of(agreed, features, seed, find_effort(effort))
    if pred_probs is None:
        found = cv.findings() if learning else None
    else:
        found = _from_probabilities(cv, pred_probs, dataset, warnings)
    posterior = consensus.posterior(found)
    findings = consensus.findings(found, posterior)
    if not findings.judgeable.any():
        warnings += limits(dataset, findings)
    elif found is not None and not found.judgeable.any():
        warnings.append("The inputs barely predict the classes, so only the votes were used.")
    elif found is not None and not consensus.voted.all():
        warnings += [f"Of the rows without votes: {text}" for text in limits(agreed, found)]
    readable = ~dataset.inputs.unreadable
    outliers = find_outliers(features, agreed.labels.codes, readable, cv.rng("outliers"))
    evidence = gather_evidence(cv, findings)
    reasons = vote_reasons(consensus, findings)
    result = _result(dataset, findings, outliers, warnings, None, evidence, reasons)
    return replace(result, crowd=Crowd.of(consensus, posterior, findings))


def _from_probabilities(
    cv: CrossValidation,
    pred_probs: Any,
    dataset: Dataset,
    warnings: list[str],
    outcome: bool = False,
) -> Findings:
    classes, codes = dataset.labels.classes, dataset.labels.codes
    given = probabilities_for(dataset, pred_probs, warnings)[:, : len(classes)] + 1e-9
    given /= given.sum(axis=1, keepdims=True)
    findings = cv.findings(given, outcome)
    if (given.argmax(axis=1) == codes)[codes >= 0].mean() >= _IN_SAMPLE_AGREEMENT:
        warnings.append(
            "pred_probs agree with nearly every label, so they look in-sample: a model that "
            "trained on a row cannot reveal its error, and the audit cannot tell how many there "
            "are. Bring out-of-sample (cross-validated) probabilities."
        )
        findings = replace(findings, error_model=findings.error_model.widened())
    leading = given >= _EVEN * given.max(axis=1, keepdims=True)
    even = leading[np.arange(len(codes)), codes] & (leading.sum(axis=1) > 1)
    return replace(findings, flagged=findings.flagged & ~even)


def limits(dataset: Dataset, findings: Findings) -> list[str]:
    """What the audit could not judge."""
    if not findings.judgeable.any():
        return [
            "The audit cannot tell which labels are wrong: the inputs barely predict them. "
            "Add inputs that say more about the classes, or more rows."
        ]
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


def _result(
    dataset: Dataset,
    findings: Findings,
    outliers: np.ndarray,
    warnings: list[str],
    method: str | None,
    evidence: dict[str, np.ndarray],
    reasons: Mapping[int, str] | None = None,
) -> AuditResult:
    inputs, labels = dataset.inputs, dataset.labels
    conflicts = _conflicting_duplicates(dataset)
    unreadable = np.setdiff1d(np.flatnonzero(inputs.unreadable), np.array(dataset.margins, int))
    outliers = outliers[~np.isin(outliers, dataset.margins)]
    remarks = Remarks(
        dataset.trusted, findings.judgeable, conflicts, outliers, unreadable, method, reasons or {}
    )
    rows = without_margins(verdict_rows(labels, findings, remarks), dataset.margins)
    rows = rows.set_axis(inputs.index)
    rate = findings.noise_rate(labels.codes >= 0)
    return AuditResult(
        rows=rows,
        noise_rate=rate.estimate,
        noise_rate_interval=rate.interval,
        transition=transition_table(labels, findings.chances),
        classes=labels.classes,
        ids=inputs.ids,
        codes=labels.codes,
        probabilities=findings.probabilities,
        trusted=dataset.trusted,
        groups=dataset.groups,
        conclusive=bool(findings.judgeable.any()),
        conflicting_duplicates=conflicts,
        near_duplicates=dataset.near_duplicates,
        outliers=tuple(outliers),
        unreadable=tuple(unreadable),
        columns=dataset.column_uses,
        warnings=tuple(warnings),
        evidence=evidence | {CONTENTS: input_fingerprints(inputs)},
        previews=make_previews(inputs, rows, conflicts, outliers.tolist()),
    )


def _conflicting_duplicates(dataset: Dataset) -> tuple[tuple[int, ...], ...]:
    repeated = np.bincount(dataset.copies)[dataset.copies] > 1
    rows = np.flatnonzero(repeated & (dataset.labels.codes >= 0))
    codes, copies = pd.Series(dataset.labels.codes[rows], index=rows), dataset.copies[rows]
    conflicting = codes.groupby(copies).transform("nunique").to_numpy() > 1
    groups = codes[conflicting].groupby(copies[conflicting]).groups
    return tuple(tuple(map(int, members)) for members in groups.values())
