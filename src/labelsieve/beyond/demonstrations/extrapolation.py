"""T-REX: learn a reward that explains a ranking of trajectories, and then outdo them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve._utils.progress import progress
from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.beyond.demonstrations.agent import Agent, Imitation, in_space
from labelsieve.beyond.demonstrations.parts import (
    Standardise,
    descend,
    draw,
    listed,
    numbers,
    perceptron,
    seeded,
)

BATCH = 64
FLIPPED = 0.1  # the share of preferences reversed at random
DECAY = 0.01


def learn_reward(
    trajectories: Any,
    ranks: Any,
    *,
    stretch: int = 50,
    networks: int = 3,
    width: int = 256,
    reward_steps: int = 10_000,
    learning_rate: float = 1e-4,
    random_state: RandomState = 0,
) -> Callable[[Any], np.ndarray]:
    """A reward under which better trajectories earn more, by T-REX. None of them need be good.

    The reward has no meaningful offset or scale, and may be wrong far from the trajectories.

    Args:
        trajectories: For each, an array with a state for each step. Lengths may differ.
        ranks: A number for each trajectory: *higher is better*. Ties are not compared.
        stretch: The most steps of two trajectories that are compared at a time.
        networks: How many reward networks are averaged.
        width: The size of each one's two hidden layers.
        reward_steps: How long each trains.
        learning_rate: Adam's.
        random_state: Seeds the networks and the stretches.

    Returns:
        A function from an array of states to an array of their rewards.

    Examples:
        >>> from labelsieve.beyond import learn_reward
        >>> walks = [[0, 0, 1], [0, 1, 2], [0, 2, 4]]
        >>> reward = learn_reward(walks, [1, 2, 3], networks=1, reward_steps=20)
        >>> bool(reward([0, 3, 6]).sum() > reward(walks[2]).sum())
        True
    """
    stretch = checked("stretch", stretch, int, ge=1)
    networks = checked("networks", networks, int, ge=1)
    width = checked("width", width, int, ge=1)
    reward_steps = checked("reward_steps", reward_steps, int, ge=1)
    learning_rate = checked("learning_rate", learning_rate, gt=0)
    ranked = Ranked(trajectories, ranks)
    members = []
    with seeded(random_state), progress("Learning a reward", networks * reward_steps) as advance:
        for _ in range(networks):
            network = perceptron(ranked.states, width, activation=nn.ReLU)
            optimiser = torch.optim.Adam(network.parameters(), learning_rate)
            for _ in range(reward_steps):
                descend(optimiser, preference_loss(network, *ranked.stretches(stretch)))
                advance()
            network.requires_grad_(False)
            members.append(network.append(Standardise(network(ranked.states))))
    return Ensemble(members, ranked.shape)


class Ranked:
    """The trajectories' states end to end, and the pairs of trajectories that differ in rank."""

    def __init__(self, trajectories: Any, ranks: Any) -> None:
        arrays = [numbers(one, "A trajectory") for one in listed(trajectories, "trajectories")]
        order = numbers(ranks, "ranks")
        if order.shape != (len(arrays),):
            raise InputError(
                f"ranks must have one number for each of the {len(arrays)} trajectories; "
                f"got shape {order.shape}."
            )
        self.pairs = torch.tensor(np.argwhere(order[:, None] > order))  # better, worse
        if not len(self.pairs):
            raise InputError(f"ranks must differ somewhere; all are {order[0]:g}.")
        self.shape = arrays[0].shape[1:] or (1,)
        self.states = torch.cat([_rows(one, self.shape) for one in arrays])
        self.lengths = torch.tensor([len(one) for one in arrays])
        self.starts = self.lengths.cumsum(0) - self.lengths

    def stretches(self, most: int) -> tuple[Tensor, Tensor]:
        """States by pair, (preferred, other) and step, and a mask of the steps that count."""
        pairs = self.pairs[draw(self.pairs, BATCH)]
        pairs = torch.where(torch.rand(BATCH, 1) < FLIPPED, pairs.flip(1), pairs)
        # Both stretches are equally long, or the reward would learn length.
        length = self.lengths[pairs].amin(1, keepdim=True).clamp(max=most)
        offsets = (torch.rand(BATCH, 2) * (self.lengths[pairs] - length + 1)).long()
        steps = torch.arange(int(length.max()))
        counts = steps < length[..., None]
        return self.states[(self.starts[pairs] + offsets)[..., None] + steps * counts], counts


def preference_loss(network: nn.Module, states: Tensor, counts: Tensor) -> Tensor:
    """−log σ(J_better − J_worse), and the penalty on the weights."""
    better, worse = (network(states)[..., 0] * counts).sum(2).unbind(1)
    squares = sum(weights.square().sum() for weights in network.parameters() if weights.ndim > 1)
    return softplus(worse - better).mean() + DECAY * squares


class Ensemble:
    def __init__(self, members: list[nn.Sequential], shape: tuple[int, ...]) -> None:
        self.members, self.shape = members, shape

    def __call__(self, states: Any) -> np.ndarray:
        rows = _rows(numbers(states, "states"), self.shape)
        return (
            torch.cat([member(rows) for member in self.members], 1).clamp(-10, 10).mean(1).numpy()
        )


def _rows(states: np.ndarray, shape: tuple[int, ...]) -> Tensor:
    if (states.shape[1:] or (1,)) != shape:
        raise InputError(
            f"Each state must have the shape of the first trajectory's, {shape}; got an array of "
            f"shape {states.shape}."
        )
    return torch.tensor(states.reshape(len(states), -1), dtype=torch.float32)


class InSpace:
    """A reward of rows, as a function of an environment's states."""

    def __init__(self, reward: Callable[[Any], np.ndarray], space: Any) -> None:
        self.reward, self.space = reward, space

    def __call__(self, states: Any) -> np.ndarray:
        return self.reward(in_space(states, self.space, "states"))


def t_rex(
    env: Any,
    trajectories: Any,
    ranks: Any,
    *,
    steps: int = 100_000,
    random_state: RandomState = 0,
    **options: Any,
) -> Imitation:
    """`imitate` by T-REX: PPO on the frozen reward of `learn_reward`, which takes the options."""
    agent, seed = Agent(env, steps), as_seed(random_state)
    space = agent.spaces.states
    rows = [in_space(one, space, "A trajectory") for one in listed(trajectories, "trajectories")]
    reward = InSpace(learn_reward(rows, ranks, random_state=seed, **options), space)
    with seeded(seed):
        return Imitation(agent.train(lambda _state, _action, reached: reward(reached)), reward)


RECORD = SystemRecord(
    name="t-rex",
    method=learn_reward,
    family="beyond labels",
    paper="Brown, Goo, Nagarajan and Niekum, Extrapolating Beyond Suboptimal Demonstrations via "
    "Inverse Reinforcement Learning from Observations, ICML 2019",
    idea="A reward is learned under which stretches of better-ranked trajectories earn more. A "
    "policy trained on it can beat the best of them.",
    departures=(
        "Fresh stretches are drawn at every step, not from a fixed set, and each starts anywhere.",
        "There are three networks, as in the authors' code; the paper has five. All are averaged, "
        "where the code returns only the last.",
        "States and each network's rewards are standardised on the demonstrations; the code "
        "divides rewards by a running deviation.",
        "The reward is of states alone, with no penalty on the size of actions.",
    ),
    source="Checked against a description of the authors' code, hiwonjoon/ICML2019-TREX.",
    needs=("ranked trajectories",),
)
