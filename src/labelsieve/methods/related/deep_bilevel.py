"""Deep bilevel learning: a small batch counts as far as its gradient agrees with another's."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.by_class import ClassDraws
from labelsieve.training import Batch, Run, Stage

MIN_ROWS = 8  # in a small batch, as in the paper


@dataclass(frozen=True)
class DeepBilevel(Method):
    batches: int = option(8, "m, the small batches in a step; the first judges the others.", 2)
    damping: float = option(0.01, "μ, added to each squared gradient norm.", positive=True)

    def fit(self, run: Run) -> Stage:
        size = max(run.recipe.batch_size, MIN_ROWS * self.batches)
        return run.train(BilevelStage(run, self), batch_size=size)


def agreed_gradient(judge: Tensor, others: Tensor, damping: float) -> Tensor:
    """Σ w·g / Σ |w| over the rows g of `others`. A negative weight stays negative."""
    weights = others @ judge / (others.square().sum(1) + damping)
    return weights @ others / weights.abs().sum().clamp(min=1e-30)


class BilevelStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: DeepBilevel) -> None:
        super().__init__(run)
        self.method = method

    def start_epoch(self) -> None:
        self.draws = ClassDraws(self.run.rows)

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        count, (optimiser,) = self.method.batches, optimisers
        labels = batch.y[: max(MIN_ROWS, len(batch) // count)]
        losses, gradients, weights = [], [], list(self.net.parameters())
        for x in self.run.batch(self.draws.draw(labels, count).flatten()).x.chunk(count):
            losses.append(cross_entropy(self.net(x), labels))
            optimiser.zero_grad()
            losses[-1].backward()  # not autograd.grad, which several processes cannot average
            slopes = [p.grad for p in weights if p.grad is not None]
            gradients.append(torch.cat([slope.flatten() for slope in slopes]))
        agreed = agreed_gradient(gradients[0], torch.stack(gradients[1:]), self.method.damping)
        for slope, part in zip(slopes, agreed.split([s.numel() for s in slopes]), strict=True):
            slope.copy_(part.view(slope.shape))
        optimiser.step()
        return torch.stack(losses).mean()


RECORD = MethodRecord(
    name="deep-bilevel",
    method=DeepBilevel,
    family=Family.REWEIGHTING,
    paper="Jenni and Favaro, Deep Bilevel Learning, ECCV 2018",
    idea="Each step draws several small batches with the same labels, and weights their gradients "
    "by how well they agree with the first one's. Wrong labels rarely agree with each other.",
    departures=(
        f"The small batches share the recipe's batch size, but have at least {MIN_ROWS} rows each.",
        "They overlap where a class has too few rows to fill them all.",
        "The paper recipe's rate falls along a cosine, not by 5% in each epoch.",
    ),
    source="Checked against a description of the authors' code, sjenni/DeepBilevel; the paper "
    "recipe's weight decay is recalled, not checked.",
    passes=1,
    paper_recipe={
        "epochs": 100,
        "batch_size": 64,
        "optimiser": "sgd",
        "learning_rate": 0.1,
        "schedule": "cosine",
        "weight_decay": 5e-4,
    },
)
