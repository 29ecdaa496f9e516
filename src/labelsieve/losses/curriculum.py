"""The curriculum loss and its noise-pruned form (Lyu and Tsang, ICLR 2020)."""

import torch
from torch import Tensor, nn

from labelsieve._utils.options import checked
from labelsieve.losses.base import log_confidence, margins, prepared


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


class CurriculumLoss(nn.Module):
    """The mean soft hinge of the rows that the curriculum selects; 0 if it selects none.

    With E errors among B rows the budget is (1 − τ)²B + (1 − τ)E, or (1 − τ)B if not `adaptive`.
    τ = 0 gives the plain curriculum loss, and τ > 0 gives NPCL.
    """

    def __init__(self, noise_rate: float = 0.0, adaptive: bool = True) -> None:
        super().__init__()
        self.noise_rate, self.adaptive = checked("noise_rate", noise_rate, ge=0, le=1), adaptive

    def select(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's soft hinge, and the mask of the rows selected."""
        losses, wrong = soft_hinges(*prepared(logits, labels))
        clean, rows = 1 - self.noise_rate, len(losses)
        budget = clean**2 * rows + clean * wrong.sum() if self.adaptive else clean * rows
        return losses, curriculum_choice(losses, budget)

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses, chosen = self.select(logits, labels)
        return (losses * chosen).sum() / chosen.sum().clamp(min=1)
