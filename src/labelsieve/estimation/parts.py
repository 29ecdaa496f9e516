"""From the odds of a row's parts to the row's own, and what reviewed rows teach about both."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from labelsieve.estimation.ranking import Suspects, refit
from labelsieve.estimation.review_model import FirstAudit

PSEUDO_ERRORS = 5.0  # the audit's weight against the errors that answers find
_ANSWERS_FOR_HALF_WEIGHT = 15


@dataclass(frozen=True)
class Parts:
    """The parts of all labels, such as words or boxes, with an entry for each."""

    count: int  # of rows
    rows: np.ndarray  # rising
    odds: np.ndarray  # the log-odds of being wrong; -inf where it is not doubted
    faults: np.ndarray  # a number from 0 for the sort of error; answers move a sort's odds together

    def of(self, row: int) -> slice:
        return slice(*np.searchsorted(self.rows, [row, row + 1]).tolist())

    def row_odds(self) -> np.ndarray:
        """A row is wrong if any part is. -inf where no part is doubted."""
        surprise = np.bincount(self.rows, np.logaddexp(0, self.odds), self.count)
        with np.errstate(divide="ignore"):
            return surprise + np.log(-np.expm1(-surprise))

    def if_wrong(self) -> np.ndarray:
        """Each part's probability of error, supposing that its row is wrong."""
        by_row = np.maximum(expit(self.row_odds()), 1e-30).astype(np.float32)
        return np.minimum(expit(self.odds) / by_row[self.rows], 1)

    def worst(self) -> np.ndarray:
        """The position of each row's most doubted part; -1 for a row that has none."""
        highest, worst = np.full(self.count, -np.inf, self.odds.dtype), np.full(self.count, -1)
        np.maximum.at(highest, self.rows, self.odds)
        best = np.flatnonzero(self.odds == highest[self.rows])[::-1]
        worst[self.rows[best]] = best
        return worst

    def taught(self, known: np.ndarray, wrong: np.ndarray, weight: float = PSEUDO_ERRORS) -> Self:
        """A fault's odds move by the errors that were found in it, against those expected.

        `wrong` says it of the parts at the positions `known`. No row learns from itself.
        """
        doubted = np.isfinite(self.odds[known])
        known, wrong, sorts = known[doubted], wrong[doubted], int(self.faults.max(initial=0)) + 1
        expected, faults = expit(self.odds[known]), self.faults[known]
        counts = (wrong, expected, ~wrong, 1 - expected)
        totals = np.array([np.bincount(faults, one, sorts) for one in counts]) + weight
        pairs = np.unique(self.rows[known] * sorts + faults, return_inverse=True)[1]
        own = np.array([np.bincount(pairs, one)[pairs] for one in counts])
        odds = self.odds + _shift(totals)[self.faults]
        odds[known] = self.odds[known] + _shift(totals[:, faults] - own)
        return replace(self, odds=odds)

    def refitted(
        self, first: FirstAudit, answered: np.ndarray, wrong: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """Log-odds that each row is wrong, from whether the others of `answered` were `wrong`.

        `scores` are rows × anything else that the audit knows.
        """
        odds = self.row_odds()
        doubted = np.isfinite(odds)
        rows, judged = np.flatnonzero(doubted), doubted[answered]
        answered, wrong = answered[judged], wrong[judged]
        if len(answered):
            # A row poses the choice of its most doubted part, as a label does with its rival.
            fault, sketches = self.faults[self.worst()[rows]], (one[rows] for one in first.sketches)
            suspects = Suspects(expit(odds[rows]), scores[rows], fault, fault ^ 1, *sketches)
            weight = len(answered) / (len(answered) + _ANSWERS_FOR_HALF_WEIGHT)
            odds[rows] += weight * (
                refit(suspects, rows.searchsorted(answered), wrong) - odds[rows]
            )
        return odds


def _shift(counts: np.ndarray) -> np.ndarray:
    wrong, expected_wrong, right, expected_right = counts
    return np.log(wrong / expected_wrong * expected_right / right).astype(np.float32)
