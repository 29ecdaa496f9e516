import pytest
import torch

from labelsieve.weak.any_loss import class_risks, corrected
from labelsieve.weak.objective import Sample


def test_each_class_s_risk_is_its_share_of_the_supervised_one(normal):
    z, y = normal(7, 4), torch.tensor([0, 0, 0, 1, 1, 2, 3])
    wrong = ((y[:, None] + torch.arange(1, 4)) % 4).flatten()
    risks = class_risks(
        Sample(z.repeat_interleave(3, dim=0), wrong), wrong.bincount().double() / 21
    )
    losses = torch.nn.functional.cross_entropy(z, y, reduction="none")
    assert risks.tolist() == pytest.approx([losses[y == k].sum().item() / 7 for k in range(4)])


def test_a_class_that_the_batch_lacks_is_skipped(normal):
    z, shares = normal(1, 3), torch.tensor([0.2, 0.3, 0.5]).double()
    expected = -z[0].log_softmax(dim=0) * 0.3 * torch.tensor([1, -1, 1])
    assert torch.allclose(class_risks(Sample(z, torch.tensor([1])), shares), expected)


@pytest.mark.parametrize(
    ("correction", "last", "gradient"),
    [
        ("gradient-ascent", 1.0, [1, 1]),
        ("gradient-ascent", -1.0, [0, -1]),
        ("non-negative", -1.0, [1, 0]),
        ("none", -1.0, [1, 1]),
    ],
)
def test_the_corrections(correction, last, gradient):
    risks = torch.tensor([3.0, last], requires_grad=True)
    assert torch.autograd.grad(corrected(risks, correction), risks)[0].tolist() == gradient
