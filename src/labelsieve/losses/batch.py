"""Losses of a whole batch, which have no value for one row alone."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import checked
from labelsieve.losses.base import log_confidence, margins, prepared

RIDGE = 1e-5  # on the diagonal: equal predictions then give a finite gradient, in float16 too
_MARGIN = 1e-4  # keeps 1 − ⟨p, t⟩ above zero


def soft_hinges(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's soft hinge, which bounds its 0–1 loss, and whether its margin is negative."""
    leads = margins(logits, labels)
    wrong = leads < 0
    return torch.where(wrong, 1 - log_confidence(logits, labels), (1 - leads).relu()), wrong


def curriculum_choice(losses: Tensor, budget: Tensor | float) -> Tensor:
    """The mask v that minimises max(Σ v·losses, budget − Σ v)."""
    ascending, order = losses.detach().sort(stable=True)
    ranks = torch.arange(1, len(losses) + 1, device=losses.device)
    fits = ascending.cumsum(dim=0) <= budget + 1 - ranks
    return torch.zeros_like(fits).scatter_(0, order, fits)


def loss_budget(wrong: Tensor, noise_rate: float, adaptive: bool) -> Tensor | float:
    clean = 1 - noise_rate
    return clean**2 * len(wrong) + clean * wrong.sum() if adaptive else clean * len(wrong)


class CurriculumLoss(nn.Module):
    """The mean soft hinge of the rows selected, or else 0 (Lyu and Tsang, ICLR 2020).

    With E errors among B rows the budget is (1 − τ)²B + (1 − τ)E, or (1 − τ)B if not `adaptive`.
    τ = 0 gives the plain curriculum loss, and τ > 0 gives NPCL.

    Args:
        noise_rate: τ, from 0 to 1.
        adaptive: Whether the budget follows the batch's errors.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import CurriculumLoss
        >>> logits, labels = torch.tensor([[0.5, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = CurriculumLoss(noise_rate=0)
        >>> round(loss(logits, labels).item(), 2)
        0.5
    """

    def __init__(self, noise_rate: float = 0.0, adaptive: bool = True) -> None:
        super().__init__()
        self.noise_rate, self.adaptive = checked("noise_rate", noise_rate, ge=0, le=1), adaptive

    def select(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Choose the rows of a batch that the loss is taken over.

        Args:
            logits: Of shape (rows, classes).
            labels: Class numbers, of shape (rows,).

        Returns:
            Each row's soft hinge, and the mask of the rows selected.
        """
        losses, wrong = soft_hinges(*prepared(logits, labels))
        return losses, curriculum_choice(losses, loss_budget(wrong, self.noise_rate, self.adaptive))

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses, chosen = self.select(logits, labels)
        return (losses * chosen).sum() / chosen.sum().clamp(min=1)


def determinant_loss(probabilities: Tensor, targets: Tensor) -> Tensor:
    """−log |det U|, where U is the mean of p·targetᵀ, over the classes that some row has."""
    precise = torch.float32 if targets.device.type == "mps" else torch.float64  # MPS has none
    joint = probabilities.to(precise).T @ targets.to(precise) / max(1, len(targets))
    identity = torch.eye(len(joint), dtype=precise, device=joint.device)
    # A unit column in place of an empty one leaves the determinant of the other classes.
    joint = torch.where(targets.sum(dim=0) > 0, joint + RIDGE * identity, identity)
    return -torch.linalg.slogdet(joint).logabsdet.to(probabilities.dtype)


class DMILoss(nn.Module):
    """Determinant-based mutual information (Xu et al., NeurIPS 2019).

    A batch should hold several rows of every class. The loss is blind to a permutation of the
    outputs, so start from a network trained by cross entropy.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import DMILoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [0.0, 1.0]]), torch.tensor([0, 1])
        >>> loss = DMILoss()
        >>> round(loss(logits, labels).item(), 2)
        1.88
    """

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits, labels = prepared(logits, labels)
        onehot = torch.zeros_like(logits).scatter_(1, labels[:, None], 1)
        return determinant_loss(logits.softmax(dim=1), onehot)


def early_learning_penalties(logits: Tensor, targets: Tensor) -> Tensor:
    """log(1 − ⟨p, t⟩) for each row, which is never positive."""
    return torch.log1p(-(_clamped(logits) * targets).sum(1))


def _clamped(logits: Tensor) -> Tensor:
    precise = torch.promote_types(logits.dtype, torch.float32)  # in half precision 1 − 1e-4 is 1
    return logits.softmax(1, dtype=precise).clamp(_MARGIN, 1 - _MARGIN)


class ELRLoss(nn.Module):
    """Cross entropy, plus a pull towards each row's past predictions (Liu et al., NeurIPS 2020).

    Call it as `loss(logits, labels, index)`, with each row's number from 0 to `rows` − 1.
    The past is a buffer: it is in `state_dict()`, and stands still after `eval()`.

    Args:
        rows: The number of training rows.
        classes: The number of classes.
        weight: Of the pull, at least 0.
        decay: The share of a row's past that each visit keeps, from 0 to 1.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import ELRLoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = ELRLoss(rows=100, classes=2)
        >>> round(loss(logits, labels, index=torch.tensor([7, 42])).item(), 2)
        0.01
    """

    def __init__(self, rows: int, classes: int, weight: float = 3.0, decay: float = 0.7) -> None:
        super().__init__()
        self.weight = checked("weight", weight, ge=0)
        self.decay = checked("decay", decay, ge=0, le=1)
        shape = checked("rows", rows, int, ge=1), checked("classes", classes, int, ge=2)
        self.targets = nn.Buffer(torch.zeros(shape))

    def forward(self, logits: Tensor, labels: Tensor, index: Tensor) -> Tensor:
        targets = self.targets[index]
        if self.training:
            latest = _clamped(logits.detach()).to(targets.dtype)
            targets = torch.lerp(latest / latest.sum(1, keepdim=True), targets, self.decay)
            self.targets[index] = targets
        penalty = early_learning_penalties(logits, targets).mean()
        return cross_entropy(logits, labels) + self.weight * penalty
