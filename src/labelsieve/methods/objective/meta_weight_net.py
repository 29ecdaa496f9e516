"""Meta-Weight-Net: a small network, tuned on trusted rows, turns each loss into a weight."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Need
from labelsieve.methods.parts.look_ahead import (
    TrustedBatches,
    loss_after_step,
    twice_differentiable_losses,
)
from labelsieve.methods.parts.selection import flag_highest, masked_mean, row_losses
from labelsieve.training import Batch, Recipe, Run, Stage, Verdict
from labelsieve.training.adam import Adam

HIDDEN_UNITS = 100


@dataclass(frozen=True)
class MetaWeightNet(Method):
    meta_rate: float = option(1e-3, "Adam's learning rate for the weight network.", positive=True)
    meta_decay: float = option(0.0, "The weight network's weight decay.", 0)
    normalise: bool = option(True, "Divide the loss by the sum of the weights, not by the rows.")

    def fit(self, run: Run) -> Stage:
        return run.train(MetaWeightStage(run, self))


class MetaWeightStage(Stage):
    def __init__(self, run: Run, method: MetaWeightNet) -> None:
        super().__init__(run)
        self.method, self.trusted = method, TrustedBatches(run)
        self.weigher = nn.Sequential(
            nn.Linear(1, HIDDEN_UNITS), nn.ReLU(), nn.Linear(HIDDEN_UNITS, 1), nn.Flatten(0)
        )

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        own = [{"params": list(self.weigher.parameters()), "scheduled": False}]
        rate, decay = self.method.meta_rate, self.method.meta_decay
        return [
            recipe.make_optimiser([p for p in self.net.parameters() if p.requires_grad]),
            Adam(own, rate, weight_decay=decay),
        ]

    def weights(self, losses: Tensor, trusted: Tensor) -> Tensor:
        """V(sg[ℓ]). A trusted row has the largest weight in its batch."""
        weights = self.weigher(losses.detach()[:, None]).sigmoid()
        return torch.where(trusted, weights.max(), weights)

    def weighted(self, losses: Tensor, weights: Tensor) -> Tensor:
        return masked_mean(losses, weights) if self.method.normalise else (weights * losses).mean()

    def meta_loss(self, batch: Batch, losses: Tensor, rate: float, trusted: Batch) -> Tensor:
        loss = self.weighted(losses, self.weights(losses, batch.trusted))
        return loss_after_step(self.net, loss, rate, trusted)

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        main, meta = optimisers
        losses = twice_differentiable_losses(self.net, batch)
        meta_loss = self.meta_loss(batch, losses, main.param_groups[0]["lr"], self.trusted.draw())
        meta.zero_grad()
        meta_loss.backward(inputs=list(self.weigher.parameters()))
        meta.step()
        with torch.no_grad():
            weights = self.weights(losses, batch.trusted)
        loss = self.weighted(losses, weights)
        main.zero_grad()
        loss.backward()
        main.step()
        return loss

    @torch.no_grad()
    def judge(self) -> Verdict:
        # V may also give little weight to rows that are already learnt, and those are not suspect.
        losses = row_losses(self)[:, None]
        peak = losses[self.weigher(losses).argmax()]
        return flag_highest(-self.weigher(losses.maximum(peak)), self.run.noise_rate)


RECORD = MethodRecord(
    name="meta-weight-net",
    method=MetaWeightNet,
    family=Family.REWEIGHTING,
    paper="Shu, Xie, Yi, Zhao, Zhou, Xu and Meng, Meta-Weight-Net, NeurIPS 2019",
    idea="A small network maps each row's loss to a weight. It is trained so that a step under "
    "its weights lowers the loss on the trusted rows.",
    departures=(
        "The weight network has no weight decay: at Adam's small learning rates the look-ahead's "
        "gradient is too faint to outweigh it.",
        "The loss is divided by the sum of the weights, as in one of the authors' two scripts; "
        "normalise=false gives the other.",
        "Trusted rows are also training rows, with the largest weight in their batch.",
        "The look-ahead and the real step share one forward pass.",
        "The share τ with the least weight is flagged, among losses past the weights' peak.",
        "The paper recipe divides the learning rate at epochs 60 and 90, not 80 and 100.",
    ),
    source="Checked against a description of the authors' code, xjtushujun/meta-weight-net.",
    passes=3.3,
    needs=(Need.TRUSTED,),
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe={
        "epochs": 120,
        "batch_size": 100,
        "optimiser": "sgd",
        "learning_rate": 0.1,
        "weight_decay": 5e-4,
        "schedule": "step",
    },
    paper_options={"meta_decay": 1e-4},
)
