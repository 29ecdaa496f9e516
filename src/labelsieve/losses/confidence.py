"""Losses that depend only on p_ỹ, the probability of the given label."""

import math

import torch
from torch import Tensor

from labelsieve._utils.options import checked
from labelsieve.losses.base import RowLoss, log_confidence

LOG_ZERO = math.log(1e-4)  # A in the code of SCE's authors, with which published weights go


def box_cox(log_p: Tensor, q: float) -> Tensor:
    """L_q = (1 − p^q)/q, in a form that is accurate for small q and small p."""
    return -(q * log_p).expm1() / q


class MAELoss(RowLoss):
    """Mean absolute error, ‖e_ỹ − p‖₁ = 2(1 − p_ỹ) (Ghosh et al., AAAI 2017).

    Args:
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import MAELoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = MAELoss()
        >>> round(loss(logits, labels).item(), 2)
        0.85
    """

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        return -2 * log_confidence(logits, labels).expm1()


class GCELoss(RowLoss):
    """Generalised cross entropy, (1 − p_ỹ^q)/q (Zhang and Sabuncu, NeurIPS 2018).

    Args:
        q: Above 0 and at most 1. Near 0 GCE is cross entropy; at 1, half of MAE.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import GCELoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = GCELoss(q=0.7)
        >>> round(loss(logits, labels).item(), 2)
        0.49
    """

    def __init__(self, q: float = 0.7, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.q = checked("q", q, gt=0, le=1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        return box_cox(log_confidence(logits, labels), self.q)


class TruncatedGCELoss(GCELoss):
    """GCE of max(p_ỹ, threshold). Below it there is no gradient, so start with `GCELoss`.

    Args:
        q: Above 0 and at most 1. Near 0 GCE is cross entropy; at 1, half of MAE.
        threshold: The probability, from 0 to 1, below which a row is ignored.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import TruncatedGCELoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = TruncatedGCELoss(threshold=0.5)
        >>> round(loss(logits, labels).item(), 2)
        0.34
    """

    def __init__(self, q: float = 0.7, threshold: float = 0.5, reduction: str = "mean") -> None:
        super().__init__(q, reduction)
        self.threshold = checked("threshold", threshold, ge=0, le=1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        return super().each(logits, labels).clamp(max=(1 - self.threshold**self.q) / self.q)


class PHuberCELoss(RowLoss):
    """Cross entropy whose slope in p_ỹ is at most `cap` in size (Menon et al., ICLR 2020).

    Args:
        cap: Above 1. Training is slow to start if it is below the number of classes.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import PHuberCELoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = PHuberCELoss(cap=2)
        >>> round(loss(logits, labels).item(), 2)
        0.64
    """

    def __init__(self, cap: float = 10.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.cap = checked("cap", cap, gt=1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p, log_cap = log_confidence(logits, labels), math.log(self.cap)
        return torch.where(log_p > -log_cap, -log_p, 1 + log_cap - self.cap * log_p.exp())


class PHuberGCELoss(RowLoss):
    """GCE whose slope in p_ỹ is at most `cap` in size (Menon et al., ICLR 2020).

    Args:
        q: Above 0 and at most 1. Near 0 GCE is cross entropy; at 1, half of MAE.
        cap: Above 1. Training is slow to start if it is below the number of classes.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import PHuberGCELoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = PHuberGCELoss(q=0.7, cap=2)
        >>> round(loss(logits, labels).item(), 2)
        0.49
    """

    def __init__(self, q: float = 0.7, cap: float = 10.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.q, self.cap = checked("q", q, gt=0, le=1), checked("cap", cap, gt=1)
        self.knee = self.cap ** (1 / (self.q - 1)) if q < 1 else 0.0  # at q = 1 the slope is 1

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = log_confidence(logits, labels)
        p = log_p.exp()
        line = (1 - self.knee**self.q) / self.q + self.cap * (self.knee - p)
        return torch.where(p >= self.knee, box_cox(log_p, self.q), line)


class RCELoss(RowLoss):
    """Reverse cross entropy, −A(1 − p_ỹ), with A = `log_zero` standing for log 0.

    Args:
        log_zero: A, which stands for log 0; from −100 to 0.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import RCELoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = RCELoss(log_zero=-4)
        >>> round(loss(logits, labels).item(), 2)
        1.7
    """

    def __init__(self, log_zero: float = LOG_ZERO, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.log_zero = checked("log_zero", log_zero, ge=-100, le=0)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.log_zero * log_confidence(logits, labels).expm1()


class SCELoss(RCELoss):
    """Symmetric cross entropy, α·CE + β·RCE (Wang et al., ICCV 2019).

    Args:
        alpha: The weight of cross entropy. Raise it with the number of classes.
        beta: The weight of reverse cross entropy.
        log_zero: A, which stands for log 0; from −100 to 0.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import SCELoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = SCELoss(alpha=0.1, beta=1)
        >>> round(loss(logits, labels).item(), 2)
        3.99
    """

    def __init__(
        self,
        alpha: float = 0.1,
        beta: float = 1.0,
        log_zero: float = LOG_ZERO,
        reduction: str = "mean",
    ) -> None:
        super().__init__(log_zero, reduction)
        self.alpha, self.beta = checked("alpha", alpha, ge=0), checked("beta", beta, ge=0)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = log_confidence(logits, labels)
        return -self.alpha * log_p + self.beta * self.log_zero * log_p.expm1()
