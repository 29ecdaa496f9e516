import numpy as np
import pytest
import torch
from torch.nn.functional import softplus

from labelsieve import InputError
from labelsieve.weak import UnbiasedUU
from labelsieve.weak.objective import BINARY_LOSSES
from labelsieve.weak.uu import uu_risks


@pytest.mark.parametrize("counts", [(9, 6), (2, 7), (10, 0)])
def test_each_part_is_its_class_s_supervised_risk(normal, counts):
    p, n = normal(2, 5)
    a, b = (torch.cat([p.repeat(count), n.repeat(10 - count)]) for count in counts)
    risks = uu_risks(a, b, [count / 10 for count in counts], 0.3, BINARY_LOSSES["logistic"])
    assert risks[0] == pytest.approx(0.3 * softplus(-p).mean())
    assert risks[1] == pytest.approx(0.7 * softplus(n).mean())


def test_the_boundary_is_the_classes_and_not_the_sets():
    truth = np.repeat([1, 0, 1, 0], [1200, 800, 2700, 300])
    X, y = np.random.default_rng(0).normal(2.0 * truth - 1)[:, None], [7] * 2000 + [3] * 3000
    settings = {"shares": {7: 0.6, 3: 0.9}, "network": "linear", "loss": "logistic"}
    model = UnbiasedUU(prior=0.5, epochs=6, **settings).fit(X, y)
    assert model.predict([[-0.3], [0.3]]).tolist() == [0, 1]
    assert UnbiasedUU(epochs=1, **settings).fit(X, y).prior_ == pytest.approx(truth.mean())


def test_the_shares_must_name_the_sets(blobs):
    with pytest.raises(InputError, match="names 'a', 'b', but y names 0, 1"):
        UnbiasedUU(shares={"a": 0.8, "b": 0.2}).fit(*blobs(rows=40, classes=2)[:2])
