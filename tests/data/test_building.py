from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_digits, load_iris

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import dataset_from_table, make_dataset
from labelsieve.io.reading import read_table

SHARED = Path(__file__).parents[3] / "shared" / "data"
OTHER_TASKS = ("audio", "boxes", "masks", "multilabel", "regression", "tokens")
N = 300
RANDOM = np.random.default_rng(0)
CODES = np.sort(RANDOM.integers(3, size=N))
Y = np.array(["cat", "dog", "emu"])[CODES]
NOISE = RANDOM.normal(size=N)


def use_of(values, name="c", **options):
    return make_dataset(pd.DataFrame({"x": NOISE, name: values}), Y, **options).column_uses[name]


def some_changed(codes, count):
    codes = codes.copy()
    codes[:: N // count] = (codes[:: N // count] + 1) % 3
    return codes


@pytest.mark.parametrize(
    ("values", "use"),
    [
        (["1,5", "2", "n/a", "-3,25"] * 75, "number"),
        (["red", "green", None] * 100, "category"),
        (["007", "012"] * 150, "category"),
        (["31/01/2024", "02/03/2024", ""] * 100, "date"),
        ([f"今天天气很好{chr(0x4E00 + i)}" for i in range(N)], "text"),
        ([f"[{v}, 0.2]" for v in NOISE], "vector"),
        (np.arange(N), "left out: looks like an id"),
        (RANDOM.permutation(N) + 1000, "left out: looks like an id"),
        ([f"u-{i:x}0" for i in range(N)], "left out: looks like an id"),
        ([1] * N, "left out: constant"),
        ([None] * N, "left out: empty"),
        (CODES * 10.5, "left out: restates the label"),
        (some_changed(CODES, 5), "number"),
        (np.where(NOISE > 0, CODES, np.nan), "left out: restates the label"),
        ([f"{y}_{i}.wav" for i, y in enumerate(Y)], "left out: contains the label"),
        ([f"{'xyz'[c]}{i % 4}" for i, c in enumerate(CODES)], "left out: fixes the label"),
        (CODES * 10 + NOISE, "number"),
        (some_changed(CODES, 30), "number"),
        (CODES == 0, "category"),
        ([f"story {i} is about a {y} that ran" for i, y in enumerate(Y)], "text"),
    ],
)
def test_each_column_gets_its_use(values, use):
    assert use_of(values).startswith(use)


def test_one_hot_labels_are_left_out():
    dataset = make_dataset(pd.get_dummies(Y).assign(x=NOISE), Y)
    assert list(dataset.inputs.schema) == ["x"]
    assert len(dataset.warnings) == 3


def test_keep_forces_a_column_in():
    assert use_of(CODES, keep=["c"]) == "number"
    with pytest.raises(InputError, match="--keep"):
        make_dataset(CODES[:, None], Y)
    assert make_dataset(CODES[:, None], Y, keep=[0]).column_uses == {"features": "vector"}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.ndarray.tolist])
def test_a_feature_that_restates_the_label_is_dropped(form):
    dataset = make_dataset(form(np.column_stack([NOISE, CODES, NOISE**2])), Y)
    assert dataset.inputs.columns[0].values.shape == (N, 2)
    assert dataset.column_uses["features[1]"] == "left out: restates the label"


def test_an_array_is_neither_copied_nor_changed():
    X = np.column_stack([NOISE, NOISE]).astype(np.float32)
    assert np.shares_memory(make_dataset(X, Y).inputs.columns[0].values, X)
    X[0, 0] = np.inf
    assert np.isnan(make_dataset(X, Y).inputs.columns[0].values[0, 0])
    assert np.isinf(X[0, 0])


@pytest.mark.parametrize("load", [load_iris, load_digits])
def test_strong_predictors_stay(load):
    X, y = load(return_X_y=True, as_frame=True)
    for rows in (y >= 0, y < 2):
        assert not make_dataset(X[rows], y[rows]).warnings
        assert not make_dataset(X[rows].to_numpy(), y[rows]).warnings


def test_copies_and_groups_join_into_units():
    texts = ["A  cat", "dog", "a cat", "emu", "fox", "gnu"]
    dataset = make_dataset(texts, [0, 1] * 3, groups=[None, None, "g", "g", "h", "h"])
    assert dataset.copies.tolist() == [0, 1, 0, 2, 3, 4]
    assert dataset.groups.tolist() == [0, 1, 0, 0, 2, 2]


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.lists(st.tuples(*[st.sampled_from([0.0, -0.0, 1.0, -1.0])] * 3), min_size=2, max_size=9))
def test_copies_are_exactly_the_equal_rows(rows):
    first = {}
    expected = [first.setdefault(row, len(first)) for row in rows]
    y = np.arange(len(rows)) % 2
    wide = np.tile(rows, 100)  # too wide to be the same by chance
    for X in (wide, sparse.csr_array(wide)):
        assert make_dataset(X, y).copies.tolist() == expected


def test_table_options(tmp_path):
    frame = pd.DataFrame({"z": NOISE, "Key": range(N), "a": NOISE**2, "kind": Y, "ok": "no"})
    frame.loc[0, "ok"] = "Yes"
    frame.to_csv(tmp_path / "t.csv", index=False)
    table = read_table(tmp_path / "t.csv")
    dataset = dataset_from_table(table, label="KIND", id="key", trusted="ok", missing=["emu"])
    assert dataset.labels.classes == ("cat", "dog")
    assert list(dataset.inputs.schema) == ["a", "z"]
    assert list(dataset.column_uses.values()) == ["number", "id", "number", "label", "trusted"]
    assert np.flatnonzero(dataset.trusted).tolist() == [0]
    assert not dataset_from_table(table, label="kind", inputs=False).inputs.columns
    with pytest.raises(InputError, match=r"nearest name is 'kind'.*'z', 'Key'"):
        dataset_from_table(table, label="kinds")
    with pytest.raises(InputError, match="true or false"):
        dataset_from_table(table, label="kind", trusted="z")


@pytest.mark.skipif(not SHARED.exists(), reason="the real data sets are not here")
def test_no_honest_column_of_a_real_set_is_dropped():
    checked = 0
    for path in sorted(SHARED.glob("*/train.parquet")):
        if path.parent.name.startswith(OTHER_TASKS):
            continue
        table = read_table(path)
        if "label" in table.frame:
            others = [c for c in table.frame if c == "gold" or c.startswith("label")]
            dataset = dataset_from_table(table, label="label", ignore=others)
            left_out = set(table.frame) - set(others) - set(dataset.inputs.schema)
            # The mushrooms were labelled by their odour alone, and all have one type of veil.
            assert left_out <= {"odor", "veil-type"}, path
            checked += 1
    assert checked
