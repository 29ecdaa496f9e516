"""Methods that train on the backward-corrected loss."""

from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses.correction import backward_losses, invert
from labelsieve.methods.parts.transition import TransitionMethod, split_epochs
from labelsieve.methods.parts.transition_stages import CorrectedStage, Transitions
from labelsieve.networks import Network
from labelsieve.training import Run, Stage

STEADY_SINGULAR_VALUE = 0.2
FLOOR_BELOW_CHANCE = 0.1

INVERSE_DEPARTURES = (
    "An estimated T is blended with the identity until its smallest singular value is 0.2, since "
    "its inverse would magnify the errors of the estimate; identity_share=0 turns that off.",
    "Probabilities are floored at a tenth of 1/K, not at about 1e-7, which leaves the network "
    "less to gain by driving the loss below zero.",
)


@dataclass(frozen=True)
class InverseMethod(TransitionMethod):
    identity_share: float | None = option(
        None, "a: aI + (1 − a)T is inverted; if not given, what steadies an estimated T.", 0, 1
    )
    floor: float | None = option(
        None, "The least probability in the loss; 0.1/K if not given.", high=0.5, positive=True
    )

    def reshaped(self, losses: Tensor) -> Tensor:
        """What is minimised, given each row's corrected loss."""
        return losses

    def stage(self, run: Run, transition: Tensor, network: Network) -> Stage:
        share = self.identity_share
        if share is None:
            share = steadying_share(transition) if self.transition is None else 0.0
        inverse, floor = invert(transition, share), self.floor or FLOOR_BELOW_CHANCE / run.classes

        def losses(logits: Tensor, labels: Tensor, _: Tensor) -> Tensor:
            return self.reshaped(backward_losses(logits, labels, inverse, floor))

        return CorrectedStage(run, network, Transitions.constant(transition), losses)

    def fit(self, run: Run) -> Stage:
        if (given := self.given(run)) is not None:
            return run.train(self.stage(run, given, run.network()))
        first, rest = split_epochs(run, self.warm_up)
        warm = self.warmed_up(run, first)
        return run.train(self.stage(run, warm.transition, warm.network), epochs=rest)


def steadying_share(transition: Tensor) -> float:
    """The least share of the identity, in twentieths, that makes T safe to invert."""
    matrix, identity = transition.cpu(), torch.eye(len(transition))
    return next(
        share
        for share in (step / 20 for step in range(21))
        if torch.linalg.svdvals(matrix.lerp(identity, share)).min() >= STEADY_SINGULAR_VALUE
    )
