"""labelsieve check, on batches as they really arrive."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import labelsieve
from labelsieve.cli import main
from tests.io.tools.exports import FORMS, annotation, choice, write_studio

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def rows(count, seed, start="2024-01-01"):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=count)
    frame = pd.DataFrame(3 * np.eye(3)[truth] + rng.normal(0, 0.5, (count, 3)), columns=[*"xyz"])
    return frame.round(3).assign(
        tag=[f"pet-{seed}-{i}" for i in range(count)],
        shop=rng.choice(["north", "south"], count),
        day=np.datetime64(start) + rng.integers(300, size=count),
        secret=[f"note {seed} {i}" for i in range(count)],
        kind=(truth + 1).astype(str),
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    home = tmp_path_factory.mktemp("check")
    frame = rows(400, 0)
    frame.loc[:5, "kind"] = "?"
    frame.to_csv(home / "train.csv", index=False)
    reading = "--label kind --id tag --ignore secret --keep day --missing ? --effort fast"
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(home / "train.csv"), *reading.split(), "--out", str(home / "model")])
    return home / "model"


@pytest.fixture
def check(run, model):
    def checked(frame, *options, status=0, name="new.csv"):
        frame.to_parquet(name) if name.endswith("parquet") else frame.to_csv(name, index=False)
        done = run("check", model, name, "--out", "audit", "--json", *options, status=status)
        return json.loads(done.out)

    return checked


def test_the_options_of_training_hold_and_later_dates_are_no_drift(check):
    frame = rows(200, 1, start="2026-01-01")
    frame.loc[:9, "kind"] = "?"
    found = check(frame, "--fail-on-drift", "--fail-above", 0.05)
    assert (found["drift"], found["labelled"], found["flagged"]) == (False, 190, 0)
    assert not found["new_classes"] and not found["outliers"]
    assert pd.read_csv("audit/issues.csv")["id"].str.startswith("pet-1-").all()
    assert b"note 1" not in Path("audit/report.html").read_bytes()


def test_more_wrong_labels_fail_the_gate_and_are_drift_in_the_labels(check):
    frame = rows(200, 2)
    frame.loc[:39, "kind"] = frame["kind"].map({"1": "2", "2": "3", "3": "1"})
    found = check(frame, "--fail-above", 0.1, "--fail-on-drift", status=3)
    assert found["flagged"] == 40 and found["label_drift"] and not found["input_drift"]


def test_a_new_class_is_named_and_its_rows_are_listed(check):
    frame = rows(200, 3)
    frame.loc[:19, [*"xyz"]] += 3
    frame.loc[:19, "kind"] = "<i>4</i>"
    found = check(frame, "--fail-on-drift", status=5)
    assert found["new_classes"] == ["<i>4</i>"] and found["input_drift"] and found["label_drift"]
    assert set(range(20)) <= set(found["outliers"]) and len(found["outliers"]) < 30
    assert not found["flagged"] and "<i>4" not in Path("audit/report.html").read_text()


@pytest.mark.parametrize(
    ("change", "what"),
    [({"x": np.nan}, "'x' is empty"), ({"shop": "west"}, "'shop' is rare or new")],
)
def test_a_column_that_changed_is_named(check, change, what):
    found = check(rows(60, 4).assign(**change).drop(columns="kind"), "--fail-above", 0.1, status=4)
    assert f"where {what}" in [one["what"] for one in found["drift_findings"]]


@pytest.mark.parametrize(
    ("change", "count"), [({"kind": "9"}, 60), ({"kind": "9"}, 90), ({"x": 300}, 90)]
)
def test_labels_that_cannot_be_judged_pass_no_gate_and_are_not_flagged(check, change, count):
    frame = rows(90, 15)
    frame.loc[: count - 1, [*change]] = [*change.values()]
    found = check(frame, "--fail-above", 0.5, status=4)
    assert (found["unjudged"], found["flagged"]) == (count, 0)
    assert found["noise_rate_interval"][1] >= count / 90
    assert "barely predict" not in str(found["warnings"])


def test_a_batch_of_one_class_has_drifted_and_is_not_wrong(check):
    found = check(rows(200, 5).query("kind == '2'"))
    assert found["label_drift"] and not found["flagged"] and len(found["classes"]) == 3


def test_classes_take_the_type_of_the_batch(check, run):
    frame = rows(30, 6).sort_values("kind")
    frame = frame[: (frame["kind"] != "3").sum() + 1]
    frame = frame.assign(kind=frame["kind"].astype(int).replace(3, 1))
    assert check(frame, name="new.parquet")["flagged"] == 1
    run("apply", "audit", "--accept-above", 0.5, "--out", "fixed.parquet")
    assert sorted(set(pd.read_parquet("fixed.parquet")["kind"])) == [1, 2, 3]


def test_another_label_column_is_used_only_when_named(check):
    frame = rows(30, 7).rename(columns={"kind": "guess"})
    assert "If 'guess' holds them" in check(frame)["warnings"][0]
    assert check(frame, "--label", "guess")["labelled"] == 30


@pytest.mark.parametrize("form", FORMS)
def test_an_exports_annotations_are_checked_and_not_the_labels_that_it_imported(run, model, form):
    frame = rows(60, 11).astype({"day": str})
    said = frame["kind"].where(frame.index >= 6, frame["kind"].map({"1": "2", "2": "3", "3": "1"}))
    answers = ([annotation(choice(name, control="pet"))] for name in said)
    write_studio(form, zip(frame.to_dict("records"), answers, strict=True))
    found = json.loads(run("check", model, form, "--out", "audit", "--json").out)
    if form.endswith("csv"):  # which does not tell annotations from data
        assert "'kind' was taken" in found["warnings"][0]
        words = "--label", "pet", "--out", "audit", "--json"
        found = json.loads(run("check", model, form, *words).out)
    assert (found["columns"]["pet"], found["flagged"], found["input_drift"]) == ("label", 6, False)
    assert len(labelsieve.apply("audit", f"fixed-{form}", accept_above=0.5).changes) == 6


def test_a_batch_has_the_splits_of_training_and_only_people_change_its_test_rows(run):
    rows(200, 12).assign(is_test=np.arange(200) < 50).to_csv("old.csv", index=False)
    reading = "--label kind --ignore secret --split is_test --effort fast"
    run("train", "old.csv", *reading.split(), "--out", "model")
    frame = rows(100, 13).assign(is_test=np.arange(100) % 2 == 1)
    frame.loc[:9, "kind"] = frame["kind"].map({"1": "2", "2": "3", "3": "1"})
    frame.to_csv("new.csv", index=False)
    splits = json.loads(run("check", "model", "new.csv", "--out", "audit", "--json").out)["splits"]
    assert splits["test"]["flagged"] == splits["train"]["flagged"] == 5
    changes = labelsieve.apply("audit", "fixed.csv", drop_flagged=True).changes
    assert changes["row"].tolist() == [0, 2, 4, 6, 8]
    assert labelsieve.check("model", frame).splits == splits


@pytest.mark.parametrize("in_python", [False, True])
def test_training_on_a_checked_batch_learns_from_no_column_that_the_model_left_out(
    check, run, model, in_python
):
    check(frame := rows(120, 14).assign(secret=["ab", "cd", "ef"] * 40))
    if in_python:
        labelsieve.check(model, frame).save("audit")
    run("train", "new.csv", "--label", "kind", "--audit", "audit", "--out", "next")
    assert {one.name for one in labelsieve.load("next").schema_.readings} <= {*"xyz", "shop", "day"}


def test_a_row_of_totals_is_no_data(check):
    frame = rows(40, 8)
    found = check(pd.concat([frame, frame[[*"xyz"]].sum().to_frame().T.assign(tag="Total")]))
    assert found["labelled"] == 40 and not found["outliers"]


def test_what_cannot_be_checked_is_refused(check, run, model):
    rows(20, 9).drop(columns="x").to_csv("new.csv", index=False)
    assert "missing: 'x'" in run("check", model, "new.csv", "--out", "audit", status=2).err
    run("check", model, "new.csv", "--out", model, status=2)
    assert not Path("audit").exists()
    with pytest.raises(labelsieve.InputError, match="fitted"):
        labelsieve.check(labelsieve.RobustClassifier(), rows(20, 9))


def test_the_model_holds_no_ids_and_only_means_of_several_rows(model):
    assert not any(word in (model / "config.json").read_text() for word in ("pet-0", "note 0"))
    assert len(labelsieve.load(model).trained_.reference.cells.means) <= 400 / 5


def test_a_table_is_checked_without_the_slow_imports(model, tmp_path):
    rows(50, 10).to_csv(tmp_path / "new.csv", index=False)
    words = ["check", model, tmp_path / "new.csv", "--out", tmp_path / "audit", "--quiet"]
    code = "import sys; from labelsieve.cli.app import run; print(run(sys.argv[1:]), *sys.modules)"
    status, *loaded = subprocess.check_output([sys.executable, "-c", code, *words]).split()
    assert status == b"0" and not {b"torch", b"sklearn", b"scipy.stats"} & {*loaded}


def test_a_network_on_pixels_checks_a_folder_of_images(run):
    rng = np.random.default_rng(0)
    for name, count, channels in (("old", 60, (0, 1)), ("new", 20, (2, 1))):
        for i in range(count):
            pixels = rng.integers(60, size=(8, 8, 3), dtype=np.uint8)
            pixels[..., channels[i % 2]] += 180
            (folder := Path(name, "ab"[i % 2])).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / f"{i}.png")
    run("train", "old", "--method", "ce", "--network", "cnn", "--epochs", 1, "--out", "model")
    run("check", "model", "new", "--out", "audit", "--fail-on-drift", status=5)
    audit = labelsieve.load_audit("audit")
    assert set(audit.outliers) >= set(range(10))
    audit.with_reviews({0: "b"}).save("audit")
    assert labelsieve.apply("audit", "fixed").changes["new_id"].tolist() == ["b/0.png"]
