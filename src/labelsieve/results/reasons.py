"""Why each row got its verdict, in words that fit every task."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelsieve.data import Labels
from labelsieve.results.report import shorten

DOUBTFUL = 0.2


def quoted(label: Any) -> str:
    return f"'{shorten(label)}'"


def unflagged_reasons(errors: np.ndarray) -> np.ndarray:
    texts = ["The label fits the inputs.", "The label is doubtful, but not enough to flag."]
    return np.array(texts, object)[(errors >= DOUBTFUL).astype(int)]


def add_remarks(
    reasons: np.ndarray,
    labels: Labels,
    medium: str,
    is_batch: bool,
    unreadable: Sequence[int],
    outliers: Sequence[int],
    conflicting_duplicates: Sequence[Sequence[int]],
) -> None:
    reasons[list(unreadable)] += f" The {medium} is unreadable: damaged or missing."
    others = "any in training" if is_batch else "all others"
    reasons[list(outliers)] += f" The row is unlike {others}, and may not belong in the set."
    codes = labels.codes
    for group in conflicting_duplicates:
        first = group[0]
        differing = next(row for row in group if codes[row] != codes[first])
        for row in group:
            twin = differing if codes[row] == codes[first] else first
            label = quoted(labels.kind.show(labels.given[twin]))
            reasons[row] += f" Its duplicate, row {twin}, is labelled {label}."
