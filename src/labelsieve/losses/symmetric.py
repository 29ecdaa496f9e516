"""Losses whose sum over all labels is constant, which symmetric noise cannot mislead."""

import torch
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve.losses.base import RowLoss, at_label, margins
from labelsieve.losses.confidence import box_cox


def _share(of_every_label: Tensor, labels: Tensor) -> Tensor:
    # Some label has p ≤ 1/2, so the sum is never near 0. It must keep its gradient.
    return at_label(of_every_label, labels) / of_every_label.sum(dim=1)


class NCELoss(RowLoss):
    """Normalised cross entropy, log p_ỹ / Σ_k log p_k (Ma et al., ICML 2020).

    Args:
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import NCELoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = NCELoss()
        >>> round(loss(logits, labels).item(), 2)
        0.43
    """

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        return _share(-logits.log_softmax(dim=1), labels)


class NFLLoss(RowLoss):
    """The focal loss −(1 − p_k)^γ log p_k, divided by its sum over all labels k.

    Args:
        gamma: γ, from 0 to 20. At 0 the loss is `NCELoss`.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import NFLLoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = NFLLoss(gamma=0.5)
        >>> round(loss(logits, labels).item(), 2)
        0.45
    """

    def __init__(self, gamma: float = 0.5, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.gamma = checked("gamma", gamma, ge=0, le=20)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=1)
        doubt = (-log_p.expm1()).clamp(min=torch.finfo(log_p.dtype).eps)  # a root is steep at 0
        return _share(-(doubt**self.gamma) * log_p, labels)


class NGCELoss(RowLoss):
    """Normalised GCE, (1 − p_ỹ^q)/(K − Σ_k p_k^q).

    Args:
        q: Above 0 and at most 1. Near 0 GCE is cross entropy; at 1, half of MAE.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import NGCELoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = NGCELoss(q=0.7)
        >>> round(loss(logits, labels).item(), 2)
        0.43
    """

    def __init__(self, q: float = 0.7, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.q = checked("q", q, gt=0, le=1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        return _share(box_cox(logits.log_softmax(dim=1), self.q), labels)


class ActivePassiveLoss(RowLoss):
    """α·active + β·passive (Ma et al., ICML 2020).

    Args:
        active: A loss of this package with a value for each row, usually a normalised one.
        passive: Another, usually `RCELoss` or `MAELoss`.
        alpha: The weight of `active`. Raise it with the number of classes.
        beta: The weight of `passive`.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import ActivePassiveLoss, MAELoss, NCELoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = ActivePassiveLoss(NCELoss(), MAELoss())
        >>> round(loss(logits, labels).item(), 2)
        1.28
    """

    def __init__(
        self,
        active: RowLoss,
        passive: RowLoss,
        alpha: float = 1.0,
        beta: float = 1.0,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction)
        if not (isinstance(active, RowLoss) and isinstance(passive, RowLoss)):
            raise InputError(
                "active and passive must be per-row losses of labelsieve.losses, such as "
                f"NCELoss() and RCELoss(); got {active!r} and {passive!r}."
            )
        self.active, self.passive = active, passive
        self.alpha, self.beta = checked("alpha", alpha, ge=0), checked("beta", beta, ge=0)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        active, passive = self.active.each(logits, labels), self.passive.each(logits, labels)
        return self.alpha * active + self.beta * passive


def _binary_margins(logits: Tensor, labels: Tensor) -> Tensor:
    if logits.shape[1] != 2:
        raise InputError(
            f"This loss is for two classes; got {logits.shape[1]} logits a row. "
            "Use a loss for more classes, such as MAELoss."
        )
    return margins(logits, labels)


class UnhingedLoss(RowLoss):
    """1 − m (van Rooyen et al., NeurIPS 2015). Bound the scores, or it falls without end.

    For two classes: m is the given class's logit less the other's.

    Args:
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import UnhingedLoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = UnhingedLoss()
        >>> round(loss(logits, labels).item(), 2)
        0.5
    """

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        return 1 - _binary_margins(logits, labels)


class BarrierHingeLoss(RowLoss):
    """max(r − b(r + m), b(m − r), r − m) (Charoenphakdee et al., ICML 2019).

    For two classes: m is the given class's logit less the other's.

    Args:
        slope: b, above 1: the steepness of the walls.
        radius: r, above 0: the walls stand at margins of −r and r.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import BarrierHingeLoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = BarrierHingeLoss(slope=200, radius=50)
        >>> round(loss(logits, labels).item(), 2)
        49.5
    """

    def __init__(self, slope: float = 200.0, radius: float = 50.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.slope = checked("slope", slope, gt=1)
        self.radius = checked("radius", radius, gt=0)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        m, b, r = _binary_margins(logits, labels), self.slope, self.radius
        return (r - m).maximum(r - b * (r + m)).maximum(b * (m - r))
