"""Training through T or T(x), as it is or with a learned slack Δ."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.losses.correction import forward_losses, importance_weights
from labelsieve.methods.parts.transition import TransitionMethod, step_count
from labelsieve.networks import Network
from labelsieve.training import Batch, Recipe, Run, Stage

# Inflating Δ lowers the loss, so only short steps hold it back. This is about as far as the
# papers' steps of 5e-7 can move an entry in a full-length run.
SLACK_REACH = 0.03
# Through β the network can cut its loss by giving up a whole class, and does if it may go far.
# The whole stage therefore moves it no more than this many steps at the recipe's rate would.
REVISION_STEPS = 2

REVISION_DEPARTURE = (
    "Adam at 5e-7 would change nothing in a short run, so the last stage's rates follow its "
    "length: Δ's steps add up to about 0.03, and the network keeps the recipe's optimiser, slowed "
    "to the worth of two steps if gradients pass through β. revision_rate=5e-7 gives the paper's."
)

Losses = Callable[[Tensor, Tensor, Tensor], Tensor]  # of logits, labels and T, for each row


def reweighted_losses(logits: Tensor, labels: Tensor, transition: Tensor) -> Tensor:
    """sg[β]·CE."""
    weights = importance_weights(logits, labels, transition).detach()
    return weights * cross_entropy(logits, labels, reduction="none")


def revision_losses(logits: Tensor, labels: Tensor, transition: Tensor) -> Tensor:
    """β·CE, with gradients through β."""
    weights = importance_weights(logits, labels, transition)
    return weights * cross_entropy(logits, labels, reduction="none")


@dataclass(frozen=True)
class Transitions:
    """A fixed K × K matrix, or one for each row. Whatever it reads stays outside the stage."""

    of_batch: Callable[[Batch], Tensor]  # for training rows
    of_inputs: Callable[[Tensor], Tensor]  # for any rows

    @classmethod
    def constant(cls, matrix: Tensor) -> Transitions:
        return cls(lambda _: matrix, lambda _: matrix)


def through(probabilities: Tensor, transition: Tensor) -> Tensor:
    """Tᵀp for each row: the chances of the given labels."""
    return (probabilities[:, None] @ transition)[:, 0]


class CorrectedStage(Stage):
    """Trains through T. A trusted label did not pass through T, and gets plain cross entropy."""

    compilable = True

    def __init__(
        self, run: Run, network: Network, transitions: Transitions, losses: Losses = forward_losses
    ) -> None:
        super().__init__(run, network)
        self.transitions, self.losses = transitions, losses

    def revised(self, transition: Tensor) -> Tensor:
        return transition

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        corrected = self.losses(logits, batch.y, self.revised(self.transitions.of_batch(batch)))
        plain = cross_entropy(logits, batch.y, reduction="none")
        return torch.where(batch.trusted, plain, corrected).mean()

    def validation_scores(self, x: Tensor) -> Tensor:
        return through(self.logits(x).softmax(dim=1), self.revised(self.transitions.of_inputs(x)))


class RevisionStage(CorrectedStage):
    """Learns a slack Δ, shared by all rows, along with the network."""

    def __init__(
        self, run: Run, network: Network, transitions: Transitions, losses: Losses, rate: float
    ) -> None:
        super().__init__(run, network, transitions, losses)
        self.slack = nn.Parameter(torch.zeros(run.classes, run.classes, device=run.device))
        self.slack_rate = rate

    def revised(self, transition: Tensor) -> Tensor:
        shifted = (transition + self.slack).abs() + 1e-8
        return shifted / shifted.sum(dim=-1, keepdim=True)

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        weights = [p for p in self.net.parameters() if p.requires_grad]
        slack = {"params": [self.slack], "scheduled": False}
        return [recipe.make_optimiser(weights), torch.optim.Adam([slack], self.slack_rate)]


@dataclass(frozen=True)
class RevisingMethod(TransitionMethod):
    """A method whose last stage learns a slack on T."""

    revision_rate: float | None = option(
        None,
        "A constant Adam rate for the network and Δ in the last stage; if not given, rates that "
        "suit the run's length.",
        positive=True,
    )

    def revise(
        self, run: Run, network: Network, transitions: Transitions, losses: Losses, epochs: int
    ) -> Stage:
        steps = step_count(run, epochs)
        slack_rate = self.revision_rate or SLACK_REACH / steps
        stage = RevisionStage(run, network, transitions, losses, slack_rate)
        changes: dict[str, Any]
        if self.revision_rate:
            changes = {"optimiser": "adam", "learning_rate": slack_rate, "schedule": "constant"}
        else:
            slowdown = min(1.0, REVISION_STEPS / steps) if losses is revision_losses else 1.0
            changes = {"learning_rate": slowdown * run.recipe.learning_rate}
        # The revision can do harm, so the model that it starts from competes for selection too.
        start = copy.deepcopy(network.state_dict())
        at_start = run.validation_accuracy(stage) if len(run.validation) else 0.0
        run.train(stage, epochs=epochs, **changes)
        if at_start and run.validation_accuracy(stage) < at_start:
            network.load_state_dict(start)
            for record in run.history[-epochs:]:
                record.pop("chosen", None)
        return stage
