"""Comparing robust with plain training when no clean labels are at hand.

The winner has the lower Brier score. It is proper, so that a model cannot win by favouring the
largest class, and linear in the label, so that noise can be undone in it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

# By candidate, a line for each row. The columns' means estimate the accuracy, the Brier score,
# and the accuracy of always naming the largest class.
Credits = dict[str, np.ndarray]


@dataclass(frozen=True)
class Comparison:
    """Scores of the two candidates, on rows that they did not train on."""

    winner: str  # "robust" or "plain"
    plain: float  # accuracy
    robust: float | None  # None where robust training was not tried
    basis: str  # what stood in for the true labels
    # These are None for a model stored in format 1.
    baseline: float | None = None  # the accuracy of always naming the largest class
    plain_brier: float | None = None
    robust_brier: float | None = None

    @classmethod
    def of(cls, credits: Credits, basis: str, margin: float = 0.0) -> Comparison:
        """Robust training must lead by more than `margin` standard errors."""
        means = {name: credit.mean(axis=0).clip(0, [1, 2, 1]) for name, credit in credits.items()}
        plain, plain_brier, baseline = means["plain"].tolist()
        robust, robust_brier, _ = means["robust"].tolist() if "robust" in means else [None] * 3
        winner = "robust" if lead(credits) > margin else "plain"
        return cls(winner, plain, robust, basis, baseline, plain_brier, robust_brier)

    @property
    def verdict(self) -> str:
        baseline = "Always naming the largest class scores"
        baseline = "" if self.baseline is None else f" {baseline} {self.baseline:.1%}."
        if self.robust is None:
            return f"Plain training was used. It scores {self.plain:.1%} on {self.basis}.{baseline}"
        leads, briers = self.robust >= self.plain, ""
        if self.robust_brier is not None and self.plain_brier is not None:
            leads = self.robust_brier < self.plain_brier
            briers = f" The lower Brier score decides: {self.robust_brier:.3g} against "
            briers += f"{self.plain_brier:.3g}."
        narrowly = self.winner == "plain" and leads
        outcome = "is kept, as robust training's lead is within chance" if narrowly else "won"
        return (
            f"{self.winner.capitalize()} training {outcome}: {self.robust:.1%} robust and "
            f"{self.plain:.1%} plain, on {self.basis}.{briers}{baseline}"
        )


def credit(logits: np.ndarray, truths: np.ndarray, largest: int) -> np.ndarray:
    """Each row of `truths` is an unbiased guess at the one-hot true class."""
    predicted, rows = softmax(logits, axis=1), np.arange(len(logits))
    brier = 1 + np.einsum("nk,nk->n", predicted, predicted - 2 * truths)
    return np.column_stack([truths[rows, logits.argmax(axis=1)], brier, truths[:, largest]])


def lead(credits: Credits) -> float:
    """Of robust over plain training, in standard errors."""
    gaps = (credits["plain"] - credits.get("robust", credits["plain"]))[:, 1].astype(float)
    return float(gaps.sum() / np.sqrt(gaps @ gaps + 1e-12))
