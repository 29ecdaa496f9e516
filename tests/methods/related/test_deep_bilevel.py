import pytest
import torch
from torch.nn.utils import parameters_to_vector

from labelsieve.methods.related.deep_bilevel import (
    DeepBilevel,
    agreed_gradient,
    gradients_at_once,
    gradients_in_turn,
)
from labelsieve.networks import NetworkFactory
from labelsieve.networks.bodies import DENSE
from tests.methods.paper import ce
from tests.methods.stepping import CPU, RATE, Step, close


def test_an_opposed_gradient_is_turned_round_and_an_unrelated_one_is_ignored():
    judge, across = torch.tensor([[3.0, 4], [-4, 3]])
    close(agreed_gradient(judge, torch.stack([judge, -judge, across]), 0.01), judge)
    close(agreed_gradient(judge, across[None], 0.01), [0, 0])


def test_the_step_follows_the_batches_that_agree_with_the_first():
    s = Step(DeepBilevel(batches=3, damping=0.5), rows=120)
    weights, labels = list(s.net.parameters()), s.y[:8]
    drawn = s.stage.draws.draw(labels, 3)
    assert len(drawn.unique()) == 24 and (s.labels[drawn] == labels).all()
    judge, *others = (
        parameters_to_vector(torch.autograd.grad(ce(s.p(x), labels).mean(), weights))
        for x in s.everything.plain[drawn]
    )
    w = [judge @ g / (g @ g + 0.5) for g in others]
    step = (w[0] * others[0] + w[1] * others[1]) / (w[0].abs() + w[1].abs())
    before = parameters_to_vector(weights)
    s.take()
    close(parameters_to_vector(weights), before - RATE * step)
    assert s.recipe.batch_size == 24  # the run's 16 would leave each under 8 rows


@pytest.mark.parametrize("name", DENSE)
@pytest.mark.parametrize("shape", [(6,), (2, 3, 3)])
def test_one_pass_gives_the_gradients_of_a_pass_for_each_small_batch(name, shape):
    net = NetworkFactory(name, shape, CPU)(3)
    x, labels = torch.randn(20, *shape), torch.tensor([0, 2, 1, 1, 0])
    at_once, in_turn = gradients_at_once(net, x, labels), gradients_in_turn(net, x, labels)
    for found, expected in zip(at_once, in_turn, strict=True):
        close(found, expected)
