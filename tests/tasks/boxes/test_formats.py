import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

import labelsieve
from labelsieve import DROP, InputError
from labelsieve.io.copying import write_like
from labelsieve.io.reading import read_table
from labelsieve.tasks.boxes.kind import Boxes
from tests.tasks.boxes.case import CASE, CLASSES, HEIGHT, IMAGES, WIDTH

ROWS = 24
GIVEN, TRUTH = CASE.given[:ROWS], CASE.truth[:ROWS]
KIND = Boxes(tuple(CLASSES))
CROWD = {"id": 7, "image_id": 100, "category_id": 5, "bbox": [0, 0, 9, 9], "iscrowd": 1}


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def results(rows):
    return [
        {"image_id": 100 + row, "category_id": 5 + 2 * CLASSES.index(box["class"])}
        | {"bbox": [box[key] for key in "xywh"]}
        for row, boxes in enumerate(rows)
        for box in boxes
    ]


def coco():
    own = {"segmentation": [[1, 2, 3, 4, 5, 6]], "area": 9.5, "iscrowd": 0, "note": "é"}
    document = {
        "info": {"year": 2020},
        "images": [{"id": 100 + row, "file_name": f"{row:02}.png"} for row in range(ROWS)],
        "categories": [{"id": 5 + 2 * k, "name": name} for k, name in enumerate(CLASSES)],
        "annotations": [CROWD, *({"id": 50 + i} | a | own for i, a in enumerate(results(GIVEN)))],
    }
    put("set/annotations/instances_val.json", json.dumps(document, indent=1))
    for row in range(ROWS):
        put(f"set/val/{row:02}.png", IMAGES[row])
    return "set/annotations/instances_val.json"


def yolo_lines(boxes, end="\r\n"):
    def line(name, x, y, w, h):
        shares = (x + w / 2) / WIDTH, (y + h / 2) / HEIGHT, w / WIDTH, h / HEIGHT
        return " ".join(map(str, [CLASSES.index(name), *shares])) + end

    return "".join(line(*box.values()) for box in boxes)


def yolo():
    put("set/data.yaml", f"train: train.txt\nnames: {CLASSES}\n")
    put("set/train.txt", "".join(f"./images/train/{row:02}.png\n" for row in range(ROWS)))
    for row in range(ROWS):
        put(f"set/images/train/{row:02}.png", IMAGES[row])
        put(f"set/labels/train/{row:02}.txt", yolo_lines(GIVEN[row]))
    return "set"


def voc():
    def element(name, x, y, w, h):
        edges = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax>"
        name = name.replace("<", "&lt;")
        return f"\t<object><name>{name}</name><pose>Left</pose><bndbox>{edges}</bndbox></object>\n"

    put("set/ImageSets/Main/train.txt", "".join(f"{row:02}\n" for row in range(ROWS)))
    for row in range(ROWS):
        objects = "".join(element(*box.values()) for box in GIVEN[row])
        put(f"set/JPEGImages/{row:02}.png", IMAGES[row])
        put(
            f"set/Annotations/{row:02}.xml", f"<annotation>\n\t<!-- a -->\n{objects}</annotation>\n"
        )
    return "set"


def audit(command, data):
    put("own.json", json.dumps(CASE.predictions[:ROWS]))
    command("audit", data, "--task", "boxes", "--pred-probs", "own.json", "--out", "audit")
    return labelsieve.load_audit("audit")


def contents(path):
    files = [Path(path)] if Path(path).is_file() else Path(path).rglob("*.*")
    return {str(file.relative_to(path)): file.read_bytes() for file in files}


def edited(boxes):
    moved, renamed, _ = boxes
    other = CLASSES[CLASSES.index(renamed["class"]) - 1]
    added = {"class": "ant", "x": 90, "y": 58, "w": 5, "h": 4}
    return [moved | {"x": moved["x"] + 3}, renamed | {"class": other}, added]


@pytest.mark.parametrize("layout", [coco, yolo, voc])
def test_a_layout_comes_back_with_only_the_decided_parts_changed(layout, command):
    data = layout()
    assert "--task boxes" in command("audit", data, "--out", "audit", status=2)
    result, suffix = audit(command, data), Path(data).suffix
    assert result.rows["given"][1:].tolist() == GIVEN[1:] and not result.unreadable
    assert result.rows.query("flagged").index.tolist() == [3, 13, 23]
    labelsieve.apply("audit", f"same{suffix}")
    assert contents(f"same{suffix}") == contents(data)

    result.with_reviews({0: edited(GIVEN[0]), 1: [], 2: DROP}).save("audit")
    done = labelsieve.apply("audit", out := f"fixed{suffix}")
    after = [KIND.parse(cell) for cell in read_table(out, None, KIND.layouts).frame["label"]]
    assert after[1:] == [KIND.parse(cell) for cell in [[], *GIVEN[3:]]]
    assert tuple(box for box in after[0] if not box[5]) == KIND.parse(edited(GIVEN[0]))
    if layout is coco:
        old, new = COCO(data), COCO(out)
        assert new.anns[7] == CROWD and new.dataset["info"] == {"year": 2020}
        assert new.anns[50] == old.anns[50] | {"bbox": list(after[0][1][1:5])}
        assert new.anns[51] == old.anns[51] | {"category_id": new.anns[51]["category_id"]}
        assert new.anns.keys() - old.anns.keys() == {max(old.anns) + 1}
        assert f"annotation 50, {max(new.anns)}" in done.warnings[0]
        assert new.anns[max(new.anns)]["segmentation"] == [[90, 58, 95, 58, 95, 62, 90, 62]]
    else:
        old, new = contents(data), contents(out)
        changed = sorted(Path(name).stem for name in old if old[name] != new.get(name))
        assert not done.warnings and changed == ["00", "01", "02", "02", "train"]
        assert not any(b"02" in text for name, text in new.items() if "train.txt" in name)
        assert layout is yolo or new["Annotations/00.xml"].count(b"<pose>Left") == 2


@pytest.mark.parametrize(
    ("layout", "file"), [(yolo, "set/labels/train/05.txt"), (voc, "set/Annotations/05.xml")]
)
def test_damaged_files_are_named_and_the_audit_goes_on(layout, file, command):
    data = layout()
    put(file, "0 0.5 <")
    put(next(Path(data).rglob("06.png")), b"no image")
    result = audit(command, data)
    assert result.unreadable == (6,) and result.rows["flagged"].sum() == 3
    assert any("row 5" in warning and Path(file).name in warning for warning in result.warnings)


def test_predictions_are_read_as_coco_results_and_yolo_text(command):
    put("results.json", json.dumps([one | {"score": 0.9} for one in results(TRUTH)]))
    for row in range(ROWS):
        put(f"run/labels/{row:02}.txt", yolo_lines(TRUTH[row], " 0.9\n"))
    for layout, own in ((coco, "results.json"), (yolo, "run")):
        Path("set").exists() and Path("set").rename("earlier")
        command("audit", layout(), "--task", "boxes", "--pred-probs", own, "--out", layout.__name__)
        assert labelsieve.load_audit(layout.__name__).rows["flagged"].sum() == 3
    words = "audit", "set", "--task", "boxes", "--pred-probs", "set/labels", "--out", "audit"
    assert "save_conf" in command(*words, status=2)


def test_boxes_outside_their_image_and_unreadable_cells_are_named():
    y, far = [*GIVEN], GIVEN[0][0] | {"x": 200}
    y[0], y[1], y[2] = [*y[0], far], [*y[1], y[1][0]], [far | {"w": 3.4e38}]
    result = labelsieve.audit(CASE.X[:ROWS], y, pred_probs=CASE.predictions[:ROWS], task="boxes")
    assert "outside its image: 1 (row 0)" in result.warnings[-1] and "row 2" in result.warnings[0]
    assert result.rows["suggested"][:2].tolist() == GIVEN[:2]


SPELLINGS = [
    lambda boxes: [box | {"id": i} for i, box in enumerate(boxes)],
    lambda boxes: str(list(boxes)),
    lambda boxes: {
        "category": [box["class"] for box in boxes],
        "bbox": [[box[key] for key in "xywh"] for box in boxes],
    },
    lambda boxes: [
        {"label": b["class"], "xmin": b["x"], "ymin": b["y"]}
        | {"xmax": b["x"] + b["w"], "ymax": b["y"] + b["h"]}
        for b in boxes
    ],
]
PLACES = {key: st.integers(1, 50) for key in "xywh"}
LABELS = st.lists(st.fixed_dictionaries({"class": st.sampled_from(CLASSES), **PLACES}), max_size=5)


@given(LABELS, LABELS, st.sampled_from(SPELLINGS))
def test_a_written_cell_holds_its_label_in_the_columns_own_spelling(old, new, spelled):
    frame = pd.DataFrame({"y": [spelled(old), spelled(GIVEN[0])]})
    label = KIND.parse([*old[:2], *new])
    cells = KIND.write({0: label, 1: KIND.parse(GIVEN[0])}, frame)["y"]
    assert sorted(KIND.parse(cells[0])) == sorted(label) and type(cells[0]) is type(frame["y"][0])
    assert isinstance(cells[1], str) or cells[1] == frame["y"][1]
    assert KIND.from_page(KIND.to_page(label)) == label and not KIND.differs(label, label[::-1])


def test_jitter_is_no_error_and_shares_are_refused():
    jittered = [box | {"x": box["x"] + 1.5} for box in GIVEN[0]]
    assert not KIND.differs(KIND.parse(GIVEN[0]), KIND.parse(jittered))
    shares = [[{"class": "ant", "x": 0.1, "y": 0.1, "w": 0.5, "h": 0.5}]] * ROWS
    with pytest.raises(InputError, match="in pixels"):
        labelsieve.audit(CASE.X[:ROWS], shares, task="boxes")


def rewrite(file, old, new):
    put(file, Path(file).read_text().replace(old, new, 1))


def test_an_answer_keeps_the_annotations_beside_a_damaged_one(command):
    document = json.loads(Path(data := coco()).read_text())
    del document["annotations"][3]["bbox"]
    document["annotations"][1]["bbox"] = [*map(str, document["annotations"][1]["bbox"])]
    put(data, json.dumps(document))
    result = audit(command, data)
    assert any("row 0: {'id': 52}" in warning for warning in result.warnings)
    result.with_reviews({0: GIVEN[0][:2]}).save("audit")
    labelsieve.apply("audit", "fixed.json")
    del document["annotations"][3]
    assert json.loads(Path("fixed.json").read_text()) == document


def test_an_answer_keeps_the_objects_beside_a_damaged_one(command):
    voc()
    whole = Path(file := "set/Annotations/00.xml").read_text()
    rewrite(file, "\t<object>", "\t<object><name>ant</name></object>\n\t<object>")
    audit(command, "set").with_reviews({0: GIVEN[0]}).save("audit")
    labelsieve.apply("audit", "fixed")
    assert Path("fixed/Annotations/00.xml").read_text() == whole


def test_a_dropped_row_takes_nothing_that_is_shared_or_outside_its_folder(command):
    voc()
    put("outside.png", IMAGES[1])
    put("set/ImageSets/.ipynb_checkpoints/train.txt", "00\n")
    for row, name in enumerate(["02.png", "../outside.png"]):
        Path(f"set/JPEGImages/{row:02}.png").unlink()
        rewrite(f"set/Annotations/{row:02}.xml", "<!-- a -->", f"<filename>{name}</filename>")
    audit(command, "set").with_reviews({0: DROP, 1: DROP}).save("audit")
    labelsieve.apply("audit", "copies/fixed")
    assert {file.name for file in Path("copies").iterdir()} == {"fixed", "fixed.changes.csv"}
    assert Path("copies/fixed/JPEGImages/02.png").exists() and Path("outside.png").exists()
    assert Path("copies/fixed/ImageSets/Main/train.txt").read_text().startswith("02\n")


def test_a_dropped_image_leaves_its_list_though_another_split_has_its_name(tmp_path):
    for split in ("train", "val"):
        put(tmp_path / f"set/images/{split}/0.png", IMAGES[0])
        put(tmp_path / f"set/labels/{split}/0.txt", yolo_lines(GIVEN[0]))
    put(tmp_path / "set/all.txt", "./images/train/0.png\n./images/val/0.png\n")
    put(tmp_path / "set/data.yaml", f"train: {tmp_path / 'set/images'}\nnames: {CLASSES}\n")
    table = read_table(tmp_path / "set", None, KIND.layouts)
    assert "Set the paths" in write_like(table, tmp_path / "new", {"label": {}}, drop=[0])[0]
    assert (tmp_path / "new/all.txt").read_text() == "./images/val/0.png\n"


def test_a_missing_image_does_not_lead_to_another_split(command):
    data = coco()
    shutil.copytree("set/val", "set/train")
    Path("set/val/00.png").unlink()
    assert read_table(data, None, KIND.layouts).frame["image"][1] == "../val/01.png"


def test_a_file_that_names_no_split_is_not_paired_with_either(command):
    Path(coco()).rename(data := "set/annotations/fixed.json")
    assert read_table(data, None, KIND.layouts).frame["image"][1] == "../val/01.png"
    shutil.copytree("set/val", "set/train")
    with pytest.raises(InputError, match=r"could be those in .*train.*val"):
        read_table(data, None, KIND.layouts)
    with pytest.raises(InputError, match=r"name the JSON file.*fixed\.json"):
        read_table("set", None, KIND.layouts)
    Path(data).rename(data := "set/annotations/val-fixed.json")
    assert read_table(data, None, KIND.layouts).frame["image"][1] == "../val/01.png"


@pytest.mark.parametrize(
    ("layout", "image"), [(yolo, "images/val/a.png"), (voc, "JPEGImages/a.png")]
)
def test_images_that_are_left_out_are_named(layout, image, command):
    put(f"{layout()}/{image}", IMAGES[0])
    assert image in read_table("set", None, KIND.layouts).warnings[0]


def audit_results(command, found, status=0):
    put("results.json", json.dumps([one | {"score": 0.9} for one in found]))
    words = "audit", coco(), "--task", "boxes", "--pred-probs", "results.json", "--out", "audit"
    return command(*words, status=status)


def test_class_numbers_may_be_off_by_one_but_no_more(command):
    def moved(by):
        return [one | {"category_id": one["category_id"] + by} for one in results(TRUTH)]

    assert "Number the classes" in audit_results(command, moved(-2), status=2)
    assert "moved by +1" in audit_results(command, moved(-1))
    assert labelsieve.load_audit("audit").rows.query("flagged").index.tolist() == [3, 13, 23]


def test_images_that_the_predictions_lack_are_not_judged(command):
    assert "were not judged: 10" in audit_results(command, results(TRUTH[:14]))
    rows = labelsieve.load_audit("audit").rows[14:]
    assert not rows["error_probability"].any() and rows["reason"].str.match("Not judged").all()
