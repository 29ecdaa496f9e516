import numpy as np
import pytest
import torch

from labelsieve import InputError
from labelsieve.weak import UnbiasedPU
from labelsieve.weak.objective import BINARY_LOSSES, zero_one
from labelsieve.weak.upu import pu_risks

WRITTEN_OUT = [
    (BINARY_LOSSES["sigmoid"], lambda margin: 1 / (1 + margin.exp())),
    (BINARY_LOSSES["logistic"], lambda margin: (1 + (-margin).exp()).log()),
    (zero_one, lambda margin: (margin < 0).double()),
]


@pytest.mark.parametrize(("loss", "by_margin"), WRITTEN_OUT)
def test_each_part_is_its_class_s_supervised_risk(normal, loss, by_margin):
    p, n = normal(6), normal(14)
    positive, negative = pu_risks(p, torch.cat([p, n]), 0.3, loss)
    assert positive == pytest.approx(by_margin(p).sum() / 20)
    assert negative == pytest.approx(by_margin(-n).sum() / 20)


def test_positives_that_were_collected_apart_are_no_part_of_the_population():
    rng, truth = np.random.default_rng(0), np.repeat([1, 1, 0], [900, 200, 800])
    X, marks = rng.normal(2 * truth - 1.0)[:, None], np.arange(1900) < 900
    settings = {"prior": 0.2, "network": "linear", "loss": "logistic", "epochs": 25}
    model = UnbiasedPU(separate=True, options={"validation": 0}, **settings).fit(X, marks)
    assert model.predict([[0.3], [1.1]]).tolist() == [False, True]  # the best cut is at log(4)/2
    assert model.unlabelled_["probability"].mean() == pytest.approx(0.2)
    with pytest.raises(InputError, match=r"47\.4% of the rows are marked.*set separate"):
        UnbiasedPU(**settings).fit(X, marks)
