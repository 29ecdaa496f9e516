import numpy as np
import pytest
import torch

from labelsieve import InputError
from labelsieve.weak import PairwiseComplementary
from labelsieve.weak.complementary import uniform_error
from labelsieve.weak.objective import Sample

WRONG = torch.tensor([0, 1, 3, 4])  # of a row of class 2
ORDINARY = {
    "pairwise": lambda z: torch.sigmoid(z[WRONG] - z[2]).sum(),
    "one-versus-all": lambda z: torch.sigmoid(-z[2]) + torch.sigmoid(z[WRONG]).mean(),
}


@pytest.mark.parametrize("loss", ORDINARY)
def test_over_all_wrong_classes_it_is_the_ordinary_loss(normal, loss):
    (z, other), model = normal(2, 5), PairwiseComplementary(loss=loss, alpha=0.25)
    rows, trusted = Sample(z.expand(4, 5), WRONG), Sample(other[None], torch.tensor([2]))
    assert model._risk(rows) == pytest.approx(ORDINARY[loss](z))
    mixed = 0.25 * ORDINARY[loss](other) + 0.75 * ORDINARY[loss](z)
    assert model._risk(rows, trusted) == pytest.approx(mixed)


def test_the_estimate_of_the_error_is_unbiased():
    errors = [uniform_error(Sample(z.expand(4, 5), WRONG)) for z in torch.eye(5)]
    assert errors == [1, 1, 0, 1, 1]


def test_trusted_rows_hold_true_classes(blobs):
    X, _, truth = blobs(noise=0)
    trusted = np.arange(300) < 200
    y = np.where(trusted, truth, (truth + 1 + np.arange(300) % 2) % 3)
    assert PairwiseComplementary(epochs=6).fit(X, y, trusted=trusted).score(X, truth) > 0.95
    with pytest.raises(InputError, match="no complementary labels"):
        PairwiseComplementary().fit(X, truth, trusted=[True] * 300)
