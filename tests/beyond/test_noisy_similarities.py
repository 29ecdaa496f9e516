import numpy as np
import pytest
import torch

from labelsieve import InputError
from labelsieve.beyond import NoisySimilarities
from labelsieve.beyond.noisy_similarities import chance_of_same


def test_the_chance_of_same():
    p, T = torch.eye(10)[:1], torch.full((10, 10), 0.4 / 9).fill_diagonal_(0.6)
    assert chance_of_same(p, p, T).item() == pytest.approx(0.378, abs=1e-3)
    assert 0.999 < chance_of_same(p, p, torch.eye(10)).item() < 1
    p, q = torch.tensor([[1.0, 0]]), torch.tensor([[0.25, 0.75]])
    T = torch.tensor([[0.6, 0.4], [0.2, 0.8]])
    assert chance_of_same(p, q, T).item() == pytest.approx(0.6 * 0.3 + 0.4 * 0.7)
    assert chance_of_same(q, p, T) == chance_of_same(p, q, T)
    flipped = chance_of_same(p, q, torch.eye(2), (0.9, 0.2))
    assert flipped.item() == pytest.approx(0.9 * 0.25 + 0.2 * 0.75)


@pytest.mark.parametrize("noise", ["estimated", "given", "flipped"])
def test_classes_are_found_and_named(blobs, noise):
    X, hidden, truth = blobs(rows=600, noise=0.2 * (noise != "flipped"), gap=6)
    rng, T = np.random.default_rng(0), 0.8 * np.eye(3) + 0.2 * np.roll(np.eye(3), 1, axis=1)
    pairs = rng.integers(600, size=(6000, 2))
    same = (hidden[pairs[:, 0]] == hidden[pairs[:, 1]]) ^ (
        rng.random(6000) < 0.2 * (noise == "flipped")
    )
    told = {"estimated": {}, "given": {"transition": T}, "flipped": {"chances": (0.8, 0.2)}}[noise]
    model = NoisySimilarities(steps=60, restarts=1).fit(X, pairs, same, classes=3, **told)
    assert set(model.predict(X)) == {0, 1, 2}
    assert np.median(model.predict_proba(X).max(axis=1)) > 0.85  # of true classes, not hidden ones
    names = np.array(["x", "y", "z"])[truth]
    assert model.name_clusters(X[:12], names[:12]).score(X, names) > 0.95
    if noise == "estimated":
        assert model.transition_.diagonal().mean() == pytest.approx(0.8, abs=0.12)
    with pytest.raises(InputError, match="all 3 classes"):
        model.name_clusters(X[:2], ["x", "y"])


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"pairs": [[0, 1], [1, 3]]}, r"from 0 to 2; got \[1, 3\]"),
        ({"pairs": [[0, 1], [-1, 2]]}, "from 0 to 2"),
        ({"pairs": [0, 1]}, "one pair a row"),
        ({"pairs": [[0, 0], [1, 1]]}, "one row twice"),
        ({"same": [1, 1]}, "false for others"),
        ({"pairs": [[0, 0], [1, 2]]}, "false for others"),
        ({"transition": np.full((2, 2), 0.5)}, "singular"),
        ({"same": ["yes", "no"]}, "true or false"),
        ({"same": [1, 0, 1]}, "each of 2 pairs"),
        ({"classes": 1}, "classes must be"),
        ({"transition": np.eye(3)}, "2 classes"),
        ({"chances": (0.3, 0.6)}, "below 0.3"),
        ({"chances": (0.9, 0.1), "transition": np.eye(2)}, "only one"),
    ],
)
def test_refusals(changes, message):
    usual = {"X": np.eye(3), "pairs": [[0, 1], [1, 2]], "same": [1, 0], "classes": 2}
    with pytest.raises(InputError, match=message):
        NoisySimilarities().fit(**usual | changes)
