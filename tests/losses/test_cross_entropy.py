import math

import pytest
import torch
from torch import allclose
from torch.nn.functional import cross_entropy

from labelsieve import InputError
from labelsieve.losses import (
    AbstentionLoss,
    HardBootstrappingLoss,
    LabelSmoothingLoss,
    NegativeLearningLoss,
    PeerLoss,
    SoftBootstrappingLoss,
)
from labelsieve.losses.cross_entropy import complementary_labels

EYE = torch.eye(5, dtype=torch.float64)


def test_label_smoothing_smears_the_losses_and_backward_correction_undoes_it(case, for_every_label):
    z, y, p, _ = case
    smeared = for_every_label(LabelSmoothingLoss(0.3, "none"), z)
    assert allclose(smeared, -p.log() @ (0.7 * EYE + 0.3 / 5))
    assert allclose(smeared @ (EYE - 0.3 / 5) / 0.7, -p.log())
    assert allclose(LabelSmoothingLoss(0.3)(z, y), cross_entropy(z, y, label_smoothing=0.3))
    assert allclose(LabelSmoothingLoss(0)(z, y), cross_entropy(z, y))


def test_soft_bootstrapping_has_the_entropy_in_value_and_gradient(case, slope):
    z, y, p, given = case
    losses = SoftBootstrappingLoss(0.6, "none")(z, y)
    assert allclose(losses, -((0.6 * EYE[y] + 0.4 * p) * p.log()).sum(dim=1))
    expected = -0.6 * given.log() + 0.4 * torch.distributions.Categorical(p).entropy()
    assert allclose(slope(losses, z), slope(expected, z))
    assert allclose(SoftBootstrappingLoss(1)(z, y), cross_entropy(z, y))


def test_hard_bootstrapping_is_cross_entropy_just_where_the_prediction_agrees(case):
    z, y, p, given = case
    losses = HardBootstrappingLoss(0.6, "none")(z, y)
    assert allclose(losses, -((0.6 * EYE[y] + 0.4 * EYE[p.argmax(dim=1)]) * p.log()).sum(dim=1))
    assert torch.equal(losses.isclose(-given.log()), p.argmax(dim=1) == y)


def test_the_formula_and_the_pull_on_the_extra_logit(case, slope):
    z, y, p, _ = case
    y, a = y % 4, p[:, -1]
    c = cross_entropy(z[:, :4], y, reduction="none")
    losses = AbstentionLoss(0.7, "none")(z, y)
    assert allclose(losses, (1 - a) * c - 0.7 * (1 - a).log())
    assert allclose(slope(losses, z)[:, -1], a * (0.7 - (1 - a) * c))


def test_without_abstention_it_is_cross_entropy(case):
    z, y, *_ = case
    never = torch.cat([z, z.new_full((40, 1), -60)], dim=1)
    assert allclose(AbstentionLoss()(never, y), cross_entropy(z, y))


def seeded():
    return torch.Generator().manual_seed(3)


def test_the_peer_term_pairs_one_row_with_the_label_of_another(case):
    z, y, p, given = case
    state = torch.get_rng_state()
    losses = PeerLoss(0.6, 0.01, "none", seeded())(z, y)
    j, k = torch.randint(40, (2, 40), generator=seeded())
    assert allclose(losses, -(given + 0.01).log() + 0.6 * (p[j, y[k]] + 0.01).log())
    assert torch.equal(state, torch.get_rng_state())


def test_unequal_flips_only_scale_the_expected_peer_loss():
    place = torch.arange(40_000)
    y = (place < 10_000).long()
    noisy = torch.where(place % 10 < 1 + 2 * y, 1 - y, y)  # 10% of one class, 30% of the other
    z, loss = 2 * torch.eye(2)[y], PeerLoss(generator=seeded())
    assert loss(z, noisy).item() == pytest.approx(0.6 * loss(z, y).item(), abs=0.02)
    assert loss(z[:1].expand_as(z), noisy).item() == pytest.approx(0, abs=0.02)


def test_a_complementary_label_is_never_the_given_one_and_seldom_the_true_one():
    place = torch.arange(20_000)
    noisy = torch.where(place % 10 < 4, place % 10 + 1, 0)  # the true class is 0
    others = complementary_labels(noisy, 5, 2, seeded())
    assert (others != noisy[:, None]).all()
    assert (others == 0).float().mean().item() == pytest.approx(0.4 / 4, abs=0.005)


def test_negative_learning_and_that_for_two_classes_it_is_cross_entropy(case):
    z, y, p, _ = case
    others = complementary_labels(y, 5, 3, seeded())
    expected = -(1 - p.gather(1, others)).log().sum(dim=1)
    assert allclose(NegativeLearningLoss(3, "none", seeded())(z, y), expected)
    z, y = z[:, :2] / 2, y % 2
    assert allclose(NegativeLearningLoss(generator=seeded())(z, y), cross_entropy(z, y))


def test_the_complement_has_a_floor_and_draws_are_whole():
    loss = NegativeLearningLoss()(torch.tensor([[0.0, 90.0]]), torch.tensor([0]))
    assert loss.item() == pytest.approx(-math.log(1e-5))
    with pytest.raises(InputError, match="whole number"):
        NegativeLearningLoss(1.5)
