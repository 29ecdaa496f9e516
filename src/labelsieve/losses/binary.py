"""Symmetric losses for two classes. The score is the second logit less the first."""

from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve.losses.base import RowLoss, margins


def _binary_margins(logits: Tensor, labels: Tensor) -> Tensor:
    if logits.shape[1] != 2:
        raise InputError(
            f"This loss is for two classes; got {logits.shape[1]} logits a row. "
            "Use a loss for more classes, such as MAELoss."
        )
    return margins(logits, labels)


class UnhingedLoss(RowLoss):
    """1 − m (van Rooyen et al., NeurIPS 2015). Bound the scores, or it falls without end."""

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        return 1 - _binary_margins(logits, labels)


class BarrierHingeLoss(RowLoss):
    """max(r − b(r + m), b(m − r), r − m) (Charoenphakdee et al., ICML 2019)."""

    def __init__(self, slope: float = 200.0, radius: float = 50.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.slope = checked("slope", slope, gt=1)
        self.radius = checked("radius", radius, gt=0)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        m, b, r = _binary_margins(logits, labels), self.slope, self.radius
        return (r - m).maximum(r - b * (r + m)).maximum(b * (m - r))
