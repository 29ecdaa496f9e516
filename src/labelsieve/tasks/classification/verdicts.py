"""Findings as tables for people: a verdict and a reason for each row, and the transition matrix."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from labelsieve.data import Labels
from labelsieve.estimation.flags import suggest
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.top_probabilities import ByClass
from labelsieve.results.report import shorten
from labelsieve.tasks.classification.scoring.findings import Findings
from labelsieve.tasks.classification.transitions import as_table, expected_transition

DOUBTFUL = 0.2


@dataclass(frozen=True)
class Remarks:
    """What else is known about rows, beside the chance of error."""

    trusted: np.ndarray
    judgeable: np.ndarray
    conflicting_duplicates: Sequence[Sequence[int]]
    outliers: np.ndarray
    unreadable: np.ndarray
    method: str | None = None  # the published method whose verdict this is
    votes: Mapping[int, str] = field(default_factory=dict)  # the reasons of rows with votes


def verdict_rows(labels: Labels, findings: Findings, remarks: Remarks) -> pd.DataFrame:
    suggested = suggest(findings.chances, labels.codes, findings.flagged)
    classes = np.fromiter(labels.classes, object, len(labels.classes))
    return pd.DataFrame(
        {
            "given": typed(labels.given),
            "suggested": typed(
                np.where(suggested == labels.codes, labels.given, classes[suggested])
            ),
            "error_probability": findings.errors,
            "flagged": findings.flagged,
            "reason": _reasons(labels, findings, remarks, suggested),
        }
    )


def without_margins(rows: pd.DataFrame, margins: Sequence[int]) -> pd.DataFrame:
    """Rows that are not data get no suggestion."""
    if margins:
        rows = rows.astype({"suggested": object})
        rows.loc[list(margins), "suggested"] = None
        rows.loc[list(margins), "reason"] = "Not data: the row holds totals, units or a note."
    return rows


def transition_table(labels: Labels, chances: ByClass) -> pd.DataFrame:
    classes = len(labels.classes)
    given = GivenLabels(labels.codes, np.zeros(len(labels.codes), bool), classes)
    names = pd.Index(typed(np.fromiter(labels.classes, object, classes)), tupleize_cols=False)
    return as_table(
        expected_transition(given, chances), names.rename("true"), names.rename("given")
    )


def typed(values: np.ndarray) -> pd.Series:
    """In the labels' own dtype where they have one. A gap must not turn 1 into 1.0."""
    series = pd.Series(values, dtype=object)
    uniform = len(set(map(type, values))) == 1
    return series.infer_objects() if uniform else series


def _reasons(
    labels: Labels, findings: Findings, remarks: Remarks, suggested: np.ndarray
) -> np.ndarray:
    codes, names = labels.codes, [quoted(label) for label in labels.classes]
    reasons = np.full(len(codes), "The label fits the inputs.", object)
    unsupported = findings.probabilities[np.arange(len(codes)), codes] < 0.5
    reasons[unsupported] = "The inputs neither support the label nor speak enough against it."
    reasons[findings.errors >= DOUBTFUL] = "The label is doubtful, but not enough to flag."
    reasons[~remarks.judgeable[codes]] = "Not judged: the data says too little about this class."
    rows = np.flatnonzero(findings.flagged)
    others, givens = (
        [
            f"{names[code]} ({belief:.0%})"
            for code, belief in zip(chosen, findings.probabilities[rows, chosen], strict=True)
        ]
        for chosen in (suggested[rows], codes[rows])
    )
    favoured = (
        findings.probabilities[rows, suggested[rows]] > findings.probabilities[rows, codes[rows]]
    )
    texts = (
        "One reading of the inputs favours {}, though on the whole they allow {}.",
        "The inputs point to {}, not {}.",
    )
    reasons[rows] = [
        texts[k].format(*both) for k, *both in zip(favoured.tolist(), others, givens, strict=True)
    ]
    if remarks.method:
        reasons[:] = f"Not flagged by {remarks.method}."
        reasons[findings.flagged] = f"Flagged by {remarks.method}."
    reasons[remarks.trusted] = "The label is trusted."
    reasons[codes < 0] = "No label was given; the suggestion comes from the inputs."
    unreadable = np.zeros(len(codes), bool)
    unreadable[remarks.unreadable] = True
    reasons[unreadable & (findings.errors == 0)] = "Not judged."
    reasons[list(remarks.votes)] = list(remarks.votes.values())
    add_remarks(
        reasons, codes, names, remarks.unreadable, remarks.outliers, remarks.conflicting_duplicates
    )
    return reasons


def add_remarks(
    reasons: np.ndarray,
    codes: np.ndarray,
    names: Sequence[str],
    unreadable: Sequence[int] | np.ndarray,
    outliers: Sequence[int] | np.ndarray,
    conflicting_duplicates: Sequence[Sequence[int]],
) -> None:
    reasons[list(unreadable)] += " The image is unreadable: damaged or missing."
    reasons[list(outliers)] += " The row is unlike all others, and may fit no class."
    for group in conflicting_duplicates:
        first = group[0]
        differing = next(row for row in group if codes[row] != codes[first])
        for row in group:
            twin = differing if codes[row] == codes[first] else first
            reasons[row] += f" Its duplicate, row {twin}, is labelled {names[codes[twin]]}."


def quoted(label: Hashable) -> str:
    return f"'{shorten(label)}'"
