import numpy as np
import pytest
import torch

from labelsieve import InputError
from labelsieve.beyond import learn_reward
from labelsieve.beyond.demonstrations.extrapolation import Ranked, preference_loss
from labelsieve.beyond.demonstrations.parts import seeded

WALKS = [np.linspace(0, end, 8) for end in (1, 2, 3, 4)]
SMALL = {"networks": 2, "width": 16, "reward_steps": 40, "learning_rate": 0.01, "stretch": 6}


@pytest.mark.parametrize("sign", [1, -1])
def test_a_walk_that_goes_further_is_beyond_all_the_ranked_ones(sign):
    reward = learn_reward(WALKS, sign * np.arange(4), **SMALL)
    assert all(sign * (reward(np.linspace(0, 6, 8)) - reward(walk)).sum() > 0 for walk in WALKS)


def test_the_loss():
    network = torch.nn.Linear(1, 1)
    network.weight.data.fill_(2)
    states = torch.tensor([[[1.0, 2, 50], [1, 1, 0]]])[..., None]
    loss = preference_loss(network, states, torch.tensor([True, True, False]))
    assert loss.item() == pytest.approx(np.log1p(np.exp(-2)) + 0.01 * 4, rel=1e-5)


def test_stretches_are_equally_long_and_stay_within_their_trajectories():
    with seeded(0):
        states, counts = Ranked([[0, 1], range(10, 19), range(30, 35)], [0, 1, 2]).stretches(4)
    assert set(counts.sum(2).ravel().tolist()) == {2, 4}
    assert (states[..., 0].diff() == 1)[counts.expand(-1, 2, -1)[..., 1:]].all()


@pytest.mark.parametrize(
    ("trajectories", "ranks", "message"),
    [
        (WALKS, [1, 1, 1, 1], "must differ"),
        (WALKS, [1, 2], "each of the 4"),
        ([[0, np.nan], [0, 1]], [1, 2], "finite"),
        ([np.ones((3, 2)), np.ones((3, 4))], [1, 2], "shape of the first"),
    ],
)
def test_refusals(trajectories, ranks, message):
    with pytest.raises(InputError, match=message):
        learn_reward(trajectories, ranks)
