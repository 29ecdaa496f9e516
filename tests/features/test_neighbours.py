import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from labelsieve.features import neighbours
from labelsieve.features.neighbours import nearest


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def squares_to(points, index):
    return ((points[:, None] - points[index]) ** 2).sum(axis=2)


@pytest.mark.parametrize(("form", "offset"), [(np.asarray, 1000), (sparse.csr_matrix, 0)])
def test_blocks_match_a_brute_force_search_that_leaves_each_row_out(monkeypatch, form, offset):
    monkeypatch.setattr(neighbours, "_QUERIES_AT_ONCE", 7)
    points = normal(50, 4) + offset
    squares, index = nearest(form(points), 5)
    np.testing.assert_array_equal(index, cdist(points, points).argsort()[:, 1:6])
    np.testing.assert_allclose(squares, squares_to(points, index), atol=1e-4)


def test_queries_get_all_the_points_at_most():
    points, queries = np.split(normal(50, 4), [8])
    squares, index = nearest(points, 20, queries)
    exact = cdist(queries, points, "sqeuclidean")
    np.testing.assert_array_equal(index, exact.argsort())
    np.testing.assert_allclose(squares, np.sort(exact), atol=1e-4)


def test_a_row_has_all_the_others_at_most():
    assert nearest(np.array([[0.0], [1], [3]]), 9)[1].tolist() == [[1, 2], [0, 2], [1, 0]]


def test_among_many_rows_an_index_finds_nearly_the_same_neighbours(monkeypatch):
    points = normal(2000, 6)
    _, exact = nearest(points, 5)
    monkeypatch.setattr(neighbours, "MAX_EXACT_ROWS", 100)
    monkeypatch.setattr("faiss.knn", None)
    squares, index = nearest(points, 5)
    assert (index == exact).mean() > 0.95
    np.testing.assert_allclose(squares, squares_to(points, index), atol=1e-4)


def test_the_index_gives_other_rows_even_to_copies_and_in_thin_cells(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_EXACT_ROWS", 100)
    points = normal(1000, 3)
    points[:930] = 50
    _, index = nearest(points, 40)
    assert index.shape == (1000, 40) and index.min() >= 0
    assert (index != np.arange(1000)[:, None]).all()


def test_the_index_is_left_for_the_exact_search_only_where_its_cells_are_thin(monkeypatch):
    points = normal(300, 3)
    exact, _ = nearest(points, 100)
    monkeypatch.setattr(neighbours, "MAX_EXACT_ROWS", 100)
    np.testing.assert_allclose(nearest(points, 100)[0], exact, atol=1e-4)  # takes every cell
    monkeypatch.setattr(neighbours, "_CELLS_SEARCHED", 1)
    points[:200] = 50
    squares, index = nearest(points, 2)
    np.testing.assert_allclose(squares, squares_to(points, index), atol=0.01)
