"""IC-GAIL: the agent, mixed with the non-optimal demonstrations, must match them all."""

from typing import Any

from torch import Tensor
from torch.nn.functional import softplus

from labelsieve._utils.options import checked
from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.demonstrations.adversarial import (
    SHARED_DEPARTURES,
    Discriminator,
    play,
    read_confidence,
)
from labelsieve.beyond.demonstrations.agent import Agent, Imitation
from labelsieve.beyond.demonstrations.parts import draw, seeded


def ic_gail(
    env: Any,
    states: Any,
    actions: Any,
    confidence: Any,
    *,
    steps: int = 100_000,
    floor: float = 0.7,
    random_state: RandomState = 0,
) -> Imitation:
    """`imitate` by GAIL with imperfect demonstrations and confidence.

    Args:
        env: A Gymnasium environment, or a list of copies.
        states: A state for each demonstrated step.
        actions: The action taken in each.
        confidence: Each pair's chance of being optimal, or NaN. Score a random sample.
        steps: How long the agent trains, in steps of the environment.
        floor: The least share λ that the agent has in the mixture. Above the mean confidence α,
            it keeps the agent's term from vanishing, but leaves a share (λ − α)/λ of non-optimal
            behaviour in what the agent aims at. With 0, λ is α.
        random_state: Seeds the networks and the environment.

    Returns:
        The policy and the reward.

    Examples:
        >>> import gymnasium
        >>> from labelsieve.beyond import ic_gail
        >>> env, states = gymnasium.make("CartPole-v1"), [[0, 0, 0.1, 0]] * 3
        >>> learned = ic_gail(env, states, [1, 0, 1], [1, 0, None], steps=8)
        >>> learned.reward(states, [0, 1, 1]).shape
        (3,)
    """
    floor = checked("floor", floor, ge=0, le=1)
    agent = Agent(env, steps)
    pairs = agent.spaces.pairs(states, actions)
    r = read_confidence(confidence, len(pairs))
    scored, r = pairs[~r.isnan()], r[~r.isnan()]
    alpha = float(r.mean())

    def loss(judge: Discriminator, own: Tensor) -> Tensor:
        rows, shown = draw(scored), judge.logits(pairs[draw(pairs)])
        return mixture_loss(own, judge.logits(scored[rows]), r[rows], shown, alpha, floor)

    with seeded(random_state):
        return play(agent, pairs, loss)


def mixture_loss(
    own: Tensor, scored: Tensor, r: Tensor, shown: Tensor, alpha: float, floor: float
) -> Tensor:
    """From the logits of the agent's pairs, of scored ones and of any demonstrated ones."""
    share = max(alpha, floor)  # λ
    non_optimal = ((1 - r) / (1 - alpha) * softplus(-scored)).mean() if alpha < 1 else 0
    return share * softplus(-own).mean() + (1 - share) * non_optimal + softplus(shown).mean()


RECORD = SystemRecord(
    name="ic-gail",
    method=ic_gail,
    family="beyond labels",
    paper="Wu, Charoenphakdee, Bao, Tangkaratt and Sugiyama, Imitation Learning from Imperfect "
    "Demonstration, ICML 2019",
    idea="The agent's pairs are mixed with the non-optimal part of the demonstrations, and that "
    "mixture must match the whole. The agent is left to supply the optimal part.",
    departures=(
        "All pairs stand for the whole, not just the unscored ones, of which there may be none.",
        *SHARED_DEPARTURES,
    ),
    source="Checked against the authors' code, "
    "kristery/Imitation-Learning-from-Imperfect-Demonstration.",
    needs=("an environment", "demonstrations", "confidences for some of them"),
)
