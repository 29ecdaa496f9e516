from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import labelsieve
from labelsieve import DROP, load_audit
from labelsieve.io.reading import read_table
from labelsieve.io.writing import write_results


def decide(answers):
    load_audit("audit").with_reviews(answers).save("audit")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_only_peoples_decisions_change_the_data(audit_of, command, pets, suffix):
    write_results(pets, f"data.{suffix}")
    audit_of(f"data.{suffix}", "--id", "tag")
    expected = read_table(f"data.{suffix}").frame
    assert "No label was corrected" in command("apply", "audit", "--out", f"new.{suffix}")
    pd.testing.assert_frame_equal(read_table(f"new.{suffix}").frame, expected)

    decide({0: "cat", 30: "cat", 31: DROP, 32: DROP, 100: "owl", 119: DROP})
    command("apply", "audit", "--out", f"new.{suffix}")
    expected.loc[[0, 100], "kind"] = ["cat", "owl"]
    expected = expected.drop(index=[31, 32, 119]).reset_index(drop=True)
    pd.testing.assert_frame_equal(read_table(f"new.{suffix}").frame, expected)
    assert Path("new.changes.csv").read_text().splitlines()[:3] == [
        "row,id,given,new,change,by",
        "0,pet-0,dog,cat,relabelled,review",
        "31,pet-31,dog,,dropped,review",
    ]


def test_the_audits_word_never_overrules_a_person(audit_of, command, pets):
    audit_of("pets.csv")
    decide({0: "dog", 1: "cat"})
    rows = load_audit("audit").rows[2:]
    line = rows["error_probability"][rows["flagged"]].median()
    changes = labelsieve.apply("audit", "new.csv", accept_above=line, drop_flagged=True).changes
    by = {grounds: set(group["row"]) for grounds, group in changes.groupby("by")}
    above = set(rows.index[rows["error_probability"] > line])
    flagged = set(rows.index[rows["flagged"]])
    assert by == {"review": {1}, "suggestion": above, "flag": flagged - above}
    new = pd.read_csv("new.csv", index_col="tag")["kind"]
    assert list(new[:2]) == ["dog", "cat"] and len(new) == 120 - len(by["flag"])
    assert all(new[f"pet-{row}"] == ["cat", "dog", "owl"][row % 3] for row in above)


@pytest.mark.parametrize("numbered", [False, True])
def test_a_changed_source_needs_ids(audit_of, command, pets, numbered):
    def write(frame):
        frame = frame.assign(tag=range(len(frame))) if numbered else frame
        frame.to_csv("pets.csv", index=False)

    write(pets)
    audit_of("pets.csv")
    decide({0: "cat", 1: "dog", 2: "owl"})
    changed = pets.drop(index=[2, 50])[::-1].assign(extra="new")
    write(changed)
    assert "no --id" in command("apply", "audit", "--out", "new.csv", status=2)

    write(pets)
    audit_of("pets.csv", "--id", "tag")
    write(changed)
    assert "left out" in command("apply", "audit", "--out", "new.csv")
    expected = pd.read_csv("pets.csv")
    expected.loc[[117, 116], "kind"] = ["cat", "dog"]
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), expected)
    listed = pd.read_csv("new.changes.csv")
    assert list(listed["id"]) == list(expected["tag"][listed["row"]])

    changed.loc[0, "kind"] = "owl"
    write(changed)
    assert "another label" in command("apply", "audit", "--out", "other.csv", status=2)
    assert not list(Path().glob("*other*"))


def test_refusals_and_failures_write_nothing(audit_of, command, pets, monkeypatch):
    audit_of("pets.csv")
    Path("new.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}

    def fill_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("labelsieve.results.applying.write_results", fill_disk)
    for words, message in [
        (["pets.csv"], "replace the input"),
        (["audit/issues.csv"], "replace the input"),
        (["audit"], "replace the input"),
        (["new.doc"], "cannot be written"),
        (["new.csv", "--accept-above", "90"], "from 0 to 1"),
        (["new.csv"], "No space"),
    ]:
        assert message in command("apply", "audit", "--out", *words, status=2)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_date_stays_a_date_in_a_workbook(command, pets):
    days = {"cat": date(2020, 1, 1), "dog": date(2020, 1, 2), "owl": date(2020, 1, 3)}
    write_results(pets[["x", "y", "z"]].assign(kind=pets["kind"].map(days)), "days.xlsx")
    labels = read_table("days.xlsx").frame["kind"]
    result = labelsieve.audit(None, labels, pred_probs=np.full((120, 3), 1 / 3))
    result.with_reviews({0: labels[1]}).save("audit")
    assert "Warning" not in command("apply", "audit", "--data", "days.xlsx", "--out", "new.xlsx")
    assert list(read_table("new.xlsx").frame["kind"]) == [labels[1], *labels[1:]]


def test_an_image_folder_becomes_a_new_tree(command):
    for i in range(12):
        Path("photos", "ab"[i // 6]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 20 * i).save(f"photos/{'ab'[i // 6]}/{i % 6}.png")
    Path("photos/LICENSE").write_text("terms")
    Path("probs.csv").write_text("a,b\n" + "0.6,0.4\n" * 12)
    command("audit", "photos", "--pred-probs", "probs.csv", "--out", "audit")
    decide({1: "b", 2: DROP})
    command("apply", "audit", "--out", "fixed")
    assert Path("fixed/b/1-2.png").read_bytes() == Path("photos/a/1.png").read_bytes()
    assert Path("fixed/b/1.png").read_bytes() == Path("photos/b/1.png").read_bytes()
    assert len(list(Path("fixed/a").iterdir())) == 4 and Path("fixed/LICENSE").exists()
    assert pd.read_csv("fixed.changes.csv")["new_id"][0] == "b/1-2.png"
    Path("fixed.changes.csv").unlink()  # as after a kill; the same tree is accepted as it stands
    command("apply", "audit", "--out", "fixed")
    assert len(pd.read_csv("fixed.changes.csv")) == 2
    assert "inside the input" in command("apply", "audit", "--out", "photos", status=2)
    Image.new("L", (8, 8), 7).save("fixed/a/0.png")
    assert "already exists" in command("apply", "audit", "--out", "fixed", status=2)

    Image.new("L", (8, 8), 7).save("photos/a/1.png")  # another image under a decided name
    assert "cannot be matched" in command("apply", "audit", "--out", "again", status=2)


def test_an_audit_from_python_is_applied_to_a_named_file(command, pets):
    pets["kind"] = pets["kind"].map({"cat": 10, "dog": 20, "owl": 30})
    pets.to_csv("pets.csv", index=False)
    result = labelsieve.audit(None, pets["kind"], pred_probs=np.full((120, 3), 1 / 3))
    result.with_reviews({0: 10}).save("audit")
    assert "--data" in command("apply", "audit", "--out", "new.csv", status=2)
    command("apply", "audit", "--data", "pets.csv", "--out", "new.csv")
    assert Path("new.csv").read_text() == Path("pets.csv").read_text().replace(",20,", ",10,", 1)
    pets[::-1].to_csv("pets.csv", index=False)
    words = ["apply", "audit", "--data", "pets.csv", "--out", "other.csv"]
    assert "same order" in command(*words, status=2)


@pytest.mark.parametrize("has_column", [False, True])
def test_labels_that_came_from_annotators_reach_the_copy(command, pets, has_column):
    votes = [(row, who, pets["kind"][row]) for row in range(120) for who in "ab"]
    pd.DataFrame(votes, columns=["row", "annotator", "label"]).to_csv("votes.csv", index=False)
    data = pets[[*"xyz"]].assign(label=pets["kind"].mask(pets.index < 2))
    (data if has_column else data[[*"xyz"]]).to_csv("data.csv", index=False)
    options = ["--annotations", "votes.csv", "--effort", "fast", *["--label", "label"] * has_column]
    command("audit", "data.csv", *options, "--out", "audit")
    decide({0: "cat", 1: "owl"})  # against the votes, and with them
    command("apply", "audit", "--out", "new.csv")
    assert list(pd.read_csv("new.csv")["label"]) == ["cat", *pets["kind"][1:]]
