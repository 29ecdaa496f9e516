"""A linear layer of noise on top of the softmax, pushed off the identity by weight decay."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.methods.parts.transition import step_count
from labelsieve.methods.parts.transition_parts import onto_simplex
from labelsieve.methods.parts.transition_stages import CorrectedStage, Transitions
from labelsieve.training import Batch, Recipe, Run, Stage

REACH = 100.0  # T's rate × steps × K: entries shrink as 1/K, and so must their steps
MAX_RATE = 0.02
MAX_GRADIENT = 2.0  # at a zero of T, one confidently contradicted label has a boundless gradient


@dataclass(frozen=True)
class LinearNoiseLayer(Method):
    hold: float = option(0.25, "The share of training with T held at the identity.", 0, 1)
    decay: float | None = option(
        None, "λ, the weight decay on T; if not given 1/K, at least 0.1.", 0
    )

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(classes_by_classes=6)

    def fit(self, run: Run) -> Stage:
        decay = max(0.1, 1 / run.classes) if self.decay is None else self.decay
        return run.train(NoiseLayerStage(run, self.hold, decay))


class NoiseLayerStage(CorrectedStage):
    def __init__(self, run: Run, hold: float, decay: float) -> None:
        super().__init__(run, run.network(), Transitions(self.matrix, self.matrix))
        self.hold, self.decay = hold, decay
        self.layer = nn.Parameter(torch.eye(run.classes, device=run.device))

    def matrix(self, _: object = None) -> Tensor:
        released = self.hold < 1 and self.clock.after(self.hold)
        # An exact zero would get no gradient.
        return (self.layer if released else self.layer.detach()) + 1e-12

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        rate = min(MAX_RATE, REACH / (step_count(self.run, recipe.epochs) * self.run.classes))
        weights = [p for p in self.net.parameters() if p.requires_grad]
        layer = torch.optim.SGD([self.layer], rate, weight_decay=self.decay)
        return [recipe.make_optimiser(weights), layer]

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        of_network, of_layer = optimisers
        of_layer.zero_grad()
        loss = super().update(batch, [of_network])
        if self.layer.grad is not None:
            self.layer.grad.clamp_(min=-MAX_GRADIENT)
            of_layer.step()
            with torch.no_grad():
                self.layer.copy_(onto_simplex(self.layer))
        return loss


RECORD = MethodRecord(
    name="linear-noise-layer",
    method=LinearNoiseLayer,
    family=Family.DATA,
    paper="Sukhbaatar, Bruna, Paluri, Bourdev and Fergus, Training Convolutional Networks with "
    "Noisy Labels, ICLR workshop 2015",
    idea="A transition matrix on top of the softmax starts as the identity and is then learned. "
    "Weight decay spreads it out, so that it absorbs the noise in place of the network.",
    departures=(
        "T is released after a quarter of training, not at a tuned time.",
        "Below ten classes the decay is 1/K, not 0.1, since the loss pulls on each row of T with "
        "that weight.",
        "T has plain SGD at a rate that follows the run's length, with gradients clipped at 2.",
    ),
    source="From the paper as recalled; not checked, as only its opening pages could be found.",
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_options={"decay": 0.1},
)
