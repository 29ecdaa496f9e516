import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import labelsieve
from labelsieve import DROP
from labelsieve.api.datasets import dataset_from_table
from labelsieve.io.copying import write_like
from labelsieve.io.tools import regions
from labelsieve.io.tools.reading import read_data
from tests.io.tools.exports import FORMS, annotation, choice, result, write_studio

PETS = ["cat", "=dog", 'owl, "grey"']
every_form = pytest.mark.parametrize("name", FORMS)


def voted():
    """Row i is class i % 3. Annotator 3 errs on every fourth; 60 and 61 have no answer."""
    hints = 3 * np.eye(3)[np.arange(62) % 3] + np.random.default_rng(0).normal(0, 0.3, (62, 3))
    tasks = [(dict(zip("xyz", row.round(3).tolist(), strict=True)), []) for row in hints]
    for i, (_, own) in enumerate(tasks[:60]):
        own += [annotation(choice(PETS[(i + (by == 3 > i % 4 + 2)) % 3]), by) for by in (1, 2, 3)]
    tasks[1][1].append(annotation(choice("lion"), 4, was_cancelled=True))
    tasks[60][1].append(annotation([]))
    return tasks


def labels_of(path, task, **options):
    dataset = dataset_from_table(read_data(path), task=task, **options)
    return dataset.labels.given.tolist(), dataset


@every_form
def test_annotators_are_votes_and_the_copy_is_an_export(command, name):
    write_studio(name, voted())
    command("audit", name, "--effort", "fast", "--out", "audit")
    found = labelsieve.load_audit("audit")
    assert found.rows["given"].tolist() == [PETS[i % 3] for i in range(60)] + [None] * 2
    assert [str(one) for one in found.ids] == [str(500 + i) for i in range(62)]
    assert found.annotators["votes"].to_dict() == {"1": 60, "2": 60, "3": 60}
    assert found.annotators["quality"].idxmin() == "3"
    assert [n for n, use in found.columns.items() if use == "number"] == list("xyz")

    command("apply", "audit", "--out", f"same-{name}")
    assert Path(f"same-{name}").read_bytes() == Path(name).read_bytes()
    found.with_reviews({0: PETS[2], 2: DROP, 60: "cat", 61: PETS[1]}).save("audit")
    command("apply", "audit", "--out", f"new-{name}")
    fixed = read_data(f"new-{name}")
    assert fixed.frame["kind"].tolist()[:3] == [PETS[2], PETS[1], PETS[0]]
    assert fixed.frame["kind"].tolist()[-2:] == PETS[:2] and len(fixed.frame) == 61
    assert {cells["kind"] for row, *_, cells in fixed.export.answers if row == 0} == {PETS[2]}
    command("apply", "audit", "--out", "table.parquet")
    assert pd.read_parquet("table.parquet")["kind"].tolist() == fixed.frame["kind"].tolist()


def test_an_outcome_or_a_model_takes_an_export_too(command):
    write_studio("export.json", voted())
    command("audit", "export.json", "--outcome", "--effort", "fast", "--out", "audit")
    assert labelsieve.load_audit("audit").annotators is None
    command("train", "export.json", "--audit", "audit", "--out", "model")
    command("predict", "model", "export.json", "--out", "predicted.csv")
    assert pd.read_csv("predicted.csv")["id"].tolist() == list(range(500, 562))


def test_an_audit_that_read_the_lines_as_a_table_still_does(command, monkeypatch):
    write_studio("export.csv", voted())
    with monkeypatch.context() as patch:
        patch.setattr("labelsieve.io.tools.label_studio.read", lambda *_: None)
        command("audit", "export.csv", "--label", "kind", "--effort", "fast", "--out", "audit")
    labelsieve.load_audit("audit").with_reviews({4: "cat"}).save("audit")
    command("apply", "audit", "--out", "new.csv")
    old, new = (pd.read_csv(name)["kind"].fillna("") for name in ("export.csv", "new.csv"))
    assert np.flatnonzero(old != new).tolist() == [4]


@every_form
def test_several_controls_are_named_and_never_inputs(tmp_path, name):
    tasks = voted()
    for i, (_, own) in enumerate(tasks[:60]):
        for one in own:
            one["result"] += choice(["calm", "wild"][(i + one["completed_by"]) % 2], control="mood")
    path = write_studio(tmp_path / name, tasks)
    with pytest.raises(labelsieve.InputError, match="--label: 'kind', 'mood'"):
        labels_of(path, "classification")
    _, dataset = labels_of(path, "classification", label="mood")
    assert dataset.labels.classes == ("calm", "wild") and [*dataset.inputs.schema] == list("xyz")


def test_the_ground_truth_stands_and_an_imported_label_is_no_input(tmp_path):
    tasks = [(data | {"kind": "old", "id": "a"}, own) for data, own in voted()]
    tasks[0][1][2]["ground_truth"] = True
    given, dataset = labels_of(write_studio(tmp_path / FORMS[0], tasks), "classification")
    assert given[0] == PETS[1] and dataset.column_uses["data.kind"] == "left out: ignored"


def span(start, end, name, **rest):
    return result({"start": start, "end": end, "text": "…", "labels": [name]}, **rest)


def box(x, name, rotation=0):
    value = {"x": x, "y": 10, "width": 20, "height": 50, "rotation": rotation}
    return result(value | {"rectanglelabels": [name]}, original_width=200, original_height=100)


def pixels(x, name, y=10, w=40, h=50):
    return {"class": name, "x": x, "y": y, "w": w, "h": h}


SHAPES = {  # the annotations of the first row, the results of others, the label, and a new one
    "multilabel": (
        [choice("a", "b"), choice("b", "a"), choice("a")],
        choice("c"),
        ["a", "b"],
        ["a", "c"],
    ),
    "regression": (
        [[result({"number": n})] for n in (1, 90, 2.5)],
        [result({"number": 7})],
        2.5,
        4,
    ),
    "tokens": ([[span(0, 3, "A")]], [span(4, 7, "B")], [[0, 3, "A"]], [[0, 3, "B"], [4, 7, "A"]]),
    "boxes": (
        [[box(5, "a"), box(50, "b", 90)]],
        [box(5, "b")],
        [pixels(10, "a"), pixels(50, "b", w=50, h=40)],
        [pixels(50, "a", w=50, h=40), pixels(3, "b")],
    ),
}


@every_form
@pytest.mark.parametrize("task", SHAPES)
def test_each_kind_of_label_is_read_and_written(tmp_path, name, task):
    first, other, label, new = SHAPES[task]
    own = [[annotation(one, by) for by, one in enumerate(first)], [annotation([])], []]
    own += [[annotation(other)]] * 9
    tasks = [({"text": f"Ada saw {i} big grey owls"}, one) for i, one in enumerate(own)]
    path = write_studio(tmp_path / name, tasks)
    given, dataset = labels_of(path, task)
    assert (sorted(given[0]) if task == "multilabel" else given[0]) == label
    assert given[1:3] == [None if task == "regression" else [], None]
    assert dataset.votes is None
    with pytest.raises(labelsieve.InputError, match=f"--task {task}"):
        labels_of(path, "classification")

    table, kind = read_data(path), dataset.labels.kind
    written = kind.write(dict.fromkeys([0, 1], kind.parse(new)), table.frame[["kind"]])
    write_like(table, tmp_path / f"new-{name}", written)
    assert labels_of(tmp_path / f"new-{name}", task)[0] == [new, new, *given[2:]]


def test_a_task_without_annotations_has_no_spans_rather_than_none(tmp_path):
    own = [[]] + [[annotation([span(0, 3, name)])] for name in "AB" * 3]
    tasks = [({"text": f"Ada saw {i} big grey owls"}, one) for i, one in enumerate(own)]
    assert labels_of(write_studio(tmp_path / FORMS[0], tasks), "tokens")[0][0] is None


def test_a_region_keeps_its_id_or_takes_its_relations_with_it(tmp_path):
    note = result({"text": ["hm"], "rows": 1}, "note")
    relation = {"type": "relation", "from_id": "p", "to_id": "q"}
    results = [span(0, 3, "A", id="p"), span(4, 7, "B", id="q"), relation, note]
    path = write_studio(tmp_path / FORMS[0], [({"text": "Ada saw"}, [annotation(results)])])
    write_like(read_data(path), tmp_path / "new.json", {"kind": {0: [[0, 3, "B"]]}})
    (task,) = json.loads((tmp_path / "new.json").read_text())
    assert task["annotations"][0]["result"] == [span(0, 3, "B", id="p"), note]


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/7/0a1b2c3d-{name}",
        "/data/local-files/?d=sets/images/{name}",
        "s3://bucket/2026/{name}",
        "https://example.com/pets/{name}?token=1",
    ],
)
def test_images_are_found_beside_the_export(tmp_path, address):
    (tmp_path / "images").mkdir()
    tasks = [
        ({"image": address.format(name=f"a%20{i}.png")}, [annotation(choice("a"))]) for i in (0, 1)
    ]
    path = write_studio(tmp_path / FORMS[0], tasks)
    assert "nothing is downloaded" in read_data(path).warnings[0]
    for i in (0, 1):
        Image.new("RGB", (4, 4)).save(tmp_path / "images" / f"a {i}.png")
    assert read_data(path).frame["image"].tolist() == ["images/a 0.png", "images/a 1.png"]


def test_two_files_of_one_name_are_not_taken_for_each_other(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "1.png")
    tasks = [({"image": f"s3://b/{n}/1.png"}, [annotation(choice(n))]) for n in ("cat", "dog")]
    assert read_data(write_studio(tmp_path / FORMS[0], tasks)).frame["image"].nunique() == 2


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        ([], "No task in .* is annotated"),
        ([annotation([result({"points": [[1, 2]], "polygonlabels": ["a"]})])], "No choices"),
        ([annotation([7])], "not a whole export"),
    ],
)
def test_an_export_without_labels_is_refused(tmp_path, annotations, message):
    path = write_studio(tmp_path / FORMS[0], [({"text": "a"}, annotations)])
    with pytest.raises(labelsieve.InputError, match=message):
        labels_of(path, "classification")


@given(st.lists(st.tuples(*[st.integers(1, 900)] * 4), unique=True), st.integers(1, 4000))
def test_boxes_come_back_from_percentages(places, width):
    boxes = [pixels(x, "a", y, w, h) for x, y, w, h in places]
    results = regions.write_cell(boxes, "rectangles", [], {}, regions.Context(size=(width, 333)))
    assert regions.read_cell(regions.from_flat(regions.to_flat(results)), "rectangles") == boxes


def test_imported_annotations_are_no_ground_truth(tmp_path):
    tasks = voted()
    tasks[0][1][2] |= {"ground_truth": True, "lead_time": None}
    assert read_data(write_studio(tmp_path / FORMS[0], tasks)).frame["kind"][0] == PETS[0]


@every_form
def test_a_rating_beside_a_choice_is_not_the_label(tmp_path, name):
    rated = [[*choice(PETS[i % 3]), result({"rating": 1 + i % 2}, "sure")] for i in range(30)]
    tasks = [({"text": f"pet {i}"}, [annotation(own)]) for i, own in enumerate(rated)]
    assert labels_of(write_studio(tmp_path / name, tasks), "classification")[0][:3] == PETS


def test_lines_that_share_only_the_datas_id_stay_apart(tmp_path):
    tasks = [
        ({"text": f"pet {i}", "zoo": "A"}, [annotation(choice(PETS[i % 3]))]) for i in range(30)
    ]
    path = write_studio(tmp_path / "export.csv", tasks)
    pd.read_csv(path).assign(id=np.arange(30) // 2).to_csv(path, index=False)
    assert labels_of(path, "classification", label="kind")[0] == PETS * 10
    with pytest.raises(labelsieve.InputError, match="name it with --label"):
        labels_of(path, "classification")
