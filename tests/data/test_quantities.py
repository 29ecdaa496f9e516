import json

import numpy as np
import pandas as pd
import pytest

from labelsieve.api.datasets import make_dataset
from labelsieve.data import Schema, make_inputs

VALUES = np.random.default_rng(0).uniform(1, 900, 60).round(1)
Y = [0, 1] * 30


def read(cells):
    return make_dataset(pd.DataFrame({"c": cells, "x": VALUES[::-1]}), Y)


@pytest.mark.parametrize("placeholder", ["unknown", "nicht gewogen", "<0.5"])
@pytest.mark.parametrize(
    "form", ["{}", "{}kg", "{} kg", "{} °C", "{} mg/dL", "{} m²", "USD {}", "{} years", "{}円"]
)
@pytest.mark.parametrize("mark", ".,")
def test_units_and_placeholders_leave_the_numbers(form, placeholder, mark):
    gaps = np.arange(60) % 4 == 0
    cells = np.where(gaps, placeholder, [form.format(str(v).replace(".", mark)) for v in VALUES])
    values = read(cells).inputs.columns[0].values
    np.testing.assert_allclose(values, np.where(gaps, np.nan, VALUES))


def test_units_are_converted_in_training_and_prediction():
    dataset = read([f"{v}kg" if i % 3 else f"{v * 1000:.0f} G" for i, v in enumerate(VALUES)])
    np.testing.assert_allclose(dataset.inputs.columns[0].values, VALUES)
    schema = Schema.from_json(json.loads(json.dumps(dataset.schema.to_json())))
    new = make_inputs(pd.DataFrame({"c": ["500 g", "2", "10 lbs", "3 km"], "x": 0}), schema)
    np.testing.assert_allclose(new.columns[0].values, [0.5, 2, 4.5359237, np.nan])


def test_thousands_and_millions():
    cells = [f"{v}{['', 'k', 'M'][i % 3]}" for i, v in enumerate(VALUES)]
    np.testing.assert_allclose(read(cells).inputs.columns[0].values, VALUES * ([1, 1e3, 1e6] * 20))


@pytest.mark.parametrize(
    "cells",
    [
        ["2", "3", "5more"] * 20,
        [f"{i % 7 + 1}{'ACDF'[i % 4]}" for i in range(60)],
        [f"desk {i % 15}" for i in range(60)],
    ],
)
def test_codes_stay_categories(cells):
    assert read(cells).column_uses["c"] == "category"
