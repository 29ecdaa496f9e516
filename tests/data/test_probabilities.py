import numpy as np
import pandas as pd
import pytest

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.data import probabilities_for


def read(value, labels):
    return probabilities_for(make_dataset(None, labels), value, [])


def test_columns_are_matched_by_name(tmp_path):
    (tmp_path / "p.csv").write_text("id,predicted,p_dog,p_emu,p_cat\n" + "0,dog,0.5,0.2,0.3\n" * 2)
    frame = pd.DataFrame({"dog": 0.5, "emu": 0.2, "cat": 0.3}, index=[0, 1])
    for value in (tmp_path / "p.csv", frame):
        np.testing.assert_allclose(read(value, ["cat", "dog"]), [[0.3, 0.5, 0.2]] * 2)


def test_integer_labels_are_positions_and_rounding_is_mended(tmp_path):
    np.save(tmp_path / "p.npy", [[0.11, 0.22, 0.66]] * 2)
    np.testing.assert_allclose(read(tmp_path / "p.npy", [0, 2]), [[1 / 9, 6 / 9, 2 / 9]] * 2)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([[np.nan, 1]] * 2, "NaN"),
        ([[-1, 2]] * 2, "negative"),
        ([[3, 2]] * 2, "sums to 5"),
        ([0.5, 0.5], "shape"),
        ([[0.5, 0.5]] * 3, "shape"),
        ([[0.2, 0.3, 0.5]] * 2, "shape"),
        (pd.DataFrame({"a": [0.5] * 2, "c": 0.5}), "class 'b'"),
    ],
)
def test_bad_probabilities_are_refused(value, message):
    with pytest.raises(InputError, match=message):
        read(value, ["a", "b"])
