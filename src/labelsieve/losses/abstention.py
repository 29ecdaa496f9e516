"""The loss of the deep abstaining classifier (Thulasidasan et al., ICML 2019)."""

from torch import Tensor

from labelsieve._utils.options import checked
from labelsieve.losses.base import RowLoss, log_confidence


def abstention_terms(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """(1 − a)c and −log(1 − a) for each row. In logarithms, a needs no cap below 1."""
    real = logits[:, :-1]
    log_answered = logits.log_softmax(dim=1)[:, :-1].logsumexp(dim=1)
    return -log_answered.exp() * log_confidence(real, labels), -log_answered


class AbstentionLoss(RowLoss):
    """(1 − a)c − α log(1 − a), for K + 1 logits.

    a is the probability of the last output, and c the cross entropy of the others alone.
    """

    def __init__(self, alpha: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.alpha = checked("alpha", alpha, ge=0)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        answered, penalty = abstention_terms(logits, labels)
        return answered + self.alpha * penalty
