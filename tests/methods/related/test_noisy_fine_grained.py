import numpy as np
import pytest
import torch

from labelsieve import InputError, RobustClassifier
from labelsieve.methods import NoisyFineGrained
from labelsieve.methods.related.noisy_fine_grained import questions
from tests.methods.stepping import planned

POOL = [[0.5, 0.5], [0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.7, 0.3]]


def test_only_copies_whose_labels_differ_are_dropped_and_then_all_of_them(make_run, make_rows):
    X, y, groups = torch.randn(60, 40), torch.arange(60) % 3, torch.arange(60)
    X[1], X[3], groups[[1, 3]] = X[0], X[0] + 0.01 * X[3], 0  # under the classes 0, 1 and 0
    X[13], groups[13] = X[10], 10  # twice under one class
    groups[21] = 20  # the user's group, of unlike rows
    X[31] = X[30]  # alike by chance, so the library has not joined them
    stage, (training,) = planned(NoisyFineGrained(), make_run(make_rows(X, y, groups=groups)))
    assert stage.verdict.flagged.nonzero()[:, 0].tolist() == [0, 1, 3]
    assert training.rows.tolist() == [2, *range(4, 60)]
    assert set(stage.verdict.suspicion.topk(3).indices.tolist()) == {0, 1, 3}


def test_the_estimator_finds_the_copies_by_itself(blobs):
    X, y, _ = blobs(rows=90, noise=0)
    X, y = np.vstack([X, X[:5]]), np.append(y, (y[:5] + 1) % 3)
    model = RobustClassifier("noisy-fine-grained", epochs=1, options={"validation": 0}).fit(X, y)
    assert set(np.argsort(model.label_scores_)[-10:]) == {*range(5), *range(90, 95)}


def test_each_class_is_asked_about_its_likeliest_rows_and_never_twice():
    first = questions(POOL, 3, prior=[0.6, 0.4])
    assert first == [(1, 0), (2, 0), (3, 1), (0, 1)]
    assert questions(POOL, 2, asked=first) == [(4, 0), (4, 1)]
    assert len(questions(POOL, 100, asked=first)) == 6


@pytest.mark.parametrize(
    "given",
    [
        {"budget": 0},
        {"prior": [0.5, 0.6]},
        {"prior": [1]},
        {"prior": "even"},
        {"asked": [(5, 0)]},
        {"asked": [0]},
        {"asked": [(0.5, 0)]},
    ],
)
def test_questions_refuses_by_name(given):
    with pytest.raises(InputError, match=f"{next(iter(given))} must"):
        questions(POOL, **{"budget": 2} | given)
