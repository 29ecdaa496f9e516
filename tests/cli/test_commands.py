import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from labelsieve._utils.paths import checksum
from labelsieve.api.result import load_audit

DATA = ["pets.csv", "--label", "the kind"]


def next_command(printed):
    return shlex.split(printed.out.splitlines()[-1])[1:]


def test_following_the_suggested_commands_from_audit_to_predictions(run, pets):
    audited = run("audit", *DATA, "--id", "tag", "--ignore", "z", "--seed", 3, "--out", "my audit")
    issues = pd.read_csv("my audit/issues.csv")
    assert len(issues) == 240 and (issues["row"].head(12) < 9).sum() >= 7
    assert issues["id"].tolist() == pets["tag"][issues["row"]].tolist()
    source = load_audit("my audit").source
    assert source["path"] == str(Path("pets.csv").resolve())
    assert source["sha256"] == checksum("pets.csv")

    train = next_command(audited)
    assert train[:4] == ["train", "pets.csv", "--audit", "my audit"]
    run(*next_command(run(*train)))
    predictions = pd.read_csv("predictions.csv")
    assert " ".join(predictions) == "row id predicted confidence p_cat p_dog p_owl"
    assert predictions["id"].tolist() == pets["tag"].tolist()
    assert (predictions["predicted"] == pets["the kind"])[9:].mean() > 0.85

    pets.drop(columns="x").to_csv("pets.csv", index=False)
    assert "has changed" in run(*train, status=2).err
    assert "'x'" in run("predict", train[-1], "pets.csv", "--out", "p.csv", status=2).err


def test_audit_with_the_users_own_probabilities(run, pets):
    scores = np.exp(2 * pets[["z", "x", "y"]].set_axis(["owl", "cat", "dog"], axis=1))
    scores.div(scores.sum(axis=1), axis=0).round(2).to_csv("probs.csv", index=False)
    pets[["tag", "the kind"]].to_csv("labels.csv", index=False)
    for data in ("pets.csv", "labels.csv"):
        run("audit", data, "--label", "the kind", "--pred-probs", "probs.csv", "--out", "audit")
        assert (pd.read_csv("audit/issues.csv")["row"].head(12) < 9).sum() >= 7


def test_an_image_folder(run):
    rng = np.random.default_rng(0)
    for i in range(60):
        pixels = rng.integers(0, 60, (12, 12), dtype=np.uint8)
        (pixels if i % 2 else pixels.T)[:4] += 190
        folder = Path("photos", ["left", "top"][i % 2 if i else 1])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{i:02}.png")
    assert "inside the input" in run("audit", "photos", "--out", "photos/audit", status=2).err
    audited = run("audit", "photos", "--image-encoder", "pixels", "--out", "audit")
    assert pd.read_csv("audit/issues.csv")["id"][0] == "top/00.png"
    assert "data:image/png" in Path("audit/report.html").read_text(encoding="utf-8")
    run(*next_command(audited))
    run("predict", "audit-model", "photos/left", "--out", "p.csv")
    assert set(pd.read_csv("p.csv")["predicted"]) == {"left"}


def test_corrupt_changes_only_label_cells(run):
    lines = [f"00{i},=A{i},1.50,{['-1', '1', ''][i % 3]}" for i in range(90)]
    Path("in.csv").write_text("\n".join(["code,note,price,y", *lines]) + "\n")
    printed = run("corrupt", "in.csv", "--label", "y", "--noise", "pair:0.4", "--out", "out.csv")
    before, after = (
        pd.read_csv(name, dtype=str, keep_default_na=False) for name in ("in.csv", "out.csv")
    )
    pd.testing.assert_frame_equal(before.drop(columns="y"), after.drop(columns="y"))
    assert set(after["y"]) == {"-1", "1", ""}
    assert ((before["y"] == "") == (after["y"] == "")).all()
    changed = (before["y"] != after["y"]).sum()
    assert changed > 0 and f"{changed} of 60 labels ({changed / 60:.1%})" in printed.out


def test_corrupt_copies_an_image_folder(run):
    for i in range(12):
        Path("photos", "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 20 * i).save(f"photos/{'ab'[i % 2]}/{i}.png")
    command = ["corrupt", "photos", "--noise", "pair:1", "--out", "noisy"]
    run(*command)
    assert sorted(int(path.stem) for path in Path("noisy/a").iterdir()) == [1, 3, 5, 7, 9, 11]
    assert "already exists" in run(*command, status=2).err


def test_demo(run):
    printed = run("demo")
    found, wrong = map(int, re.search(r"labels found +(\d+) of (\d+)", printed.out).groups())
    assert found > 0.8 * wrong
    assert float(re.search(r"robust training +([\d.]+)%", printed.out)[1]) > 90
    assert json.loads(Path("labelsieve-demo/summary.json").read_text())["flagged"] >= found
    assert "data:image/png" in Path("labelsieve-demo/report.html").read_text(encoding="utf-8")


def test_near_copies_are_counted(run):
    X = np.random.default_rng(0).normal(size=(90, 6)) + 5 * np.eye(3, 6)[np.arange(90) % 3]
    table = pd.DataFrame(np.vstack([X, X[:9].round(2)])).add_prefix("x")
    table.assign(y=np.arange(99) % 3).to_csv("near.csv", index=False)
    audited = run("audit", "near.csv", "--label", "y", "--effort", "fast", "--out", "a")
    assert "18 rows have a near copy" in audited.out


def test_predict_counts_one_row_in_the_singular(run, pets):
    run("train", *DATA, "--ignore", "tag", "--effort", "fast", "--out", "model")
    pets[:1].to_csv("one.csv", index=False)
    assert "for 1 row to" in run("predict", "model", "one.csv", "--out", "p.csv").out
    assert "for 240 rows to" in run("predict", "model", "pets.csv", "--out", "p.csv").out
