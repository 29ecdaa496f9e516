import math

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from labelsieve.methods.parts.sharpening import entropy, sharpen

P = torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7], [0.0, 1.0, 0.0]])


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.floats(0.01, 1))
def test_sharpening_keeps_the_winner_and_never_raises_entropy(temperature):
    sharp = sharpen(P, temperature)
    assert torch.equal(sharp.argmax(1), P.argmax(1))
    assert (torch.special.entr(sharp).sum(1) <= torch.special.entr(P).sum(1) + 1e-6).all()


def test_sharpening_is_a_renormalised_power():
    assert torch.allclose(sharpen(P, 1), P)
    assert torch.allclose(sharpen(P, 0.5), P**2 / (P**2).sum(1, keepdim=True))


def test_entropy_runs_from_log_k_to_zero():
    values = entropy(torch.tensor([[1.0, 1, 1], [500, 0, 0]]))
    assert torch.allclose(values, torch.tensor([math.log(3), 0]))
