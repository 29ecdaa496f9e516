import json

import numpy as np
import pandas as pd
import pytest

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.data.choices import single_choices, wrapped_like

NAMES = ["cat", "dog"] * 10
WRAPPERS = [
    lambda name: [name],
    lambda name: np.array([name]),
    lambda name: {"choices": [name]},
    lambda name: json.dumps([name]),
    lambda name: json.dumps({"choices": [name]}),
    lambda name: str([name]),
]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_one_wrapped_choice_is_that_class(wrap):
    cells = pd.Series([*map(wrap, NAMES), "cat", [], "[]"], dtype=object)
    labels = make_dataset(None, cells).labels
    assert labels.classes == ("cat", "dog")
    assert labels.given.tolist() == [*NAMES, "cat", None, None]


@pytest.mark.parametrize(
    "cells",
    [
        ["a#b", "b#a", "c"],
        ["a", "b", "a|b"],
        ["a", "b", "a; b"],
        ["1", "2", "3", "1,2,3"],
        ["cat", "dog", '{"choices": ["cat", "dog"]}'],
        ["['a']", "['b']", "['a' 'b']"],
        [["a"], ["b"], ["a", "b"]],
    ],
)
def test_several_choices_are_refused(cells):
    with pytest.raises(InputError, match=r"needs one label|--exact-labels"):
        make_dataset(None, pd.Series(cells * 10))


@pytest.mark.parametrize(
    "classes",
    [
        ["C", "C#", "F#", "C#m"],
        ["EUR/USD", "USD/EUR"],
        ["3+4", "4+3", "3", "4"],
        ["1", "1,5", "5"],
        ["[0, 10]", "[10, 20]"],
        ["[other]", "food#good", "food#bad", "food"],
    ],
)
def test_single_classes_with_marks_stay(classes):
    assert set(make_dataset(None, classes * 10).labels.classes) == set(classes)


def test_exact_labels_take_each_cell_as_a_class():
    assert len(make_dataset(None, ["a", "b", "a#b"] * 9, exact_labels=True).labels.classes) == 3


@pytest.mark.parametrize("wrap", [str, WRAPPERS[0], *WRAPPERS[2:5]])
def test_a_new_class_is_wrapped_like_the_others(wrap):
    cells = [[], wrap("cat")]
    assert wrapped_like(cells, single_choices(cells), "emu") == wrap("emu")
