import pytest
import torch

from labelsieve.beyond.demonstrations.variational import inference_loss, noise_loss, sampling


def test_the_inference_loss():
    errors, c = torch.tensor([[1.0, 2]]), torch.tensor([[0.5, 4]])
    loss = inference_loss(torch.tensor([3.0]), torch.tensor([100.0]), errors, c)
    assert loss.item() == pytest.approx(-(3 - (1 / 0.5 + 4 / 4) / 2 - 0.01))


def test_the_noise_loss_is_least_at_the_variance():
    errors = torch.tensor([[0.1, 2], [-0.1, -2]])
    grid = torch.tensor([[0.005, 2], [0.01, 4], [0.02, 8]]).log().requires_grad_()
    losses = torch.stack([noise_loss(errors, log_c) for log_c in grid])
    assert losses.argmin() == 1
    assert torch.autograd.grad(losses[1], grid)[0].abs().max() < 1e-5


def test_precise_demonstrators_are_drawn_more_at_a_truncated_weight():
    chances, weights = sampling(torch.tensor([[0.001, 0.1], [1, 1]]).log())
    assert chances.tolist() == pytest.approx([100 / 101, 1 / 101], rel=1e-5)
    assert weights.tolist() == pytest.approx([0.505, 1], rel=1e-5)
