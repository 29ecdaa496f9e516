"""Masks as people save them are read alike, and written back with only the decided pixels."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import labelsieve
from labelsieve import DROP, InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.io.mask_folders import MaskFolders
from labelsieve.io.masks import opened, packed
from tests.tasks.masks.case import CASE, COLOURS, GIVEN, IMAGES, TRUTHS, decoded, encoded

ROWS = 14  # of which 3 and 13 are wrong


def with_palette(mask, colours=COLOURS):
    (image := Image.fromarray(mask)).putpalette(colours.tobytes())
    return image


def with_own_palette(mask):
    """As an optimiser leaves it: only the colours in use."""
    used, places = np.unique(mask, return_inverse=True)
    return with_palette(places.reshape(mask.shape).astype("u1"), COLOURS[used])


FORMS = {
    "grey": encoded,
    "spread": lambda mask: encoded(mask * 85),
    "16 bits": lambda mask: encoded(mask.astype("u2") * 1000),
    "palette": lambda mask: encoded(with_palette(mask)),
    "own palettes": lambda mask: encoded(with_own_palette(mask)),
    "colours": lambda mask: encoded(COLOURS[mask]),
    "grey as RGB": lambda mask: encoded(np.dstack([mask] * 3)),
    "transparent": lambda mask: encoded(np.dstack([COLOURS[mask], (mask > 0) * np.uint8(255)])),
    "TIFF": lambda mask: encoded(mask, "TIFF"),
    "datasets": lambda mask: {"bytes": encoded(mask), "path": None},
    "lists": np.ndarray.tolist,
}


def read(cells):
    return make_dataset(None, cells, task="masks").labels


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_alike_and_written_back_in_kind(form):
    cells = list(map(FORMS[form], GIVEN[:ROWS]))
    labels = read(cells)
    kind, places = labels.kind, np.stack([labels.kind.places(cell) for cell in labels.given])
    assert len({*zip(places.ravel(), GIVEN[:ROWS].ravel(), strict=True)}) == len(kind.classes) == 4
    assert not kind.void

    truths = {row: kind.parse(FORMS[form](TRUTHS[row])) for row in (3, 4, 13)}
    assert all(kind.from_page(kind.to_page(label)) == label for label in truths.values())
    written = kind.write(truths, pd.DataFrame({"y": cells}))["y"]
    assert written[4] == cells[4] and {r: kind.parse(c) for r, c in written.items()} == truths
    old, new, same = opened(cells[13]), opened(written[13]), GIVEN[13] == TRUTHS[13]
    assert type(written[13]) is type(cells[13])
    assert np.array_equal(np.asarray(old)[same], np.asarray(new)[same])
    if form != "lists":
        assert (new.mode, new.format) == (old.mode, old.format)
        assert (new.getpalette() or [])[: len(old.getpalette() or [])] == (old.getpalette() or [])


def test_arrays_and_pil_images_equal_their_files():
    for cells in (GIVEN, GIVEN[:, None].astype(float), [*GIVEN], [*map(with_palette, GIVEN)]):
        assert read(cells).given.tolist() == CASE.given


def test_two_classes_are_the_same_in_bits_bytes_and_jpeg():
    masks = (GIVEN[:ROWS] > 0) * np.uint8(255)
    for cells in (
        map(encoded, masks > 0),
        map(encoded, masks),
        (encoded(m, "JPEG") for m in masks),
    ):
        labels = read(list(cells))
        assert labels.kind.classes == (0, 255) and not labels.kind.void
        assert labels.given.tolist() == list(map(packed, masks))
        assert labels.kind.parse(masks[0] > 0) == labels.given[0]


def test_a_mask_of_ones_among_white_ones_is_read_alike_and_keeps_its_ones():
    masks, truth = (GIVEN[:ROWS] > 0) * np.uint8(255), np.uint8(TRUTHS[0] > 0)
    cells = [*map(encoded, masks)]
    cells[3] = encoded(masks[3] // 255)
    labels = read(cells)
    assert labels.given.tolist() == [*map(packed, masks)] and not labels.kind.void
    written = labels.kind.write({3: labels.given[0]}, pd.DataFrame({"y": cells}))
    assert np.array_equal(decoded(written["y"][3]), truth)


def test_one_smoothed_mask_adds_no_classes():
    images = [Image.fromarray(COLOURS[mask]) for mask in GIVEN[:ROWS]]
    images[2] = images[2].resize((57, 45), Image.Resampling.BILINEAR)
    labels = read(images)
    assert len(labels.kind.classes) == 4 and np.flatnonzero(labels.codes < 0).tolist() == [2]


def test_void_is_neither_doubted_nor_filled():
    masks = GIVEN.astype(int)
    masks[:, 12:16] = -100
    masks[5, :, :20] = 255
    result = labelsieve.audit(None, masks, pred_probs=TRUTHS, task="masks", effort="fast")
    assert result.kind.void and result.rows["flagged"].tolist() == CASE.wrong.tolist()
    suggested, void = decoded(result.rows["suggested"][3]), masks[3] < 0
    assert (suggested[void] == 255).all() and (suggested == TRUTHS[3])[~void].all()


def test_a_border_that_moves_by_a_pixel_is_no_error_but_a_thin_line_is():
    kind, line = read(CASE.truth).kind, TRUTHS[0].copy()
    line[:, 20] = 1
    moved = [packed(np.roll(TRUTHS[0], by, axis=0)) for by in (1, 3)]
    assert [kind.differs(one, CASE.truth[0]) for one in (*moved, packed(line))] == [0, 1, 1]


def test_masks_that_are_damaged_or_of_another_size_are_named_and_the_rest_judged():
    y, X = list(CASE.given), CASE.X.copy()
    y[1], y[2], y[4], X.loc[6, "image"] = y[1][:90], "nowhere.png", GIVEN[4][:20], b"no image"
    y[5] = IMAGES[5]
    result = labelsieve.audit(X, y, task="masks", effort="fast", image_encoder="pixels")
    said = " ".join(result.warnings)
    assert "unlabelled: 3 (row 1, 2, 5)" in said and "(row 4)" in said and result.unreadable == (6,)
    assert "40 × 20, and its image 40 × 32" in result.rows["reason"][4]
    assert result.rows["flagged"].tolist() == CASE.wrong.tolist()
    assert result.with_reviews({4: GIVEN[4], 7: y[7]}).rows["flagged"][4]
    with pytest.raises(InputError, match="it has 40 × 20 pixels, not 40 × 32"):
        result.with_reviews({7: y[4]})
    flagged = result.parts.query("flagged").set_index("row")
    assert flagged["suggested"].to_dict() == {r: TRUTHS[r, :, :20].max() for r in flagged.index}


def test_photographs_and_logits_are_refused():
    with pytest.raises(InputError, match="over 255 values"):
        read(CASE.X["image"][:ROWS])
    with pytest.raises(InputError, match=r"Row \d+ of pred_probs.*softmax"):
        labelsieve.audit(None, CASE.given, pred_probs=np.log(CASE.predictions), task="masks")


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def contents(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.png", "masks/{}.png"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
        ("img_dir/train/{}.jpg", "ann_dir/train/{}.png"),
        ("train/{}.png", "trainannot/{}.png"),
        ("train/{}.png", "train_labels/{}_L.png"),
        ("train/{}.jpg", "train/{}_mask.png"),
        ("leftImg8bit/ulm/{}_leftImg8bit.png", "gtFine/ulm/{}_gtFine_labelIds.png"),
        ("{}.jpg", "{}.png"),
        ("images/map_{}.png", "masks/map_{}.png"),
    ],
)
def test_files_are_paired_by_name(image, mask, tmp_path):
    for name in ("a1", "a01", "lone"):
        save(tmp_path / image.format(name), CASE.X["image"][0])
    for name in ("a1", "a01"):
        save(tmp_path / mask.format(name), CASE.given[0])
    table = MaskFolders().read(tmp_path)
    pairs = [[image.format(name), mask.format(name)] for name in ("a01", "a1")]
    assert table.frame[["image", "label"]].to_numpy().tolist() == pairs
    assert image.format("lone") in table.warnings[0]


def test_photographs_of_a_class_called_mask_are_no_masks(tmp_path):
    for folder in ("mask", "photo"):
        save(tmp_path / folder / "1.png", CASE.X["image"][0])
    assert MaskFolders().read(tmp_path) is None


@pytest.fixture
def folder(command):
    for row in range(ROWS):
        save(f"set/images/{row:02}.png", encoded(IMAGES[row]))
        save(f"set/masks/{row:02}.png", FORMS["palette"](GIVEN[row]))
        save(f"predicted/{row:02}.png", encoded(TRUTHS[row]))
    save("set/notes.txt", b"kept")
    return contents("set")


OPTIONS = ("--task", "masks", "--effort", "fast", "--pred-probs", "predicted", "--out", "audit")


def test_a_folder_is_copied_with_only_the_decided_masks_changed(folder, command):
    assert "--task masks" in command("audit", "set", "--out", "audit", status=2)
    command("audit", "set", *OPTIONS)
    assert not labelsieve.apply("audit", "same").warnings
    labelsieve.load_audit("audit").with_reviews({3: TRUTHS[3], 4: DROP, 5: GIVEN[5]}).save("audit")
    labelsieve.apply("audit", "fixed")
    fixed = contents("fixed")
    mask = Image.open(io.BytesIO(fixed.pop("masks/03.png")))
    assert np.array_equal(mask, TRUTHS[3]) and mask.getpalette() == COLOURS.ravel().tolist()
    assert fixed == {k: v for k, v in folder.items() if "04" not in k and k != "masks/03.png"}
    assert contents("set") == contents("same") == folder
    assert pd.read_csv("audit/issues.csv")["given"].str.match(r"0: \d+\.\d%, ").all()
    assert Path("audit/report.html").read_text().count('class="overlay"') == ROWS

    command("corrupt", "set", "--task", "masks", "--noise", "symmetric:0.5", "--out", "noisy")
    assert sum(content != folder[name] for name, content in contents("noisy").items()) == ROWS / 2


@pytest.mark.parametrize("out", ["set/fixed.csv", "fixed.csv"])
def test_a_column_of_paths_gets_new_files_and_the_old_ones_stay(out, folder, command):
    paths = {name: [f"{name}/{row:02}.png" for row in range(ROWS)] for name in ("images", "masks")}
    pd.DataFrame(paths).to_csv("set/data.csv", index=False)
    command("audit", "set/data.csv", "--label", "masks", *OPTIONS)
    labelsieve.load_audit("audit").with_reviews({3: TRUTHS[3], 5: GIVEN[5]}).save("audit")
    done, new = labelsieve.apply("audit", out), pd.read_csv(out)["masks"]
    assert done.changes[["given", "new"]].to_numpy().tolist() == [["masks/03.png", new[3]]]
    assert np.array_equal(Image.open(Path(out).parent / new[3]), TRUTHS[3])
    assert folder.items() <= contents("set").items() and (new != paths["masks"]).sum() == 1

    save("set/masks/03.png", encoded(TRUTHS[4]))  # which the old decision must not undo
    with pytest.raises(InputError, match="has changed since the audit"):
        labelsieve.apply("audit", "again.csv")
