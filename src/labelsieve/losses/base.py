"""What the losses share: checked inputs and the reduction."""

import torch
from torch import Tensor, nn

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked


class RowLoss(nn.Module):
    """A loss with a value for each row, called as `loss(logits, labels)`."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = checked("reduction", reduction, str, ("mean", "sum", "none"))

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The loss of a batch.

        Args:
            logits: Of shape (rows, classes). Half precision is taken to float32.
            labels: Class numbers from 0, of shape (rows,).

        Returns:
            One value, or with `reduction="none"` one for each row.
        """
        losses = self.each(*prepared(logits, labels))
        if self.reduction == "none":
            return losses
        return losses.sum() / (max(1, len(losses)) if self.reduction == "mean" else 1)

    def each(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Each row's loss, from inputs that have been `prepared`."""
        raise NotImplementedError


def prepared(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Logits in at least single precision, and labels as int64."""
    if logits.ndim != 2 or logits.shape[1] < 2 or labels.shape != logits.shape[:1]:
        raise InputError(
            "A loss takes logits of shape (rows, classes), with at least two classes, and labels "
            f"of shape (rows,); got {tuple(logits.shape)} and {tuple(labels.shape)}."
        )
    if labels.is_floating_point():
        raise InputError(f"labels must be class numbers of an integer type; got {labels.dtype}.")
    return logits.to(torch.promote_types(logits.dtype, torch.float32)), labels.long()


def at_label(values: Tensor, labels: Tensor) -> Tensor:
    return values.gather(1, labels[:, None])[:, 0]


def margins(scores: Tensor, labels: Tensor) -> Tensor:
    """Each row's score for its label, less its best score for another class."""
    return at_label(scores, labels) - scores.scatter(1, labels[:, None], -torch.inf).amax(dim=1)


def log_confidence(logits: Tensor, labels: Tensor) -> Tensor:
    """log p_ỹ for each row."""
    return at_label(logits.log_softmax(dim=1), labels)
