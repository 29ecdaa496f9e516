import numpy as np
import pytest
import torch
from sklearn.isotonic import IsotonicRegression

import labelsieve
from labelsieve import InputError, RobustClassifier
from labelsieve.methods import Isotron
from labelsieve.noise.instances import boundary_chances
from labelsieve.tasks.classification import by_method
from tests.methods.stepping import Step, close


def test_equal_flip_rates_leave_the_boundary_where_it_was():
    clean = np.linspace(0.01, 0.99, 50)
    flips = boundary_chances(np.zeros(50, int), clean, 0.2)[:, 1]
    stays = boundary_chances(np.ones(50, int), clean, 0.2)[:, 1]
    noisy = clean * stays + (1 - clean) * flips
    assert noisy - 0.5 == pytest.approx((1 - 2 * flips) * (clean - 0.5))
    assert ((noisy > 0.5) == (clean > 0.5)).all()


@pytest.fixture(scope="module")
def stepped():
    """A link that no sigmoid follows: a step from 0.2 to 0.8."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    truth = (X @ [2, -1, 0, 0] > 0).astype(int)
    return X, truth ^ (rng.random(1500) < 0.2), truth


def test_it_learns_the_direction_and_the_link(trained, stepped):
    stage, accuracy = trained(Isotron(), *stepped, epochs=3)
    assert accuracy > 0.95
    chances = stage.run.logits(stage).softmax(dim=1)[:, 1]
    assert np.abs(chances.numpy() - (0.2 + 0.6 * stepped[2])).mean() < 0.05
    scores = torch.tensor(stepped[0]).float() @ stage.model.direction
    assert chances[scores.argsort()].diff().min() > -1e-5


def test_the_link_survives_saving(stepped, tmp_path, monkeypatch):
    monkeypatch.setattr(by_method, "_estimate_noise_rate", lambda *_: 0.2)
    X, y, truth = stepped
    model = RobustClassifier("isotron", epochs=2).fit(X, y)
    model.save(tmp_path / "model")
    chances = labelsieve.load(tmp_path / "model").predict_proba(X)
    np.testing.assert_array_equal(chances, model.predict_proba(X))
    assert np.abs(chances[:, 1] - (0.2 + 0.6 * truth)).mean() < 0.06


def test_another_network_is_refused_and_not_ignored(make_run):
    with pytest.raises(InputError, match="no other network"):
        Isotron().fit(make_run(network=torch.nn.Linear(6, 3)))


def test_a_round_adds_the_mean_residual_times_x_and_refits_the_link():
    s, w = Step(Isotron(iterations=2), classes=2), torch.zeros(6)
    assert s.recipe.batch_size == 40

    def link():
        return torch.tensor(IsotonicRegression().fit_transform(s.plain @ w, s.y)).float()

    for _ in range(2):
        w += ((s.y - link())[:, None] * s.plain).mean(0)
    close(s.take(), (s.y - link()).square().mean())
    close(s.stage.model.direction, w)
    close(s.p(s.plain)[:, 1], link().clamp(1e-4, 1 - 1e-4))
