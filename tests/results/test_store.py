import json
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelsieve.api.result import AuditResult, load_audit
from labelsieve.results.record import Record
from labelsieve.tasks.classification.kind import Classes
from labelsieve.tasks.classification.label_model import ClassModel


def small_audit(classes=("cat", "dog"), index=None):
    a, b = classes
    rows = pd.DataFrame(
        {
            "given": pd.Series([a, b, None, a], dtype=object),
            "suggested": pd.Series([a, a, b, a], dtype=object),
            "error_probability": [0.1, 0.9, 0.0, 0.1],
            "flagged": [False, True, False, False],
            "reason": ["", "looks like the other class", "no label", ""],
        }
    )
    axis = pd.Index(list(classes), tupleize_cols=False)
    transition = pd.DataFrame([[0.7, 0.3], [0, 1]], axis.rename("true"), axis.rename("given"))
    codes, even = np.array([0, 1, -1, 0]), np.full((4, 2), 0.5, np.float32)
    record = Record(
        rows=rows if index is None else rows.set_axis(index),
        noise_rate=np.float32(0.25),
        model=ClassModel(Classes(classes), codes, even, transition),
        ids=np.array(["=1+1", 7, None, "007"], dtype=object),
        codes=codes,
        trusted=np.array([True, False, False, False]),
        groups=np.array([0, 0, 1, 2]),
        conflicting_duplicates=(np.array([0, 1]),),
        outliers=np.array([3]),
        unreadable=(2,),
        columns={"x": "number"},
        warnings=("a warning",),
        previews={1: {"images": [], "texts": [["t", "hello"]], "cells": [], "omitted": 0}},
        evidence={"codes": np.arange(3.0)},
        source={"path": "/private/place/data.csv", "sha256": "0", "options": {}},
    )
    return AuditResult(record)


def assert_restored(result, folder):
    result.save(folder)
    loaded = load_audit(folder)
    names = {field.name for field in fields(Record)} - {"model"}
    for name in (*names, "classes", "probabilities", "transition"):
        before, after = getattr(result, name), getattr(loaded, name)
        if isinstance(before, pd.DataFrame):
            pd.testing.assert_frame_equal(after, before, check_exact=True, check_index_type=True)
        else:
            assert repr(after) == repr(before), name
    assert list(map(repr, loaded.rows["given"])) == list(map(repr, result.rows["given"]))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 2, -2, name="n"),
        pd.Index([5, 5, 1, 2], dtype="int16"),
        pd.Index(list("abcd"), name=0),
        pd.Index([1, "1", None, (2, 3)], dtype=object),
        pd.date_range("2020-01-01", periods=4, tz="Europe/Paris"),
        pd.period_range("2020-01", periods=4, freq="M"),
        pd.CategoricalIndex([3, 1, 3, 1], categories=[3, 2, 1], ordered=True),
        pd.MultiIndex.from_product([["a", "b"], [1.5, 2.5]], names=["k", None]),
    ],
    ids=lambda index: f"{type(index).__name__}-{index.dtype}",
)
def test_any_index_is_restored(tmp_path, index):
    assert_restored(small_audit(index=index), tmp_path)


LABELS = st.integers(-9, 9) | st.booleans() | st.text(min_size=1) | st.floats(-9, 9)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(LABELS | st.tuples(LABELS, LABELS), min_size=2, max_size=2, unique=True))
def test_any_labels_are_restored(tmp_path_factory, classes):
    assert_restored(small_audit(tuple(classes)), tmp_path_factory.mktemp("audit"))


def test_files_for_people(tmp_path):
    small_audit((-1, 1)).save(tmp_path)
    issues = pd.read_csv(tmp_path / "issues.csv", dtype=str, keep_default_na=False)
    assert " ".join(issues) == "row id given suggested error_probability flagged reason"
    assert issues["row"].tolist() == ["1", "0", "3", "2"]
    assert issues["given"].tolist() == ["1", "-1", "-1", ""]
    assert not issues["id"].str.startswith("=").any()
    summary = json.loads((tmp_path / "summary.json").read_text())
    expected = {
        "rows": 4,
        "classes": [-1, 1],
        "flagged": 1,
        "noise_rate": 0.25,
        "noise_rate_interval": None,
        "transition": [[0.7, 0.3], [0, 1]],
        "columns": {"x": "number"},
        "warnings": ["a warning"],
        "format_version": 2,
    }
    assert {key: summary[key] for key in expected} == expected
    for name in ("summary.json", "report.html"):
        assert b"private" not in (tmp_path / name).read_bytes()


def test_editing_the_files_for_people_does_not_stop_loading(tmp_path):
    small_audit().save(tmp_path)
    (tmp_path / "issues.csv").write_text("row;id\r\n1;7\r\n")
    (tmp_path / "report.html").unlink()
    assert load_audit(tmp_path).summary() == small_audit().summary()


def test_repr():
    assert repr(small_audit()) == "<AuditResult: 4 rows, 2 classes, 1 flagged, noise rate 25.0%>"
    assert "cannot tell" in repr(AuditResult(replace(small_audit().record, conclusive=False)))
