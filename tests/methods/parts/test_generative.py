from itertools import chain

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.distributions import Categorical, Normal, kl_divergence

from labelsieve.methods.parts import generative
from tests.methods.paper import T
from tests.methods.stepping import close


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.tuples(st.integers(1, 4), st.integers(1, 40), st.integers(1, 40)))
def test_images_of_any_shape_are_rebuilt_in_that_shape(shape):
    code = generative.Encoder(shape, 3, 5, width=2)(torch.rand(2, *shape), torch.rand(2, 3))
    image = generative.decoder(5, shape, width=2)(code)
    assert image.shape == (2, *shape) and image.min() >= 0 and image.max() <= 1


def test_rebuilt_features_have_no_bounds():
    features = generative.decoder(5, (7,), width=2)(100 * torch.randn(9, 5))
    assert features.shape == (9, 7) and features.min() < 0 and features.max() > 1


def test_the_divergences_match_torch():
    q, p = generative.gaussian(torch.randn(6, 8)), Normal(torch.randn(6, 4), torch.rand(6, 4) + 0.1)
    assert torch.allclose(generative.gaussian_kl(q, p.loc, p.scale), kl_divergence(q, p).sum(1))
    assert not generative.gaussian_kl(q, q.loc, q.scale).any()
    logits = torch.randn(6, 4)
    expected = kl_divergence(Categorical(logits=logits), Categorical(torch.ones(6, 4)))
    assert torch.allclose(generative.uniform_kl(logits), expected, atol=1e-6)


def test_samples_have_the_encoded_mean_and_variance():
    z = generative.gaussian(torch.tensor([[3.0, 1.0]]).expand(20_000, 2)).rsample()
    assert z.mean() == pytest.approx(3, abs=0.05) and z.var() == pytest.approx(torch.e, rel=0.05)


def test_extreme_variances_stay_finite():
    q = generative.gaussian(torch.tensor([[0.0, 0.0, -1e4, 1e4]]))
    assert generative.gaussian_kl(q, torch.zeros(2), torch.ones(2)).isfinite()


def test_relaxed_labels_peak_at_each_class_as_often_as_its_probability(skewed):
    labels = generative.relaxed_label(skewed[0].log().expand(20_000, 3))
    assert torch.allclose(labels.argmax(1).bincount() / 20_000, skewed[0], atol=0.015)
    assert torch.allclose(labels.sum(1), torch.ones(20_000)) and labels.amax(1).mean() < 0.9


def layout(module):
    """Each layer's kind, and the shapes of its weights."""
    leaves = [layer for layer in module.modules() if not list(layer.children())]
    return [
        (type(layer).__name__, *(tuple(p.shape) for p in layer.parameters())) for layer in leaves
    ]


def block(kind, inputs, outputs, width):
    return [(kind, (inputs, outputs, 3, 3)), ("BatchNorm2d", (width,), (width,)), ("LeakyReLU",)]


def test_width_32_is_the_published_network():
    down = [block("Conv2d", b, a, b) for a, b in [(4, 32), (32, 64), (64, 128), (128, 256)]]
    up = [block("ConvTranspose2d", a, b, b) for a, b in [(256, 128), (128, 64), (64, 32)]]
    encoder = generative.Encoder((3, 32, 32), 10, 50, width=32)
    assert layout(encoder.layers) == [*chain(*down), ("Flatten",), ("Linear", (50, 1024), (50,))]
    assert layout(generative.decoder(9, (3, 32, 32), 32))[3:] == [
        *chain(*up),
        ("ConvTranspose2d", (32, 3, 3, 3), (3,)),
        ("Sigmoid",),
    ]
    assert layout(generative.decoder(9, (6,), 3)) == [
        ("Linear", (24, 9), (24,)),
        ("LeakyReLU",),
        ("Linear", (6, 24), (6,)),
    ]


def test_images_reach_the_convolutions_with_their_channels_last():
    encoder, seen = generative.Encoder((3, 4, 4), 2, 5, width=2), []
    encoder.layers.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    encoder(torch.rand(2, 3, 4, 4), torch.rand(2, 2))
    assert seen[0].is_contiguous(memory_format=torch.channels_last)


def test_log_variances_are_held_within_ten_and_a_draw_of_zero_is_safe(monkeypatch):
    close(2 * generative.gaussian(torch.tensor([[0, 0, -50.0, 50]])).scale.log(), [[-10, 10]])
    monkeypatch.setattr(torch, "rand_like", torch.zeros_like)
    close(generative.relaxed_label(T.log()), T)


@pytest.mark.parametrize("prior", [(4, 3), (3,), ()])
def test_the_kls_gradients_are_its_slopes(prior):
    def kl(loc, spread, mean, scale):
        return generative.gaussian_kl(Normal(loc, spread), mean, scale)

    values = [torch.rand(shape).double() + 0.5 for shape in ((4, 3), (4, 3), prior, prior)]
    assert torch.autograd.gradcheck(kl, [value.requires_grad_() for value in values])
