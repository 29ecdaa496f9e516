import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from labelsieve.api.datasets import make_dataset


def copies(X):
    count = X.shape[0] if hasattr(X, "shape") else len(X)
    return make_dataset(X, np.random.default_rng(9).integers(2, size=count)).copies


def copied(X):
    found = copies(X)
    return np.bincount(found)[found] > 1


def coarse_tables(random, n=2000):
    yield random.integers(4, size=(n, 3))
    yield random.integers(6, size=(n, 6))
    yield random.integers(18, 80, size=(100, 1))
    yield (random.integers(5, size=(n, 3)) - 2) / 2**0.5
    yield sparse.csr_array(np.hstack(np.eye(8)[random.integers(8, size=(3, n))]))
    for doubt in (0.01, 0.1):  # twelve questions that all measure one trait
        yield random.integers(2, size=(n, 1)) ^ (random.random((n, 12)) < doubt)
    city = random.integers(40, size=n)
    yield pd.DataFrame({k: [f"{k}{c // k_size}" for c in city] for k, k_size in PLACES.items()})


PLACES = {"city": 1, "county": 2, "state": 4, "country": 8}


@pytest.mark.parametrize("seed", range(3))
def test_identical_rows_of_a_coarse_table_are_not_copies(seed):
    shares = [copied(X).mean() for X in coarse_tables(np.random.default_rng(seed))]
    assert max(shares) < 0.01, shares


def test_a_rare_combination_repeated_is_a_set_of_copies():
    X = np.random.default_rng(0).choice(4, size=(2000, 4), p=[0.5, 0.3, 0.17, 0.03])
    X[:10] = 3
    assert np.flatnonzero(copied(X)).tolist() == list(range(10))


@pytest.mark.parametrize("repeats", [2, 5, 20])
def test_repeated_rows_of_a_fine_table_are_copies(repeats):
    random = np.random.default_rng(0)
    for X in (
        random.normal(size=(100, 2)),
        random.normal(size=(100, 4)).round(2),
        random.integers(5, size=(100, 15)),
    ):
        assert copies(np.repeat(X, repeats, axis=0)).tolist() == sorted([*range(100)] * repeats)
        assert np.flatnonzero(copied(np.vstack([X, X[:1]]))).tolist() == [0, 100]


def test_the_same_text_is_a_copy_but_no_text_is_not():
    assert copies(["ok", "", "OK", "", "no", ""] * 2).tolist() == [
        0,
        1,
        0,
        2,
        3,
        4,
        0,
        5,
        0,
        6,
        3,
        7,
    ]
