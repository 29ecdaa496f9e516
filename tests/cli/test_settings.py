import json
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import labelsieve
from labelsieve.api.estimators import RobustClassifier
from labelsieve.cli.settings import Modelling, Reading

TRAIN = ["train", "pets.csv", "--audit", "audit", "--out", "model"]


@pytest.fixture
def ward(pets, tmp_path):
    frame = pets.assign(diagnosis=["private-a", "private-b"] * 120, home=pets.index // 4, sure="")
    frame.loc[[20, 21], ["the kind", "sure"]] = [["?", ""], ["cat", "yes"]]
    frame.to_csv(tmp_path / "pets.csv", index=False)
    return frame


@pytest.fixture
def fitted(monkeypatch):
    """The classifier and the dataset of each `train`."""
    calls, fit = [], RobustClassifier.fit_dataset

    def recording(self, dataset, **others):
        calls.append((self, dataset))
        return fit(self, dataset, **others)

    monkeypatch.setattr(RobustClassifier, "fit_dataset", recording)
    return calls


def sheet_lengths(path):
    return [len(rows) for rows in pd.read_excel(path, None, engine="openpyxl").values()]


def stores(text):
    return any(text in file.read_bytes() for file in Path("model").iterdir())


def test_train_takes_over_every_setting_of_the_audit(run, ward, fitted):
    words = "--id tag --ignore diagnosis --keep home --group home --trusted sure --missing ? "
    words += "--exact-labels --text-encoder none --image-encoder pixels --seed 5 --effort fast"
    run("audit", "pets.csv", "--label", "the kind", *words.split(), "--out", "audit")
    audit = labelsieve.load_audit("audit")
    assert set(audit.source["options"]) == {f.name for f in fields(Reading) + fields(Modelling)}

    run(*TRAIN)
    model, dataset = fitted[-1]
    assert dataset.column_uses == audit.columns and not stores(b"private-a")
    assert (dataset.groups == audit.groups).all() and dataset.trusted.sum() == 1
    assert (model.random_state, model.effort) == (5, "fast")
    assert (model.text_encoder, model.image_encoder) == ("none", "pixels")

    run(*TRAIN, "--ignore", "x", "--seed", 0)
    model, dataset = fitted[-1]
    assert model.random_state == 0 and set(dataset.inputs.schema) == {"y", "z", "home"}
    run(*TRAIN, "--keep", "diagnosis", "--method", "ce", "--epochs", 1)  # which takes no effort
    assert "diagnosis" in fitted[-1][1].inputs.schema
    assert "--missing ?" in run(*TRAIN, "--missing", "cat", status=2).err


def test_an_audit_from_python_passes_on_its_columns_groups_and_trusted_rows(run, ward, fitted):
    inputs = ward[["x", "y", "z", "home"]]
    told = {"ignore": "home", "groups": ward["home"], "trusted": ward.index == 21}
    labelsieve.audit(inputs, ward["the kind"], effort="fast", **told).save("audit")
    run(*TRAIN, "--label", "the kind", "--effort", "fast")
    dataset = fitted[-1][1]
    assert set(dataset.inputs.schema) == {"x", "y", "z"} and not stores(b"private-a")
    assert len(set(dataset.groups)) == 60 and dataset.trusted.nonzero()[0].tolist() == [21]


def test_the_audited_sheet_is_the_one_trained_on_and_corrected(run, pets):
    with pd.ExcelWriter("pets.xlsx") as book:
        for name, rows in (("old", 240), ("now", 120), ("small", 90)):
            pets[:rows].to_excel(book, sheet_name=name, index=False)
        book.book.active, book.sheets["old"].sheet_state = 1, "hidden"
    audit = ["audit", "pets.xlsx", "--label", "the kind", "--effort", "fast", "--json"]
    assert json.loads(run(*audit, "--out", "a").out)["rows"] == 120
    assert "'old', 'now', 'small'" in run(*audit, "--sheet", "x", "--out", "b", status=2).err
    assert json.loads(run(*audit, "--sheet", "Small", "--out", "b").out)["rows"] == 90
    printed = run("train", "pets.xlsx", "--audit", "b", "--out", "m").out
    assert "90 rows" in printed and "--sheet small" in printed
    labelsieve.load_audit("b").with_reviews({0: labelsieve.DROP}).save("b")
    run("apply", "b", "--out", "new.xlsx")
    assert sheet_lengths("new.xlsx") == [240, 120, 89]

    # Audits of format 1 name no sheet, and read the largest even if it was hidden.
    run(*audit, "--sheet", "old", "--out", "c")
    old = labelsieve.load_audit("c")
    del old.source["options"]["sheet"]
    old.with_reviews({200: labelsieve.DROP}).save("c")
    run("apply", "c", "--out", "new.xlsx")
    assert sheet_lengths("new.xlsx") == [239, 120, 90]


def test_several_files_go_from_audit_to_predictions_as_one_set(run, pets):
    pets[:100].to_csv("a.csv.gz", index=False)
    pets[100:][pets.columns[::-1]].to_csv("b.csv", index=False, sep=";")
    files = ["a.csv.gz", "b.csv"]
    run("audit", *files, "--label", "the kind", "--effort", "fast", "--out", "audit")
    labelsieve.load_audit("audit").with_reviews({0: "cat", 100: labelsieve.DROP}).save("audit")
    run("apply", "audit", "--out", "fixed")
    assert sorted(path.name for path in Path("fixed").iterdir()) == files
    assert pd.read_csv("fixed/a.csv.gz")["the kind"][0] == "cat"
    assert pd.read_csv("fixed/b.csv", sep=";")["tag"].tolist() == pets["tag"][101:].tolist()
    assert "already exists" in run("apply", "audit", "--out", "fixed", status=2).err
    assert "replace the input" in run("apply", "audit", "--out", "b.csv", status=2).err
    run("apply", "audit", "--out", "all.csv.zst")
    assert len(pd.read_csv("all.changes.csv")) == 2

    assert "239 rows" in run("train", *files, "--audit", "audit", "--out", "m").out
    assert (
        "other data" in run("train", *files[::-1], "--audit", "audit", "--out", "m", status=2).err
    )
    run("predict", "m", *files, "--out", "p.json")
    assert len(pd.read_json("p.json")) == 240


def test_a_tilde_is_the_home_folder(run, pets, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    Path("pets.csv").rename(home / "pets.csv")
    run("audit", "~/pets.csv", "--label", "the kind", "--effort", "fast", "--out=~/audit")
    labelsieve.load_audit("~/audit").with_reviews({0: "cat"}).save("~/copy")
    assert len(labelsieve.apply("~/copy", "~/new.csv", data="~/pets.csv").changes) == 1
    run("train", "~/pets.csv", "--audit", "~/audit", "--out", "~/model")
    labelsieve.load("~/model").save("~/again")
    run("predict", "~/again", "~/pets.csv", "--out", "~no-such-user.csv")
    assert sorted(path.name for path in Path().iterdir()) == ["home", "~no-such-user.csv"]
    assert (home / "copy/reviews.sqlite").exists() and (home / "new.changes.csv").exists()
