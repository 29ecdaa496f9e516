import json

import numpy as np
import pandas as pd
import pytest

from labelsieve.api.datasets import make_dataset
from labelsieve.data import Schema, make_inputs

RANDOM = np.random.default_rng(0)
Y = RANDOM.choice(["cat", "dog", "sea lion"], 120)
NOISE = RANDOM.normal(size=120)
DAYS = pd.date_range("2024-01-01", periods=120)


def read(values, name="c", y=Y, **options):
    return make_dataset(pd.DataFrame({"x": NOISE, name: values}), y, **options)


def test_spellings_of_a_category_are_one_in_training_and_prediction():
    clean = ["Dark red", "Blue", None] * 40
    messy = ["DARK RED", " blue", None, "Dark  red", "Blue\xa0", "", *clean[6:]]
    dataset = read(messy)
    assert dataset.inputs.columns[0].values.tolist() == clean
    assert "'DARK RED'" in dataset.warnings[0] or "'blue'" in dataset.warnings[0]
    schema = Schema.from_json(json.loads(json.dumps(dataset.schema.to_json())))
    new = make_inputs(pd.DataFrame({"x": 0, "c": ["BLUE", "dark RED", "Green"]}), schema)
    assert new.columns[0].values.tolist() == ["Blue", "Dark red", "Green"]
    assert read(messy, keep="c").inputs.columns[0].values[0] == "DARK RED"


def test_a_column_that_restates_classes_apart_in_case_is_left_out():
    y = RANDOM.choice(list("AaBb"), 120)
    assert "restates" in read(y, y=y, exact_labels=True).column_uses["c"]


SERIALS = np.arange(120) + 45292
FORMATS = ["%Y%m%d", "%d.%m.%y", "%a, %d %b %Y", "%A, %B %dth, %Y", "%d%b%Y", "%d. %B %Y"]


@pytest.mark.parametrize(
    "cells",
    [
        SERIALS,
        SERIALS.astype(float).astype(str),
        [*SERIALS[:60], *DAYS[60:].strftime("%d/%m/%Y")],
        (SERIALS - 25569) * 86400,
        (SERIALS - 25569) * 86400_000,
        [f"{day.year}年{day.month}月{day.day}日" for day in DAYS],
        *(DAYS.strftime(form) for form in FORMATS),
    ],
)
def test_dates_read_the_same_however_they_are_written(cells):
    typed, dataset = read(DAYS, "orderDate"), read(cells, "orderDate")
    assert dataset.column_uses["orderDate"] == "date"
    assert not dataset.warnings
    new = make_inputs(pd.DataFrame({"x": NOISE, "orderDate": cells}), typed.schema)
    for inputs in (dataset.inputs, new):
        np.testing.assert_array_equal(inputs.columns[0].values, typed.inputs.columns[0].values)


def test_other_numbers_are_not_dates():
    assert read(SERIALS // 2 * 2, "salary").column_uses["salary"] == "number"
    assert read(RANDOM.integers(1990, 2020, 120), "date").column_uses["date"] == "number"


@pytest.mark.parametrize(
    ("form", "leaks"),
    [
        ("label: {y} - story {i} of the day", True),
        ("[{Y}] story {i} of the day", True),
        ("__label__{y} story {i} of the day", True),
        ("story {i} of the day\n{y}", True),
        ("story {i} of the day #{y}", True),
        ("{Y}: story {i} of the day", True),
        ("{Y} bites man, says story {i}", False),
        ("Story {i}: we went out and saw a {y}.", False),
        ("story {i} of the day (cat | dog | sea lion)", False),
    ],
)
def test_a_tag_gives_the_label_away_but_a_mention_does_not(form, leaks):
    texts = [form.format(y=y, Y=y.title(), i=i) for i, y in enumerate(Y)]
    assert read(texts).column_uses["c"].startswith("left out: has the label" if leaks else "text")
