import numpy as np
import pandas as pd
import pytest
import torch

import labelsieve
from labelsieve import InputError
from labelsieve.weak import BiasedComplementary
from labelsieve.weak.biased import estimate_transition, forward_loss
from labelsieve.weak.objective import Sample

T = np.array([[0, 0.9, 0.1], [0.2, 0, 0.8], [1, 0, 0]])


@pytest.fixture
def named(blobs):
    X, _, truth = blobs(noise=0, gap=6)
    return X, (np.random.default_rng(0).random((300, 1)) > T[truth].cumsum(1)).sum(1), truth


def test_the_formula(normal):
    z, c = normal(3, 3), [1, 2, 0]
    chances = [sum(z[i].softmax(0)[k] * T[k, c[i]] for k in range(3)) for i in range(3)]
    loss = forward_loss(Sample(z, torch.tensor(c)), torch.tensor(T))
    assert loss == pytest.approx(-np.log(np.add(chances, 1e-6)).mean())


def test_t_is_the_trusted_rows_mean_prediction_without_its_diagonal():
    predicted = np.array([[0.2, 0.8, 0], [0.2, 0.4, 0.4], [0.1, 0.5, 0.4], [0.9, 0, 0.1]])
    expected = [[0, 0.75, 0.25], [0.2, 0, 0.8], [1, 0, 0]]
    assert np.allclose(estimate_transition(predicted, np.array([0, 0, 1, 2])), expected)


def test_trusted_rows_give_t(named):
    X, y, truth = named
    trusted = np.arange(300) < 30
    model = BiasedComplementary(epochs=8).fit(X, np.where(trusted, truth, y), trusted=trusted)
    assert np.abs(model.transition_ - T).max() < 0.15
    assert model.score(X, truth) > 0.95


def test_a_table_names_the_classes_and_is_stored_in_their_order(named, tmp_path):
    X, y, truth = named
    table = pd.DataFrame(T, [0, 1, 2], [0, 1, 2]).loc[[2, 0, 1], [1, 2, 0]]
    BiasedComplementary(transition=table, epochs=8).fit(X, y).save(tmp_path)
    model = labelsieve.load(tmp_path)
    assert model.transition == T.tolist() and model.score(X, truth) > 0.95


@pytest.mark.parametrize(
    ("transition", "trusted", "message"),
    [
        (np.eye(3), 0, "zero diagonal"),
        (T.T, 0, "add up to 1"),
        (T[:2], 0, "shape"),
        (T, 30, "not both"),
        (None, 1, "every class needs trusted rows"),
    ],
)
def test_refusals(named, transition, trusted, message):
    with pytest.raises(InputError, match=message):
        BiasedComplementary(transition=transition).fit(*named[:2], trusted=np.arange(300) < trusted)
