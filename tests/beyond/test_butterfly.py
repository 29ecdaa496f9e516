import numpy as np
import pytest
import torch
from torch import nn

from labelsieve import InputError
from labelsieve.beyond import Butterfly, butterfly
from labelsieve.beyond.butterfly import Wings, pseudo_labels


def test_each_head_learns_only_from_the_rows_that_the_other_keeps():
    net = Wings(2, 2)
    net.body, heads = nn.Identity(), nn.ModuleList([nn.Identity(), nn.Identity()])
    first = torch.tensor([[3.0, 0], [2, 0], [1, 0], [-1, 0]], requires_grad=True)
    second = torch.tensor([[-2.0, 0], [0, 0], [4, 0], [5, 0]], requires_grad=True)
    heads[0].forward, heads[1].forward = (lambda _: first), (lambda _: second)
    loss = net.exchange(heads, first, torch.zeros(4, dtype=torch.long), dropped=0.5)
    assert loss.item() == pytest.approx(np.log1p(np.exp([-1, 1, 2, 0])).sum() / 2)
    loss.backward()
    assert first.grad.any(dim=1).tolist() == [False, False, True, True]
    assert second.grad.any(dim=1).tolist() == [True, True, False, False]


def test_the_penalty_is_on_the_labellers_first_weights():
    net = Wings(2, 2)
    first, second = (head[0].weight.detach().numpy() for head in net.labellers)
    assert net.overlap().item() == pytest.approx(np.abs(first @ second.T).sum() / 64, rel=1e-4)


@pytest.mark.parametrize(
    "first, second, kept",
    [
        ([0.99, 0.6, 0.97, 0.9, 0.99], [0.6, 0.99, 0.97, 0.9, 0.4], [1, 1, 1, 0, 0]),
        ([0.9, 0.6, 0.4, 0.3, 0.99], [0.6, 0.6, 0.4, 0.4, 0.01], [1, 0, 0, 1, 0]),  # none is sure
    ],
)
def test_rows_are_labelled_only_where_the_heads_agree(first, second, kept):
    mask, labels = pseudo_labels(*(torch.tensor([[p, 1 - p] for p in h]) for h in (first, second)))
    assert mask.int().tolist() == kept and labels.tolist() == [int(p < 0.5) for p in first]


def test_the_rounds(blobs, monkeypatch):
    X, noisy, truth = blobs(noise=0.3, gap=6)
    X[:, -1], target = 0, np.c_[X[:, :-1], np.ones(len(X))]  # the last column tells the domain
    calls, exchange = [], Wings.exchange

    def spy(net, heads, x, y, dropped):
        calls.append((heads is net.learners, set((x[:, -1] > 0).tolist()), round(dropped, 3)))
        return exchange(net, heads, x, y, dropped)

    monkeypatch.setattr(Wings, "exchange", spy)
    model = Butterfly(0.3, rounds=7, steps=15).fit(X, noisy, target=target)
    assert calls[:2] == [(False, {False}, 0), (True, {False}, 0)]
    assert calls[30:32] == [(False, {False, True}, 0.06), (True, {True}, 0.01)]
    assert calls[-2:] == [(False, {False, True}, 0.3), (True, {True}, 0.05)]
    assert model.score(target, truth) > 0.8  # of the source's labels, 0.7 are right


def test_only_the_labellers_pay_the_penalty_and_a_learner_predicts(monkeypatch):
    losses, trained = [], []
    monkeypatch.setattr(Wings, "exchange", lambda _, heads, *rest: trained.append(heads) or 1)
    monkeypatch.setattr(Wings, "overlap", lambda _: 2)
    monkeypatch.setattr(butterfly, "descend", lambda _, loss: losses.append(loss))
    model = Butterfly(0.1, rounds=1, steps=1, penalty=3).fit([[0], [1]], [0, 1], target=[[2]])
    assert losses == [7, 1] and model.network_[1] is trained[1][0]


def test_a_fit_that_diverges_is_refused():
    with pytest.raises(InputError, match="Lower penalty"):
        Butterfly(0.1, rounds=1, steps=5, penalty=1e30).fit([[0], [1]], [0, 1], target=[[2]])


def test_a_rate_that_is_not_given_is_estimated(blobs):
    X, noisy, truth = blobs(rows=200, gap=6)
    model = Butterfly(rounds=1, steps=1).fit(X, noisy, target=X)
    assert model.noise_rate_ == pytest.approx((noisy != truth).mean(), abs=0.05)


@pytest.mark.parametrize("setting", [{"noise_rate": 20}, {"rounds": 0}, {"penalty": -1}])
def test_refusals(setting):
    with pytest.raises(InputError, match=f"{next(iter(setting))} must be"):
        Butterfly(**setting).fit([[0], [1]], [0, 1], target=[[2]])
