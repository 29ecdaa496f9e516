import sys

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix
from sklearn.metrics import roc_auc_score
from torch.nn.functional import logsigmoid

from labelsieve import InputError
from labelsieve.beyond import cross_graph, embed_graph

PATH = [(0, 1), (1, 2), (2, 3)]


def test_the_gradient_is_that_of_the_cross_entropy_over_all_pairs(monkeypatch):
    monkeypatch.setattr(cross_graph, "_CELLS_AT_ONCE", 8)
    rng = torch.Generator().manual_seed(0)
    z = torch.randn(5, 3, generator=rng, requires_grad=True)
    links, _ = cross_graph._links(PATH, 5)
    targets, dense = torch.rand(11, generator=rng), torch.zeros(5, 5)
    dense[tuple(links)] = targets
    formula = -(7 * dense * logsigmoid(z @ z.T) + (1 - dense) * logsigmoid(-z @ z.T)).mean()
    ours = cross_graph.reconstruction_loss(z, links, targets, 7)
    assert torch.allclose(*(torch.autograd.grad(loss, z)[0] for loss in (ours, formula)), atol=1e-6)


def test_each_lowers_its_own_targets_and_trains_towards_the_others(monkeypatch):
    logits, calls = iter([1.0, 2.0]), []

    class Held(torch.nn.Linear):
        def __init__(self, *_):
            super().__init__(1, 1)
            self.z = torch.full((4, 1), next(logits) ** 0.5)

        def forward(self, *_):
            return self.z

    def spy(z, _, targets, weight):
        calls.append((round(z[0].item() ** 2), targets[0].item(), weight))
        return torch.zeros((), requires_grad=True)

    monkeypatch.setattr(cross_graph, "Encoder", Held)
    monkeypatch.setattr(cross_graph, "reconstruction_loss", spy)
    _, trust = embed_graph(np.eye(4), PATH, beta=0.1, epochs=5)
    first, second = (0.9 + 0.1 / (1 + np.exp([-1, -2]))) ** 5
    assert trust == pytest.approx([first] * 3)
    assert np.allclose(calls[-2:], [(1, second, 10 / 6), (2, first, 10 / 6)])


def test_added_edges_are_trusted_less():
    rng, blocks = np.random.default_rng(0), np.arange(90) % 3
    alike = blocks[:, None] == blocks
    real = np.argwhere(np.triu(rng.random((90, 90)) < 0.25 * alike, 1))
    edges = np.r_[real, rng.permutation(np.argwhere(~alike))[:60]]
    features = rng.normal(np.eye(3, 8)[blocks])
    _, trust = embed_graph(features, edges, epochs=60)
    assert roc_auc_score(np.arange(len(edges)) < len(real), trust) > 0.85
    assert (embed_graph(features, edges, beta=0, epochs=2).trust == 1).all()


def test_the_form_of_the_graph_changes_nothing():
    plain = embed_graph(np.eye(4), PATH, epochs=3)
    repeated = torch.tensor([(3, 2), *PATH, (0, 1)]).T
    other = embed_graph(csr_matrix(1000 * np.eye(4)), repeated, epochs=3)
    assert np.allclose(plain.embeddings, other.embeddings)
    assert np.allclose(other.trust, plain.trust[[2, 0, 1, 2, 0]])


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"edges": [(1, 4)]}, "from 0 to 3"),
        ({"edges": [("a", "b")]}, "row numbers"),
        ({"edges": [(0, 1), (2,)]}, "row numbers"),
        ({"edges": []}, "one pair a row"),
        ({"edges": [(1, 1)]}, "to itself"),
        ({"features": np.full((4, 2), np.nan)}, "finite"),
        ({"beta": 2}, "beta must be"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(InputError, match=message):
        embed_graph(**{"features": np.eye(4), "edges": PATH} | changes)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_geometric.nn", None)
    with pytest.raises(InputError, match=r"labelsieve\[graphs\]"):
        embed_graph(np.eye(4), PATH)
