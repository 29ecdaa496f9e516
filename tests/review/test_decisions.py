import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import labelsieve
from labelsieve import DROP, load_audit
from labelsieve.data.fingerprints import fingerprint
from labelsieve.results.decisions import Decisions
from labelsieve.results.row_keys import NO_ROW, RowKeys, match_rows

ANSWERS = {0: "cat", 1: "dog", 50: DROP, 60: "cat"}
BY_TAG = {f"pet-{row}": answer for row, answer in ANSWERS.items()}


def decide(answers):
    Decisions("audit", load_audit("audit")).record(answers)


def by_tag(frame):
    return {frame["tag"].iloc[row]: answer for row, answer in load_audit("audit").reviews.items()}


@pytest.mark.parametrize("options", [[], ["--id", "tag"]])
def test_decisions_follow_their_rows_into_a_new_audit(audit_of, pets, options):
    audit_of("pets.csv", *options)
    decide(ANSWERS)
    assert "kept: 4" in audit_of("pets.csv", *options, "--ignore", "note")
    assert json.loads(Path("audit/summary.json").read_text())["reviewed"] == 4

    changed = pets.drop(index=[1, 7]).sample(frac=1, random_state=0)
    changed.loc[0, "kind"], changed.loc[60, "kind"] = "cat", "owl"  # as decided; otherwise
    changed.to_csv("pets.csv", index=False)
    assert "set aside: 2" in audit_of("pets.csv", *options)
    assert by_tag(changed) == {"pet-0": "cat", "pet-50": DROP}

    pets.to_csv("pets.csv", index=False)
    assert "set aside" not in audit_of("pets.csv", *options)
    assert by_tag(pets) == BY_TAG


def test_an_id_carries_decisions_over_edited_rows(audit_of, pets):
    audit_of("pets.csv", "--id", "tag")
    decide(ANSWERS)
    changed = pets.assign(extra=np.arange(120) % 7)[::-1]
    changed.to_csv("pets.csv", index=False)
    audit_of("pets.csv", "--id", "tag")
    assert by_tag(changed) == BY_TAG


def test_decisions_on_one_label_column_say_nothing_of_another(audit_of, pets):
    pets = pets.assign(other=np.random.default_rng(0).permutation(pets["kind"]))
    pets.to_csv("pets.csv", index=False)
    audit_of("pets.csv", "--id", "tag")
    decide({row: pets["kind"][row] for row in range(30)})
    assert "set aside: 30" in audit_of("pets.csv", "--id", "tag", label="other")


def test_saving_from_python_merges_with_what_was_decided_meanwhile(command, pets):
    def fresh():
        chances = np.exp(2 * pets[list("xyz")].to_numpy())
        chances /= chances.sum(axis=1, keepdims=True)
        return labelsieve.audit(pets[list("xyz")], pets["kind"], pred_probs=chances)

    fresh().with_reviews(ANSWERS).save("audit")
    loaded = load_audit("audit")
    decide({0: "owl", 2: "owl"})
    loaded.with_reviews({1: None, 3: "cat"}).save("audit")
    fresh().save("audit")
    expected = {0: "owl", 2: "owl", 3: "cat", 50: DROP, 60: "cat"}
    assert load_audit("audit").reviews == expected
    load_audit("audit").save("copy")
    fresh().save("copy")
    assert load_audit("copy").reviews == expected


def test_train_learns_from_the_stored_decisions(audit_of, command, pets):
    audit_of("pets.csv")
    decide({row: ["dog", "owl", "cat"][row % 3] for row in range(118)} | {118: DROP})
    options = ["--label", "kind", "--ignore", "tag", "--ignore", "note", "--effort", "fast"]
    printed = command("train", "pets.csv", *options, "--audit", "audit", "--out", "model")
    assert "Trained on 119 rows" in printed
    corners = pd.DataFrame(2.5 * np.eye(3), columns=list("xyz"))
    assert list(labelsieve.load("model").predict(corners)) == ["dog", "owl", "cat"]


def test_reviews_outlive_a_lost_log_and_a_new_audit(audit_of, pets):
    audit_of("pets.csv")
    load_audit("audit").with_reviews(ANSWERS).save("audit")
    Path("audit/reviews.sqlite").unlink()
    pets[::-1].to_csv("pets.csv", index=False)
    audit_of("pets.csv")
    assert by_tag(pets[::-1]) == BY_TAG


@pytest.mark.parametrize("fault", ["newer", "damaged", "cut short"])
def test_a_log_that_cannot_be_read_is_left_alone(audit_of, command, pets, fault):
    audit_of("pets.csv")
    decide(ANSWERS)
    log = Path("audit/reviews.sqlite")
    if fault == "newer":
        with closing(sqlite3.connect(log)) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        log.write_bytes(b"x" * 5000 if fault == "damaged" else log.read_bytes()[:9000])
    before = {path: path.read_bytes() for path in Path("audit").iterdir()}
    for words in (
        ["review", "audit", "--no-browser"],
        ["apply", "audit", "--out", "o.csv"],
        ["audit", "pets.csv", "--label", "kind", "--out", "audit"],
    ):
        assert ("newer" if fault == "newer" else "damaged") in command(*words, status=2)
    assert {path: path.read_bytes() for path in Path("audit").iterdir()} == before


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    st.lists(st.integers(0, 11), min_size=1, unique=True),
    st.sampled_from(["none", "count", "name"]),
    st.sets(st.integers(0, 11), max_size=3),
)
def test_a_row_is_never_taken_for_another(rows, id_kind, edited):
    """Rows 0 to 9 are reordered, deleted, edited or joined by 10 and 11; counts start afresh."""

    def keys(rows, edited=()):
        contents = fingerprint(f"{row} {row in edited}" for row in rows)
        ids = fingerprint(rows if id_kind == "name" else range(len(rows)))
        return RowKeys(contents, fingerprint(row % 3 for row in rows), ids, id_kind, "kind")

    # Edited rows need ids that something vouches for, such as labels that vary and still agree.
    vouched = id_kind == "name" and len({row % 3 for row in rows if row < 10}) > 1
    for old, new in enumerate(match_rows(keys(range(10)), keys(rows, edited))):
        if old in rows and (old not in edited or vouched):
            assert new == rows.index(old)
        else:
            assert new == NO_ROW or rows[new] == old


def test_other_data_under_the_same_ids_is_not_matched():
    def keys(name, rare):
        contents = fingerprint(f"{name} {row}" for row in range(100))
        labels = fingerprint(row in rare for row in range(100))
        return RowKeys(contents, labels, fingerprint(range(100)), "name", "kind")

    assert (match_rows(keys("old", {1, 2}), keys("new", {7, 8})) == NO_ROW).all()
