"""Awkward data, from the file to the outputs. The library's side is tested beside each module."""

import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import labelsieve
from labelsieve.io.reading import read_table
from labelsieve.io.writing import write_results

NO_DOWNLOADS = ["--text-encoder", "none", "--image-encoder", "pixels"]


def table(seed=0, rows=90, names=("cat", "dog", "owl")):
    """Three clear classes, with the first six labels wrong."""
    rng, truth = np.random.default_rng(seed), np.arange(rows) % 3
    frame = pd.DataFrame(5 * np.eye(3)[truth] + rng.normal(size=(rows, 3)), columns=list("xyz"))
    labels = np.array(names, object)[(truth + (np.arange(rows) < 6)) % 3]
    return frame.round(3).assign(shade=rng.choice(["red", "grün"], rows), label=labels)


def cells(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def audit(run):
    def audit_of(data, *words, name="t.csv", status=0):
        if isinstance(data, str):
            Path(name).write_text(data, encoding="utf-8")
        elif name == "t.csv":
            data.to_csv(name, index=False)
        else:
            write_results(data, name)
        given = [name, "--label", "label", "--out", "a", *NO_DOWNLOADS, *words]
        printed = run("audit", *given, status=status)
        if status:
            assert not Path("a").exists()
            return printed.err
        rows = cells("a/issues.csv").astype({"row": int}).set_index("row").sort_index()
        flags = rows.index[rows["flagged"].str.lower() == "true"].tolist()
        summary = json.loads(Path("a/summary.json").read_text(encoding="utf-8"))
        return SimpleNamespace(rows=rows, flags=flags, err=printed.err, summary=summary)

    return audit_of


@pytest.mark.parametrize("seed", range(5))
def test_class_names_column_order_and_format_change_nothing(audit, seed):
    rng = np.random.default_rng(seed)
    spellings = [(200, 10, -1), ("NA", "None", "null"), ("007", "07", "x"), (2.5, 1.5, 0.5)]
    names = [*spellings, ("猫", "a, b", 'c"d')][seed]
    suffix = ["xlsx", "tsv", "parquet", "jsonl", "csv"][seed]
    plain, other = audit(table(seed, names=(0, 1, 2))), table(seed, names=names)
    changed = audit(other[rng.permutation(other.columns)], name=f"t.{suffix}")
    assert changed.flags == plain.flags != []
    assert changed.rows["error_probability"].equals(plain.rows["error_probability"])
    assert changed.rows["given"].tolist() == [str(label) for label in other["label"]]


def test_spellings_gaps_a_rare_class_and_trusted_rows(audit):
    frame = table().assign(sure=np.arange(90) == 0)
    frame.loc[[9, 12, 15, 18], "label"] = ["Cat", "cat ", "", "yak"]
    found = audit(frame, "--trusted", "sure")
    assert found.summary["classes"] == ["cat", "dog", "owl", "yak"]
    assert "'Cat'" in found.err and "'yak'" in found.err
    assert found.flags == [1, 2, 3, 4, 5]
    assert found.rows.loc[[0, 9, 15], "suggested"].tolist() == ["dog", "Cat", "cat"]
    assert len(audit(frame, "--exact-labels").summary["classes"]) == 6


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["a"] * 90, "one class"),
        (np.linspace(0, 1, 90), "measurements"),
        ([f"u{i}" for i in range(90)], "unique ids"),
        ([["a"], ["a", "b"], ["b"]] * 30, "lists"),
        ([""] * 90, "No row has a label"),
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_other_targets_are_refused(audit, labels, cause, name):
    assert cause in audit(table().assign(label=labels), name=name, status=2)


def test_useless_and_revealing_columns_through_to_predictions(audit, run):
    frame = table().assign(key=range(90), same=1, blank=None)
    frame["code"] = pd.factorize(frame["label"])[0]
    frame.loc[[20, 21], "x"] = [np.inf, np.nan]
    found = audit(frame)
    left_out = {name for name, use in found.summary["columns"].items() if "left out" in use}
    assert left_out == {"key", "same", "blank", "code"} and "'code'" in found.err
    assert found.flags == list(range(6))

    run("train", "t.csv", "--label", "label", "--audit", "a", "--out", "m")
    table(1).assign(shade="new", extra=1).iloc[:, ::-1].to_csv("new.csv", index=False)
    run("predict", "m", "new.csv", "--out", "p.csv")
    assert (cells("p.csv")["predicted"] == ["cat", "dog", "owl"] * 30).mean() > 0.95
    table(1).drop(columns="y").to_csv("new.csv", index=False)
    assert "missing: 'y'" in run("predict", "m", "new.csv", "--out", "q.csv", status=2).err

    arrays = Path("m/arrays.safetensors")
    arrays.write_bytes(arrays.read_bytes()[:-10])
    assert "damaged" in run("predict", "m", "t.csv", "--out", "q.csv", status=2).err
    manifest = Path("a/labelsieve.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    assert "newer" in run("apply", "a", "--out", "q.csv", status=2).err
    assert not Path("q.csv").exists()


def test_copies_neither_vouch_nor_hide_a_conflict(audit):
    frame = table()
    found = audit(pd.concat([frame, frame.iloc[[0] * 8], frame.iloc[[30]].assign(label="owl")]))
    assert {0, *range(90, 99)} <= set(found.flags) and 30 not in found.flags
    assert found.summary["conflicting_duplicates"] == [[30, 98]]


def test_a_small_correct_class_is_left_alone(audit):
    rng, small = np.random.default_rng(0), np.arange(510) < 10
    frame = pd.DataFrame(rng.normal(size=(510, 2)) + 2.5 * small[:, None], columns=["x", "y"])
    assert sum(row < 10 for row in audit(frame.assign(label=small)).flags) <= 2


def test_groups_that_are_the_classes_are_refused(audit):
    frame = table()
    assert "one group" in audit(frame.assign(g=frame["label"]), "--group", "g", status=2)
    groups = np.where(frame["label"] == "owl", -5, frame.index // 3)
    assert "their class: 'owl'" in audit(frame.assign(g=groups), "--group", "g").err


def test_empty_long_and_foreign_texts(audit):
    rng = np.random.default_rng(0)
    words = [["猫", "が", "鳴く", "ねこ"], ["собака", "лает", "громко", "пёс"]]
    texts = [" ".join(rng.choice(words[i % 2], 8)) for i in range(60)]
    texts[10], texts[11] = "", texts[11] * 5000
    found = audit(pd.DataFrame({"text": texts, "label": ["b", "b"] + ["a", "b"] * 29}))
    assert found.summary["columns"]["text"] == "text" and found.flags == [0]


@pytest.mark.parametrize("readable", [1, 3, 23])
def test_unreadable_images_shift_no_row(audit, readable):
    def png(i):
        Image.new("L", (5 + i, 9), 200 * (i % 2) + i).save(buffer := io.BytesIO(), "PNG")
        return buffer.getvalue()

    images = [b"broken"] * (24 - readable) + [png(i) for i in range(24 - readable, 24)]
    frame = pd.DataFrame({"image": images, "label": ["a", "b"] * 12})
    if readable == 1:
        assert "Only one row has a readable" in audit(frame, name="t.parquet", status=2)
    else:
        found = audit(frame, name="t.parquet")
        assert found.summary["unreadable"] == list(range(24 - readable)) and not found.flags


def test_folders_of_splits_are_not_classes(run):
    for path in map(Path, ("im/train/1.png", "im/train/2.png", "im/Test/1.png")):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4)).save(path)
    assert "splits, not classes" in run("audit", "im", "--out", "a", status=2).err


def test_own_probabilities(audit):
    def given(matrix, **options):
        pd.DataFrame(matrix, columns=["cat", "dog", "owl", "yak"]).to_csv("p.csv", index=False)
        return audit(table(), "--pred-probs", "p.csv", **options)

    good = (np.eye(4)[np.arange(90) % 3] * 0.9 + 0.025).round(2)
    assert "wrong shape" in given(good[1:], status=2)
    assert "NaN" in given(np.where(np.eye(90, 4), np.nan, good), status=2)
    assert given(good).flags == list(range(6))
    assert "in-sample" in given(np.eye(4)[pd.Categorical(table()["label"]).codes]).err


def test_formulas_and_markup_stay_text(audit, run):
    found = audit(table(names=("=1+1", "<script>x", -1)))
    assert set(found.rows["given"]) == {"'=1+1", "<script>x", "-1"}
    assert "<script>x" not in Path("a/report.html").read_text(encoding="utf-8")
    run("apply", "a", "--out", "same.csv")
    assert Path("same.csv").read_bytes() == Path("t.csv").read_bytes()
    Path("t.csv").write_text(Path("t.csv").read_text(encoding="utf-8") + "1,2,3,red,-1\n", "utf-8")
    assert "changed" in run("apply", "a", "--drop-flagged", "--out", "b.csv", status=2).err


@pytest.mark.parametrize(
    ("place", "line"), [(0, "cm,cm,cm,,"), (90, "150,150,150,,Total"), (90, "```")]
)
def test_a_row_of_units_or_totals_takes_no_part(audit, run, place, line):
    lines = table().to_csv(index=False).splitlines()
    lines.insert(place + 1, line)
    found = audit("\n".join(lines))
    assert f"were left out: row {place}." in found.err
    assert found.flags == [row + (place == 0) for row in range(6)]
    assert found.summary["classes"] == ["cat", "dog", "owl"]
    assert found.rows["suggested"][place] == ""
    run("apply", "a", "--accept-above", "0", "--drop-flagged", "--out", "fixed.csv")
    assert line in Path("fixed.csv").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_wrapped_choices_are_corrected_in_their_wrapping(audit, run, suffix):
    def wrapped(names):
        cells = [{"choices": [name]} for name in names]
        return list(map(json.dumps, cells)) if suffix == "csv" else cells

    frame = table()
    found = audit(frame.assign(label=wrapped(frame["label"])), name=f"t.{suffix}")
    assert found.summary["classes"] == ["cat", "dog", "owl"]
    run("apply", "a", "--accept-above", "0.5", "--out", f"fixed.{suffix}")
    fixed = read_table(f"fixed.{suffix}").frame["label"]
    assert fixed.tolist() == wrapped(["cat", "dog", "owl"] * 30)


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        (("-1", "2", "10"), (-1, 2, 10)),
        (("0.50", "1", "1.5"), (0.5, 1.0, 1.5)),
        (("FALSE", "TRUE", "TRUE"), (False, True)),
        (("007", "1", "2"), ("1", "2", "007")),
    ],
)
def test_a_model_from_a_text_file_predicts_typed_labels(run, written, typed):
    table(names=written).to_csv("t.csv", index=False)
    run("train", "t.csv", "--label", "label", "--effort", "fast", "--out", "m")
    predicted = set(labelsieve.load("m").predict(table().drop(columns="label")).tolist())
    assert {(type(v), v) for v in predicted} == {(type(v), v) for v in typed}
    run("predict", "m", "t.csv", "--out", "p.csv")
    assert set(cells("p.csv")["predicted"]) == set(written)


@pytest.mark.parametrize(
    "frame",
    [
        table(rows=4),
        table(rows=11),
        table(rows=30),
        table(rows=30).assign(sure=True),
        table(rows=30).assign(label=["a", "b", "c"] + [""] * 27),
    ],
    ids=["4 rows", "11 rows", "30 rows", "all trusted", "one label each"],
)
def test_the_smallest_sets_get_an_audit_and_a_model(audit, run, frame):
    trusted = ["--trusted", "sure"] * ("sure" in frame)
    found = audit(frame, *trusted)
    assert set(found.flags) <= (set() if trusted else set(range(6)))
    assert np.isfinite(found.summary["noise_rate"])
    run("train", "t.csv", "--label", "label", *trusted, "--out", "m")
    run("predict", "m", "t.csv", "--out", "p.csv")
    assert pd.read_csv("p.csv")["confidence"].between(1 / 3 - 1e-6, 1).all()


def test_one_vote_one_class_and_300_votes(audit):
    truth = np.array(["cat", "dog", "owl"] * 30)
    votes = [(row, name, truth[row]) for row in range(90) for name in ("ann", "bo")]
    votes += [(row, "stuck", "cat") for row in range(90)] + [(1, "once", "owl")]
    votes += [(2, f"crowd{i}", "owl" if i % 3 else "dog") for i in range(300)]
    pd.DataFrame(votes, columns=["row", "annotator", "label"]).to_csv("v.csv", index=False)
    assert audit(table(), "--annotations", "v.csv").rows["suggested"].tolist() == truth.tolist()


def test_a_script_without_a_main_guard_under_spawn(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, numpy as np, labelsieve\n"
        "from PIL import Image\n"
        "multiprocessing.set_start_method('spawn')\n"
        "print('started')\n"
        "X, y = [f'{i}.png' for i in range(24)], np.arange(24) % 2\n"
        "for i, name in enumerate(X): Image.new('L', (8, 8), 200 * (i % 2) + i).save(name)\n"
        "labelsieve.audit(X, y, image_encoder='pixels')\n"
        "model = labelsieve.RobustClassifier('ce', network='cnn', epochs=1, image_size=8)\n"
        "print(len(model.fit(X, y).predict(X)))\n"
    )
    command = [sys.executable, script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["started", "24"], done.stderr
