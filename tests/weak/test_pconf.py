import numpy as np
import pytest
import torch
from torch.nn.functional import softplus

from labelsieve import InputError
from labelsieve.weak import Pconf
from labelsieve.weak.objective import BINARY_LOSSES, Sample
from labelsieve.weak.pconf import pconf_risk


def test_the_prior_times_the_risk_is_the_supervised_one(normal):
    logits, positives = normal(4, 2), torch.tensor([1, 3, 7, 10])  # of ten rows at each place
    r, g, at = positives.double() / 10, logits[:, 1] - logits[:, 0], positives
    rows = Sample(logits.repeat_interleave(at, dim=0), r.repeat_interleave(at))
    supervised = (r * softplus(-g) + (1 - r) * softplus(g)).mean()
    assert r.mean() * pconf_risk(rows, BINARY_LOSSES["logistic"]) == pytest.approx(supervised)


def test_it_finds_the_boundary_from_positives_alone():
    X = np.random.default_rng(0).normal(1, 1, (300, 1))
    r = 1 / (1 + np.exp(-2 * X[:, 0]))
    r[r.argmin()] = 0  # which is floored
    model = Pconf(network="linear", epochs=40).fit(X, r)
    assert model.predict([[-0.3], [0.3]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("last", "message"), [(1, "Every confidence is 0 or 1"), (80, "row 19"), (None, "row 19")]
)
def test_it_refuses_what_are_no_confidences(blobs, last, message):
    with pytest.raises(InputError, match=message):
        Pconf().fit(blobs(rows=20)[0], [1] * 19 + [last])
