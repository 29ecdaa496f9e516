import numpy as np
import pytest
import torch

from labelsieve.weak import NonNegativePU, UnbiasedPU
from labelsieve.weak.objective import BINARY_LOSSES
from labelsieve.weak.upu import pu_risks


@pytest.mark.parametrize(
    ("negative", "reported", "gradient"),
    [(0.2, 0.5, [1, 1]), (-0.05, 0.25, [1, 1]), (-0.2, 0.2, [0, -0.5])],
)
def test_below_minus_beta_it_only_climbs(negative, reported, gradient):
    risks = torch.tensor([0.3, negative], requires_grad=True)
    loss = NonNegativePU(beta=0.1, gamma=0.5)._step(*risks)
    assert loss.item() == pytest.approx(reported)
    assert torch.autograd.grad(loss, risks)[0].tolist() == gradient


@pytest.mark.parametrize(("kind", "risk", "way"), [(UnbiasedPU, -0.4, 1), (NonNegativePU, 0, -1)])
def test_it_undoes_memorised_marks(kind, risk, way):
    g = torch.tensor([10.0, -10.0], requires_grad=True)
    loss = kind()._step(*pu_risks(g[:1], g[1:], 0.4, BINARY_LOSSES["sigmoid"]))
    assert loss.item() == pytest.approx(risk, abs=1e-3)
    assert (-torch.autograd.grad(loss, g)[0]).sign().tolist() == [way, -way]


def test_its_probabilities_follow_the_true_ones_where_the_classes_overlap():
    rng = np.random.default_rng(0)
    truth = rng.random(2000) < 0.5
    X, marks = rng.normal(2 * truth - 1.0)[:, None], truth & (rng.random(2000) < 0.5)
    model = NonNegativePU(prior=0.5, network="linear", epochs=12).fit(X, marks)
    places = np.linspace(-2, 2, 9)
    exact = 1 / (1 + np.exp(-2 * places))
    assert model.predict_proba(places[:, None])[:, 1] == pytest.approx(exact, abs=0.13)
    listed = model.unlabelled_
    assert sorted(listed["row"]) == np.flatnonzero(~marks).tolist()
    for part in (listed[:300], listed[300:600], listed[600:]):
        assert part["probability"].mean() == pytest.approx(truth[part["row"]].mean(), abs=0.15)


def test_a_small_class_is_not_given_up():
    """The sigmoid loss alone calls every row negative here, and then has no gradient."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    truth = np.hypot(X[:, 0], X[:, 1]) < 0.5
    model = NonNegativePU(prior=truth.mean(), epochs=30).fit(X, truth & (rng.random(1500) < 0.5))
    assert model.predict(X)[truth].mean() > 0.4 and model.score(X, truth) > 1.02 - truth.mean()
