import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import Options, option


@dataclass(frozen=True)
class Example(Options):
    rounds: int = option(3, "Rounds.", 1)
    step_size: float = option(0.1, "Step.", positive=True)
    rate: float | None = option(None, "Rate.", 0, 1)
    limit: int | None = option(None, "Limit.", 1)
    hard: bool = option(False, "Hard.")
    kind: str = option("none", "Kind.", choices=["none", "all"])


def test_text_from_a_command_line_becomes_each_options_type():
    typed = {"rounds": "5", "step-size": "1e-3", "rate": "none", "hard": "Yes", "kind": "none"}
    assert Example(rate=0.5).updated(typed) == Example(5, 0.001, None, None, True, "none")


@settings(max_examples=50, derandomize=True)
@given(st.integers(1, 10**6), st.floats(0, 1))
def test_a_value_survives_being_printed(rounds, rate):
    typed = {"rounds": str(rounds), "rate": str(rate)}
    assert Example().updated(typed) == Example(rounds, rate=rate)


@pytest.mark.parametrize(
    "name, value, wanted",
    [
        ("rounds", "2.5", "a whole number, at least 1"),
        ("rounds", True, "a whole number"),
        ("rounds", None, "a whole number"),
        ("limit", 0.5, "a whole number"),
        ("step_size", 0, "a number, above 0"),
        ("step_size", "inf", "a number"),
        ("rate", "nan", "a number"),
        ("rate", "high", "a number, at least 0, at most 1"),
        ("hard", "maybe", "true or false"),
        ("kind", "some", "one of none, all"),
    ],
)
def test_a_wrong_value_is_refused_with_what_is_allowed(name, value, wanted):
    with pytest.raises(InputError, match=f"{name} must be {wanted}.*; got"):
        Example().updated({name: value})


def test_numpy_values_become_plain_ones_that_json_can_store():
    example = Example(np.int64(2), np.float32(0.5), hard=np.True_)
    assert [type(v) for v in (example.rounds, example.step_size, example.hard)] == [
        int,
        float,
        bool,
    ]


def test_options_survive_pickling_and_cloning():
    example = Example(rounds=7, rate=1, kind="all")
    assert pickle.loads(pickle.dumps(example)) == clone(example, safe=False) == example


def test_an_unknown_option_lists_the_known():
    with pytest.raises(InputError, match=r"no option 'round'.*rounds, step_size"):
        Example().updated({"round": 1})
