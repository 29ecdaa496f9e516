import numpy as np
import pandas as pd
import pytest

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import dataset_from_table
from labelsieve.io.reading import read_table
from labelsieve.io.writing import write_results

CLEAN = 'size,note,label\n1.5,"café, crème",NA\n2.25,plain,007\n1234.5,"two\nlines",None\n'


def read(tmp_path, content, name="t.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path)


def summary(table):
    dataset = dataset_from_table(table, label="label")
    return [(c.name, c.kind, c.values.tolist()) for c in dataset.inputs.columns], list(
        dataset.labels.given
    )


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "Orders, March\n\n" + CLEAN,
        CLEAN.replace("NA\n", "NA\r\n\n,,\n  \n"),
        'size;note;label\n1,5;café, crème;NA\n2,25;plain;007\n1.234,5;"two\nlines";None\n',
        'size , note, Label\n 1.5 , "café, crème",NA\n2.25,plain ,007\n1234.5,"two\nlines",None',
    ],
)
def test_other_ways_of_saving_give_the_same_data(tmp_path, content):
    expected = summary(read(tmp_path, CLEAN))
    assert expected[1] == ["NA", "007", "None"]
    assert summary(read(tmp_path, content)) == expected


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "jsonl", "parquet"])
def test_the_format_does_not_change_the_data(tmp_path, suffix):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": random.normal(size=30).round(4),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=30), "D"),
            "ok": random.random(30) > 0.5,
            "label": random.choice(["a", "b"], 30),
        }
    )
    for name in ("t.csv", f"t.{suffix}"):
        write_results(frame, tmp_path / name)
    assert summary(read_table(tmp_path / name)) == summary(read_table(tmp_path / "t.csv"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,label\n1,2,x\n1,2,3,y\n4,5,x\n", "Line 3"),
        ("a,b,label\n1,2,x\n1,2,y,\n4,5,x\n", "Line 3"),
        ("a,label\n1,2,x\n3,4,y\n5,6,z\n", "Line 2"),
        ('a,label\n"open,x\n2,y\n3,x\n', "Line 2"),
        ("a,a,label\n1,2,x\n", "More than one column"),
        ("a,label\n", "no data"),
        ("", "no data"),
    ],
)
def test_broken_text_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.jsonl", "t.doc"])
def test_damaged_files_are_refused(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read(tmp_path, b"not what it says", name)


def test_a_short_line_is_kept_and_named(tmp_path):
    table = read(tmp_path, "a,b,label\n1,2\n3,4,x\n5,6,y\n")
    assert table.frame["label"].tolist() == ["", "x", "y"]
    assert "line 2" in table.warnings[0]


def test_a_stray_quote_in_tsv_swallows_no_row(tmp_path):
    table = read(tmp_path, 'text\tlabel\n"so it\ta\nmiddle\tb\nends"\ta\n', "t.tsv")
    assert table.frame["text"].tolist() == ['"so it', "middle", 'ends"']


def test_one_column_is_not_split_inside_its_texts(tmp_path):
    table = read(tmp_path, 'text\n"hello, world"\nfoo; bar\n""\nup; down\nin; out\n')
    assert table.frame["text"].tolist() == ["hello, world", "foo; bar", "", "up; down", "in; out"]


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("Orders, March\n\nsize, cm;label\n1,5;a\n2,5;b\n", ["1,5", "a"]),
        ("Orders, March\nx;y;label\n1,5;2,5;a\n2,5;3,5;b\n", ["1,5", "2,5", "a"]),
        ("# a; b\nx,label\n1.5,a;b\n2.5,b;c\n", ["1.5", "a;b"]),
        ("x,y,label\n1,2,a|b\n1,b|c\n3,4,a|c\n5,6,a|b\n", ["1", "2", "a|b"]),
        ('v\tnote\n[1, 2, 3]\t"a\nb, c"\n[4, 5, 6]\td\n', ["[1, 2, 3]", "a\nb, c"]),
        ('a\tb\tc\r\n\t"\t\n\t"\td\r\n', ["", "\t\n\t", "d"]),
    ],
)
def test_punctuation_is_not_taken_for_the_delimiter(tmp_path, content, first):
    assert read(tmp_path, content).frame.iloc[0].tolist() == first
