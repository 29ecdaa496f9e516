from itertools import combinations

import numpy as np
import pytest
import torch

from labelsieve import InputError
from labelsieve.weak import SeveralComplementary
from labelsieve.weak.objective import Sample
from labelsieve.weak.several import set_error, set_loss


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_over_all_sets_of_a_size_it_is_the_ordinary_loss(normal, size):
    sets = torch.tensor([[k in one for k in range(5)] for one in combinations(range(1, 5), size)])
    z = normal(5)
    rows, p = Sample(z.expand(len(sets), 5), sets), z.softmax(dim=0)
    assert set_loss(rows, "unbiased") == pytest.approx(-p[0].log())
    assert set_loss(rows, "mae") == pytest.approx(2 * (1 - p[0]))
    errors = [set_error(Sample(one.expand(len(sets), 5), sets)) for one in torch.eye(5)]
    assert errors == pytest.approx([0, 1, 1, 1, 1], abs=1e-6)


def test_the_bounded_losses():
    rows = Sample(torch.tensor([[0.1, 0.2, 0.3, 0.4]]).log(), torch.tensor([[1, 0, 1, 0]]).bool())
    assert set_loss(rows, "log") == pytest.approx(-3 * np.log(0.6))
    assert set_loss(rows, "exp") == pytest.approx(3 * np.exp(-0.6))


def test_lists_and_a_matrix_give_one_model(blobs):
    X, _, truth = blobs(rows=120, noise=0)
    matrix = truth[:, None] != np.arange(3)
    lists = [["abc"[k] for k in np.flatnonzero(row)] for row in matrix]
    first, second = (SeveralComplementary(epochs=5).fit(X, y) for y in (matrix * 1, lists))
    assert second.classes_.tolist() == list("abc") and first.score(X, truth) > 0.95
    assert np.array_equal(first.predict_proba(X), second.predict_proba(X))


@pytest.mark.parametrize("last", [[], [0, 1, 2]])
def test_an_empty_or_full_set_is_refused(blobs, last):
    with pytest.raises(InputError, match="none or all: row 30"):
        SeveralComplementary().fit(blobs(rows=31)[0], [[0, 1], [2], [1, 2]] * 10 + [last])


def test_single_labels_are_sent_to_their_estimator(blobs):
    with pytest.raises(InputError, match="use BiasedComplementary"):
        SeveralComplementary().fit(*blobs(rows=30)[:2])
