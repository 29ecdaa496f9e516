"""Cross entropy with another target, another output, or labels drawn at random."""

import math

import torch
from torch import Generator, Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import checked
from labelsieve.losses.base import RowLoss, at_label, log_confidence

MIN_COMPLEMENT = 1e-5  # the floor on 1 − p in the code of NLNL's authors


class LabelSmoothingLoss(RowLoss):
    """The target is (1 − α)e_ỹ + α/K (Szegedy et al., CVPR 2016).

    Args:
        alpha: The share of the target that is spread over all classes, from 0 to 1.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import LabelSmoothingLoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = LabelSmoothingLoss(alpha=0.1)
        >>> round(loss(logits, labels).item(), 2)
        0.75
    """

    def __init__(self, alpha: float = 0.1, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.alpha = checked("alpha", alpha, ge=0, le=1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, labels, reduction="none", label_smoothing=self.alpha)


class SoftBootstrappingLoss(RowLoss):
    """The target is βe_ỹ + (1 − β)p (Reed et al., ICLR workshop 2015).

    Args:
        beta: The weight of the given label, from 0 to 1.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import SoftBootstrappingLoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = SoftBootstrappingLoss(beta=0.95)
        >>> round(loss(logits, labels).item(), 2)
        0.71
    """

    def __init__(self, beta: float = 0.95, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.beta = checked("beta", beta, ge=0, le=1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=1)
        own = (log_p.exp() * log_p).sum(dim=1)  # with p detached this would have no gradient
        return -self.beta * at_label(log_p, labels) - (1 - self.beta) * own


class HardBootstrappingLoss(RowLoss):
    """The target is βe_ỹ + (1 − β)·onehot(argmax p) (Reed et al., ICLR workshop 2015).

    Args:
        beta: The weight of the given label, from 0 to 1.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import HardBootstrappingLoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = HardBootstrappingLoss(beta=0.8)
        >>> round(loss(logits, labels).item(), 2)
        0.62
    """

    def __init__(self, beta: float = 0.8, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.beta = checked("beta", beta, ge=0, le=1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=1)
        return -self.beta * at_label(log_p, labels) - (1 - self.beta) * log_p.amax(dim=1)


def abstention_terms(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """(1 − a)c and −log(1 − a) for each row. In logarithms, a needs no cap below 1."""
    real = logits[:, :-1]
    log_answered = logits.log_softmax(dim=1)[:, :-1].logsumexp(dim=1)
    return -log_answered.exp() * log_confidence(real, labels), -log_answered


class AbstentionLoss(RowLoss):
    """(1 − a)c − α log(1 − a), for K + 1 logits (Thulasidasan et al., ICML 2019).

    a is the probability of the last output, and c the cross entropy of the others alone.

    Args:
        alpha: The price of abstaining, at least 0.
        reduction: "mean", "sum", or "none" for each row's loss.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import AbstentionLoss
        >>> logits = torch.tensor([[2.0, 0.0, 1.0], [1.0, 0.0, 0.0]])
        >>> labels = torch.tensor([0, 1])
        >>> loss = AbstentionLoss(alpha=1)
        >>> round(loss(logits, labels).item(), 2)
        0.82
    """

    def __init__(self, alpha: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.alpha = checked("alpha", alpha, ge=0)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        answered, penalty = abstention_terms(logits, labels)
        return answered + self.alpha * penalty


class PeerLoss(RowLoss):
    """ℓ(x_i, ỹ_i) − α·ℓ(x_j, ỹ_k), with j and k drawn apart (Liu and Guo, ICML 2020).

    ℓ is −log(p + floor); without the floor the loss would fall without end.

    Args:
        alpha: The weight of the peer term. Raise it gradually.
        floor: Added to each probability; above 0 and at most 1.
        reduction: "mean", "sum", or "none" for each row's loss.
        generator: For the draws. By default torch's own, as for dropout.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import PeerLoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = PeerLoss(alpha=0.5, generator=torch.Generator().manual_seed(0))
        >>> round(loss(logits, labels).item(), 2)
        0.11
    """

    def __init__(
        self,
        alpha: float = 1.0,
        floor: float = 1e-5,
        reduction: str = "mean",
        generator: Generator | None = None,
    ) -> None:
        super().__init__(reduction)
        self.alpha, self.floor = checked("alpha", alpha, ge=0), checked("floor", floor, gt=0, le=1)
        self.generator = generator

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=1)
        losses = -log_p.logaddexp(log_p.new_full((), math.log(self.floor)))
        rows = len(labels)
        j, k = torch.randint(max(1, rows), (2, rows), generator=self.generator, device=log_p.device)
        return at_label(losses, labels) - self.alpha * at_label(losses[j], labels[k])


def complementary_labels(
    labels: Tensor, classes: int, draws: int, generator: Generator | None = None
) -> Tensor:
    """For each row, `draws` classes drawn evenly from those other than its label."""
    size = (len(labels), draws)
    steps = torch.randint(1, classes, size, generator=generator, device=labels.device)
    return (labels[:, None] + steps) % classes


class NegativeLearningLoss(RowLoss):
    """−log(1 − p_c), summed over `draws` random classes c ≠ ỹ (Kim et al., ICCV 2019).

    Args:
        draws: Classes drawn for each row. Raise it with the number of classes.
        reduction: "mean", "sum", or "none" for each row's loss.
        generator: For the draws. By default torch's own, as for dropout.

    Examples:
        >>> import torch
        >>> from labelsieve.losses import NegativeLearningLoss
        >>> logits, labels = torch.tensor([[2.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1])
        >>> loss = NegativeLearningLoss(draws=1)
        >>> round(loss(logits, labels).item(), 2)
        0.72
    """

    def __init__(
        self, draws: int = 1, reduction: str = "mean", generator: Generator | None = None
    ) -> None:
        super().__init__(reduction)
        self.draws, self.generator = checked("draws", draws, int, ge=1), generator

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        others = complementary_labels(labels, logits.shape[1], self.draws, self.generator)
        complements = -logits.log_softmax(dim=1).gather(1, others).expm1()
        return -complements.clamp(min=MIN_COMPLEMENT).log().sum(dim=1)
