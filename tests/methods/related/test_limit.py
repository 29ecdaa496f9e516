import pytest
import torch

from labelsieve import InputError
from labelsieve.methods.related.limit import LIMIT
from tests.methods.paper import ce, onehot
from tests.methods.stepping import Step, close


@pytest.mark.parametrize(("distribution", "power"), [("laplace", 1), ("gaussian", 2)])
def test_the_predictor_learns_the_gradient_at_a_price_for_its_size(distribution, power):
    s = Step(LIMIT(beta=3.0, distribution=distribution))
    p, q = s.p(), s.p(net=1)
    true, predicted = p.detach() - s.onehot, p.detach() - q
    predictor = ((predicted - true).abs() ** power).sum(1) + 3 * (predicted**2).sum(1)
    s.check((ce(p, q.detach()) + predictor).mean())
    s.check_verdict((s.all_p(net=1) - onehot(s.labels)).norm(dim=1))


def test_even_in_the_warm_up_the_classifier_sees_no_label():
    s = Step(LIMIT(), epoch=4)
    s.check((ce(s.p(), s.p(net=1).detach()) + ce(s.p(net=1), s.y)).mean())


@pytest.mark.parametrize(("distribution", "mean_size"), [("laplace", 0.707), ("gaussian", 0.798)])
def test_sampling_adds_noise_of_that_family_to_the_gradient(distribution, mean_size):
    s = Step(LIMIT(distribution=distribution, deviation=0.3))
    noise = s.stage.noise(s.onehot)
    expected = (s.p() - s.p(net=1) + 0.3 * noise).mean(0)
    s.take()
    close(s.net.head.bias.grad, expected)
    many = s.stage.noise(torch.empty(50_000))
    close([many.mean(), many.std(), many.abs().mean()], [0, 1, mean_size], atol=0.02)


def test_another_distribution_is_refused():
    with pytest.raises(InputError, match="distribution must be one of laplace, gaussian; got 't'"):
        LIMIT(distribution="t")
