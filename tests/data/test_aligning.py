import numpy as np
import pandas as pd
import pytest

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import dataset_from_table, make_dataset
from labelsieve.data import aligned_rows, as_numbers, probabilities_for
from labelsieve.io.reading import read_table

TRUTH = np.arange(300) % 3
FAIR = 0.7 * np.eye(3)[TRUTH] + 0.1


@pytest.fixture
def dataset(tmp_path):
    pd.DataFrame({"key": 1000 + np.arange(300), "y": TRUTH}).to_csv(tmp_path / "t.csv", index=False)
    return dataset_from_table(read_table(tmp_path / "t.csv"), label="y", id="key", inputs=False)


@pytest.mark.parametrize(("name", "first"), [("key", 1000), ("id", 1000), ("row", 0)])
def test_rows_in_another_order_are_matched(dataset, name, first):
    frame = pd.DataFrame(FAIR).assign(**{name: first + np.arange(300)})
    shuffled = frame.sample(frac=1, random_state=0)
    np.testing.assert_allclose(probabilities_for(dataset, shuffled, []), FAIR)


def test_predictions_of_any_kind_come_in_the_order_of_the_data(dataset, tmp_path):
    values = np.arange(300) * -1.5
    frame = pd.DataFrame({"guess": values, "key": 1000 + np.arange(300)})
    frame[::-1].to_csv(tmp_path / "p.csv", index=False)
    for table in (tmp_path / "p.csv", frame[::-1], frame["guess"]):
        np.testing.assert_array_equal(as_numbers(aligned_rows(dataset, table)), values[:, None])
    np.testing.assert_array_equal(aligned_rows(dataset, list(values)), values)
    for bad, message in ((values[1:], "299 rows for 300"), (3, "1 rows"), (["a"], "numbers")):
        with pytest.raises(InputError, match=message):
            aligned_rows(dataset, bad)


@pytest.mark.parametrize(("last", "message"), [(7, "no row for '1299'"), (1000, "repeats '1000'")])
def test_ids_that_do_not_match_are_refused(dataset, last, message):
    with pytest.raises(InputError, match=message):
        probabilities_for(dataset, pd.DataFrame(FAIR).assign(key=[*range(1000, 1299), last]), [])


@pytest.mark.parametrize("order", [[1, 0, 2], [1, 2, 0]])
def test_swapped_columns_are_named(dataset, order):
    with pytest.raises(InputError, match="look swapped: '0' fits the column of"):
        probabilities_for(dataset, FAIR[:, order], [])


def test_a_swap_shows_even_where_one_class_always_wins():
    rare = np.arange(1000) < 100
    risk = np.where(rare, 0.4, 0.06)
    with pytest.raises(InputError, match="look swapped"):
        probabilities_for(make_dataset(None, rare), np.c_[risk, 1 - risk], [])


@pytest.mark.parametrize(("rows", "classes"), [(30, 2), (60, 3), (400, 20), (1000, 2)])
def test_chance_and_heavy_noise_are_no_swap(rows, classes):
    rng, truth = np.random.default_rng(0), np.arange(rows) % classes
    clean = make_dataset(None, truth)
    for _ in range(30):
        probabilities_for(clean, rng.dirichlet(np.full(classes, 0.5), rows), [])
    noisy = make_dataset(None, (truth + (rng.random(rows) < 0.45)) % classes)
    fair = 0.9 * np.eye(classes)[truth] + 0.1 / classes
    np.testing.assert_allclose(probabilities_for(noisy, fair, []), fair)


def test_a_class_that_is_always_zero_is_named(dataset):
    never = np.tile([0.5, 0.5, 0], (300, 1))
    with pytest.raises(InputError, match="0 in every row for the class '2'"):
        probabilities_for(dataset, never, [])
    warnings = []
    probabilities_for(make_dataset(None, [2, *np.arange(299) % 2]), never, warnings)
    assert "0 in every row for the class 2" in warnings[0]
