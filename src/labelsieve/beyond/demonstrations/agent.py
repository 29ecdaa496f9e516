"""PPO in the user's environment, on a learned reward in place of the environment's own."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve._utils.progress import import_rich, progress
from labelsieve.beyond.demonstrations.parts import indices, numbers

ROUND = 1024  # steps in the environment between updates

# From a batch of states, the actions taken in them and the states reached, to their rewards.
StepReward = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Imitation:
    """What was learned from demonstrations.

    Attributes:
        policy: A Stable-Baselines3 policy: call `predict(state, deterministic=True)` or `save`.
        reward: A function of arrays of states and actions; T-REX's takes states alone.
        confidence: From 2IWIL, each pair's chance of being optimal, given or estimated.
        variances: From VILD, c: a row for each demonstrator, and a column for each part of the
            action. Judge their order, not their size.

    Examples:
        >>> import gymnasium
        >>> from labelsieve.beyond import imitate
        >>> learned = imitate(gymnasium.make("CartPole-v1"), [[0, 0, 0.1, 0]], [1], steps=8)
        >>> learned.reward([[0, 0, 0.1, 0]], [0]).shape
        (1,)
    """

    policy: Any
    reward: Callable[..., np.ndarray]
    confidence: np.ndarray | None = None
    variances: pd.DataFrame | None = None


def in_space(values: Any, space: Any, name: str) -> Tensor:
    """A row for each step: flat for a Box, and one-hot for a Discrete."""
    if hasattr(space, "n"):
        chosen = indices(values, name, int(space.n), int(space.start))
        return torch.nn.functional.one_hot(torch.tensor(chosen), int(space.n)).float()
    array = numbers(values, name)
    if array.shape[1:] != space.shape and (array.ndim, space.shape) != (1, (1,)):
        raise InputError(
            f"{name} must have an entry of shape {space.shape} for each step, as the environment "
            f"does; got shape {array.shape}."
        )
    return torch.tensor(array.reshape(len(array), -1), dtype=torch.float32)


@dataclass(frozen=True)
class Spaces:
    states: Any
    actions: Any

    def pairs(self, states: Any, actions: Any) -> Tensor:
        """Rows (s, a). Actions are clipped as the agent's are, or that alone would betray it."""
        s, a = in_space(states, self.states, "states"), in_space(actions, self.actions, "actions")
        if len(s) != len(a):
            raise InputError(f"There must be an action for each state; got {len(a)} for {len(s)}.")
        return torch.cat([s, a if hasattr(self.actions, "n") else a.clamp(*self.bounds)], dim=1)

    @property
    def bounds(self) -> Tensor:
        """The lowest and the highest continuous action."""
        return torch.tensor(np.stack([self.actions.low, self.actions.high])).flatten(1).float()


class Agent:
    """Checks the environment and the budget at once, before any slow fitting."""

    def __init__(self, env: Any, steps: int) -> None:
        import_rich()
        try:
            import stable_baselines3  # noqa: F401
            from gymnasium import Env
            from gymnasium.spaces import Box, Discrete
        except ImportError as error:
            raise InputError(
                "Gymnasium or Stable-Baselines3 is not installed. "
                "Run: pip install 'labelsieve[control]'"
            ) from error
        self.steps = checked("steps", steps, int, ge=1)
        self.envs = list(env) if isinstance(env, list | tuple) else [env]
        if not self.envs or not all(isinstance(one, Env) for one in self.envs):
            raise InputError(f"env must be a Gymnasium environment or a list of them; got {env!r}.")
        if len({id(one.unwrapped) for one in self.envs}) < len(self.envs):
            raise InputError("env lists one environment twice. Make each copy separately.")
        self.spaces, *others = (Spaces(e.observation_space, e.action_space) for e in self.envs)
        if any(other != self.spaces for other in others):
            raise InputError("env must list copies of one environment; their spaces differ.")
        for space in (self.spaces.states, self.spaces.actions):
            if not (isinstance(space, Box) or (isinstance(space, Discrete) and space.start == 0)):
                raise InputError(f"env's spaces must be Box, or Discrete from 0; got {space}.")
        if isinstance(self.spaces.actions, Box) and not self.spaces.actions.is_bounded():
            raise InputError(f"env's actions must have finite bounds; got {self.spaces.actions}.")

    def train(self, reward: StepReward, review: Callable[[Tensor], None] | None = None) -> Any:
        """The policy. After each round, `review` gets the agent's pairs. Call it under `seeded`."""
        from stable_baselines3 import PPO
        from stable_baselines3.common.logger import Logger
        from stable_baselines3.common.vec_env import VecNormalize

        visited: list[tuple[np.ndarray, np.ndarray]] = []
        env = _rewarded(self.envs, reward, visited)
        env.seed(int(torch.randint(2**31, ())))
        each = 8 * math.ceil(min(ROUND, self.steps) / len(self.envs) / 8)  # for four equal batches
        size = each * len(self.envs)
        scaled = VecNormalize(env, norm_obs=False)  # a learned reward has no fixed scale
        ppo = PPO("MlpPolicy", scaled, n_steps=each, batch_size=size // 4, device="cpu")
        ppo.set_logger(Logger(None, []))  # the default one leaves a folder behind
        rounds = math.ceil(self.steps / size)
        with progress("Training the policy", rounds) as advance:
            for _ in range(rounds):
                ppo.learn(size, reset_num_timesteps=False)
                if review:
                    review(self.spaces.pairs(*map(np.concatenate, zip(*visited, strict=True))))
                visited.clear()
                advance()
        return ppo.policy


def _rewarded(envs: list[Any], reward: StepReward, visited: list[Any]) -> Any:
    """The environments stepped together, with their rewards replaced and their pairs noted."""
    from stable_baselines3.common.vec_env import DummyVecEnv

    class Rewarded(DummyVecEnv):
        def reset(self) -> Any:
            self.states: Any = super().reset()
            return self.states

        def step_wait(self) -> Any:
            before = self.states
            self.states, _, ended, notes = super().step_wait()
            # An environment whose episode ended already shows the start of the next.
            both = zip(notes, self.states, strict=True)
            reached = np.stack([note.get("terminal_observation", state) for note, state in both])
            visited.append((before, self.actions))
            return self.states, reward(before, self.actions, reached), ended, notes

    return Rewarded([lambda env=env: env for env in envs])  # type: ignore[misc]
