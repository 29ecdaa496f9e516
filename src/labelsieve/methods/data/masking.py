"""Masking: a generator of transition matrices, held to a known structure by a critic."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer, RMSprop

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, Need, Tables
from labelsieve.methods.parts.transition import (
    SMALL_CLASS_DEPARTURE,
    TransitionMethod,
    awaits_classes,
    on_device,
    plain_numbers,
    split_epochs,
)
from labelsieve.methods.parts.transition_stages import CorrectedStage, Transitions
from labelsieve.methods.supplied import read_matrix
from labelsieve.networks import Network
from labelsieve.training import Batch, Recipe, Run, Stage

NOISE_INPUTS, GENERATOR_WIDTH, CRITIC_WIDTH = 10, 50, 20
CRITIC_STEPS = 5
CRITIC_RANGE = (-0.01, 0.005)
CUT_OFF, SOFTNESS = 0.05, 0.005
# The clipped critic's slope is about 1e-4 an entry, and the data's about 1/K.
WEIGHT_TIMES_CLASSES = 1000.0


@dataclass(frozen=True)
class Masking(TransitionMethod):
    mask: Sequence[Sequence[float]] | None = option(
        None, "1 where a true class (row) can get a label (column), else 0; named or sorted."
    )
    masked_start: bool = option(True, "Clear what the mask rules out from the first T.")
    structure_weight: float | None = option(None, "On the critic's term; 1000/K if not given.", 0)
    game_rate: float = option(1e-3, "RMSProp's rate for generator and critic.", positive=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mask is None or awaits_classes(self.mask):
            object.__setattr__(self, "mask", copy.deepcopy(self.mask))
            return
        cells = np.asarray(self.mask, dtype=object)
        if not (cells.ndim == 2 and len(cells) == cells.shape[1] and np.isin(cells, (0, 1)).all()):
            raise InputError("mask must be a square table of 0 and 1, such as [[1,1],[0,1]].")
        object.__setattr__(self, "mask", plain_numbers(cells))

    def tables(self, recipe: Recipe) -> Tables:
        count = 3 * (GENERATOR_WIDTH + CRITIC_WIDTH)
        return replace(super().tables(recipe), classes_by_classes=count)

    def fit(self, run: Run) -> Stage:
        checked = replace(self, mask=read_matrix("mask", self.mask, range(run.classes)))
        mask = on_device(run, np.array(checked.mask)).fill_diagonal_(1)
        first, rest = split_epochs(run, self.warm_up)
        warm = self.warmed_up(run, first)
        start = warm.transition * mask if self.masked_start else warm.transition
        return run.train(MaskingStage(run, warm.network, start, mask, self), epochs=rest)


def structure(matrix: Tensor) -> Tensor:
    """f(S): nearly 1 where a transition is present, and nearly 0 where it is not."""
    return ((matrix - CUT_OFF) / SOFTNESS).sigmoid()


class MaskingStage(CorrectedStage):
    def __init__(
        self, run: Run, network: Network, start: Tensor, mask: Tensor, method: Masking
    ) -> None:
        super().__init__(run, network, Transitions(lambda _: self.drawn, self.central))
        self.mask, self.rate, self.drawn = mask, method.game_rate, start
        weight = method.structure_weight
        self.weight = WEIGHT_TIMES_CLASSES / run.classes if weight is None else weight
        width, output = GENERATOR_WIDTH, nn.Linear(GENERATOR_WIDTH, mask.numel())
        hidden = [nn.Linear(NOISE_INPUTS, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()]
        self.generator = nn.Sequential(*hidden, output)
        self.critic = nn.Sequential(
            nn.Linear(mask.numel(), CRITIC_WIDTH), nn.Sigmoid(), nn.Linear(CRITIC_WIDTH, 1)
        )
        with torch.no_grad():  # the exact fit to the first T, but for entries too small to regrow
            output.weight.zero_()
            output.bias.copy_(start.clamp(min=1e-4).log().flatten())
        self._clip_critic()

    def generate(self, noise: Tensor) -> Tensor:
        return self.generator(noise).view_as(self.mask).softmax(dim=1)

    def central(self, _: object = None) -> Tensor:
        return self.generate(self.mask.new_zeros(NOISE_INPUTS))

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        weights = [p for p in self.net.parameters() if p.requires_grad]
        players = [
            {"params": m.parameters(), "scheduled": False} for m in (self.generator, self.critic)
        ]
        games = (RMSprop([player], self.rate, 0.9, foreach=True) for player in players)
        return [recipe.make_optimiser(weights), *games]

    def loss(self, batch: Batch) -> Tensor:
        if not self.drawn.requires_grad:
            return super().loss(batch)
        return super().loss(batch) - self.weight * self.critic(structure(self.drawn).flatten())[0]

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        of_network, of_generator, of_critic = optimisers
        generator_moves = self.clock.step % CRITIC_STEPS == 0
        with torch.set_grad_enabled(generator_moves):
            self.drawn = self.generate(torch.randn(NOISE_INPUTS, device=self.mask.device))
        loss = super().update(
            batch, [of_network, of_generator] if generator_moves else [of_network]
        )

        self.drawn = self.drawn.detach()
        real, made = self.critic(torch.stack([self.mask, structure(self.drawn)]).flatten(1))
        of_critic.zero_grad()
        (made - real).backward()
        of_critic.step()
        self._clip_critic()
        return loss

    def _clip_critic(self) -> None:
        for weights in self.critic.parameters():
            weights.detach().clamp_(*CRITIC_RANGE)


RECORD = MethodRecord(
    name="masking",
    method=Masking,
    family=Family.DATA,
    paper="Han, Yao, Niu, Zhou, Tsang, Zhang and Sugiyama, Masking: A New Perspective of Noisy "
    "Supervision, NeurIPS 2018",
    idea="A person says which errors are possible. The network trains through generated "
    "transition matrices, which a critic pushes towards that structure.",
    departures=(
        "The first T comes from a warm-up of a quarter of the epochs, and what the mask rules out "
        "is cleared from it, since the critic can move only entries near 0.05. The mask's "
        "diagonal is always 1.",
        "The generator is set to that T directly, not fitted to it by gradient steps.",
        "The network and the critic step at every batch, and the generator at every fifth; the "
        "network keeps the recipe's optimiser.",
        "For a short run, RMSProp's rate is 1e-3 and the critic's term is weighted by 1000/K.",
        SMALL_CLASS_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, bhanML/Masking.",
    passes=1,
    needs=(Need.MASK,),
    designed_for=("class-conditional",),
    paper_options={"masked_start": False, "structure_weight": 1.0, "game_rate": 1e-5},
)
