import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import labelsieve
from labelsieve import InputError, RobustClassifier
from labelsieve.api.datasets import make_dataset
from labelsieve.tasks.multilabel.kind import ClassSets

NAMES = ["C#", "data science", "r&d"]
MARKS = np.random.default_rng(0).random((120, 3)) < 0.4
MARKS[0] = True, False, False
X = MARKS + np.random.default_rng(1).normal(0, 0.2, MARKS.shape).round(3)
LISTS = [[name for name, mark in zip(NAMES, row, strict=True) if mark] for row in MARKS]
FORMS = {
    "bars": "|".join,
    "commas": ", ".join,
    "semicolons": ";".join,
    "json": json.dumps,
    "python": str,
    "ticks": lambda names: json.dumps({name: name in names for name in NAMES}),
    "tuples": lambda names: str(tuple(names)),
    "brackets": lambda names: f"[{', '.join(names)}]",
    "postgres": lambda names: "{" + ",".join(names) + "}",
    "label studio": lambda names: json.dumps({"choices": names}),
}


def read(y, **options):
    labels = make_dataset(X, y, task="multilabel", **options).labels
    return labels.classes, labels.kind.marks(labels.given)


@pytest.mark.parametrize(
    "y",
    [
        LISTS,
        list(map(set, LISTS)),
        [("; " if row % 7 == 0 else ", ").join(names) for row, names in enumerate(LISTS)],
        [str(set(names)) for names in LISTS],
        pd.Series(map(np.array, LISTS)),
        [str(np.array(names)) for names in LISTS],
        pd.Series(["|".join(names) or None for names in LISTS]),
        [
            [name.upper() for name in names] if row % 9 == 5 else names
            for row, names in enumerate(LISTS)
        ],
        pd.DataFrame(MARKS, columns=NAMES),
        pd.DataFrame(np.where(MARKS, "x", ""), columns=NAMES),
        *([form(names) for names in LISTS] for form in FORMS.values()),
    ],
)
def test_every_way_to_write_the_classes_reads_the_same(y):
    classes, marks = read(y)
    assert classes == tuple(NAMES) and (marks == MARKS).all()


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.csr_matrix, pd.DataFrame])
def test_a_matrix_has_its_columns_for_classes(form):
    classes, marks = read(form(MARKS.astype(int)))
    assert classes == (0, 1, 2) and (marks == MARKS).all()


@pytest.mark.parametrize("separator", [",", " "])
def test_a_row_of_marks_may_be_text(separator):
    classes, marks = read([separator.join(map(str, row)) for row in MARKS * 1])
    assert classes == (0, 1, 2) and (marks == MARKS).all()


def test_a_gap_in_a_matrix_is_a_zero_and_a_row_of_gaps_has_no_label():
    y = MARKS * 1.0
    y[0, 1] = y[1] = np.nan
    labels = make_dataset(X, y, task="multilabel").labels
    assert labels.classes == (0, 1, 2) and labels.given[:2].tolist() == [[1, 0, 0], None]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["c# java", "c#", "f# c", "c java", "f#", "java"], ("c", "c#", "f#", "java")),
        ([1, "1|2", 2], ("1", "2")),
        (["#a #b", "#b", "#a"], ("#a", "#b")),
    ],
)
def test_a_separator_is_told_from_the_names(cells, classes):
    assert tuple(map(str, read(cells * (120 // len(cells)))[0])) == classes


def test_numbered_classes_are_not_taken_for_a_matrix():
    classes, marks = read([np.flatnonzero(row).tolist() for row in MARKS])
    assert classes == (0, 1, 2) and (marks == MARKS).all()


def test_an_empty_list_is_a_label_and_none_is_not():
    frame = pd.DataFrame(MARKS * 1.0, columns=NAMES)
    frame.loc[0], frame.loc[1] = np.nan, 0
    for y in ([None, [], *LISTS[2:]], frame):
        rows = labelsieve.audit(X, y, task="multilabel", effort="fast").rows
        assert rows["given"][:2].tolist() == [None, []] and rows["suggested"][0] == ["C#"]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (2 * MARKS - 1, "a matrix with -1"),
        ([[]] * 120, "No row has a class"),
        ([[["a"], "b"]] * 120, "lists within lists"),
        (pd.DataFrame({"a": 0, "b": np.arange(120) % 3}), "each hold 0 or 1, but they hold '2'"),
        ([[f"{row} {k}" for k in range(20)] for row in range(120)], "2,400 classes"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        read(y)


@given(st.data(), st.sampled_from(["list", "text", "matrix", "columns"]), st.integers(2, 4))
def test_a_label_survives_each_of_its_forms(data, shape, width):
    classes = tuple(range(width)) if shape == "matrix" else tuple("abcd"[:width])
    kind, label = (
        ClassSets(classes, shape, "; "),
        data.draw(st.frozensets(st.sampled_from(classes))),
    )
    assert kind.parse(kind.shaped(label)) == kind.parse(label) == label
    assert kind.from_page(kind.to_page(label)) == label


def test_answers_and_predictions_have_the_shape_of_the_labels():
    frame = pd.DataFrame(MARKS.astype(int), columns=NAMES)
    for y, answer in ((MARKS, [0, 1, 1]), (frame, [0, 1, 1]), (frame, NAMES[1:])):
        parts = labelsieve.audit(X, y, task="multilabel").with_reviews({0: answer}).parts[:3]
        assert parts["suggested"].tolist() == [False, True, True] and parts["flagged"].all()
    for y, first in ((frame, [1, 0, 0]), (LISTS, ["C#"]), (list(map("|".join, LISTS)), "C#")):
        model = RobustClassifier(task="multilabel", effort="fast").fit(X, y)
        assert model.predict(X).tolist()[0] == first and model.classes_.tolist() == NAMES
        assert ((model.predict_proba(X) > 0.5) == MARKS).mean() > 0.95


def corrected(command, labels, answer):
    """The first line of data in the copy. All the others must be as they were."""
    pd.DataFrame(X).add_prefix("x").join(labels).to_csv("a.csv", index=False)
    named = [word for name in labels for word in ("--label", name)]
    command("audit", "a.csv", *named, "--task", "multilabel", "--effort", "fast", "--out", "audit")
    labelsieve.load_audit("audit").with_reviews({0: answer}).save("audit")
    labelsieve.apply("audit", "b.csv")
    assert Path("b.csv").read_text().splitlines()[2:] == Path("a.csv").read_text().splitlines()[2:]
    return pd.read_csv("b.csv", dtype=str, keep_default_na=False).loc[0, list(labels)].tolist()


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("answer", [NAMES[1:], []])
def test_new_classes_are_written_like_the_old(command, form, answer):
    assert corrected(command, pd.DataFrame({"y": map(form, LISTS)}), answer) == [form(answer)]


@pytest.mark.parametrize(("no", "yes"), [("0", "1"), ("FALSE", "TRUE"), ("", "x")])
def test_a_column_for_each_class_keeps_its_words(command, no, yes):
    labels = pd.DataFrame(np.where(MARKS, yes, no), columns=NAMES)
    assert corrected(command, labels, ["r&d"]) == [no, no, yes]
    assert pd.read_csv("b.changes.csv").loc[0, ["given", "new"]].tolist() == ['["C#"]', '["r&d"]']


def test_the_classes_that_stay_keep_their_order(command):
    labels = pd.DataFrame({"y": ["r&d|C#", *map("|".join, LISTS[1:])]})
    assert corrected(command, labels, NAMES) == ["r&d|C#|data science"]


def test_a_row_of_totals_under_the_columns_is_no_label():
    frame = pd.DataFrame(MARKS * 1, columns=NAMES)
    frame.loc[119] = frame[:119].sum()
    assert make_dataset(X, frame, task="multilabel").labels.given[119] is None


def test_a_row_of_the_wrong_length_is_no_list_of_classes():
    with pytest.raises(InputError, match="not a row of 3 zeros and ones"):
        ClassSets((0, 1, 2), "matrix").parse([0, 1])


def test_columns_that_spell_out_the_list_are_left_out():
    inputs = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(MARKS * 1).add_prefix("is_"))
    uses = make_dataset(inputs, LISTS, task="multilabel").column_uses
    assert [name for name in uses if "restates" in uses[name]] == ["is_0", "is_1", "is_2"]
