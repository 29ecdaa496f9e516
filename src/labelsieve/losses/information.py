"""Determinant-based mutual information (Xu et al., NeurIPS 2019)."""

import torch
from torch import Tensor, nn

from labelsieve.losses.base import prepared

RIDGE = 1e-5  # on the diagonal: equal predictions then give a finite gradient, in float16 too


def determinant_loss(probabilities: Tensor, targets: Tensor) -> Tensor:
    """−log |det U|, where U is the mean of p·targetᵀ, over the classes that some row has."""
    precise = torch.float32 if targets.device.type == "mps" else torch.float64  # MPS has none
    joint = probabilities.to(precise).T @ targets.to(precise) / max(1, len(targets))
    identity = torch.eye(len(joint), dtype=precise, device=joint.device)
    # A unit column in place of an empty one leaves the determinant of the other classes.
    joint = torch.where(targets.sum(dim=0) > 0, joint + RIDGE * identity, identity)
    return -torch.linalg.slogdet(joint).logabsdet.to(probabilities.dtype)


class DMILoss(nn.Module):
    """A loss of the whole batch, which should hold several rows of every class.

    It is blind to a permutation of the outputs, so start from a network trained by cross entropy.
    """

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits, labels = prepared(logits, labels)
        onehot = torch.zeros_like(logits).scatter_(1, labels[:, None], 1)
        return determinant_loss(logits.softmax(dim=1), onehot)
