import numpy as np
import pytest
import torch
from torch.nn.functional import softplus

from labelsieve.weak import PUbN
from labelsieve.weak.objective import BINARY_LOSSES, Sample
from labelsieve.weak.pubn import labelling_risks, pubn_risk

# At each of four places: the positives, the negatives like those known, and the other negatives.
COUNTS = torch.tensor([[5, 1, 1], [2, 2, 4], [1, 4, 2], [0, 1, 7]])


@pytest.fixture
def population(normal):
    logits, h = normal(4, 2), COUNTS[:, :2].sum(dim=1).double() / COUNTS.sum(dim=1)
    places = [torch.arange(4).repeat_interleave(n) for n in (*COUNTS.T[:2], COUNTS.sum(dim=1))]
    g = logits[:, 1] - logits[:, 0]
    return [Sample(logits[at], h[at]) for at in places], softplus(-g) / 30, softplus(g) / 30


def test_step_1_tells_the_labelled_kinds_from_the_rest(population):
    samples, as_positive, as_negative = population
    labelled, rest = labelling_risks(*samples, 8 / 30, 8 / 30, BINARY_LOSSES["logistic"])
    assert labelled == pytest.approx((COUNTS[:, :2].sum(dim=1) * as_positive).sum())
    assert rest == pytest.approx((COUNTS[:, 2] * as_negative).sum())


@pytest.mark.parametrize("eta", [0.05, 0.3, 0.5, 0.8, 0.99])
def test_step_2_is_the_supervised_risk_at_any_threshold(population, eta):
    samples, as_positive, as_negative = population
    supervised = COUNTS[:, 0] * as_positive + COUNTS[:, 1:].sum(dim=1) * as_negative
    risk = pubn_risk(*samples, 8 / 30, 8 / 30, eta, BINARY_LOSSES["logistic"])
    assert risk == pytest.approx(supervised.sum())


@pytest.mark.parametrize("rho", [1 / 3, 0])
def test_it_rejects_negatives_of_a_kind_that_nobody_labelled(blobs, rho):
    X, _, blob = blobs(noise=0, gap=6)
    y = np.array([1, -1, 0])[blob] * (np.arange(300) < 120)
    model = PUbN(prior=1 / 3, rho=rho, epochs=10).fit(X, y)
    assert model.score(X, blob == 0) > 0.95
