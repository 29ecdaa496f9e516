"""From the odds of a row's parts to the row's own, and what reviewed rows teach about both."""

import numpy as np
from scipy.special import expit

from labelsieve.estimation.ranking import Suspects, refit
from labelsieve.estimation.review_model import FirstAudit

_PSEUDO_ERRORS = 5.0  # the audit's weight against the errors that answers find
_ANSWERS_FOR_HALF_WEIGHT = 15


def row_odds(part_odds: np.ndarray) -> np.ndarray:
    """A row is wrong if any part is. -inf where no part is doubted."""
    surprise = np.logaddexp(0, part_odds).sum(axis=1, dtype=float)
    with np.errstate(divide="ignore"):
        return surprise + np.log(-np.expm1(-surprise))


def parts_if_wrong(part_odds: np.ndarray) -> np.ndarray:
    """Each part's probability of error, supposing that its row is wrong."""
    by_row = np.maximum(expit(row_odds(part_odds)), 1e-30).astype(np.float32)
    return np.minimum(expit(part_odds) / by_row[:, None], 1)


def learn(
    part_odds: np.ndarray,
    first: FirstAudit,
    marks: np.ndarray,
    answered: np.ndarray,
    truths: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Log-odds that each row is wrong, and each part, from all answers but the row's own."""
    doubted, odds = np.isfinite(part_odds[:, 0]), part_odds.astype(np.float32)
    answered, truths = answered[doubted[answered]], truths[doubted[answered]]
    wrong = truths != marks[answered]
    # A class's odds move by the errors that were found in it, against those expected.
    for side in (marks, ~marks):
        own, expected = side[answered], expit(odds[answered])
        counts = np.array([wrong, expected, ~wrong, 1 - expected]) * own
        totals = counts.sum(axis=1, keepdims=True) + _PSEUDO_ERRORS
        left_out = odds[answered] + own * _shift(totals - counts)
        odds += side * _shift(totals)
        odds[answered] = left_out
    by_row, rows = row_odds(odds), np.flatnonzero(doubted)
    if len(answered):
        # A row poses the choice of its most doubted part, as a single label does with its rival.
        worst = odds.argmax(axis=1)[rows]
        given = 2 * worst + marks[rows, worst]
        sides = [np.where(side, odds, -np.inf).max(axis=1) for side in (marks, ~marks)]
        model_scores = np.column_stack([*np.clip(sides, -6, 6), marks.sum(axis=1)])[rows]
        sketches = (sketch[rows] for sketch in first.sketches)
        suspects = Suspects(expit(by_row[rows]), model_scores, given, given ^ 1, *sketches)
        refitted = refit(suspects, np.searchsorted(rows, answered), wrong.any(axis=1))
        weight = len(answered) / (len(answered) + _ANSWERS_FOR_HALF_WEIGHT)
        by_row[rows] += weight * (refitted - by_row[rows])
    return by_row, odds


def _shift(counts: np.ndarray) -> np.ndarray:
    wrong, expected_wrong, right, expected_right = counts
    return np.log(wrong / expected_wrong * expected_right / right).astype(np.float32)
