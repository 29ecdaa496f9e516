import numpy as np
import pandas as pd
import pytest

from labelsieve.api.datasets import make_dataset

ROWS = 200


def voted(classes, abstain=None, y=None, one_class_each=False, **options):
    rng = np.random.default_rng(0)
    truth, parts = rng.choice(classes, ROWS).astype(object), []
    for k in range(4):
        label = np.where(rng.random(ROWS) < 0.1, rng.choice(classes, ROWS), truth)
        silent = label != classes[k % 2] if one_class_each else rng.random(ROWS) < 0.5
        label = label if abstain is None else np.where(silent, abstain, label)
        parts.append(pd.DataFrame({"row": range(ROWS), "annotator": k, "label": label}))
    X = rng.normal(size=(ROWS, 2))
    return make_dataset(X, truth if y else None, annotations=pd.concat(parts), **options)


@pytest.mark.parametrize("y", [False, True])
@pytest.mark.parametrize(
    ("classes", "abstain"),
    [([0, 1], -1), ([0, 1, 2], -1), (["a", "b"], "-1"), (["a", "b"], "ABSTAIN")],
)
def test_abstentions_are_no_class(classes, abstain, y):
    dataset = voted(classes, abstain, y)
    assert list(dataset.labels.classes) == classes
    assert "skipped as abstentions" in dataset.warnings[0]


def test_rules_that_each_know_one_class():
    assert voted([0, 1], -1, one_class_each=True).labels.classes == (0, 1)


@pytest.mark.parametrize("y", [False, True])
@pytest.mark.parametrize("classes", [[-1, 1], [-1, 0, 1], [-2, -1, 0, 1, 2]])
def test_minus_one_on_a_scale_is_a_class(classes, y):
    assert list(voted(classes, y=y).labels.classes) == classes


def test_exact_labels_keep_minus_one():
    assert voted([0, 1, 2], -1, exact_labels=True).labels.classes == (-1, 0, 1, 2)
