"""A user's own predictions: probabilities, or a reward model's score for each answer."""

from typing import Any, cast

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.data import Dataset, aligned_rows, as_numbers
from labelsieve.tasks.preference.kind import Preferences
from labelsieve.tasks.preference.sides import FIRST, SECOND

_AGAINST = 4.0  # standard errors below a coin


def user_logits(dataset: Dataset, predictions: Any, signs: np.ndarray) -> np.ndarray:
    """That each row's first answer is the better."""
    kind, rows = cast(Preferences, dataset.labels.kind), aligned_rows(dataset, predictions)
    if isinstance(rows, pd.DataFrame):
        named = [[n for n in rows if kind.code(n) == side] for side in (FIRST, SECOND)]
        if all(len(names) == 1 for names in named):
            rows = rows[[*named[FIRST], *named[SECOND]]]
        rows = as_numbers(rows)
    rows = rows.reshape(len(rows), -1)
    if rows.shape[1] not in (1, 2, len(kind.classes)) or not np.isfinite(rows).all():
        raise InputError(
            "For preferences, pred_probs needs a probability or a reward for each of "
            f"{listing(kind.classes[:2])} in every row, or just the first one's probability."
        )
    if rows.shape[1] == 1:
        rows = np.hstack([rows, 1 - rows if 0 <= rows.min() <= rows.max() <= 1 else 0 * rows])
    logits = rows[:, FIRST] - rows[:, SECOND]
    if rows.min() >= 0 and rows.sum(axis=1).max() <= 1.02:  # probabilities; ties may have the rest
        first, second = rows[:, :2].T + 1e-6
        logits = np.log(first / second)
    if np.sign(logits) @ signs < -_AGAINST * np.count_nonzero(signs) ** 0.5:
        raise InputError(
            "The columns of pred_probs look swapped: they favour the loser. Name each after its "
            f"side; unnamed ones follow the order {listing(kind.classes[:2])}."
        )
    return logits
