import numpy as np
import pytest
import torch

from labelsieve.beyond.demonstrations.adversarial import gail_loss
from labelsieve.beyond.demonstrations.parts import seeded
from labelsieve.beyond.demonstrations.two_step import fill_confidence, risk

G, R = torch.tensor([1.5, -0.3, 0.2]), torch.tensor([0.9, 0.0, 0.4])


@pytest.mark.parametrize("beta", [0, 0.3, 0.8])
def test_with_the_same_pairs_unscored_the_risk_is_the_soft_logistic_loss(beta):
    p = G.sigmoid()
    assert risk(G, R, G, beta) == pytest.approx(-(R * p.log() + (1 - R) * (1 - p).log()).mean())


def test_a_negative_risk_of_the_other_class_counts_as_none():
    assert risk(G, R, torch.tensor([-9.0]), 0.9) == pytest.approx(-(R * G.sigmoid().log()).mean())


def test_demonstrated_pairs_count_by_their_weight():
    own, shown = torch.tensor([0.7]), G.clone().requires_grad_()
    loss = gail_loss(own, shown, R)
    expected = -own.sigmoid().log() - (R * (1 - G.sigmoid()).log()).mean()
    assert loss.item() == pytest.approx(expected.item())
    assert torch.autograd.grad(loss, shown)[0][1] == 0


@pytest.mark.parametrize("optimal", [30, 70])
def test_missing_confidences_are_estimated_and_given_ones_kept(optimal):
    truth = (torch.arange(100) < optimal).float()
    r = truth.where(torch.arange(100) % 5 == 0, np.nan)
    with seeded(0):
        filled = fill_confidence(truth[:, None].repeat(1, 4), r, 120)
    assert torch.equal(filled[::5], truth[::5])
    assert torch.equal(filled.round(), truth)
