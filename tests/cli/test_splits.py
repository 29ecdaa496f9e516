import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import labelsieve
from labelsieve.io.reading import read_table

OPTIONS = ["--label", "the kind", "--id", "tag", "--effort", "fast"]
IS_TEST = np.arange(240) % 4 == 0


def summary():
    return json.loads(Path("audit/summary.json").read_text())


def save(pets, form):
    parts = {"train": pets[~IS_TEST], "test": pets[IS_TEST]}
    if form == "files":
        for name, part in parts.items():
            part.to_csv(f"pets_{name}.csv", index=False)
        return ["pets_train.csv", "pets_test.csv"]
    if form == "shards":
        Path("set/data").mkdir(parents=True)
        for name, part in parts.items():
            part.to_parquet(f"set/data/{name}-00000-of-00001.parquet", index=False)
        return ["set"]
    if form == "saved":
        datasets = pytest.importorskip("datasets")
        saved = {k: datasets.Dataset.from_dict(v.to_dict("list")) for k, v in parts.items()}
        datasets.DatasetDict(saved).save_to_disk("set")
        return ["set"]
    cells = np.where(IS_TEST, "test", "train") if form == "column" else IS_TEST
    pets.assign(is_test=cells).to_csv("pets.csv", index=False)
    return ["pets.csv"] + ["--split", "is_test"] * (form == "marks")


@pytest.mark.parametrize("form", ["files", "shards", "saved", "column", "marks"])
def test_only_people_change_test_rows(run, pets, form):
    printed = run("audit", *save(pets, form), *OPTIONS, "--out", "audit").out
    assert (
        "Split test: 60 rows" in printed and 'id="splits"' in Path("audit/report.html").read_text()
    )
    assert summary()["splits"]["test"]["flagged"] >= 2
    assert summary()["columns"].get("is_test", "split") == "split"
    result = labelsieve.load_audit("audit")
    result.with_reviews({list(result.ids).index("pet-4"): "dog"}).save("audit")
    for place, words in enumerate((["--drop-flagged"], ["--accept-above", "0.2"])):
        assert "Suspect test rows" in run("apply", "audit", "--out", f"{place}.csv", *words).err
        changed = set(pd.read_csv(f"{place}.changes.csv")["id"])
        assert changed & set(pets["tag"][IS_TEST]) == {"pet-4"} and len(changed) > 4
    copy = pd.read_csv("0.csv")
    assert copy.iloc[:, -1].isin(["test", True]).sum() == 60


def test_apply_sees_splits_that_the_audit_was_not_shown(run, pets):
    save(pets, "column")
    labelsieve.audit(pets[list("xyz")], pets["the kind"], effort="fast").save("audit")
    done = labelsieve.apply("audit", "out.csv", drop_flagged=True, data="pets.csv")
    assert len(done.changes) and not IS_TEST[done.changes["row"]].any()


def test_splits_can_be_turned_off(run, pets):
    run("audit", *save(pets, "files"), *OPTIONS, "--split", "none", "--out", "audit")
    assert summary()["splits"] == {}
    assert "pet-4" in set(labelsieve.apply("audit", "out.csv", drop_flagged=True).changes["id"])


def test_no_test_label_shapes_a_model_that_builds_on_an_audit(run, pets):
    predicted = []
    for name in ("own", "other"):
        run("audit", *save(pets, "column"), *OPTIONS, "--out", name)
        labelsieve.load_audit(name).with_reviews({1: "dog", 2: labelsieve.DROP, 8: "cat"}).save(
            name
        )
        done = json.loads(run("train", "pets.csv", "--audit", name, "--out", "m", "--json").out)
        assert (done["rows"], done["test_rows"]) == (179, 60)
        predicted.append(labelsieve.load("m").predict_proba(pets))
        pets.loc[IS_TEST, "the kind"] = ["yak", "cat"] * 30
    assert np.array_equal(*predicted)


def test_own_probabilities_may_cover_the_test_rows(run, pets):
    odds = np.exp(3 * pets[list("xyz")].set_axis(["cat", "dog", "owl"], axis=1))
    odds.div(odds.sum(axis=1), axis=0).to_csv("p.csv", index=False)
    words = [*save(pets, "column"), *OPTIONS, "--pred-probs", "p.csv", "--out", "m"]
    assert "Trained on 180 rows" in run("train", *words).out


def test_folders_of_splits_hold_folders_of_classes(run):
    rng = np.random.default_rng(0)
    for row in range(40):
        name = "owl" if row < 6 else ["cat", "dog"][row % 2]
        path = Path("im", "train" if row < 30 else "Val", name, f"{row}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(8, 8), dtype=np.uint8)).save(path)
    Image.open("im/train/cat/6.png").resize((16, 16), 0).save("im/Val/dog/copy.png")
    run("audit", "im", "--image-encoder", "pixels", "--effort", "fast", "--out", "audit")
    result = labelsieve.load_audit("audit")
    assert result.splits["Val"]["missing_classes"] == ["owl"]
    assert re.search("copy.png</bdi> and row .*cat/6.png", Path("audit/report.html").read_text())
    result.with_reviews({list(result.ids).index("Val/dog/copy.png"): "cat"}).save("audit")
    run("apply", "audit", "--out", "fixed")
    assert Path("fixed/Val/cat/copy.png").exists() and len(read_table("fixed").frame) == 41
