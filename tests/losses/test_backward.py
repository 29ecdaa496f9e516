import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy

from labelsieve import InputError
from labelsieve.losses import BackwardCorrection


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 5))
def test_the_expected_noisy_loss_is_the_clean_loss(seed, classes):
    generator = torch.Generator().manual_seed(seed)
    transition = torch.rand(classes, classes, generator=generator) + classes * torch.eye(classes)
    transition /= transition.sum(dim=1, keepdim=True)
    logits, loss = torch.randn(1, classes, generator=generator), BackwardCorrection(transition)
    by_label = torch.stack([loss(logits, torch.tensor([j])) for j in range(classes)])
    torch.testing.assert_close(transition @ by_label, -logits.log_softmax(1)[0])


def test_the_floor_bounds_it_and_the_identity_undoes_it():
    transition, label = [[0.8, 0.2], [0.4, 0.6]], torch.tensor([0])
    bound = BackwardCorrection(transition, floor=0.01)(torch.tensor([[500.0, -500]]), label)
    torch.testing.assert_close(bound, 0.5 * torch.tensor(0.01).log())
    logits = torch.tensor([[0.3, 1.0]])
    plain = BackwardCorrection(transition, identity_share=1)(logits, label)
    torch.testing.assert_close(plain, cross_entropy(logits, label))


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="singular"):
        BackwardCorrection([[0.5, 0.5], [0.4999, 0.5001]])
    with pytest.raises(InputError, match="floor"):
        BackwardCorrection(torch.eye(2), floor=0)


def test_the_defaults_and_the_edges_of_the_settings():
    transition, sure = [[0.8, 0.2], [0.4, 0.6]], torch.tensor([[500.0, -500]])
    found = BackwardCorrection(transition)(sure.repeat(2, 1), torch.tensor([0, 0]))
    torch.testing.assert_close(found, 0.5 * torch.tensor(1e-7).log())
    BackwardCorrection([[0.5006, 0.4994], [0.4994, 0.5006]])
    with pytest.raises(InputError, match="singular"):
        BackwardCorrection([[0.5004, 0.4996], [0.4996, 0.5004]])
    for wrong in ({"floor": 1}, {"identity_share": 1.1}, {"identity_share": -0.1}):
        with pytest.raises(InputError, match=r"must be a number, .* 0, .* 1; got"):
            BackwardCorrection(transition, **wrong)
