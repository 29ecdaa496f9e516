"""MESSI: maximum-entropy IRL in which similar trajectories must have similar rewards."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve._utils.records import SystemRecord
from labelsieve.beyond.demonstrations.parts import indices, listed, numbers


class TabularImitation(NamedTuple):
    theta: np.ndarray
    policy: np.ndarray


def maxent_irl(
    transitions: Any,
    features: Any,
    expert: Any,
    unlabelled: Any = None,
    similarity: Any = None,
    *,
    penalty: float | None = None,
    theta_max: float = 500.0,
    steps: int = 100,
) -> TabularImitation:
    """A linear reward for a finite decision process: MaxEnt IRL, or MESSI given `unlabelled`.

    A trajectory's reward is θᵀf, where f is the mean of its states' features.

    Args:
        transitions: P(next state | state, action), indexed as `[state, action, next state]`.
        features: A row for each state, with values from 0 to 1.
        expert: The expert's trajectories: lists of states by number, all equally long.
        unlabelled: Trajectories of unknown quality, of the same length.
        similarity: A function of two trajectories' f, or a matrix over the expert's trajectories
            and then the others. By default, exp(−‖f − f′‖²/10).
        penalty: λ, the weight of the pairwise penalty. By default, 0.05/`theta_max`.
        theta_max: The largest size of an entry of θ.
        steps: How many gradient steps are taken.

    Returns:
        `theta`, and `policy`, a table of P(action | state) with the whole horizon ahead.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.beyond import maxent_irl
        >>> moves = [np.eye(2), np.eye(2)]  # from either state, action a leads to state a
        >>> theta, policy = maxent_irl(moves, np.eye(2), [[0, 1, 1]], unlabelled=[[0, 0, 1]])
        >>> policy.argmax(axis=1).tolist()
        [1, 1]
    """
    theta_max = checked("theta_max", theta_max, gt=0)
    penalty = 0.05 / theta_max if penalty is None else checked("penalty", penalty, ge=0)
    steps = checked("steps", steps, int, ge=1)
    moves, phi = _read_process(transitions, features)
    paths, experts = _read_paths(expert, unlabelled, len(phi))
    f, horizon = phi[paths].mean(axis=1), paths.shape[1]
    start = np.bincount(paths[:experts, 0], minlength=len(phi)) / experts
    pairwise = penalty_matrix(f, _similarities(f, similarity)) * (len(paths) > experts)
    # No variance of f exceeds this radius squared, so the step cannot overshoot.
    rate = 1 / (np.square(phi - phi.mean(axis=0)).sum(axis=1).max() or 1)
    shrink = np.linalg.inv(np.eye(phi.shape[1]) + rate * penalty * pairwise)
    theta = np.zeros(phi.shape[1])
    for _ in range(steps):
        policies = soft_policies(moves, phi @ theta / horizon, horizon)
        gap = f[:experts].mean(axis=0) - occupancy(moves, policies, start) @ phi
        theta = shrink @ (theta + rate * gap)  # −λMθ is taken at the new θ: stable for any λ
        theta /= max(1, np.abs(theta).max() / theta_max)
    return TabularImitation(theta, soft_policies(moves, phi @ theta / horizon, horizon)[0])


def soft_policies(moves: np.ndarray, rewards: np.ndarray, horizon: int) -> list[np.ndarray]:
    """The backward pass: a table of P(action | state) for each step of a trajectory."""
    values, policies = rewards, []
    for _ in range(horizon - 1):
        ahead = moves @ values
        best = logsumexp(ahead, axis=1)
        policies.append(np.exp(ahead - best[:, None]))
        values = rewards + best
    return policies[::-1]


def occupancy(moves: np.ndarray, policies: list[np.ndarray], start: np.ndarray) -> np.ndarray:
    """The forward pass: the expected share of a trajectory that is spent in each state."""
    visits = [start]
    for policy in policies:
        visits.append(np.tensordot(visits[-1][:, None] * policy, moves))
    return np.mean(visits, axis=0)


def penalty_matrix(f: np.ndarray, s: np.ndarray) -> np.ndarray:
    """M = (1/N)·Σ s(a, b)·(f_a − f_b)(f_a − f_b)ᵀ, through the graph's Laplacian."""
    both = s + s.T
    return f.T @ (np.diag(both.sum(axis=1)) - both) @ f / len(f)


def _similarities(f: np.ndarray, given: Callable[..., float] | np.ndarray | None) -> np.ndarray:
    if given is None:
        return np.exp(-cdist(f, f, "sqeuclidean") / 10)
    s = numbers([[given(a, b) for b in f] for a in f] if callable(given) else given, "similarity")
    if s.shape != (len(f), len(f)) or s.min() < 0:
        raise InputError(
            f"similarity must be at least 0 for each of the {len(f)} × {len(f)} pairs of "
            f"trajectories; got shape {s.shape} and a least value of {s.min():g}."
        )
    return s


def _read_process(transitions: Any, features: Any) -> tuple[np.ndarray, np.ndarray]:
    moves, phi = numbers(transitions, "transitions"), numbers(features, "features")
    if moves.ndim != 3 or phi.ndim != 2 or not len(moves) == moves.shape[2] == len(phi):
        raise InputError(
            "transitions must have shape (states, actions, states), and features a row for each "
            f"state; got shapes {moves.shape} and {phi.shape}."
        )
    if (bad := (moves.min(axis=2) < 0) | (np.abs(moves.sum(axis=2) - 1) > 1e-4)).any():
        state, action = np.argwhere(bad)[0]
        raise InputError(
            f"transitions[{state}, {action}] must be probabilities that sum to 1; "
            f"got {moves[state, action]}."
        )
    if phi.min() < 0 or phi.max() > 1:
        raise InputError(f"features must be from 0 to 1; got {phi.min():g} to {phi.max():g}.")
    return moves, phi


def _read_paths(expert: Any, unlabelled: Any, states: int) -> tuple[np.ndarray, int]:
    """All trajectories, the expert's first, and the number of those."""
    if not (shown := listed(expert, "expert")):
        raise InputError("expert must have at least one trajectory; got none.")
    others = [] if unlabelled is None else listed(unlabelled, "unlabelled")
    paths = [indices(one, "A trajectory's states", states) for one in shown + others]
    if len(lengths := sorted({len(path) for path in paths})) > 1 or lengths[0] < 2:
        raise InputError(
            f"Trajectories must have one length, of at least 2; got lengths {lengths}. Where one "
            "ends in a state that cannot be left, repeat that state."
        )
    return np.stack(paths), len(shown)


RECORD = SystemRecord(
    name="messi",
    method=maxent_irl,
    family="beyond labels",
    paper="Audiffren, Valko, Lazaric and Ghavamzadeh, Maximum Entropy Semi-Supervised Inverse "
    "Reinforcement Learning, IJCAI 2015",
    idea="Maximum-entropy IRL fits a reward to a few expert trajectories. A penalty gives similar "
    "trajectories similar rewards, which brings in others of unknown quality.",
    departures=(
        "Trajectories have one length and no discount, and the policy is the first step's.",
        "θ starts at 0, and the size of a step follows the spread of the features. The penalty's "
        "part of a step is implicit, which has the same fixed points and is stable for any λ.",
    ),
    source="From the paper as recalled. Its abstract confirms the pairwise penalty; the scaling "
    "of λ and the defaults were not checked.",
    needs=("a finite decision process with known dynamics", "expert and other trajectories"),
)
