import re
import zipfile

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.formatting.rule import FormulaRule
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.worksheet.table import Table

from labelsieve._utils.errors import InputError
from labelsieve.io.copying import write_like
from labelsieve.io.reading import read_table

SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def book():
    """In rows 2 to 9, n is the row's number."""
    book = openpyxl.Workbook()
    book.active.title = "my data"
    book.active.append(["n", "label", "twice", "note"])
    for row in range(2, 10):
        book.active.append([row, "ab"[row % 2], f"=A{row}*2", "x"])
    book.create_sheet("sums")
    return book


@pytest.fixture
def dropped(book, tmp_path):
    """Saves the book, edits its sheet's XML if asked, and drops rows 2 and 5."""

    def drop(edit=str, name="xlsx"):
        book.save(tmp_path / "draft.xlsx")
        source, out = tmp_path / f"t.{name}", tmp_path / f"o.{name}"
        with zipfile.ZipFile(tmp_path / "draft.xlsx") as old, zipfile.ZipFile(source, "w") as new:
            for part in old.namelist():
                new.writestr(
                    part, edit(old.read(part).decode()) if part == SHEET else old.read(part)
                )
        write_like(read_table(source), out, {"label": {7: "c"}}, drop=[0, 3])
        return openpyxl.load_workbook(out)

    return drop


def part(tmp_path, ending):
    with zipfile.ZipFile(tmp_path / "o.xlsx") as copy:
        return copy.read(next(n for n in copy.namelist() if n.endswith(ending))).decode()


@pytest.mark.parametrize("name", ["xlsx", "xlsm"])
def test_formulas_and_names_follow_on_every_sheet(book, dropped, name):
    book["sums"].append(["=SUM('my data'!A2:A9)", "='my data'!$A$9+A9"])
    book.defined_names["values"] = DefinedName("values", attr_text="'my data'!$A$2:$A$9")
    book.active.row_dimensions[9].height = 40
    copy = dropped(name=name)
    rows = list(copy.active.values)[1:]
    assert [row[0] for row in rows] == [3, 4, 6, 7, 8, 9] and rows[-1][1] == "c"
    assert [row[2] for row in rows] == [f"=A{row}*2" for row in range(2, 8)]
    assert list(copy["sums"].values) == [("=SUM('my data'!A2:A7)", "='my data'!$A$7+A9")]
    assert copy.defined_names["values"].value == "'my data'!$A$2:$A$7"
    assert copy.active.row_dimensions[7].height == 40 and copy.calculation.fullCalcOnLoad


def test_what_is_tied_to_cells_follows(book, dropped, tmp_path):
    sheet = book.active
    sheet.add_table(Table(displayName="Rows", ref="A1:C9"))
    sheet.conditional_formatting.add("A2:A9", FormulaRule(["$A2>$A$9"]))
    sheet.conditional_formatting.add("B5", FormulaRule(["B5=1"]))
    sheet.add_data_validation(DataValidation("list", "$B$3:$B$6", sqref="B5 B6:B9"))
    sheet.add_data_validation(DataValidation("whole", "A2", sqref="A2"))
    book["sums"].add_data_validation(DataValidation("list", "'my data'!$B$2:$B$9", sqref="A1:A9"))
    sheet.merge_cells("D2:D4")
    sheet.merge_cells("D5:D6")
    sheet["A5"].comment, sheet["A9"].comment = Comment("gone", ""), Comment("stays", "")
    sheet["A8"].hyperlink = Hyperlink("A8", location="'my data'!A9")
    chart = BarChart()
    chart.add_data(Reference(sheet, 1, 2, 1, 9))
    book["sums"].add_chart(chart, "E9")

    copy = dropped()
    sheet = copy.active
    assert sheet.tables["Rows"].ref == sheet.tables["Rows"].autoFilter.ref == "A1:C7"
    rules = [(str(one.sqref), one.rules[0].formula) for one in sheet.conditional_formatting]
    assert rules == [("A2:A7", ["$A2>$A$7"])]
    (check,) = sheet.data_validations.dataValidation
    assert (str(check.sqref), check.formula1) == ("B4:B7", "$B$2:$B$4")
    assert copy["sums"].data_validations.dataValidation[0].formula1 == "'my data'!$B$2:$B$7"
    assert [str(area) for area in sheet.merged_cells] == ["D2:D3"]
    assert sheet["D2"].value == sheet["D4"].value == "x"
    notes = {c.coordinate: c.comment.text for row in sheet.rows for c in row if c.comment}
    assert notes == {"A7": "stays"} and re.findall(r"Row>(\d+)", part(tmp_path, ".vml")) == ["6"]
    assert sheet["A6"].hyperlink.location == "'my data'!A7"
    assert "'my data'!$A$2:$A$7" in part(tmp_path, "chart1.xml")


def test_a_filled_down_formula_outlives_its_first_cell(dropped):
    def share(xml):
        xml = xml.replace("<f>A2*2</f>", '<f t="shared" ref="C2:C9" si="0">A2*2</f>')
        return re.sub(r"<f>A\d\*2</f>", '<f t="shared" si="0"/>', xml)

    assert [cell.value for cell in dropped(share).active["C"][1:]] == [
        f"=A{r}*2" for r in range(2, 8)
    ]


@pytest.mark.parametrize(
    ("formula", "outdated"),
    [
        ("A3*2+C3", False),
        ('SUM(A6:A9)&sums!B9&"B9"', False),
        ("Rows[[#This Row],[n]]+LOG10(late)", False),
        ("SUM(A3:A6)", True),
        ("SUM(A:A)", True),
        ("'MY DATA'!$B$9", True),
        ("F6+1", True),
        ("A3*SUM(sums!A1)", True),
        ("Rows[[#This Row],[label]]", True),
        ("SUM(Rows[n])", True),
        ("SUM(every)", True),
    ],
)
def test_only_results_that_are_outdated_are_removed(book, dropped, tmp_path, formula, outdated):
    book.active.add_table(Table(displayName="Rows", ref="A1:D9"))
    for name, area in (("every", "$A$2:$A$9"), ("late", "$A$8")):
        book.defined_names[name] = DefinedName(name, attr_text=f"'my data'!{area}")
    book.active["E9"], book.active["F6"], book.active["F8"] = f"={formula}", "=F8", "=B9"
    book["sums"]["A1"] = "=COUNT('my data'!A:A)"
    dropped(lambda xml: re.sub("<v ?/>|<v></v>", "<v>7</v>", xml))
    results = openpyxl.load_workbook(tmp_path / "o.xlsx", data_only=True).active
    assert results["E7"].value == (None if outdated else 7)
    assert [cell.value for cell in results["C"][1:]] == [7] * 6


def test_cells_without_addresses(dropped):
    copy = dropped(lambda xml: re.sub(r' r="[A-Z]*\d+"', "", xml))
    assert list(copy.active.values)[-1] == (9, "c", "=A7*2", "x")


def test_an_array_formula_is_kept_only_if_it_works_row_by_row(book, dropped):
    for row in range(3, 10):
        book.active.cell(row, 3, 2 * row)
    book.active["C2"] = ArrayFormula("C2:C9", "=A2:A9*2")
    formula = dropped().active["C2"].value
    assert (formula.ref, formula.text) == ("C2:C7", "=A2:A7*2")
    book.active["C2"] = ArrayFormula("C2:C9", "=_xlfn.SORT(A2:A9)")
    with pytest.raises(InputError, match="array formula in my data!C2:C9"):
        dropped()


def test_a_formula_that_needs_a_dropped_cell_is_refused_by_name(book, dropped, tmp_path):
    book["sums"]["B7"] = "='my data'!A5"
    book["sums"].conditional_formatting.add("A3:A9", FormulaRule(["'my data'!A3>0"]))
    with pytest.raises(InputError, match=r"sums!B7 \(='my data'!A5\) needs A5.*rule for sums!A3"):
        dropped()
    assert not (tmp_path / "o.xlsx").exists()
