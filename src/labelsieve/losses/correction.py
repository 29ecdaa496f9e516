"""Losses that allow for a transition matrix, T[i, j] = P(given label j | true class i).

The functions take one K × K matrix, or a matrix for each row of the batch.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked

MAX_WEIGHT = 100.0  # β is at most 1/T[ỹ, ỹ], which is no bound if the diagonal holds a zero
FLOOR = 1e-7  # on probabilities: without one, the backward loss falls without end
MIN_SINGULAR_VALUE = 1e-3


def forward_losses(logits: Tensor, labels: Tensor, transition: Tensor) -> Tensor:
    """−log (Tᵀp)_ỹ for each row."""
    rows = torch.arange(len(labels), device=labels.device)
    columns = transition.T[labels] if transition.ndim == 2 else transition[rows, :, labels]
    log_columns = columns.clamp(min=torch.finfo(columns.dtype).tiny).log()
    return -(logits.log_softmax(dim=1) + log_columns).logsumexp(dim=1)


def importance_weights(logits: Tensor, labels: Tensor, transition: Tensor) -> Tensor:
    """β = p_ỹ / (Tᵀp)_ỹ for each row. It carries a gradient; reweighting must detach it."""
    plain = cross_entropy(logits, labels, reduction="none")
    log_weights = forward_losses(logits, labels, transition) - plain
    return log_weights.clamp(max=math.log(MAX_WEIGHT)).exp()


def backward_losses(
    logits: Tensor, labels: Tensor, inverse: Tensor, floor: float = FLOOR
) -> Tensor:
    """(T⁻¹ℓ)_ỹ for each row, where ℓ holds the cross entropy of every label. One T⁻¹ for all."""
    return -(inverse[labels] * logits.log_softmax(dim=1).clamp(min=math.log(floor))).sum(dim=1)


def invert(transition: Tensor, identity_share: float = 0.0) -> Tensor:
    """The inverse of aI + (1 − a)T, worked out in float64."""
    matrix = transition.cpu().double()
    matrix = matrix.lerp(torch.eye(len(matrix), dtype=matrix.dtype), identity_share)
    if torch.linalg.svdvals(matrix).min() < MIN_SINGULAR_VALUE:
        raise InputError(
            "The transition matrix is singular or nearly so, and has no stable inverse. "
            "Raise identity_share, or use forward correction."
        )
    return torch.linalg.inv(matrix).to(transition)


class ForwardCorrection(nn.Module):
    """The mean cross entropy of the prediction passed through T (Patrini et al., CVPR 2017).

    Args:
        transition: T, of K × K, where T[i, j] = P(given label j | true class i).

    Examples:
        >>> import torch
        >>> from labelsieve.losses import ForwardCorrection
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = ForwardCorrection([[0.8, 0.2], [0.3, 0.7]])
        >>> round(loss(logits, labels).item(), 2)
        0.7
    """

    def __init__(self, transition: Any) -> None:
        super().__init__()
        self.transition = nn.Buffer(_as_matrix(transition))

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return forward_losses(logits, labels, self.transition).mean()


class BackwardCorrection(nn.Module):
    """Cross entropy weighted by T⁻¹, which equals the clean loss on average (Patrini et al., 2017).

    It can be negative. A higher `floor` on the probabilities bounds it more tightly.

    Args:
        transition: T, of K × K, where T[i, j] = P(given label j | true class i).
        identity_share: Of the identity, blended into T before it is inverted; from 0 to 1.
        floor: On the probabilities, between 0 and 1.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import BackwardCorrection
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = BackwardCorrection([[0.8, 0.2], [0.3, 0.7]])
        >>> round(loss(logits, labels).item(), 2)
        0.62
    """

    def __init__(self, transition: Any, identity_share: float = 0.0, floor: float = FLOOR) -> None:
        super().__init__()
        identity_share = checked("identity_share", identity_share, ge=0, le=1)
        self.floor = checked("floor", floor, gt=0, lt=1)
        self.inverse = nn.Buffer(invert(_as_matrix(transition), identity_share))

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return backward_losses(logits, labels, self.inverse, self.floor).mean()


def _as_matrix(transition: Any) -> Tensor:
    matrix = torch.as_tensor(transition).detach().float().clone()
    if not (
        matrix.ndim == 2
        and len(matrix) == matrix.shape[1]
        and (matrix >= 0).all()
        and ((matrix.sum(dim=1) - 1).abs() < 0.011).all()
    ):
        raise InputError("transition must be square, with rows of probabilities that sum to 1.")
    return matrix
