import csv
import re
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelsieve._utils.errors import InputError
from labelsieve.io.copying import write_like
from labelsieve.io.reading import read_table
from labelsieve.io.writing import write_results

RISKY = pd.DataFrame({"=h": ["=1+1", "@a", "-1", "+x", "\tt"], "n": [-1, 2, 3, 4, 5]})


def test_results_hold_no_formula(tmp_path):
    write_results(RISKY, tmp_path / "r.csv")
    with (tmp_path / "r.csv").open(newline="") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("'=h", "'=1+1", "'@a", "-1", "'+x", "'\tt")
    assert second[1] == "-1"
    write_results(RISKY, tmp_path / "r.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "r.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert (sheet["A2"].value, sheet["B2"].value) == ("=1+1", -1)


def test_a_copy_differs_only_in_the_changed_cells(tmp_path):
    text = 'Title\r\n\r\nnote;label;x\r\n"a;""b""\nc";cat; 1,50\r\n=1+1;dog;2\r\n\r\né;dog;3'
    (tmp_path / "t.csv").write_bytes(text.encode("utf-16"))
    table = read_table(tmp_path / "t.csv")
    write_like(table, tmp_path / "o.csv", {"label": {0: "x;y"}}, drop=[2])
    expected = text.replace("cat", '"x;y"').replace("é;dog;3", "")
    assert (tmp_path / "o.csv").read_bytes() == expected.encode("utf-16")
    with pytest.raises(InputError, match="never changed"):
        write_like(table, table.path, {"label": {}})


@pytest.mark.parametrize("source", ["csv", "xlsx", "jsonl", "parquet"])
@pytest.mark.parametrize("target", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_copies_between_formats(tmp_path, source, target):
    frame = pd.DataFrame({"a": ["007", "x y", "NA"], "label": ["cat", "dog", "cat"]})
    write_results(frame, tmp_path / f"t.{source}")
    table = read_table(tmp_path / f"t.{source}")
    write_like(table, tmp_path / f"o.{target}", {"label": {2: "=emu"}}, drop=[1])
    copy = read_table(tmp_path / f"o.{target}").frame
    assert copy.to_numpy().tolist() == [["007", "cat"], ["NA", "=emu"]]


CELL = st.text(alphabet="ab,;|\"\n\té'", max_size=8)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_cells_survive_reading_and_relabelling(tmp_path_factory, rows, delimiter):
    folder = tmp_path_factory.getbasetemp()
    rows = [[*row, "old"] for row in rows]
    with (folder / "any.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["a", "b", "label"], *rows])
    table = read_table(folder / "any.csv")
    assert table.frame.to_numpy().tolist() == rows
    write_like(table, folder / "copy.csv", {"label": {0: "new"}})
    assert (folder / "copy.csv").read_bytes() == table.path.read_bytes().replace(b"old", b"new", 1)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.lists(st.tuples(CELL, st.floats(allow_nan=False, width=16)), min_size=1, max_size=5),
    st.sampled_from(["csv", "tsv", "xlsx", "jsonl", "parquet"]),
)
def test_without_changes_no_cell_changes(tmp_path_factory, rows, suffix):
    source, copy = (tmp_path_factory.getbasetemp() / f"{name}.{suffix}" for name in ("s", "c"))
    write_results(pd.DataFrame(rows, columns=["a", "b"]).assign(label="old"), source)
    write_like(read_table(source), copy, {"label": {}})
    pd.testing.assert_frame_equal(read_table(copy).frame, read_table(source).frame)
    assert suffix in ("xlsx", "parquet") or copy.read_bytes() == source.read_bytes()


def test_a_json_line_keeps_its_spelling(tmp_path):
    text = '{"n":1.50,"in":{"label":"a"},"label" : "a" ,"é":1e2}\r\n{ "n": 2 }\n{}\n'
    (tmp_path / "t.jsonl").write_bytes(text.encode())
    labels = {0: "b", 1: "c", 2: 3}
    write_like(read_table(tmp_path / "t.jsonl"), tmp_path / "o.jsonl", {"label": labels})
    expected = text.replace(': "a"', ': "b"').replace(": 2", ': 2, "label": "c"')
    assert (tmp_path / "o.jsonl").read_bytes() == expected.replace("{}", '{"label": 3}').encode()


def test_parquet_keeps_types_categories_and_index(tmp_path):
    grades = pd.Categorical(["low", "high", None], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"n": pd.array([1, None, 3], "Int8"), "label": grades}, index=list("abc"))
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    write_like(table, tmp_path / "o.parquet", {"label": {2: "high"}}, drop=[0])
    frame.loc["c", "label"] = "high"
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "o.parquet"), frame[1:])


def test_a_workbook_keeps_formulas_styles_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = '=COUNTIF(data!B:B,"cat")'
    sheet = book.create_sheet("data")
    for row in [("n", "label", "twice"), (1, "cat", "=2*A2"), (2, None, "=2*A3"), (3, "dog", 6)]:
        sheet.append(row)
    sheet["B2"].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "t.xlsx")
    labels = {0: "=<b>", 1: 7}
    write_like(read_table(tmp_path / "t.xlsx"), tmp_path / "o.xlsx", {"label": labels})
    copy = openpyxl.load_workbook(tmp_path / "o.xlsx")
    assert list(copy["data"].values)[1:] == [(1, "=<b>", "=2*A2"), (2, 7, "=2*A3"), (3, "dog", 6)]
    assert copy["data"]["B2"].font.bold and copy["data"]["B2"].data_type == "s"
    assert copy.active["A1"].value == book.active["A1"].value
    assert read_table(tmp_path / "o.xlsx").frame["label"].tolist() == ["=<b>", 7, "dog"]


def test_a_label_that_was_a_formula_costs_no_other_formula(tmp_path):
    book = openpyxl.Workbook()
    for row in [("n", "label", "twice"), *((n, "=RULE", f"=2*A{n}") for n in (2, 3, 4))]:
        book.active.append(row)
    book.save(tmp_path / "draft.xlsx")
    first = '<f t="shared" ref="B2:B4" si="0">IF(A2&gt;9,"big","small")</f><v>small</v>'
    below = '<f t="shared" si="0"/><v>small</v>'
    with zipfile.ZipFile(tmp_path / "draft.xlsx") as old:  # as Excel stores a column filled down
        parts = {name: old.read(name).decode() for name in old.namelist()}
    sheet, types = "xl/worksheets/sheet1.xml", "[Content_Types].xml"
    for formula in (first, below, below):
        parts[sheet] = re.sub(
            "><f>RULE</f>.*?</c>", f' t="str">{formula}</c>', parts[sheet], count=1
        )
    parts["xl/calcChain.xml"] = '<calcChain><c r="B2" i="1"/></calcChain>'
    mention = '<Override PartName="/xl/calcChain.xml" ContentType="application/xml"/></Types>'
    parts[types] = parts[types].replace("</Types>", mention)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as new:
        for name, text in parts.items():
            new.writestr(name, text)

    table, out = read_table(tmp_path / "t.xlsx"), tmp_path / "o.xlsx"
    assert write_like(table, out, {"label": {0: "big"}}) == []
    assert list(openpyxl.load_workbook(out).active.values)[1:] == [
        (2, "big", "=2*A2"),
        (3, '=IF(A3>9,"big","small")', "=2*A3"),
        (4, '=IF(A4>9,"big","small")', "=2*A4"),
    ]
    assert read_table(out).frame["label"].tolist() == ["big", "small", "small"]
    with zipfile.ZipFile(out) as copy:
        assert "calcChain" not in str(copy.namelist()) + copy.read(types).decode()


@pytest.mark.parametrize("name", ["id", None])
def test_dropping_rows_keeps_the_ids_of_a_range_index(tmp_path, name):
    frame = pd.DataFrame({"label": list("abab")}, pd.RangeIndex(100, 104, name=name))
    frame.to_parquet(tmp_path / "t.parquet")
    table, out = read_table(tmp_path / "t.parquet"), tmp_path / "o.parquet"
    write_like(table, out, {"label": {}}, drop=[1])
    pd.testing.assert_frame_equal(pd.read_parquet(out), frame.drop(index=101))
