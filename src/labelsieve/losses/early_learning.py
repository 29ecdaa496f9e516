"""Early-learning regularisation (Liu, Niles-Weed, Razavian and Fernandez-Granda, NeurIPS 2020)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import checked

_MARGIN = 1e-4  # keeps 1 − ⟨p, t⟩ above zero


def early_learning_penalties(logits: Tensor, targets: Tensor) -> Tensor:
    """log(1 − ⟨p, t⟩) for each row, which is never positive."""
    return torch.log1p(-(_clamped(logits) * targets).sum(1))


def _clamped(logits: Tensor) -> Tensor:
    precise = torch.promote_types(logits.dtype, torch.float32)  # in half precision 1 − 1e-4 is 1
    return logits.softmax(1, dtype=precise).clamp(_MARGIN, 1 - _MARGIN)


class ELRLoss(nn.Module):
    """Cross entropy, plus a pull towards each row's past predictions.

    Call it as `loss(logits, labels, index)`, with each row's number from 0 to `rows` − 1.
    The past is a buffer: it is in `state_dict()`, and stands still after `eval()`.
    """

    targets: Tensor

    def __init__(self, rows: int, classes: int, weight: float = 3.0, decay: float = 0.7) -> None:
        super().__init__()
        self.weight = checked("weight", weight, ge=0)
        self.decay = checked("decay", decay, ge=0, le=1)
        shape = checked("rows", rows, int, ge=1), checked("classes", classes, int, ge=2)
        self.register_buffer("targets", torch.zeros(shape))

    def forward(self, logits: Tensor, labels: Tensor, index: Tensor) -> Tensor:
        targets = self.targets[index]
        if self.training:
            latest = _clamped(logits.detach()).to(targets.dtype)
            targets = torch.lerp(latest / latest.sum(1, keepdim=True), targets, self.decay)
            self.targets[index] = targets
        penalty = early_learning_penalties(logits, targets).mean()
        return cross_entropy(logits, labels) + self.weight * penalty
