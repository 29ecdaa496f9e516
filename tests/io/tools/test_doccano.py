import json
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest

import labelsieve
from labelsieve.api.datasets import dataset_from_table
from labelsieve.io.copying import write_like
from labelsieve.io.formats import corrected_name
from labelsieve.io.tools.reading import read_data
from tests.io.tools.exports import write_doccano

PETS = ["cat", "dog", "owl"]


def lines(label):
    return [
        {"id": i + 1, "text": f"It says {PETS[i % 3]} {i} times", "label": label(i)}
        for i in range(30)
    ]


FILES = {
    "admin": lines(lambda i: []),
    "ann.lee": lines(lambda i: [PETS[i % 3]] * (i < 29)),
    "bo": lines(lambda i: [PETS[i % 3]] * (i < 29))[::-1],
    "cy": lines(lambda i: ["cat"] * (i < 10)),
    "idle": [],
}


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize("how", ["zip", "folder", "files"])
def test_each_file_is_an_annotator(tmp_path, how, suffix):
    path = write_doccano(tmp_path / ("export.zip" if how == "zip" else "export"), FILES, suffix)
    table = read_data(sorted(path.iterdir()) if how == "files" else path)
    dataset = dataset_from_table(table)
    assert dataset.labels.given.tolist() == [PETS[i % 3] for i in range(29)] + [None]
    assert dataset.votes.names == ("ann.lee", "bo", "cy") and len(dataset.votes.rows) == 68
    assert [*dataset.inputs.schema] == ["text"]

    write_like(table, same := tmp_path / f"same{path.suffix}", {"label": {}})
    for file in (tmp_path / "export").iterdir():
        copy = ZipFile(same).read(file.name) if how == "zip" else (same / file.name).read_bytes()
        assert copy == file.read_bytes()
    written = dataset.labels.kind.write({1: "owl", 29: "dog"}, table.frame[["label"]])
    write_like(table, corrected_name(path), written, drop=[0])
    fixed = dataset_from_table(read_data(corrected_name(path)))
    assert fixed.labels.given.tolist() == ["owl", *dataset.labels.given[2:29], "dog"]
    assert len(fixed.votes.rows) == 68 - 3 + 1


def test_a_zip_is_audited_and_corrected(command):
    write_doccano("export.zip", FILES)
    command("audit", "export.zip", "--text-encoder", "none", "--effort", "fast", "--out", "audit")
    labelsieve.load_audit("audit").with_reviews({1: "owl"}).save("audit")
    command("apply", "audit", "--out", "fixed.zip")
    assert json.loads(ZipFile("fixed.zip").read("cy.jsonl").splitlines()[1])["label"] == ["owl"]
    assert Path("audit/annotators.csv").is_file()


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_one_file_needs_no_options(tmp_path, suffix):
    files = {"all": lines(lambda i: PETS[i % 3 : i % 3 + 1 + i % 2])}
    table = read_data(write_doccano(tmp_path / "export", files, suffix) / f"all{suffix}")
    assert dataset_from_table(table, task="multilabel").labels.classes == tuple(PETS)
    with pytest.raises(labelsieve.InputError, match="--task multilabel"):
        dataset_from_table(table)


def test_spans_take_the_commonest_answer(tmp_path):
    files = {
        name: lines(lambda i, name=name: [[0, 2, "B" if name == "c" else "A"]]) for name in "abc"
    }
    dataset = dataset_from_table(read_data(write_doccano(tmp_path / "e.zip", files)), task="tokens")
    assert dataset.labels.given[0] == [[0, 2, "A"]]
    assert "Rows whose annotations differ: 30." in dataset.warnings[0]


def test_plain_tables_with_such_columns_are_no_export(tmp_path):
    rows = pd.DataFrame(lines(lambda i: i % 3))
    rows[:20].to_csv(tmp_path / "a.csv", index=False)
    rows[20:].to_csv(tmp_path / "b.csv", index=False)
    table = read_data([tmp_path / "a.csv", tmp_path / "b.csv"])
    assert table.export is None and len(table.frame) == 30


@pytest.mark.parametrize(
    ("content", "message"), [(b"a,b\n1,2\n", "no export of doccano"), (None, "cannot be unpacked")]
)
def test_other_archives_are_refused(tmp_path, content, message):
    with ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", content or b"")
    path.write_bytes(path.read_bytes()[: None if content else 20])
    with pytest.raises(labelsieve.InputError, match=message):
        read_data(path)
