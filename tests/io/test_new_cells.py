import json
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelsieve.io.copying import write_like
from labelsieve.io.reading import read_table
from labelsieve.io.writing import plain_cell, write_results

TYPED = ["xlsx", "jsonl", "json", "parquet", "arrow"]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copied(columns, changes, source, target=None, drop=()):
    write_results(pd.DataFrame(columns), f"t.{source}")
    write_like(read_table(f"t.{source}"), out := f"o.{target or source}", changes, drop)
    return {name: plain_cell(list(cells)) for name, cells in read_table(out).frame.items()}


@pytest.mark.parametrize("target", [None, "ndjson"])
@pytest.mark.parametrize("source", TYPED)
def test_several_columns_change_and_keep_their_types(source, target):
    columns = {"a": [0, 1, 0], "b": [True, False, True], "c": [1, 2, 3]}
    changes = {"a": {0: True, 1: 0}, "b": {2: 0}, "c": {2: 2.5}}
    copy = copied(columns, changes, source, target, drop=[1])
    assert json.dumps([copy["a"], copy["b"]]) == "[[1, 0], [true, false]]"
    assert copy["c"] == [1, 2.5]


@pytest.mark.parametrize("target", [None, "pq"])
@pytest.mark.parametrize("source", TYPED[1:])
def test_a_list_stays_a_list(source, target):
    copy = copied({"tags": [["a"], ["b"], []]}, {"tags": {0: [], 2: ["a", "c"]}}, source, target)
    assert copy["tags"] == [[], ["b"], ["a", "c"]]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x;y\na;1,5\nb;2\nc;3\n", "x;y\na;1,5\nb;2,25\nc;4,0\n"),
        ("x;y\n0,5;1\n1,5;2\n2,5;3\n", "x;y\n0,5;1\n1,5;2,25\n2,5;4\n"),
        ('x,y\na,"1,5"\nb,2\nc,3\n', 'x,y\na,"1,5"\nb,"2,25"\nc,"4,0"\n'),
        ("x,y\na,1.5\nb,2\nc,3\n", "x,y\na,1.5\nb,2.25\nc,4.0\n"),
    ],
)
def test_a_number_is_spelled_as_its_column_is(old, new):
    Path("t.csv").write_text(old)
    write_like(read_table("t.csv"), "o.csv", {"y": {1: 2.25, 2: 4.0}})
    assert Path("o.csv").read_text() == new


def test_a_widened_column_keeps_the_index_and_a_decimal_stays_one():
    columns = {"y": pd.array([1, None], "Int8"), "price": [Decimal("1.5"), Decimal("2.5")]}
    pd.DataFrame(columns, index=["a", "b"]).to_parquet("t.parquet")
    write_like(read_table("t.parquet"), "o.parquet", {"y": {1: 0.5}, "price": {0: 1.25}})
    copy = pd.read_parquet("o.parquet")
    assert copy["y"].to_dict() == {"a": 1, "b": 0.5}
    assert copy["price"].tolist() == [Decimal("1.25"), Decimal("2.5")]


def test_every_shard_is_widened():
    Path("set").mkdir()
    for name in "ab":
        pq.write_table(pa.table({"y": [1, 2]}), f"set/{name}.parquet")
    write_like(read_table("set"), "copy", {"y": {3: 2.5}})
    assert pq.read_table("copy")["y"].to_pylist() == [1, 2, 1, 2.5]


def test_a_saved_dataset_takes_lists_of_classes_and_fractions():
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict({"tags": [[0], [0, 1]], "y": [1, 2]})
    rows = rows.cast_column("tags", datasets.List(datasets.ClassLabel(names=["a", "b"])))
    datasets.DatasetDict(train=rows, test=rows).save_to_disk("set")
    assert read_table("set").frame["tags"].tolist() == [["a"], ["a", "b"]] * 2
    write_like(read_table("set"), "copy", {"tags": {0: ["b", "c"]}, "y": {1: 2.5}})
    copy = datasets.load_from_disk("copy")
    assert copy["train"].to_dict() == {"tags": [[1, 2], [0, 1]], "y": [1, 2.5]}
    assert copy["train"].features == copy["test"].features
    assert copy["train"].features["tags"].feature.names == ["a", "b", "c"]
