"""VILD: infer each demonstrator's noise and intended actions, and imitate those."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.distributions import Normal, TanhTransform

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.demonstrations.adversarial import (
    SHARED_DEPARTURES,
    Discriminator,
    gail_loss,
    play,
)
from labelsieve.beyond.demonstrations.agent import Agent, Imitation, in_space
from labelsieve.beyond.demonstrations.parts import descend, draw, perceptron, seeded

ENTROPY_WEIGHT = 1e-4


def vild(
    env: Any,
    states: Any,
    actions: Any,
    demonstrators: Any,
    *,
    steps: int = 100_000,
    copying_steps: int = 1000,
    importance_sampling: bool = True,
    random_state: RandomState = 0,
) -> Imitation:
    """`imitate` by variational imitation learning with diverse-quality demonstrations.

    It models noise around a shared intention. A demonstrator who is biased is outside the model.

    Args:
        env: A Gymnasium environment with continuous actions, or a list of copies.
        states: A state for each demonstrated step.
        actions: The action recorded in each.
        demonstrators: Who made each pair: a name or a number.
        steps: How long the agent trains, in steps of the environment.
        copying_steps: How long q first learns to copy the recorded actions.
        importance_sampling: Whether the reward learns more often from precise demonstrators.
        random_state: Seeds the networks and the environment.

    Returns:
        The policy, the reward and each demonstrator's variances.

    Examples:
        >>> import gymnasium
        >>> from labelsieve.beyond import vild
        >>> env, states = gymnasium.make("Pendulum-v1"), [[1, 0, 0], [0, 1, 0]]
        >>> learned = vild(env, states, [0.1, 1.5], ["ann", "bo"], steps=8, copying_steps=5)
        >>> list(learned.variances.index)
        ['ann', 'bo']
    """
    copying_steps = checked("copying_steps", copying_steps, int, ge=0)
    importance_sampling = checked("importance_sampling", importance_sampling, bool)
    agent = Agent(env, steps)
    spaces = agent.spaces
    if hasattr(spaces.actions, "n"):
        raise InputError(f"VILD needs continuous actions; the environment has {spaces.actions}.")
    pairs = spaces.pairs(states, actions)
    who, names = _read_demonstrators(demonstrators, len(pairs))
    s, u = in_space(states, spaces.states, "states"), in_space(actions, spaces.actions, "actions")
    # The model measures actions from −1 to 1, which is the range of tanh.
    middle, reach = spaces.bounds.mean(0), spaces.bounds.diff(dim=0)[0] / 2
    u = (u - middle) / reach.where(reach > 0, 1)

    def as_pairs(rows: Tensor, a: Tensor) -> Tensor:
        return torch.cat([s[rows], middle + reach * a], dim=1)

    with seeded(random_state):
        q = Intention(torch.cat([s, u], dim=1), who, u.shape[1])
        log_c = nn.Parameter(torch.full((len(names), u.shape[1]), -1.0))
        for_q, for_c = torch.optim.Adam(q.parameters(), 3e-4), torch.optim.Adam([log_c], 1e-2)
        for _ in range(copying_steps):
            rows = draw(u)
            descend(for_q, (q(rows)[0] - u[rows]).square().mean())

        def loss(judge: Discriminator, own: Tensor) -> Tensor:
            rows = draw(u)
            a, log_q = q(rows)
            reward, c = judge.reward(as_pairs(rows, a)), log_c[who[rows]].detach().exp()
            # The smallest c keeps the gradient's size steady as the variances shrink.
            descend(for_q, c.min() * inference_loss(reward, log_q, u[rows] - a, c))
            descend(for_c, noise_loss(u[rows] - a.detach(), log_c[who[rows]]))
            chances, weights = sampling(log_c.detach() * importance_sampling)
            rows = torch.multinomial((chances / who.bincount())[who], len(rows), replacement=True)
            meant = as_pairs(rows, q(rows)[0].detach())
            return gail_loss(own, judge.logits(meant), weights[who[rows]])

        learned = play(agent, pairs, loss)
    variances = (log_c.detach().exp() * reach**2).numpy()
    return replace(learned, variances=pd.DataFrame(variances, index=names))


class Intention(nn.Module):
    """q(a | s, u, k): a Gaussian squashed by tanh, with a head for each demonstrator."""

    def __init__(self, recorded: Tensor, who: Tensor, size: int) -> None:
        super().__init__()
        self.recorded, self.who, self.shape = recorded, who, (int(who.max()) + 1, 2, size)
        self.network = perceptron(recorded, 100, int(np.prod(self.shape)))

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """A reparameterised draw of a for each of these pairs, and its log density."""
        heads = self.network(self.recorded[rows]).unflatten(1, self.shape)
        mean, log_deviation = heads[torch.arange(len(rows)), self.who[rows]].unbind(1)
        normal = Normal(mean, log_deviation.clamp(-20, 2).exp(), validate_args=False)
        a = (raw := normal.rsample()).tanh()
        return a, (normal.log_prob(raw) - TanhTransform().log_abs_det_jacobian(raw, a)).sum(1)


def inference_loss(reward: Tensor, log_q: Tensor, errors: Tensor, c: Tensor) -> Tensor:
    """q prefers actions that are rewarded, and near the record as measured by its noise."""
    return -(reward - (errors.square() / c).sum(1) / 2 - ENTROPY_WEIGHT * log_q).mean()


def noise_loss(errors: Tensor, log_c: Tensor) -> Tensor:
    return (errors.square() / log_c.exp() + log_c).mean()


def sampling(log_c: Tensor) -> tuple[Tensor, Tensor]:
    """Each demonstrator's chance P of being drawn, and their truncated importance weight."""
    chances = (-log_c.mean(1)).softmax(0)
    return chances, (1 / (len(chances) * chances)).clamp(max=1)


def _read_demonstrators(demonstrators: Any, count: int) -> tuple[Tensor, pd.Index]:
    ids = np.asarray(demonstrators, dtype=object)
    if ids.shape not in ((count,), (count, 1)):
        raise InputError(
            f"demonstrators must say who made each of the {count} pairs; got shape {ids.shape}."
        )
    who, names = pd.factorize(ids.ravel(), sort=True)
    if (who < 0).any():
        raise InputError(
            f"demonstrators must name someone in every row; row {who.argmin()} is blank."
        )
    return torch.tensor(who), pd.Index(list(names), name="demonstrator")


RECORD = SystemRecord(
    name="vild",
    method=vild,
    family="beyond labels",
    paper="Tangkaratt, Han, Khan and Sugiyama, Variational Imitation Learning with Diverse-quality "
    "Demonstrations, ICML 2020",
    idea="Each demonstrator adds noise of their own size to the action that they mean. The sizes, "
    "the intended actions and a reward are learned together, mostly from the precise ones.",
    departures=(
        "The reward has GAIL's logistic loss and no gradient penalty, the variant that the "
        "code pairs with PPO. Its learning rate is 0.001, not 0.0003.",
        "There is one inference step for each reward step, not up to ten, and log c learns at "
        "0.01, not 0.0003, so that it settles in a short run.",
        "q first copies the record with its draws, not its mean, and has no penalty on its outputs "
        "or mirrored draws. The small trace term of c's loss is left out.",
        *SHARED_DEPARTURES,
    ),
    source="Checked against the authors' code, voot-t/vild_code.",
    needs=("an environment with continuous actions", "demonstrations", "who made each"),
)
