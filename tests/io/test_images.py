import io

import numpy as np
import pytest
from PIL import Image

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import dataset_from_table
from labelsieve.data import inputs_from_table, make_inputs
from labelsieve.io.copying import write_like
from labelsieve.io.images import Images
from labelsieve.io.reading import read_table


def encode(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "pets"
    for k, name in enumerate(["cat", "dog"]):
        (root / name).mkdir(parents=True)
        for i in range(6):
            Image.new("RGB", (8 + i, 8), (i, 200 * k, 0)).save(root / name / f"{i}.png")
    (root / "cat" / "notes.txt").write_text("stray")
    (root / "cat" / "._0.png").write_text("hidden")
    (root / "dog" / "2.png").write_bytes((root / "dog" / "2.png").read_bytes()[:45])
    return root


@pytest.mark.parametrize(
    ("item", "colour"),
    [
        (Image.new("L", (4, 4), 7), (7, 7, 7)),
        (encode(Image.new("RGBA", (4, 4), (0, 0, 0, 0))), (255, 255, 255)),
        ({"bytes": encode(Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "TIFF")}, (255, 0, 0)),
        (encode(Image.fromarray(np.full((4, 4), 32896, np.uint16))), (128, 128, 128)),
    ],
    ids=["grey", "transparent", "cmyk", "16-bit"],
)
def test_every_mode_opens_as_rgb(item, colour):
    assert Images([item]).open(0).getpixel((0, 0)) == colour


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert Images([encode(Image.new("RGB", (8, 4)), "JPEG", exif=exif)]).open(0).size == (4, 8)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0, 255), (-1, 1), (0, 4000)])
def test_an_array_is_scaled_as_a_whole(low, high):
    array = np.stack([np.full((2, 2), v) for v in (low, low + (high - low) * 0.2, high)])
    images = Images(array)
    assert images.array[:, 0, 0, 0].tolist() == [0, 51, 255]
    assert images[np.array([1])].digest(0) == images.digest(1) != images.digest(0)


def test_a_damaged_image_shifts_no_row(folder):
    dataset = dataset_from_table(read_table(folder))
    assert list(dataset.inputs.ids[dataset.inputs.unreadable]) == ["dog/2.png"]
    assert dataset.labels.codes.tolist() == [0] * 6 + [1] * 6
    assert "dog/2.png" in dataset.warnings[0]


def test_a_folder_model_reads_flat_folders_and_lists(folder):
    schema = dataset_from_table(read_table(folder)).schema
    assert inputs_from_table(read_table(folder / "cat"), schema).ids[0] == "0.png"
    inputs = make_inputs([folder / "cat" / "1.png", str(folder / "gone.png")], schema)
    assert inputs.unreadable.tolist() == [False, True]


def test_paths_in_a_table_start_from_its_folder(folder):
    rows = "".join(f"{c}/{i}.png,{c}\n" for c in ("cat", "dog") for i in range(6))
    (folder / "t.csv").write_text("file,label\n" + rows)
    for id in (None, "file"):
        dataset = dataset_from_table(read_table(folder / "t.csv"), label="label", id=id)
        assert dataset.column_uses["file"] == "image"
        assert dataset.inputs.unreadable.sum() == 1


def test_a_relabelled_image_never_overwrites_another(folder, tmp_path):
    table = read_table(folder)
    write_like(table, tmp_path / "out", {"label": {0: "dog"}}, drop=[1])
    assert len(read_table(tmp_path / "out").frame) == 11
    assert (tmp_path / "out/dog/0-2.png").read_bytes() == (folder / "cat/0.png").read_bytes()
    with pytest.raises(InputError, match="folder's name"):
        write_like(table, tmp_path / "bad", {"label": {0: "../x"}})
