import random
import sys

import numpy as np
import pytest
import torch

from labelsieve import InputError
from labelsieve.beyond import imitate

gymnasium = pytest.importorskip("gymnasium")
pytest.importorskip("stable_baselines3")

STATES, GOOD = np.zeros((40, 1)), np.arange(40) % 2 == 0
ACTIONS = np.where(GOOD, 0.8, -0.8)
SCORED = {"actions": ACTIONS, "confidence": np.where(np.arange(40) < 20, GOOD, np.nan)}


class Dial(gymnasium.Env):
    """One step, to the state that the action names. Its reward would spoil any learning."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return action, np.nan, True, False, {}


def dials():
    return [Dial() for _ in range(16)]


@pytest.mark.parametrize("options", [{"classifier_steps": 100}, {"method": "ic-gail", "floor": 0}])
def test_the_confident_action_is_rewarded(options):
    learned = imitate(dials(), STATES, **SCORED, steps=2048, **options)
    assert learned.reward([0], [0.8]) > learned.reward([0], [-0.8])


def test_t_rex_rewards_the_state_reached():
    small = {"networks": 1, "width": 8, "reward_steps": 40, "learning_rate": 0.01}
    learned = imitate(dials(), [[-0.5], [0], [0.5]], ranks=[1, 2, 3], steps=2048, **small)
    assert learned.policy.predict(STATES[0], deterministic=True)[0] > 0.05


def test_vild_finds_the_noisy_demonstrator():
    actions = np.random.default_rng(0).normal(0, np.where(GOOD, 0.01, 2))
    who = np.where(GOOD, "steady", "shaky")
    c = imitate(dials(), STATES, actions, demonstrators=who, steps=8, copying_steps=50).variances[0]
    assert c["steady"] < np.exp(-1) < c["shaky"]


def test_a_seed_decides_the_result_and_global_generators_are_left_alone():
    def generators():
        numpy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), numpy[1].tolist(), numpy[2], torch.get_rng_state().tolist()

    def learned(seed):
        policy = imitate(Dial(), STATES, ACTIONS, steps=8, random_state=seed).policy
        return policy.parameters_to_vector().tolist()

    before = generators()
    assert learned(1) == learned(1) != learned(2)
    assert generators() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"env": "CartPole-v1"}, "Gymnasium environment"),
        ({"env": [Dial()] * 2}, "twice"),
        ({"states": np.zeros((40, 2))}, r"shape \(1,\)"),
        ({"actions": ACTIONS[1:]}, "39 for 40"),
        ({"confidence": np.zeros(40)}, "above 0"),
        ({"confidence": np.full(40, 80)}, "from 0 to 1"),
        ({"confidence": [1]}, "each of the 40"),
        ({"method": "gail", "confidence": GOOD}, "gail takes actions; got actions and confidence"),
        ({"method": "dagger"}, "one of"),
        ({"floor": 0}, "no option 'floor'"),
        ({"steps": 0}, "at least 1"),
        ({"demonstrators": [None] * 40}, "row 0"),
        ({"env": gymnasium.make("CartPole-v1"), "demonstrators": GOOD}, "continuous"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(InputError, match=message):
        imitate(**{"env": Dial(), "states": STATES, "actions": ACTIONS} | change)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(InputError, match=r"labelsieve\[control\]"):
        imitate(Dial(), STATES, ACTIONS)
