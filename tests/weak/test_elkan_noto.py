import numpy as np
import pytest
import torch

from labelsieve.weak import ElkanNoto
from labelsieve.weak.elkan_noto import soft_label_loss, unlabelled_weights
from labelsieve.weak.objective import Sample


def test_a_weight_is_the_chance_that_an_unmarked_row_is_positive():
    p, c = np.array([0, 0.2, 0.7, 1]), 0.3
    assert unlabelled_weights(c * p, c) == pytest.approx(p * (1 - c) / (p * (1 - c) + 1 - p))
    assert unlabelled_weights(np.array([0.5]), c) == 1


def test_a_row_counts_as_both_classes(normal):
    logits, w = normal(6, 2), torch.linspace(0, 1, 6).double()
    expected = torch.nn.functional.cross_entropy(logits, torch.stack([1 - w, w], dim=1))
    assert soft_label_loss(Sample(logits, w)) == pytest.approx(expected)


@pytest.mark.parametrize("settings", [{"epochs": 5}, {"weighted": False, "estimate": "mean"}])
def test_it_finds_c_and_the_unmarked_positives(marked, settings):
    X, marks, truth = marked
    model = ElkanNoto(**settings).fit(X, marks)
    assert model.label_frequency_ == pytest.approx(0.3, abs=0.05)
    assert model.prior_ == pytest.approx(0.15 / model.label_frequency_)
    assert model.score(X, truth) > 0.95
    assert model.predict_proba(X)[truth == 1, 1].mean() > 0.8
    assert truth[model.unlabelled_["row"][:200]].mean() > 0.95
