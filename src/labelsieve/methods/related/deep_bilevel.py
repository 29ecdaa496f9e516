"""Deep bilevel learning: a small batch counts as far as its gradient agrees with another's."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.by_class import ClassDraws
from labelsieve.networks import Network
from labelsieve.networks.bodies import DENSE
from labelsieve.training import Batch, Run, Stage
from labelsieve.training.ranks import are_together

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
    weights = others @ judge / (others.norm(dim=1).square() + damping)
    return weights @ others / weights.abs().sum().clamp(min=1e-30)


def gradients_in_turn(net: Network, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The mean loss, and a line of gradients for each small batch in `x`. It sets `grad` too."""
    losses, gradients, weights = [], [], list(net.parameters())
    for part in x.split(len(labels)):
        losses.append(cross_entropy(net(part), labels))
        for weight in weights:
            weight.grad = None
        losses[-1].backward()  # not autograd.grad, which several processes cannot average
        gradients.append(torch.cat([p.grad.flatten() for p in weights if p.grad is not None]))
    return torch.stack(losses).mean(), torch.stack(gradients)


def gradients_at_once(net: Network, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The same from one pass, for a chain of linear layers in which rows never meet."""
    count, inputs, outputs = len(x) // len(labels), [], []
    for layer in (part for part in net.modules() if not list(part.children())):
        before, x = x, layer(x)
        if isinstance(layer, nn.Linear) and layer.weight.requires_grad:
            inputs.append(before.detach().reshape(count, len(labels), -1))
            outputs.append(x)
            layer.weight.grad, layer.bias.grad = map(torch.empty_like, (layer.weight, layer.bias))
    loss, gradients = cross_entropy(x, labels.repeat(count)), []
    for before, slope in zip(inputs, torch.autograd.grad(count * loss, outputs), strict=True):
        slope = slope.view(count, len(labels), -1)
        gradients += [(slope.mT @ before).flatten(1), slope.sum(dim=1)]
    return loss, torch.cat(gradients, dim=1)


class BilevelStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: DeepBilevel) -> None:
        super().__init__(run)
        self.method = method
        at_once = self.net.architecture in DENSE and not are_together()
        self.gradients = gradients_at_once if at_once else gradients_in_turn

    def start_epoch(self) -> None:
        self.draws = ClassDraws(self.run.rows)

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        count, (optimiser,) = self.method.batches, optimisers
        labels = batch.y[: max(MIN_ROWS, len(batch) // count)]
        x = self.run.batch(self.draws.draw(labels, count).flatten()).x
        loss, gradients = self.gradients(self.net, x, labels)
        agreed = agreed_gradient(gradients[0], gradients[1:], self.method.damping)
        slopes = [p.grad for p in self.net.parameters() if p.grad is not None]
        for slope, part in zip(slopes, agreed.split([s.numel() for s in slopes]), strict=True):
            slope.copy_(part.view(slope.shape))
        optimiser.step()
        return loss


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
