import datetime as dt
import enum
import json
import sys
import uuid
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.io.label_json import labels_from_json, labels_to_json


@pytest.mark.parametrize(
    "classes", [(False, True), (10, 200), ((1, "a"), (2, "b")), (1, "one"), (0.5, 1.5)]
)
def test_labels_come_back_as_they_went_in(classes):
    labels = make_dataset(None, [*classes[::-1] * 6, None, "", float("nan")]).labels
    assert [(c, type(c)) for c in labels.classes] == [(c, type(c)) for c in classes]
    assert labels.codes.tolist() == [1, 0] * 6 + [-1] * 3


@pytest.mark.parametrize("seed", range(3))
def test_spellings_merge_unless_the_inputs_differ(seed):
    X = np.random.default_rng(seed).normal(size=(120, 3))
    y = np.array(["cat", "Cat", "cat ", "dog"] * 30)
    merged = make_dataset(X, y)
    assert len(merged.labels.classes) == 2
    assert merged.labels.given[2] == "cat "
    assert "'cat '" in merged.warnings[0]
    assert len(make_dataset(X, y, exact_labels=True).labels.classes) == 4
    X[y == "Cat"] += 3
    assert make_dataset(X, y).labels.classes == ("Cat", "cat", "dog")


def test_a_rare_class_is_named():
    assert "'emu'" in make_dataset(None, ["a", "b"] * 10 + ["emu"]).warnings[0]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 30, "one class"),
        (np.linspace(0, 1, 30), "continuous"),
        ([f"{i},5" for i in range(30)], "continuous"),
        ([f"u{i}" for i in range(30)], "unique ids"),
        ([["a", "b"], ["a"]] * 15, "lists"),
        (["['a', 'b']", "['a']"] * 15, "lists"),
        (np.eye(3), "1d array"),
        ([None] * 5, "No row has a label"),
    ],
)
def test_other_targets_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        make_dataset(None, y)


def test_json_keeps_types():
    values = ["1", 1, 1.0, True, None, np.int16(3), np.float32(0.1), np.str_("a"), b"\0", 1e999]
    values += [(1, ("a", 2.5)), dt.date(2024, 1, 2), pd.Timestamp(5), np.datetime64("2024-03")]
    back = labels_from_json(json.loads(json.dumps(labels_to_json(values), allow_nan=False)))
    assert [(v, type(v)) for v in back] == [(v, type(v)) for v in values]
    with pytest.raises(InputError, match="cannot be stored"):
        labels_to_json([object()])
    with pytest.raises(InputError, match="damaged"):
        labels_from_json([{"code": "x"}])


Pet = enum.Enum("Pet", ["CAT", "DOG"], module=__name__)
Size = enum.IntEnum("Size", ["SMALL", "LARGE"], module=__name__)
Mark = enum.Flag("Mark", ["SPOTS", "STRIPES"], module=__name__)


def stored(values):
    return labels_from_json(json.loads(json.dumps(labels_to_json(values), allow_nan=False)))


@pytest.mark.parametrize(
    "classes",
    [
        list(Pet),
        list(Size),
        [Mark.SPOTS, Mark.SPOTS | Mark.STRIPES],
        list(pd.cut([1, 9], [0, 2.5, np.inf])),
        list(pd.interval_range(pd.Timestamp("2024-03-30", tz="Europe/Paris"), periods=2)),
        list(pd.period_range("2024Q1", periods=2, freq="Q")),
        [pd.Timedelta(1), pd.Timedelta(days=-2)],
        [dt.timedelta(1), dt.timedelta(seconds=-1)],
        [frozenset("ab"), frozenset("c")],
        [uuid.UUID(int=1), Fraction(1, 3), Path("a/b"), 1j],
    ],
)
def test_other_hashable_labels_are_stored(classes):
    found = make_dataset(None, classes * 6).labels.classes
    assert set(found) == set(classes)
    assert [(v, type(v)) for v in stored(found)] == [(v, type(v)) for v in found]


def test_missing_values_and_numpy_spans_are_stored():
    absent, no_time, span = stored([pd.NA, pd.NaT, np.timedelta64(3, "h")])
    assert absent is pd.NA
    assert no_time is pd.NaT
    assert span == np.timedelta64(3, "h")


def test_an_enum_that_is_not_loaded_is_not_imported():
    named = enum.Enum("Pet", ["CAT"], module="this")
    numbered = enum.IntEnum("Size", ["SMALL"], module="this")
    assert stored([named.CAT, numbered.SMALL]) == ["CAT", 1]
    assert "this" not in sys.modules


@pytest.mark.parametrize("seed", range(3))
def test_whole_number_measurements_are_refused(seed):
    random = np.random.default_rng(seed)
    for y in (
        random.normal(45, 12, 2000).clip(18).astype(int),
        random.lognormal(5, 0.6, 5000).astype(int),
        random.lognormal(5, 0.4, 3000).astype(int) * 100,
        pd.Series(random.integers(90, size=1000), name="AgeYears"),
    ):
        with pytest.raises(InputError, match=r"measurements.*--exact-labels"):
            make_dataset(None, y)
        assert len(make_dataset(None, y, exact_labels=True).labels.classes) == len(set(y))


@pytest.mark.parametrize("seed", range(3))
def test_numbered_classes_are_not_measurements(seed):
    random = np.random.default_rng(seed)
    long_tail = (500 * 0.955 ** np.arange(100)).astype(int)
    for y in (
        np.repeat(np.arange(5000) + 10_000, 40),
        random.integers(100, 200, size=5000),
        random.choice(100, 5000, p=long_tail / long_tail.sum()),
        np.repeat(np.arange(100) + 100, long_tail),
        np.repeat(random.choice(10**6, 100, replace=False), long_tail),
        pd.Series(random.binomial(4, 0.6, 500) + 1, name="price"),
        pd.Series(random.integers(30, size=500), name="age_group"),
    ):
        assert len(make_dataset(None, y).labels.classes) == len(set(y))
