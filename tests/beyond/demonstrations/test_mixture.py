import pytest
import torch

from labelsieve.beyond.demonstrations.adversarial import gail_loss
from labelsieve.beyond.demonstrations.mixture import mixture_loss


def test_against_an_optimal_agent_the_best_discriminator_says_a_half():
    logits, r = torch.zeros(2, requires_grad=True), torch.tensor([1.0, 0, 0])
    own, shown = logits[[0]], logits[[0, 1, 1]]

    def slope(loss):
        return torch.autograd.grad(loss, logits, retain_graph=True)[0].abs().max()

    assert slope(mixture_loss(own, shown, r, shown, 1 / 3, 0)) < 1e-6
    assert slope(gail_loss(own, shown)) > 0.1


@pytest.mark.parametrize(("r", "share", "weight"), [(0.2, 0.7, 0.3), (0.9, 0.9, 0.1), (1, 1, 0)])
def test_the_loss(r, share, weight):
    own, scored, shown = d = torch.tensor([[0.8], [0.4], [0.3]])
    expected = -share * own.log() - weight * scored.log() - (1 - shown).log()
    own, scored, shown = d.logit()
    found = mixture_loss(own, scored, torch.tensor([r]), shown, r, 0.7)
    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
