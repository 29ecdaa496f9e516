"""A point that must reach a corner of a square, and people who demonstrate it."""

import gymnasium
import numpy as np

GOAL, DECOY = np.array([0.8, 0.8]), np.array([-0.8, 0.8])
LENGTH = 30  # fixed, so that a reward's sign cannot solve the task


class Point(gymnasium.Env):
    def __init__(self):
        self.observation_space = gymnasium.spaces.Box(-1, 1, (2,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.np_random.normal(0, 0.05, 2), 0
        return self.place.astype(np.float32), {}

    def step(self, action):
        self.place = (self.place + 0.1 * np.clip(action, -1, 1)).clip(-1, 1)
        self.time += 1
        reward = -np.linalg.norm(self.place - GOAL)
        return self.place.astype(np.float32), reward, False, self.time == LENGTH, {}


def episode(act, rng):
    """The states, the actions and the true return."""
    env, steps = Point(), []
    state, _ = env.reset(seed=int(rng.integers(2**32)))
    for _ in range(LENGTH):
        reached, reward, *_ = env.step(action := act(state))
        steps.append((state, action, reward))
        state = reached
    states, actions, rewards = map(np.array, zip(*steps, strict=True))
    return states, actions, rewards.sum()


def demonstrate(targets, noises, rng):
    """An episode heading for each target, with Gaussian noise on its actions: as `episode`."""

    def heading(target, noise):
        return lambda state: ((target - state) / 0.1).clip(-1, 1) + rng.normal(0, noise, 2)

    shown = [episode(heading(*how), rng) for how in zip(targets, noises, strict=True)]
    return map(np.array, zip(*shown, strict=True))


def true_return(policy):
    """The mean over ten starts, taking the policy's likeliest actions."""
    rng = np.random.default_rng(0)
    return np.mean(
        [episode(lambda s: policy.predict(s, deterministic=True)[0], rng)[2] for _ in range(10)]
    )
