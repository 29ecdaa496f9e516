import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.data import Schema, inputs_from_table, make_inputs
from labelsieve.io.cells import with_type
from labelsieve.io.reading import read_table

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(2, size=40)
FRAME = pd.DataFrame(
    {
        "size": RANDOM.normal(size=40),
        "grade": pd.Categorical(RANDOM.choice([1.0, 2.0, np.nan], 40)),
        "ok": RANDOM.random(40) > 0.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(300, size=40), "D"),
        "vector": RANDOM.normal(size=(40, 2)).tolist(),
    }
)


def stored(dataset):
    schema = Schema.from_json(json.loads(json.dumps(dataset.schema.to_json())))
    assert schema == dataset.schema
    return schema


def assert_same(first, second):
    assert first.schema == second.schema
    for a, b in zip(first.columns, second.columns, strict=True):
        np.testing.assert_array_equal(a.values, b.values)


def test_a_typed_frame_matches_its_csv(tmp_path):
    dataset = make_dataset(FRAME, Y)
    FRAME.iloc[:, ::-1].assign(extra=1).to_csv(tmp_path / "t.csv", index=False)
    assert_same(inputs_from_table(read_table(tmp_path / "t.csv"), stored(dataset)), dataset.inputs)


def test_missing_and_changed_columns_are_refused_by_name():
    schema = make_dataset(FRAME, Y).schema
    with pytest.raises(InputError, match="missing: 'size'"):
        make_inputs(FRAME.drop(columns="size"), schema)
    with pytest.raises(InputError, match="'size' held numbers"):
        make_inputs(FRAME.assign(size="big"), schema)


def test_an_array_drops_the_same_features():
    X = np.column_stack([RANDOM.normal(size=(40, 3)), Y])
    dataset = make_dataset(X, Y)
    for form in (X, pd.DataFrame(X)):
        assert_same(make_inputs(form, stored(dataset)), dataset.inputs)
    with pytest.raises(InputError, match="X has 3 features, but RobustClassifier is expecting 4"):
        make_inputs(X[:, :3], dataset.schema)


def test_a_list_of_texts_matches_a_file_with_one_text_column(tmp_path):
    schema = stored(make_dataset([f"text {i}" for i in range(40)], Y))
    (tmp_path / "t.csv").write_text("n,review\n1,so good\n2,so bad\n")
    inputs = inputs_from_table(read_table(tmp_path / "t.csv"), schema)
    assert inputs.columns[0].values.tolist() == ["so good", "so bad"]


def test_prediction_follows_trainings_order_of_day_and_month():
    schema = make_dataset(pd.DataFrame({"d": ["31/01/2024", "05/02/2024"] * 20}), Y).schema
    seconds = make_inputs(pd.DataFrame({"d": ["01/02/2024"]}), schema).columns[0].values
    assert pd.Timestamp(seconds[0], unit="s") == pd.Timestamp("2024-02-01")


def test_image_arrays_keep_trainings_scale():
    schema = stored(make_dataset(RANDOM.uniform(0, 255, (40, 4, 4)), Y))
    assert make_inputs(np.ones((1, 4, 4)), schema).columns[0].values.array.max() == 1


def test_polars_frames_are_accepted():
    polars = pytest.importorskip("polars")
    frame = FRAME[["size", "ok", "day"]]
    dataset = make_dataset(polars.from_pandas(frame), polars.Series(Y))
    assert_same(dataset.inputs, make_dataset(frame, Y).inputs)


SHOP = pd.DataFrame(
    {"price": RANDOM.normal(size=40), "shade": ["Red", "dark blue", "1", "true"] * 10}
)
NUMBERS = st.floats() | st.integers() | st.none()
NAMES = st.sampled_from(
    [" RED", "Dark  Blue", "1.0", "TRUE", "", "\ud83d", "a\tb", None, 1, True, 1.0]
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(NUMBERS, NAMES | st.text(max_size=3)), min_size=1, max_size=2), st.booleans()
)
def test_a_few_rows_are_read_as_they_are_among_many(rows, typed):
    schema = make_dataset(SHOP, Y).schema
    many = pd.DataFrame(rows * 20, columns=SHOP.columns, dtype=object)
    many = many.apply(with_type) if typed else many
    before = many.copy()
    alone, among = (make_inputs(X, schema).columns for X in (many[: len(rows)], many))
    np.testing.assert_array_equal(alone[0].values, among[0].values[: len(rows)])
    assert alone[1].values.tolist() == among[1].values[: len(rows)].tolist()
    assert many.equals(before)


def read_as_in_training(seen, new):
    schema = stored(make_dataset(pd.DataFrame({"cell": np.resize(seen, 40)}), Y))
    return make_inputs(pd.DataFrame({"cell": new}), schema).columns[0].values.tolist()


@pytest.mark.parametrize("copies", [1, 20])
@pytest.mark.parametrize("form", [str, int, float])
def test_codes_that_lost_their_zeros_are_known_unless_two_would_meet(form, copies):
    new = [form(code) for code in ("3503", "0", "12345", "7")] * copies
    found = read_as_in_training(["03503", "00000", "12345", "07", "007"], new)
    assert found == ["03503", "00000", "12345", "7"] * copies


def test_a_date_whose_order_no_file_shows_is_read_as_an_audit_would_and_said():
    april, march = (pd.Timestamp(day).timestamp() for day in ("2024-04-03", "2024-03-04"))
    with pytest.warns(UserWarning, match="day first"):
        assert read_as_in_training(["2024-01-31", "2024-02-01"], ["03.04.2024"]) == [april]
    with pytest.warns(UserWarning, match="month first"):
        assert read_as_in_training(["2024-01-31", "2024-02-01"], ["03/04/2024"]) == [march]
    assert read_as_in_training(["01.31.2024", "02.01.2024"], ["03.04.2024"]) == [march]


@pytest.mark.parametrize(
    "cell", ["2024-02-29", "1969-07-20T20:17", "2024-01-05 06:07:08", pd.Timestamp("2024-01-05")]
)
def test_a_date_reads_the_same_alone_as_among_many(cell):
    seen = ["2024-01-31", "2024-02-01"]
    assert read_as_in_training(seen, [cell]) * 20 == read_as_in_training(seen, [cell] * 20)
    assert np.isnan(read_as_in_training(seen, ["2024-01-05", "2023-02-29"])[1])
