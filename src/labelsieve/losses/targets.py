"""Cross entropy against a blend of the given label and something else."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import checked
from labelsieve.losses.base import RowLoss, at_label


class LabelSmoothingLoss(RowLoss):
    """The target is (1 − α)e_ỹ + α/K (Szegedy et al., CVPR 2016)."""

    def __init__(self, alpha: float = 0.1, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.alpha = checked("alpha", alpha, ge=0, le=1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, labels, reduction="none", label_smoothing=self.alpha)


class SoftBootstrappingLoss(RowLoss):
    """The target is βe_ỹ + (1 − β)p (Reed et al., ICLR workshop 2015)."""

    def __init__(self, beta: float = 0.95, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.beta = checked("beta", beta, ge=0, le=1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=1)
        own = (log_p.exp() * log_p).sum(dim=1)  # with p detached this would have no gradient
        return -self.beta * at_label(log_p, labels) - (1 - self.beta) * own


class HardBootstrappingLoss(RowLoss):
    """The target is βe_ỹ + (1 − β)·onehot(argmax p) (Reed et al., ICLR workshop 2015)."""

    def __init__(self, beta: float = 0.8, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.beta = checked("beta", beta, ge=0, le=1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=1)
        return -self.beta * at_label(log_p, labels) - (1 - self.beta) * log_p.amax(dim=1)
