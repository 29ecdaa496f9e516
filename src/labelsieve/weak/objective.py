"""A risk that is made of means over several kinds of row, as a stage of training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from labelsieve.training import Batch, Rows, Run, Stage

# Each gives the loss of calling a row positive, from its logit g. For negative, pass −g.
BinaryLoss = Callable[[Tensor], Tensor]
BINARY_LOSSES: dict[str, BinaryLoss] = {
    "sigmoid": lambda g: torch.sigmoid(-g),
    "logistic": lambda g: softplus(-g),
}
LOGISTIC = BINARY_LOSSES["logistic"]
WARM_UP = (
    "The sigmoid loss often leaves a network naming only the larger class. So unless `warm_up` is "
    "0, the first 15% of training uses the logistic loss, corrected against negative risk."
)


def zero_one(g: Tensor) -> Tensor:
    return (g <= 0).float()


def descending_on(objective: Tensor, reported: Tensor) -> Tensor:
    """The value of `reported`, with the gradient of `objective`."""
    return reported.detach() + (objective - objective.detach())


def non_negative(positive: Tensor, negative: Tensor, beta: float = 0, gamma: float = 1) -> Tensor:
    """nnPU's step, from a batch's R₊ and R₋."""
    objective = torch.where(negative >= -beta, positive + negative, -gamma * negative)
    return descending_on(objective, positive + negative.clamp(min=-beta))


@dataclass(frozen=True)
class Sample:
    """Some rows of one kind."""

    logits: Tensor
    targets: Tensor

    @property
    def g(self) -> Tensor:
        """The one logit of two classes."""
        return self.logits[:, 1] - self.logits[:, 0]


@dataclass(frozen=True)
class Objective:
    """`loss` and `error` take a `Sample` of each kind. Arrays have an entry for each input row."""

    kinds: Sequence[np.ndarray]  # masks, which may overlap; an epoch goes through the largest
    loss: Callable[..., Tensor]
    error: Callable[..., Tensor]  # what the chosen epoch minimises on held-out rows
    targets: np.ndarray | None = None
    outputs: int = 2
    warm_up: float = 0.0  # the share of training that goes by `first_loss`
    first_loss: Callable[..., Tensor] | None = None

    def train(self, run: Run) -> "RiskStage":
        return run.train(RiskStage(run, self))


class RiskStage(Stage):
    def __init__(self, run: Run, objective: Objective) -> None:
        super().__init__(run, run.network(objective.outputs))
        self.objective = objective
        self.masks = [torch.tensor(mask, device=run.device) for mask in objective.kinds]
        targets = torch.tensor(
            objective.kinds[0] if objective.targets is None else objective.targets
        )
        self.targets = (targets.float() if targets.is_floating_point() else targets).to(run.device)
        self.members = [mask[run.rows.positions].nonzero()[:, 0] for mask in self.masks]
        self.largest = max(self.members, key=len)

    def start_epoch(self) -> Tensor:
        return self.largest

    def loss(self, batch: Batch) -> Tensor:
        """All kinds share one forward pass, so that batch normalisation cannot tell them apart."""
        batches = [batch if m is self.largest else self._draw(m, len(batch)) for m in self.members]
        logits = self.net(torch.cat([one.x for one in batches])).split(list(map(len, batches)))
        targets = (self.targets[self.run.rows.positions[one.index]] for one in batches)
        first = self.objective.first_loss if self.clock.progress < self.objective.warm_up else None
        return (first or self.objective.loss)(*map(Sample, logits, targets))

    def held_out_accuracy(self, rows: Rows) -> float:
        """NaN, and so never the best, if a kind that it needs is absent."""
        logits, targets = self.run.logits(self.net, rows), self.targets[rows.positions]
        masks = (mask[rows.positions] for mask in self.masks)
        return 1 - float(self.objective.error(*(Sample(logits[m], targets[m]) for m in masks)))

    def logits_by_row(self) -> np.ndarray:
        """In input order; NaN for a row that was neither trained on nor held out."""
        logits = np.full((len(self.targets), self.objective.outputs), np.nan)
        for rows in filter(len, (self.run.rows, self.run.validation)):
            logits[rows.positions.cpu().numpy()] = self.run.logits(self.net, rows).cpu().numpy()
        return logits

    def _draw(self, members: Tensor, count: int) -> Batch:
        if len(members) > count:
            members = members[torch.randint(len(members), (count,), device=members.device)]
        return self.run.batch(members)
