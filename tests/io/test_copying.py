import gzip
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import dataset_from_table
from labelsieve.io import limits
from labelsieve.io.copying import write_like
from labelsieve.io.reading import read_table, without_test_files
from labelsieve.io.writing import write_results

FRAME = pd.DataFrame({"note": ["é", "b", "c", "d"], "label": ["cat", "dog", "cat", "dog"]})
FIXED = [["é", "dog"], ["b", "dog"], ["d", "emu"]]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fix(source, out):
    table = read_table(source)
    write_like(table, out, {"label": {0: "dog", 3: "emu"}}, drop=[2])
    return read_table(out).frame[["note", "label"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("suffix", "start"),
    [
        ("csv.gz", b"\x1f\x8b"),
        ("tsv.zst", b"\x28\xb5\x2f\xfd"),
        ("jsonl.bz2", b"BZh"),
        ("json.gz", b"\x1f\x8b"),
        ("json", b"["),
        ("feather", b"ARROW1"),
        ("arrows", b"\xff\xff\xff\xff"),
    ],
)
def test_a_file_is_written_back_as_it_came(suffix, start):
    write_results(FRAME, f"t.{suffix}")
    assert fix(f"t.{suffix}", f"o.{suffix}") == fix(f"t.{suffix}", "o.csv") == FIXED
    assert Path(f"o.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize("suffix", ["arrow", "parquet"])
def test_files_from_polars(suffix):
    frame = pytest.importorskip("polars").from_pandas(FRAME)
    (frame.write_ipc if suffix == "arrow" else frame.write_parquet)(f"t.{suffix}")
    assert fix(f"t.{suffix}", f"o.{suffix}") == FIXED


def test_json_lines_in_a_json_file_stay_lines():
    FRAME.to_json("t.json", orient="records", lines=True)
    assert fix("t.json", "o.json") == FIXED and len(Path("o.json").read_text().splitlines()) == 3


@given(st.sets(st.integers(0, 3), max_size=3), st.sampled_from([None, 2]))
def test_a_json_array_keeps_its_layout(tmp_path_factory, drop, indent):
    source, out = (tmp_path_factory.getbasetemp() / name for name in ("a.json", "b.json"))
    rows = [{"in": [{"label": "],"}], "n": n, "label": "a"} for n in range(4)]
    source.write_text(json.dumps(rows, indent=indent))
    write_like(read_table(source), out, {"label": {1: "b"}}, drop=drop)
    rows[1]["label"] = "b"
    assert out.read_text() == json.dumps([r for r in rows if r["n"] not in drop], indent=indent)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n" * 50, mtime=0)[:-12], "cannot be read"),
        ("t.csv.zst", b"a,b\n1,2\n", "cannot be read"),
        ("t.feather", b"ARROW1 and no more", "not readable Arrow"),
        ("t.json", b'[{"a": 1}, {"a": 2}', "not a JSON array"),
        ("t.json", b'[{"a": 1}, 2]', "Item 2"),
        ("t.json", b"[]", "no data"),
        ("t.json", FRAME.to_json().encode(), "whole table inside"),
    ],
)
def test_damaged_files_are_refused(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(name)


def test_a_compressed_file_has_a_limit(monkeypatch):
    write_results(FRAME, "t.csv.gz")
    monkeypatch.setattr(limits, "MAX_UNPACKED_TEXT", 10)
    with pytest.raises(InputError, match="limit of 10 bytes"):
        read_table("t.csv.gz")


def test_shards_are_one_set_and_know_their_splits():
    Path("set").mkdir()
    FRAME[:3].to_parquet("set/train-2.parquet", compression="zstd")
    FRAME[3:].to_parquet("set/train-10.parquet")
    FRAME[:0].to_parquet("set/train-11.parquet")
    FRAME.to_parquet("set/test-0.parquet")
    table = read_table("set")
    assert list(table.splits) == ["train"] * 4 + ["test"] * 4
    assert without_test_files(table).frame.equals(table.frame[:4])
    assert (
        fix("set", "copy")
        == fix("set", "one.parquet")
        == FIXED + FRAME[["note", "label"]].to_numpy().tolist()
    )
    assert Path("copy/test-0.parquet").read_bytes() == Path("set/test-0.parquet").read_bytes()
    assert len(read_table(list(Path("set").iterdir())).frame) == 8


def test_columns_held_in_the_names_of_folders():
    FRAME.to_parquet("set", partition_cols=["label"])
    table = read_table("set")
    assert table.frame["label"].tolist() == ["cat", "cat", "dog", "dog"]
    with pytest.raises(InputError, match=r"one \.parquet file"):
        write_like(table, "copy", {"label": {0: "dog"}})
    write_like(table, "o.parquet", {"label": {0: "dog"}})
    assert pd.read_parquet("o.parquet")["label"].tolist() == ["dog", "cat", "dog", "dog"]


@pytest.mark.parametrize("splits", [False, True])
def test_a_saved_dataset_keeps_its_class_names(splits):
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict({"note": list(FRAME["note"]), "label": [1, 0, 1, -1]})
    rows = rows.cast_column("label", datasets.ClassLabel(names=["dog", "cat"]))
    if splits:
        datasets.DatasetDict(test=rows.select([0]), train=rows).save_to_disk("set")
    else:
        rows.save_to_disk("set", num_shards=2)
    labels = dataset_from_table(read_table("set"), label="label", inputs=False).labels
    assert labels.classes == ("dog", "cat") and labels.codes[:4].tolist() == [1, 0, 1, -1]
    assert (
        fix("set", "copy")
        == fix("set", "o.arrow")
        == fix("set", "o.csv")
        == FIXED + [["é", "cat"]] * splits
    )
    copy = datasets.load_from_disk("copy")
    if splits:
        assert copy["test"].features == copy["train"].features and len(copy["test"]) == 1
        assert list(read_table(["copy/test", "copy/train"]).frame["label"][:2]) == ["cat", "dog"]
    copy = copy["train"] if splits else copy
    assert copy.features["label"].int2str(list(copy["label"])) == ["dog", "dog", "emu"]


def test_files_that_are_no_set_are_refused():
    for name, frame in (("a.csv", FRAME), ("b.csv", FRAME[["note"]]), ("c.parquet", FRAME)):
        write_results(frame, name)
    for other, message in (
        ("b.csv", "columns: 'label'"),
        ("c.parquet", "format"),
        ("a.csv", "twice"),
    ):
        with pytest.raises(InputError, match=message):
            read_table(["a.csv", other])


def test_each_file_finds_its_own_images_and_ids_stay_whole():
    for name, ids in (("a", [2**60 + 1, 1]), ("b", [None, 2])):
        Path(name).mkdir()
        Image.new("L", (4, 4)).save(f"{name}/0.png")
        pq.write_table(pa.table({"file": ["0.png"] * 2, "n": ids}), f"{name}/t.parquet")
    table = read_table(["a/t.parquet", "b/t.parquet"])
    assert table.frame["file"].tolist() == ["a/0.png"] * 2 + ["b/0.png"] * 2
    assert table.root == Path.cwd() and table.frame["n"][0] == 2**60 + 1


@pytest.mark.parametrize("point", [".", ","])
def test_converting_a_text_file_keeps_numbers_as_numbers(point):
    text = "n;x;code;price;big;label\n1;1.5;007;5 kg;9007199254740993;1\n"
    text += ";n/a;12;6 kg;2;2\n-3;2.25;3;7 kg;3;1\n"
    Path("t.csv").write_text(text.replace(".", point))
    for out in ("o.parquet", "o.jsonl", "o.xlsx"):
        write_like(read_table("t.csv"), out, {"label": {0: "2"}})
    first = {"n": 1, "x": 1.5, "code": "007", "price": "5 kg", "big": 2**53 + 1, "label": 2}
    stored = pq.read_table("o.parquet")
    assert stored.to_pylist()[0] == first and stored["x"].to_pylist() == [1.5, None, 2.25]
    assert Path("o.jsonl").read_text().splitlines()[0] == json.dumps(first)
    rows = list(openpyxl.load_workbook("o.xlsx").active.values)
    assert rows[2] == (None, "n/a", "12", "6 kg", 2, 2)


def test_a_plus_is_a_sign_only_beside_a_minus():
    Path("t.csv").write_text("change,phone,label\n+1.5,+4930123,+1\n-2,+4420456,-1\n")
    write_like(read_table("t.csv"), "o.json", {"label": {}})
    first = json.loads(Path("o.json").read_text())[0]
    assert first == {"change": 1.5, "phone": "+4930123", "label": 1}


def test_labels_that_only_look_like_numbers_stay_apart():
    Path("t.csv").write_text("x,label\n1,3.1\n2,3.10\n")
    write_like(read_table("t.csv"), "o.parquet", {"label": {}})
    assert pd.read_parquet("o.parquet")["label"].tolist() == ["3.1", "3.10"]
