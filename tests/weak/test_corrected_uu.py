import pytest
import torch

from labelsieve.weak import CorrectedUU, UnbiasedUU
from labelsieve.weak.objective import BINARY_LOSSES
from labelsieve.weak.uu import uu_risks


@pytest.mark.parametrize(
    ("model", "risk"),
    [(UnbiasedUU(), -10 / 3), (CorrectedUU(slope=0), 0), (CorrectedUU(slope=-1), 10 / 3)],
)
def test_the_risk_of_memorised_sets(model, risk):
    g = torch.tensor([10.0])
    risks = uu_risks(g, -g, [0.8, 0.2], 0.5, BINARY_LOSSES["logistic"])
    assert model._step(*risks) == pytest.approx(risk, abs=1e-3)


def test_each_class_is_corrected_by_itself():
    assert CorrectedUU()._step(*torch.tensor([3.0, -1.0])) == 3.5
    assert CorrectedUU()._step(*torch.tensor([3.0, 1.0])) == 4
