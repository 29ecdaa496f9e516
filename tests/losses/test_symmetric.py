import pytest
import torch
from torch import allclose

from labelsieve import InputError
from labelsieve.losses import (
    ActivePassiveLoss,
    BarrierHingeLoss,
    MAELoss,
    NCELoss,
    NFLLoss,
    NGCELoss,
    UnhingedLoss,
)


def test_formulas_in_value_and_gradient_and_each_sums_to_one(case, slope, for_every_label):
    z, y, p, given = case
    for loss, expected in [
        (NCELoss("none"), given.log() / p.log().sum(dim=1)),
        (NFLLoss(2, "none"), (1 - given) ** 2 * given.log() / ((1 - p) ** 2 * p.log()).sum(dim=1)),
        (NGCELoss(0.6, "none"), (1 - given**0.6) / (5 - (p**0.6).sum(dim=1))),
    ]:
        assert allclose(loss(z, y), expected)
        assert allclose(slope(loss(z, y), z), slope(expected, z))
        assert allclose(for_every_label(loss, z).sum(dim=1), torch.ones(40).double())


def test_an_active_passive_loss_sums_to_a_constant(case, for_every_label):
    z, y, p, given = case
    loss = ActivePassiveLoss(NCELoss(), MAELoss(), 3, 0.5, "none")
    assert allclose(loss(z, y), 3 * given.log() / p.log().sum(dim=1) + 1 - given)
    assert allclose(for_every_label(loss, z).sum(dim=1), torch.full((40,), 3.0 + 4).double())
    with pytest.raises(InputError, match="active"):
        ActivePassiveLoss(torch.nn.CrossEntropyLoss(), MAELoss())


def logits(scores):
    return torch.stack([torch.zeros_like(scores), scores], dim=1)


def test_the_barrier_hinge_is_convex_and_symmetric_between_its_walls(for_every_label):
    m = torch.arange(-12, 13) / 2
    negative, positive = for_every_label(BarrierHingeLoss(5, 2, "none"), logits(m)).T
    assert positive.tolist() == [max(2 - 5 * (2 + v), 5 * (v - 2), 2 - v) for v in m.tolist()]
    assert ((negative + positive)[m.abs() <= 2] == 4).all()
    assert (positive.diff(n=2) >= 0).all()
    assert positive.min() == 0 and m[positive.argmin()] == 2


def test_unhinged_is_symmetric_and_its_ridge_solution_is_the_scaled_mean(case, for_every_label):
    x, y = case[0].detach(), case[1] % 2
    table = for_every_label(UnhingedLoss("none"), logits(x[:, 0]))
    assert allclose(table, torch.stack([1 + x[:, 0], 1 - x[:, 0]], dim=1))

    loss, ridge = UnhingedLoss(), 2.0
    for rate in (0.0, 0.3):
        w = torch.zeros(5, dtype=torch.float64, requires_grad=True)
        for _ in range(30):
            z = logits(x @ w)
            risk = (1 - rate) * loss(z, y) + rate * loss(z, 1 - y) + ridge / 2 * w @ w
            w = w - 0.3 * torch.autograd.grad(risk, w)[0]
        assert allclose(w, (1 - 2 * rate) * ((2 * y - 1)[:, None] * x).mean(dim=0) / ridge)


@pytest.mark.parametrize("loss", [UnhingedLoss(), BarrierHingeLoss()])
def test_more_classes_are_refused(loss, case):
    with pytest.raises(InputError, match="two classes"):
        loss(*case[:2])
