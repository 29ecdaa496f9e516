import numpy as np
import pytest
import torch

from labelsieve import InputError
from labelsieve.methods import SimiFeat
from labelsieve.methods.optimisation import simifeat
from labelsieve.methods.optimisation.simifeat import lowest, soft_labels
from tests.methods.paper import T, at, onehot
from tests.methods.stepping import Step, close, mixed, small_run


def test_the_vote_finds_exactly_the_flips_at_any_scale(make_run, make_rows, blobs):
    X, y, truth = blobs(rows=150, noise=0.08, gap=10)
    plain, scaled = (SimiFeat().detect(make_run(make_rows(X * s, y))) for s in (1, 64))
    assert plain.flagged.tolist() == (y != truth).tolist() and plain.flagged.any()
    assert torch.allclose(plain.suspicion, scaled.suspicion)


def test_a_soft_label_weighs_neighbours_by_cosine_and_has_unit_length():
    angles = torch.tensor([0.0, 0.2, 0.5, 2.0])
    features = torch.stack([angles.cos(), angles.sin()], dim=1)
    first, second = angles[1:3].cos()
    expected = torch.stack([2 * first - second, first, second])
    ((soft, _),) = soft_labels(features, torch.tensor([0, 1, 2, 0]), 3, 3)
    assert torch.allclose(soft[0], expected / expected.norm(), atol=1e-5)


def test_each_class_gives_up_its_own_share():
    scores, labels = torch.tensor([5.0, 1, 4, 2, 3, 0]), torch.tensor([0, 2, 0, 2, 0, 2])
    chosen = lowest(scores, labels, torch.tensor([2 / 3, 1, 1 / 3]))
    assert chosen.tolist() == [False, False, True, False, True, True]


def test_the_rank_version_follows_each_labels_own_error_rate(make_run, make_rows, blobs):
    X, _, truth = blobs(rows=900, gap=8)
    y = np.where((truth == 0) & (np.arange(900) % 3 == 0), 1, truth)
    flagged = SimiFeat("rank", rounds=1).detect(make_run(make_rows(X, y))).flagged.numpy()
    assert flagged[y != truth].mean() > 0.8 and flagged[y == truth].mean() < 0.04


def test_images_are_compared_by_a_networks_features(make_run, make_rows, blobs):
    X, y, truth = blobs(rows=150, noise=0.08, gap=6)
    images = (25 * X + 60).clip(0, 255).astype(np.uint8)[:, None, :, None]
    flagged = SimiFeat().detect(make_run(make_rows(images, y))).flagged.numpy()
    assert (flagged == (y != truth)).mean() > 0.97


def written_out(x, labels, k):
    unit = x / x.norm(dim=1, keepdim=True)
    similarity, index = (part[:, :k] for part in (unit @ unit.T).relu().sort(descending=True))
    similarity[:, 0] = 2 * similarity[:, 1] - similarity[:, 2]
    soft = (similarity[..., None] * onehot(labels[index])).sum(1)
    return soft / soft.norm(dim=1, keepdim=True)


@pytest.mark.parametrize(("rounds", "k"), [(4, 5), (3, 18)])
def test_most_views_must_outvote_a_row(rounds, k):
    run, views = small_run(), torch.randn(rounds, 40, 6)
    labels, left = run.rows.labels, list(views)
    run.evaluate = lambda *_: left.pop()
    softs = torch.stack([written_out(x, labels, k) for x in views])
    verdict = SimiFeat(neighbours=k, rounds=rounds).detect(run)
    close(verdict.suspicion, 1 - at(softs.mean(0), labels))
    assert torch.equal(verdict.flagged, mixed(2 * (softs.argmax(2) != labels).sum(0) > rounds))


def test_an_opposite_neighbour_has_no_vote():
    features = torch.tensor([[1.0, 0], [1, 0], [-1, 0]])
    ((soft, _),) = soft_labels(features, torch.arange(3), 3, 3)
    close(soft[0], torch.tensor([2, 1, 0]) / 5**0.5)


def test_a_labels_wrong_share_follows_from_hoc_by_bayes_rule(monkeypatch):
    monkeypatch.setattr(simifeat, "hoc", lambda *_: (T.numpy(), np.array([0.3, 0.4, 0.3])))
    close(simifeat.wrong_shares(small_run(), torch.zeros(1)), [1 - 0.21 / 0.5, 1 - 0.24 / 0.3, 0])
    monkeypatch.setattr(simifeat, "MAX_CLASSES", 3)
    assert Step(SimiFeat("rank"), images=True).epochs == [5, 20]
    assert Step(SimiFeat(), classes=4, images=True, pretrained=True).epochs == [20]
    with pytest.raises(InputError, match="version=vote"):
        Step(SimiFeat("rank"), classes=4)
