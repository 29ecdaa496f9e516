import numpy as np
import pandas as pd
import pytest

from labelsieve.api.datasets import make_dataset

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "key": np.arange(60) + 100,
        "weight": RANDOM.gamma(9, 9, 60).round(1),
        "length": RANDOM.gamma(9, 2, 60).round(1),
        "count": RANDOM.poisson(9, 60),
        "y": np.repeat(["a", "b", "c"], 20),
    }
)
NUMBERS = DATA[["weight", "length", "count"]]


def with_rows(added):
    rows = DATA.to_numpy().tolist()
    for place, row in added.items():
        rows.insert(place, row)
    frame = pd.DataFrame(rows, columns=DATA.columns)
    return make_dataset(frame.drop(columns="y"), frame["y"])


@pytest.mark.parametrize(
    "added",
    [
        {0: [None, "kg", "cm", None, None]},
        {0: ["no.", "[kg]", "[cm]", "pieces", "class"], 61: ["Total", 1, 2, 3, None]},
        {60: [None, *NUMBERS.sum(), None]},
        {0: [None, *NUMBERS.sum(), "all"]},
        {60: [None, *NUMBERS.sum(), 60], 61: [None, *NUMBERS.mean().round(2), None]},
        {60: ["Source: the depot", None, None, None, None]},
        {30: list(DATA.columns)},
        {21 * k + 20: ["Subtotal", *NUMBERS[20 * k :][:20].sum(), "abc"[k]] for k in range(3)},
    ],
)
def test_rows_that_are_not_data_change_nothing(added):
    clean, dataset = with_rows({}), with_rows(added)
    assert dataset.margins == tuple(added)
    data = np.delete(np.arange(len(dataset)), list(added))
    assert dataset.column_uses == clean.column_uses
    assert dataset.schema == clean.schema
    assert dataset.labels.classes == clean.labels.classes
    assert (dataset.labels.codes[list(added)] == -1).all()
    np.testing.assert_array_equal(dataset.groups[data], clean.groups)
    for column, expected in zip(dataset.inputs.columns, clean.inputs.columns, strict=True):
        np.testing.assert_array_equal(column.values[data], expected.values)
        assert set(column.values) == set(expected.values)


@pytest.mark.parametrize(
    "added",
    [
        {60: [160, 80.5, 17.0, 9, None]},
        {0: [99, 80.5, 17.0, 9, "rare"]},
        {60: [160, "unknown", None, None, None]},
        {7 * k: [200 + k, 80.5, 17.0, 9, "total"] for k in range(10)},
    ],
)
def test_unlabelled_rows_and_rare_classes_are_data(added):
    assert with_rows(added).margins == ()
