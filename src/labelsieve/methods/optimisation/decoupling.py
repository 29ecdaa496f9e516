"""Decoupling: two networks that learn only where they disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.optimisation.co_teaching import PAPER_RECIPE
from labelsieve.methods.parts.selection import masked_mean
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class Decoupling(Method):
    warm_up: float = option(0.5, "The share of training on all rows.", high=1, positive=True)

    def fit(self, run: Run) -> Stage:
        return run.train(DecouplingStage(run, self.warm_up))


class DecouplingStage(Stage):
    compilable = True

    def __init__(self, run: Run, warm_up: float) -> None:
        super().__init__(run, run.network(), run.network())
        self.warm_up = warm_up

    def chosen(self, batch: Batch, first: Tensor, second: Tensor) -> Tensor:
        """The rows to learn from, given both networks' logits. Labels play no part."""
        if self.clock.progress < self.warm_up:
            return torch.ones_like(batch.trusted)
        return (first.argmax(1) != second.argmax(1)) | batch.trusted

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        logits = [net(batch.x) for net in self.nets]
        chosen = self.chosen(batch, *logits)
        first, second = (cross_entropy(z, batch.y, reduction="none") for z in logits)
        loss = masked_mean(first + second, chosen)
        (optimiser,) = optimisers
        optimiser.zero_grad()
        loss.backward()
        # With nothing chosen, momentum and decay must not move the weights. Undoing the step,
        # unlike skipping it, needs no wait for the device.
        with torch.no_grad():
            before, disputed = [weights.clone() for weights in self.parameters()], chosen.any()
            optimiser.step()
            for weights, old in zip(self.parameters(), before, strict=True):
                torch.where(disputed, weights, old, out=weights)
        return loss


RECORD = MethodRecord(
    name="decoupling",
    method=Decoupling,
    family=Family.OPTIMISATION,
    paper='Malach and Shalev-Shwartz, Decoupling "when to update" from "how to update", '
    "NeurIPS 2017",
    idea="After a warm-up, two networks learn only from the rows on which they disagree, so a "
    "wrong label that both contradict alike is never fitted.",
    departures=(
        "The warm-up, which the paper leaves open, is half of training.",
        "The loss is the mean over the rows in dispute, however few; the authors' code waits for "
        "a tenth of a batch.",
        "A batch with no dispute leaves the weights as they are, but lets momentum fade.",
        "Trusted rows are always learnt from.",
        "The paper recipe is Co-teaching's, whose comparison runs this method on CIFAR-10.",
    ),
    source="Checked against a description of the authors' code, emalach/UpdateByDisagreement.",
    passes=2,
    paper_recipe=PAPER_RECIPE,
)
