from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

import labelsieve
from labelsieve import InputError, RobustClassifier, RobustRegressor
from labelsieve.api.datasets import make_dataset
from labelsieve.tasks.regression.kind import Numbers

X = np.random.default_rng(0).normal(size=(200, 2))
AUDIT = ["audit", "a.csv", "--label", "y", "--task", "regression", "--effort", "fast"]
AUDIT += ["--out", "audit"]
PRICES = (40 + 8 * X[:, 0]).round(2) + np.random.default_rng(1).normal(size=200).round(2)


def read(cells):
    return make_dataset(X[: len(cells)], cells, task="regression").labels.given.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        [1200.5, None, -3, 7.25],
        ["1200.5", "", "-3", " 7.25 "],
        ["1,200.5", "n/a", "−3", "7.25"],
        ["1.200,5", "?", "-3", "7,25"],
        ["$1,200.50", "NaN", "-$3", "$7.25"],
        [1200.5, None, -3, "7,25"],
        pd.array([1200.5, pd.NA, -3, 7.25]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells):
    assert read(cells) == [1200.5, None, -3, 7.25]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "3", "tall"], "not numbers: 'tall'. Mend them"),
        (["1:30", "2:45"], "not numbers"),
        ([True, False], "--task classification"),
        ([np.nan, 3], "1 sample has a label"),
    ],
)
def test_what_is_no_number_is_named(cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, np.inf, "1"])
def test_a_tolerance_is_a_number_above_zero(tolerance):
    with pytest.raises(InputError, match="tolerance must be"):
        labelsieve.audit(X, PRICES, task="regression", tolerance=tolerance)


def test_the_default_tolerance_is_stated_and_is_the_one_that_answers_meet():
    result = labelsieve.audit(X, PRICES, task="regression", effort="fast")
    assert f"further than {result.tolerance:g} from the truth" in result.warnings[0]
    answers = {0: PRICES[0] + result.tolerance, 1: PRICES[1] - 1.01 * result.tolerance}
    rows = result.with_reviews(answers).rows[:2]
    assert rows["flagged"].tolist() == [False, True]
    assert rows["suggested"].tolist() == list(answers.values())


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_the_page_gives_back_every_number_exactly(value):
    assert Numbers().from_page(Numbers().to_page(value)) == value


@pytest.mark.parametrize(
    ("form", "separator", "new"),
    [
        ("{:.2f}", ",", "41.50"),
        ("${:.2f}", ",", "$41.50"),
        ("{:.2f} €", ";", "41,50 €"),
        ("{:.2f}", ";", "41,50"),
    ],
)
def test_a_new_value_is_written_like_the_old(command, form, separator, new):
    cells = [form.format(price) for price in PRICES]
    cells = [cell.replace(".", ",") for cell in cells] if separator == ";" else cells
    pd.DataFrame({"x": X[:, 0].round(), "y": cells}).to_csv("a.csv", sep=separator, index=False)
    command(*AUDIT)
    labelsieve.load_audit("audit").with_reviews({0: 41.5}).save("audit")
    labelsieve.apply("audit", "b.csv")
    assert Path("b.csv").read_text() == Path("a.csv").read_text().replace(cells[0], new, 1)


@pytest.mark.parametrize(("cell", "new"), [("{},{:03}", "21,500"), ("{}.{:03}", "21,5")])
def test_three_digits_after_a_mark_are_read_as_the_file_has_it(command, cell, new):
    lines = [
        f"{x:.2f};".replace(".", ",") + cell.format(20 + i % 9, i) for i, x in enumerate(X[:, 0])
    ]
    Path("a.csv").write_text("\n".join(["x;y", *lines]))
    command(*AUDIT)
    result = labelsieve.load_audit("audit")
    assert result.rows["given"][1] == (21.001 if "," in cell else 21001)
    result.with_reviews({0: 21.5}).save("audit")
    labelsieve.apply("audit", "b.csv")
    assert Path("b.csv").read_text().splitlines()[1].endswith(f";{new}")


def test_keys_tell_close_numbers_apart_but_not_a_float32_from_its_text():
    cells = np.array([5000001, 5000004, float(np.float32(0.1)), "0.1"], object)
    first, second, short, text = Numbers().keys(cells)
    assert first != second and short == text


def test_a_model_is_not_trained_on_the_audit_of_other_values():
    audit = labelsieve.audit(X, PRICES, task="regression", effort="fast")
    with pytest.raises(InputError, match="other rows or labels"):
        RobustRegressor().fit_dataset(make_dataset(X, 2 * PRICES, task="regression"), audit)


def test_the_classifier_points_to_the_regressor():
    with pytest.raises(InputError, match="use RobustRegressor"):
        RobustClassifier(task="regression").fit(X, PRICES)


@parametrize_with_checks([RobustRegressor(effort="fast")])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("cells", "value", "new"),
    [
        (["$3,127.42", "-$11.00"], -1680.1, "-$1,680.10"),
        (["3.816 €", "929 €"], 1929.0, "1.929 €"),
        (["", "1.5", "2.25"], 3.0, "3"),
        (["n/a", 1.5, 2], 3.0, 3),
    ],
)
def test_a_number_is_written_in_the_manner_of_its_column(cells, value, new):
    frame = pd.DataFrame({"y": cells}, dtype=object)
    assert Numbers().write({0: value}, frame) == {"y": {0: new}}
