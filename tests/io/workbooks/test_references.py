import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelsieve.io.workbooks.references import Deletion, Unkeepable, filled

DELETION = Deletion("data", [3, 4, 9], ["first", "data", "last"])


@pytest.mark.parametrize(
    ("home", "old", "new"),
    [
        ("data", "A5*$B$10+a2", "A3*$B$7+a2"),
        ("data", "SUM(A2:A9, C3:C10)", "SUM(A2:A6, C3:C7)"),
        ("data", "SUM(A:A,5:6,A5:A1048576)", "SUM(A:A,3:4,A3:A1048576)"),
        ("data", 'LOG10(A5)&"A5"&1E5', 'LOG10(A3)&"A5"&1E5'),
        ("data", "first!A5+[1]data!A5+'[2]data'!A5+A5", "first!A5+[1]data!A5+'[2]data'!A5+A3"),
        ("data", "SUM(A5:INDEX(A:A,9):A10)", "SUM(A3:INDEX(A:A,9):A7)"),
        (
            "data",
            "Tab5[[#This Row],[Q5]]+YTD2024+rate_A5+A5",
            "Tab5[[#This Row],[Q5]]+YTD2024+rate_A5+A3",
        ),
        ("data", 'INDIRECT("A"&ROW())+A5', 'INDIRECT("A"&ROW())+A3'),
        ("first", "A5+DATA!A5+'data'!A5:B10", "A5+DATA!A3+'data'!A3:B7"),
        ("first", "SUM(data!A3:data!A10)", "SUM(data!A3:A7)"),
        ("data", "'Q1 A5'!#REF!+[@A5]+A5#", "'Q1 A5'!#REF!+[@A5]+A3#"),
        ("first", '"data!A5:data!A6"&data!A5', '"data!A5:data!A6"&data!A3'),
        ("first", "SUM(first:last!A2)+data!#REF!", "SUM(first:last!A2)+data!#REF!"),
    ],
)
def test_references_follow_their_rows(home, old, new):
    assert DELETION.formula(old, home) == new


@pytest.mark.parametrize(
    ("name", "written"), [("Bo's Q1", "'Bo''s Q1'"), ("Données", "Données"), ("Q1", "'Q1'")]
)
def test_any_name_of_a_sheet(name, written):
    assert Deletion(name, [2], [name]).formula(f"{written}!A5", "other") == f"{written}!A4"


@pytest.mark.parametrize(
    "formula",
    [
        "data!A3+1",
        "SUM(data!A3:B4)",
        "SUM(first:last!A5)",
        'INDIRECT("data!A5")',
        'INDIRECT("data!A"&B1)',
    ],
)
def test_what_cannot_be_kept_right(formula):
    with pytest.raises(Unkeepable):
        DELETION.formula(formula, "first")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SUM(A2:INDEX(B:B,$C2),2:$3)", "SUM(B4:INDEX(C:C,$C4),4:$3)"),
        ("'Q1 A5'!#REF!+A1", "'Q1 A5'!#REF!+B3"),
        ("A1*Q1!A$1+'Q 1'!A1:B2", "B3*Q1!B$1+'Q 1'!B3:C4"),
        (
            'LOG10(A1)&"A1"&1E5&YTD2024&T[[#This Row],[Q5]]',
            'LOG10(B3)&"A1"&1E5&YTD2024&T[[#This Row],[Q5]]',
        ),
    ],
)
def test_a_formula_filled_two_down_and_one_right(old, new):
    assert filled(old, 2, 1) == new


@given(st.sets(st.integers(1, 12)), st.integers(1, 12), st.integers(0, 6))
def test_a_range_holds_just_its_rows_that_stay(gone, top, more):
    after = [row for row in range(1, 30) if row not in gone]
    kept = [new for new, row in enumerate(after, 1) if top <= row <= top + more]
    expected = f"A{kept[0]}:B{kept[-1]}" if kept else None
    assert Deletion("s", gone, ["s"]).area(f"A{top}:B{top + more}") == expected
