"""GAIL, and the game between an agent and a discriminator that three other systems build on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from labelsieve._utils.errors import InputError
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.demonstrations.agent import Agent, Imitation, Spaces
from labelsieve.beyond.demonstrations.parts import descend, draw, numbers, perceptron, seeded

UPDATES = 10  # of the discriminator, after each of the agent's rounds

SHARED_DEPARTURES = (
    "The agent learns by PPO on scaled rewards, in rounds of 1,024 steps; the paper uses TRPO.",
    "The discriminator takes ten steps of 256 pairs after each round, not one, so that short runs "
    "learn. Its inputs are standardised, with actions clipped to the environment's bounds.",
)


@dataclass(frozen=True)
class Discriminator:
    """D(s, a) = σ(network) is the chance that a pair is the agent's. A call gives −log D."""

    network: nn.Module
    spaces: Spaces

    def logits(self, pairs: Tensor) -> Tensor:
        return self.network(pairs)[:, 0]

    def reward(self, pairs: Tensor) -> Tensor:
        return softplus(-self.logits(pairs))

    @torch.no_grad()
    def __call__(self, states: Any, actions: Any) -> np.ndarray:
        return self.reward(self.spaces.pairs(states, actions)).numpy()


def gail_loss(own: Tensor, shown: Tensor, weights: Tensor | float = 1) -> Tensor:
    """−E log D − E[w·log(1 − D)], from the logits of the agent's and of demonstrated pairs."""
    return softplus(-own).mean() + (weights * softplus(shown)).mean()


def play(agent: Agent, pairs: Tensor, loss: Callable[[Discriminator, Tensor], Tensor]) -> Imitation:
    """The two take turns. `loss` is the discriminator's, given its logits for the agent's pairs."""
    judge = Discriminator(perceptron(pairs, 100), agent.spaces)
    optimiser = torch.optim.Adam(judge.network.parameters(), 1e-3)

    def review(own: Tensor) -> None:
        for _ in range(UPDATES):
            descend(optimiser, loss(judge, judge.logits(own[draw(own)])))

    return Imitation(agent.train(lambda states, actions, _: judge(states, actions), review), judge)


def weighted_gail(agent: Agent, pairs: Tensor, weights: Tensor) -> Imitation:
    def loss(judge: Discriminator, own: Tensor) -> Tensor:
        rows = draw(pairs)
        return gail_loss(own, judge.logits(pairs[rows]), weights[rows])

    return play(agent, pairs, loss)


def gail(
    env: Any, states: Any, actions: Any, *, steps: int = 100_000, random_state: RandomState = 0
) -> Imitation:
    """`imitate` by GAIL (Ho and Ermon, 2016), the baseline that trusts every pair."""
    agent = Agent(env, steps)
    pairs = agent.spaces.pairs(states, actions)
    with seeded(random_state):
        return weighted_gail(agent, pairs, torch.ones(len(pairs)))


def read_confidence(confidence: Any, count: int) -> Tensor:
    """r for each pair, and NaN where it has none."""
    r = numbers(confidence, "confidence", gaps=True)
    if r.shape not in ((count,), (count, 1)):
        raise InputError(
            f"confidence must have one number for each of the {count} pairs, with NaN for no "
            f"score; got shape {r.shape}."
        )
    if (outside := (r < 0) | (r > 1)).any():
        raise InputError(f"confidence must be from 0 to 1, or NaN; got {r[outside][0]:g}.")
    if not (r > 0).any():
        raise InputError("confidence must be above 0 for some pair, or nothing is worth imitating.")
    return torch.tensor(r.ravel(), dtype=torch.float32)
