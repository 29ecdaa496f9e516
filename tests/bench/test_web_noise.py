import json
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image

from labelsieve import InputError
from labelsieve.bench.labelling import noisy_labels
from labelsieve.bench.official import load_official
from labelsieve.bench.preparing import Prepared

ORIGINALS = [(f"n0000000{k}{rank:08}.jpg", k) for k in (0, 1) for rank in (1, 2, 3)]
WEB = {"aa01": 0, "bb02": 1, "cc03": 0}  # whether each is clean
RED = [*ORIGINALS[1:], ("aa01.jpg", 0), ("bb02.jpg", 1), ("cc03.jpg", 1)]
NAME = "red-mini-imagenet-5"


def write_image(path, shade, mode="L"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (12, 9), shade).convert(mode).save(path, "PNG")


def write_list(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{name} {label}\r\n" for name, label in rows).encode("utf-8-sig"))


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "data" / "web-noise"
    lists = {
        "blue_noise_nl_0.0": ORIGINALS,
        "blue_noise_nl_0.2": [(ORIGINALS[0][0], 1), *ORIGINALS[1:]],
        "red_noise_nl_0.05": RED,
        "clean_validation": [("ILSVRC2012_val_00000007.jpg", 1)],
    }
    data = [[{"image/id": name, "image/class/label/is_clean": WEB[name]}] for name in WEB]
    for folder, name in [("mini-imagenet", "mini-imagenet"), ("stanford_cars", "stanford-cars")]:
        for file, rows in lists.items():
            write_list(home / "dataset_no_images" / folder / "split" / file, rows)
        (home / f"dataset_no_images/{name}-annotations.json").write_text(json.dumps({"data": data}))
    (home / "dataset_no_images/mini-imagenet/class_name.txt").write_text("finch\nrobin\n")
    for k in (0, 1):
        for number in (9, 10, 100):  # as text, they sort in another order
            write_image(home / f"train/n0000000{k}/n0000000{k}_{number}.JPEG", number + k)
    for name, mode in zip(WEB, ["L", "RGBA", "P"], strict=True):
        write_image(home / f"noisy_images/{name}.jpg", 200, mode)
    write_image(home / "val/ILSVRC2012_val_00000007.JPEG", 77)
    return home


def shades(inputs):
    return [inputs.columns[0].values.open(i).getpixel((0, 0))[0] for i in range(len(inputs))]


def truth_of(loaded):
    job = SimpleNamespace(noise=SimpleNamespace(name="given"))
    return noisy_labels(job, Prepared(loaded))[2]


@pytest.mark.parametrize("name, classes", [(NAME, 2), ("red-stanford-cars-5", 196)])
def test_red_rows_are_wrong_where_raters_found_a_web_image_so(home, name, classes):
    loaded = load_official(name, home.parent)
    assert loaded.given.tolist() == [label for _, label in RED]
    assert loaded.gold.tolist() == [0, 0, 1, 1, 1, -1, 1, -1]
    assert truth_of(loaded).wrong.nonzero()[0].tolist() == [5, 7] and truth_of(loaded).rate == 0.25
    assert shades(loaded.train) == [10, 100, 10, 11, 101, 200, 200, 200]
    assert (shades(loaded.test), loaded.test_labels.tolist()) == ([77], [1])
    assert (len(loaded.classes), loaded.warnings) == (classes, ())


def test_a_flipped_blue_row_has_its_true_class(home):
    loaded = load_official("blue-mini-imagenet-20", home.parent)
    assert (loaded.given[0], loaded.gold[0], truth_of(loaded).rate) == (1, 0, 1 / 6)
    assert loaded.classes == ("finch", "robin")


def test_a_file_with_the_listed_name_comes_first_and_a_circle_of_links_ends(home):
    write_image(home / "resized" / RED[0][0], 55)
    shutil.copytree(home / "resized", home / "copy")
    (home / "resized" / "up").symlink_to(home)
    assert shades(load_official(NAME, home).train)[:2] == [55, 100]


def test_lost_web_images_are_counted_with_the_rate_that_is_left(home):
    whole = load_official(NAME, home.parent)
    (home / "noisy_images/aa01.jpg").unlink()
    (home / "noisy_images/cc03.jpg").write_text("<html>Not found</html>")
    loaded = load_official(NAME, home.parent)
    assert len(loaded.train) == 6 and loaded.fingerprint != whole.fingerprint
    assert "2 of 3 web images" in loaded.warnings[0]
    assert "0.0% of the labels are wrong, not 25.0%" in loaded.warnings[0]


def with_red_rows(*rows):
    return lambda home: write_list(
        home / "dataset_no_images/mini-imagenet/split/red_noise_nl_0.05", rows
    )


@pytest.mark.parametrize(
    "damage, message",
    [
        (with_red_rows(("../aa01.jpg", 0)), "is a path"),
        (with_red_rows(("bb02.jpg", 2)), "labels from 0 to 1"),
        (with_red_rows(), "is empty"),
        (lambda home: shutil.rmtree(home / "train"), "Cannot find the image n00000000"),
        (lambda home: shutil.rmtree(home / "noisy_images"), "Cannot find any of the web images"),
        (lambda home: write_image(home / "more/bb02.jpg", 3), "one name but differ"),
    ],
)
def test_refusals(home, damage, message):
    damage(home)
    with pytest.raises(InputError, match=message):
        load_official(NAME, home.parent)


def test_a_run_is_told_the_realised_rate(home, command):
    words = ["--method", "ce", "--seeds", 1, "--epochs", 1, "--network", "linear", "--out", "out"]
    command("bench", "--data", NAME, *words)
    assert pd.read_csv("out/results.csv")["realised_noise"].tolist() == [0.25]
