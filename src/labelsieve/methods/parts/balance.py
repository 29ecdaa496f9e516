"""Terms that keep a network which learns from its own guesses from settling on few classes."""

import math

import torch
from torch import Tensor

from labelsieve.training import Rows


def prior_kl(logits: Tensor, prior: Tensor) -> Tensor:
    """KL(prior ‖ the batch's mean prediction)."""
    log_mean = logits.log_softmax(1).logsumexp(0) - math.log(len(logits))
    return (torch.xlogy(prior, prior) - prior * log_mean).sum()


def class_prior(rows: Rows, equal: bool) -> Tensor:
    """Equal classes, or their shares among the given labels."""
    return torch.full_like(rows.shares, 1 / rows.classes) if equal else rows.shares
