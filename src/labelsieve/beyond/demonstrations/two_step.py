"""2IWIL: estimate the missing confidences, and then weight GAIL by them."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from labelsieve._utils.options import checked
from labelsieve._utils.progress import progress
from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.demonstrations.adversarial import (
    SHARED_DEPARTURES,
    read_confidence,
    weighted_gail,
)
from labelsieve.beyond.demonstrations.agent import Agent, Imitation
from labelsieve.beyond.demonstrations.parts import descend, draw, perceptron, seeded


def two_iwil(
    env: Any,
    states: Any,
    actions: Any,
    confidence: Any,
    *,
    steps: int = 100_000,
    classifier_steps: int = 25_000,
    random_state: RandomState = 0,
) -> Imitation:
    """`imitate` by two-step importance weighting.

    Args:
        env: A Gymnasium environment, or a list of copies.
        states: A state for each demonstrated step.
        actions: The action taken in each.
        confidence: Each pair's chance of being optimal, or NaN. Score a random sample.
        steps: How long the agent trains, in steps of the environment.
        classifier_steps: How long the classifier of confidences trains.
        random_state: Seeds the networks and the environment.

    Returns:
        The policy, the reward and every pair's confidence. Given scores are kept.

    Examples:
        >>> import gymnasium
        >>> from labelsieve.beyond import two_iwil
        >>> env, states, r = gymnasium.make("CartPole-v1"), [[0, 0, 0.1, 0]] * 3, [1, 0, None]
        >>> two_iwil(env, states, [1, 0, 1], r, steps=8, classifier_steps=5).confidence[:2]
        array([1., 0.], dtype=float32)
    """
    classifier_steps = checked("classifier_steps", classifier_steps, int, ge=1)
    agent = Agent(env, steps)
    pairs = agent.spaces.pairs(states, actions)
    r = read_confidence(confidence, len(pairs))
    with seeded(random_state):
        r = fill_confidence(pairs, r, classifier_steps)
        return replace(weighted_gail(agent, pairs, r / r.mean()), confidence=r.numpy())


def risk(scored: Tensor, r: Tensor, unscored: Tensor, beta: float) -> Tensor:
    """The non-negative semi-conf risk, from the logits of both kinds of pair."""
    optimal = (r * softplus(-scored)).mean()
    other = ((1 - beta - r) * softplus(scored)).mean() + beta * softplus(unscored).mean()
    return optimal + other.clamp(min=0)


def fill_confidence(pairs: Tensor, r: Tensor, steps: int) -> Tensor:
    """Step 1: r, with a classifier's probability in place of each NaN."""
    missing = r.isnan()
    if not missing.any():
        return r
    scored, known, unscored = pairs[~missing], r[~missing], pairs[missing]
    # The unscored pairs stand in for the commoner class, whose risk they estimate better.
    swapped = bool(known.mean() > 0.5)
    known, beta = 1 - known if swapped else known, len(unscored) / len(pairs)
    network = perceptron(pairs, 40, dropout=0.5)
    optimiser = torch.optim.Adam(network.parameters(), 3e-4)
    with progress("Estimating confidences", steps) as advance:
        for _ in range(steps):
            rows = draw(scored)
            logits = network(torch.cat([scored[rows], unscored[draw(unscored)]]))[:, 0]
            descend(optimiser, risk(logits[: len(rows)], known[rows], logits[len(rows) :], beta))
            advance()
    estimates = network.eval()(unscored)[:, 0].detach().sigmoid()
    return r.masked_scatter(missing, 1 - estimates if swapped else estimates)


RECORD = SystemRecord(
    name="2iwil",
    method=two_iwil,
    family="beyond labels",
    paper="Wu, Charoenphakdee, Bao, Tangkaratt and Sugiyama, Imitation Learning from Imperfect "
    "Demonstration, ICML 2019",
    idea="A classifier spreads a few confidence scores over all demonstrated pairs. GAIL then "
    "weights each pair by its chance of being optimal.",
    departures=(
        "Each pair's loss is multiplied by its own confidence, as in the paper; the authors' code "
        "averages the losses first.",
        "The classifier sees standardised inputs, in batches of 256 of each kind. As in the code, "
        "the two classes swap parts if most pairs are optimal.",
        *SHARED_DEPARTURES,
    ),
    source="Checked against the classifier's loss in the authors' code, "
    "kristery/Imitation-Learning-from-Imperfect-Demonstration, and a description of the rest.",
    needs=("an environment", "demonstrations", "confidences for some of them"),
)
