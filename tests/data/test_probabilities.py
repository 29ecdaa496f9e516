import numpy as np
import pandas as pd
import pytest

from labelsieve._utils.errors import InputError
from labelsieve.data import read_probabilities


def test_columns_are_matched_by_name(tmp_path):
    (tmp_path / "p.csv").write_text("row,predicted,p_dog,p_emu,p_cat\n0,dog,0.5,0.2,0.3\n")
    frame = pd.DataFrame({"dog": [0.5], "emu": [0.2], "cat": [0.3]})
    for value in (tmp_path / "p.csv", frame):
        matrix, extras = read_probabilities(value, ("cat", "dog"), 1)
        np.testing.assert_allclose(matrix, [[0.3, 0.5, 0.2]])
        assert extras == ("emu",)


def test_integer_labels_are_positions_and_rounding_is_mended(tmp_path):
    np.save(tmp_path / "p.npy", [[0.11, 0.22, 0.66]])
    matrix, extras = read_probabilities(tmp_path / "p.npy", (0, 2), 1)
    np.testing.assert_allclose(matrix, [[1 / 9, 6 / 9, 2 / 9]])
    assert extras == (1,)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([[np.nan, 1]], "NaN"),
        ([[-1, 2]], "negative"),
        ([[3, 2]], "sums to 5"),
        ([0.5, 0.5], "shape"),
        ([[0.5, 0.5]] * 2, "shape"),
        ([[0.2, 0.3, 0.5]], "shape"),
        (pd.DataFrame({"a": [0.5], "c": [0.5]}), "class 'b'"),
    ],
)
def test_bad_probabilities_are_refused(value, message):
    with pytest.raises(InputError, match=message):
        read_probabilities(value, ("a", "b"), 1)
