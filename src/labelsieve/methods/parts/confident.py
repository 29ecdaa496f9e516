"""Choosing rows by p_ỹ, the probability of their given label."""

from torch import Tensor

from labelsieve.losses.base import log_confidence
from labelsieve.training import Rows, Stage


def confidences(stage: Stage) -> Tensor:
    """Each training row's p_ỹ, without augmentation."""
    return stage.run.by_row(stage, log_confidence).exp()


def confident(confidence: Tensor, threshold: float, rows: Rows, relative: bool) -> Tensor:
    """A mask of the trusted rows and those above `threshold`.

    If `relative`, it is a share of the highest confidence in the row's class. That is about the
    same for a class that has been learnt, and one that has not yet been still keeps some rows.
    """
    if relative:
        best = confidence.new_zeros(rows.classes).scatter_reduce(0, rows.labels, confidence, "amax")
        return (confidence > threshold * best[rows.labels]) | rows.trusted
    return (confidence > threshold) | rows.trusted
