import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist, pdist

from labelsieve import InputError
from labelsieve.beyond import DCIC, dcic

T = torch.tensor([[0.6, 0.4], [0.2, 0.8]])
ALPHA = torch.tensor([0.8, 0.2])
# In exact proportions: the true classes are equal in the source, and as ALPHA in the target.
SOURCE = torch.tensor([-2.0] * 10 + [2.0] * 10)[:, None]
LABELS = torch.tensor([0] * 6 + [1] * 4 + [0] * 2 + [1] * 8)
TARGET = torch.tensor([-2.0] * 8 + [2.0] * 2)[:, None]


def test_the_weights_undo_the_noise():
    shares, weighting = dcic.source_shares(T, T.T @ torch.tensor([0.3, 0.7]))
    assert shares.tolist() == pytest.approx([0.3, 0.7], abs=1e-5)
    assert (T @ weighting @ ALPHA).tolist() == pytest.approx([0.8 / 0.3, 0.2 / 0.7], abs=1e-4)


def test_the_distance():
    rng = np.random.default_rng(0)
    s, t, beta = rng.normal(size=(4, 2)), rng.normal(size=(3, 2)), np.array([2, -0.5, 1, 0.3])
    width = np.median(pdist(np.r_[s, t]))
    ss, ts, tt = (np.exp(-((cdist(*ab) / width) ** 2) / 2) for ab in [(s, s), (t, s), (t, t)])
    expected = beta @ ss @ beta / 16 - 2 * (ts @ beta).sum() / 12 + tt.sum() / 9
    found = dcic.distance(*(torch.tensor(values).float() for values in (s, t, beta)))
    assert found.item() == pytest.approx(expected, abs=1e-5)


def test_the_true_shares_are_found_only_through_t():
    given = torch.tensor([0.4, 0.6])
    start, weighting = dcic.source_shares(T, given)
    assert dcic.distance(SOURCE, TARGET, (weighting @ ALPHA)[LABELS]).abs() < 1e-6
    assert dcic.target_shares(SOURCE, TARGET, weighting[LABELS], start)[1] == pytest.approx(
        0.2, 1e-3
    )
    start, weighting = dcic.source_shares(torch.eye(2), given)
    assert dcic.target_shares(SOURCE, TARGET, weighting[LABELS], start)[1] < 0.01


def test_the_loss_is_the_weighted_forward_loss_plus_the_distance(monkeypatch):
    losses = []
    monkeypatch.setattr(dcic, "descend", lambda _, loss: losses.append(loss.item()))
    monkeypatch.setattr(dcic, "distance", lambda *_: 0.5)
    model = DCIC(T.numpy(), penalty=3, epochs=4).fit(SOURCE.numpy(), LABELS, target=TARGET.numpy())
    noisy = (model.predict_proba(SOURCE.numpy()) @ T.numpy())[range(20), LABELS]
    weights = np.array([0.52 / 0.4, 0.48 / 0.6])[LABELS]
    assert losses[0] == pytest.approx(-np.log(noisy).mean(), abs=1e-3)  # α is π, and D waits
    assert losses[1] == pytest.approx((-weights * np.log(noisy)).mean() + 1.5, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_linear_version_leaves_out_the_direction_that_shifts(seed):
    rng = np.random.default_rng(0)
    y, truth = np.arange(500) % 2, np.arange(500) % 5 == 0
    X, target = (rng.normal(np.c_[4 * k - 2, np.full(500, s)]) for k, s in [(y, 0), (truth, 3)])
    noisy = np.where(rng.random(500) < T.numpy()[y, 1], "b", "a")
    named = {"b": {"b": 0.8, "a": 0.2}, "a": {"a": 0.6, "b": 0.4}}
    model = DCIC(named, components=1, epochs=12, random_state=seed).fit(X, noisy, target=target)
    assert np.abs(model.components_[0]) == pytest.approx([1, 0], abs=0.3)
    assert np.linalg.norm(model.components_) == pytest.approx(1, abs=1e-5)
    assert model.score(target, np.where(truth, "b", "a")) > 0.85


def test_a_t_that_is_not_given_is_estimated(blobs):
    X, noisy, _ = blobs(rows=240, gap=6)
    expected = 0.8 * np.eye(3) + 0.2 * np.roll(np.eye(3), 1, axis=1)
    assert DCIC(epochs=1).fit(X, noisy, target=X).transition_ == pytest.approx(expected, abs=0.12)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"transition": [[0.5, 0.5]] * 2}, "singular"),
        ({"transition": np.eye(3)}, "shape"),
        ({"transition": T.T.numpy()}, "transpose"),
        ({"components": 2}, "components must be.*at most 1"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        DCIC(**settings).fit([[0], [1]], [0, 1], target=[[2]])
