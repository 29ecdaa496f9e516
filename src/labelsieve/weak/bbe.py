"""Best-bin estimation: the share of positives, from the top scores, where only positives lie."""

from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve.methods.base import SystemRecord
from labelsieve.weak.base import FAMILY


def best_bin_estimate(
    positive_scores: Any, unlabelled_scores: Any, *, delta: float = 0.1, gamma: float = 0.01
) -> float:
    """The share of positives among unlabelled rows. To start from inputs, see `estimate_prior`.

    Args:
        positive_scores: Of held-out positives, by any model that tells them from unlabelled rows.
        unlabelled_scores: Of held-out unlabelled rows, by the same model.
        delta: δ, the chance that the bound on the two shares fails.
        gamma: γ, which widens that bound.

    Returns:
        A share from 0 to 1. It is too large unless some top scores belong to positives alone.

    Examples:
        >>> from labelsieve.weak import best_bin_estimate
        >>> best_bin_estimate([0.8, 0.9] * 100, [0.1, 0.2, 0.3, 0.9] * 100)
        0.25
    """
    delta, gamma = checked("delta", delta, gt=0, lt=1), checked("gamma", gamma, ge=0)
    positives = _in_order("positive_scores", positive_scores)
    unlabelled = _in_order("unlabelled_scores", unlabelled_scores)
    cuts = np.unique(positives)  # a cut between these could only take in more unlabelled rows
    q_p, q_u = (1 - np.searchsorted(one, cuts) / len(one) for one in (positives, unlabelled))
    bound = sum(np.sqrt(np.log(4 / delta) / (2 * len(one))) for one in (positives, unlabelled))
    best = np.argmin((q_u + (1 + gamma) * bound) / q_p)
    return float(min(1, q_u[best] / q_p[best]))


def _in_order(name: str, scores: Any) -> np.ndarray:
    values = np.asarray(scores)
    if (
        values.ndim != 1
        or not len(values)
        or values.dtype.kind not in "biuf"
        or any(values != values)
    ):
        raise InputError(f"{name} must be one or more numbers in a row, with no NaN.")
    return np.sort(values.astype(float))


RECORD = SystemRecord(
    name="bbe",
    method=best_bin_estimate,
    family=FAMILY,
    paper="Garg, Wu, Smola, Balakrishnan and Lipton, Mixture Proportion Estimation and PU "
    "Learning: A Modern Approach, NeurIPS 2021",
    idea="Above some score there are only positives, so there the unlabelled rows' share over the "
    "positives' share is the prior. A confidence bound chooses that score.",
    departures=(
        'With `prior="bbe"` or `estimate_prior`, the scores are out-of-fold ones of labelsieve\'s '
        "quick learners, not those of a network on one held-out split.",
    ),
    source="Checked against a description of the authors' code, acmi-lab/PU_learning.",
    needs=("positives", "unlabelled rows"),
)
