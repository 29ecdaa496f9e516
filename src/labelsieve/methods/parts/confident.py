"""Choosing rows by p_ỹ, the probability of their given label."""

import torch
from torch import Tensor, nn

from labelsieve.losses.base import at_label, log_confidence, margins
from labelsieve.training import Context, Rows, Stage


def confidences(stage: Stage) -> Tensor:
    """Each training row's p_ỹ, without augmentation."""
    return stage.run.by_row(stage, log_confidence).exp()


def own_and_lead(scores: Tensor, labels: Tensor) -> Tensor:
    """Two columns: each row's score for its label, and its lead over the best other class."""
    return torch.stack([at_label(scores, labels), margins(scores, labels)], dim=1)


def losses_and_agreement(run: Context, model: nn.Module, rows: Rows) -> tuple[Tensor, Tensor]:
    """Each row's cross entropy, and whether its label is the likeliest class."""

    def both(logits: Tensor, labels: Tensor) -> Tensor:
        return torch.stack([-log_confidence(logits, labels), logits.argmax(1) == labels], dim=1)

    losses, agrees = run.by_row(model, both, rows).T
    return losses, agrees.bool()


def confident(confidence: Tensor, threshold: float, rows: Rows, relative: bool) -> Tensor:
    """A mask of the trusted rows and those above `threshold`.

    If `relative`, it is a share of the highest confidence in the row's class. That is about the
    same for a class that has been learnt, and one that has not yet been still keeps some rows.
    """
    if relative:
        best = confidence.new_zeros(rows.classes).scatter_reduce(0, rows.labels, confidence, "amax")
        return (confidence > threshold * best[rows.labels]) | rows.trusted
    return (confidence > threshold) | rows.trusted
