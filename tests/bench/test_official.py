import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat

from labelsieve._utils.errors import InputError
from labelsieve.bench import official
from labelsieve.bench.official import SETS, load_official

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 32, 32, 3), np.uint8)
LABELS = np.arange(12) % 10


def pixels_of(inputs):
    return inputs.columns[0].values.array


def write_batch(path, rows, **labels):
    planes = PIXELS[rows].transpose(0, 3, 1, 2).reshape(-1, 3072)
    columns = {key: values[rows] for key, values in labels.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".bin":
        np.column_stack([*columns.values(), planes]).astype(np.uint8).tofile(path)
        return
    batch = {"data": planes} | {key: values.tolist() for key, values in columns.items()}
    path.write_bytes(pickle.dumps(batch, 3).replace(b"numpy._core", b"numpy.core"))


def write_cifar10(folder, form="py"):
    names = [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]
    for i, name in enumerate(names):
        path = folder / f"cifar-10-batches-{form}" / (name + ".bin" * (form == "bin"))
        write_batch(path, slice(2 * i, 2 * i + 2), labels=LABELS)


def write_cifar100(folder, form="python"):
    for name, rows in (("train", slice(10)), ("test", slice(10, 12))):
        path = folder / f"cifar-100-{form}" / (name + ".bin" * (form == "binary"))
        write_batch(path, rows, coarse_labels=LABELS % 2, fine_labels=LABELS + 90)


def test_fashion_mnist(tmp_path, fashion):
    loaded = load_official("fashion-mnist", tmp_path / "data")
    assert np.array_equal(pixels_of(loaded.train)[..., 0], fashion["train"][0])
    assert np.array_equal(loaded.gold, fashion["train"][1])
    assert np.array_equal(loaded.test_labels, fashion["t10k"][1])


def test_debians_folder_is_searched(tmp_path, fashion, monkeypatch):
    monkeypatch.setattr(official, "DEBIAN_FOLDER", tmp_path / "data")
    assert len(load_official("fashion-mnist", tmp_path / "nowhere").train) == 200


def test_svhn_stores_zero_as_ten(tmp_path):
    stored = {"X": PIXELS.transpose(1, 2, 3, 0), "y": np.where(LABELS, LABELS, 10)[:, None]}
    for part in ("train", "test"):
        savemat(tmp_path / f"{part}_32x32.mat", stored)
    loaded = load_official("svhn", tmp_path)
    assert np.array_equal(pixels_of(loaded.train), PIXELS)
    assert np.array_equal(loaded.gold, LABELS)
    assert not loaded.mirrors


@pytest.mark.parametrize("form", ["py", "bin"])
def test_cifar10(tmp_path, form):
    write_cifar10(tmp_path / "cifar10", form)
    loaded = load_official("cifar10", tmp_path)
    assert np.array_equal(pixels_of(loaded.train), PIXELS[:10])
    assert np.array_equal(pixels_of(loaded.test), PIXELS[10:])
    assert np.array_equal(loaded.gold, LABELS[:10])


@pytest.mark.parametrize("form", ["python", "binary"])
def test_cifar100_cycles_within_true_superclasses(tmp_path, form):
    write_cifar100(tmp_path, form)
    loaded = load_official("cifar100", tmp_path)
    assert np.array_equal(loaded.gold, LABELS[:10] + 90)
    assert loaded.class_map == {k: 90 + (k + 2) % 10 for k in range(90, 100)}


def test_human_labels_must_match_the_images(tmp_path):
    write_cifar10(tmp_path / "cifar10")
    keys = ["clean_label", "worse_label", "aggre_label", *(f"random_label{i}" for i in (1, 2, 3))]
    stored = {key: (LABELS[:10] + shift) % 10 for shift, key in enumerate(keys)}
    torch.save(stored, tmp_path / "CIFAR-10_human.pt")
    loaded = load_official("cifar10n", tmp_path)
    firsts = {name: codes[0] for name, codes in loaded.real_labels.items()}
    assert firsts == dict(clean=0, worst=1, aggregate=2, random1=3, random2=4, random3=5)  # noqa: C408
    torch.save(stored | {"clean_label": LABELS[:10][::-1].copy()}, tmp_path / "CIFAR-10_human.pt")
    with pytest.raises(InputError, match="not in the order"):
        load_official("cifar10n", tmp_path)


def test_cifar100n(tmp_path):
    write_cifar100(tmp_path)
    stored = {"clean_label": LABELS[:10] + 90, "noisy_label": LABELS[:10].astype(np.int32)}
    torch.save(stored, tmp_path / "CIFAR-100_human.pt")
    assert np.array_equal(load_official("cifar100n", tmp_path).given, LABELS[:10])


def test_pickles_may_hold_only_arrays(tmp_path):
    write_cifar10(tmp_path)
    torch.save({"clean_label": Path("x")}, tmp_path / "CIFAR-10_human.pt")
    with pytest.raises(InputError, match="plain arrays"):
        load_official("cifar10n", tmp_path)
    (tmp_path / "cifar-10-batches-py" / "test_batch").write_bytes(pickle.dumps(Path("x")))
    with pytest.raises(InputError, match="not an array"):
        load_official("cifar10", tmp_path)


def test_clothing1m_is_not_read_into_memory(tmp_path):
    (tmp_path / "images").mkdir()
    keys = [f"images/{i}.jpg" for i in range(12)]
    for key, pixels in zip(keys, PIXELS, strict=True):
        Image.fromarray(pixels).save(tmp_path / key)
    lists = {
        "noisy_label_kv": [f"{key} {i}" for i, key in enumerate(keys[:10])],
        "clean_label_kv": [f"{key} 8" for key in keys[8:]],
        "noisy_train_key_list": keys[:8],
        "clean_test_key_list": keys[10:],
    }
    for name, lines in lists.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(lines) + "\n")
    loaded = load_official("clothing1m", tmp_path)
    assert (loaded.given.tolist(), loaded.test_labels.tolist()) == (list(range(8)), [8, 8])
    assert (loaded.gold, loaded.sampled_noise, pixels_of(loaded.train)) == (None, 0.5, None)
    assert loaded.train.columns[0].values.open(3).size == (32, 32)
    (tmp_path / keys[3]).unlink()
    with pytest.raises(InputError, match=r"Cannot find images/3\.jpg"):
        load_official("clothing1m", tmp_path)


@pytest.mark.parametrize("name", sorted(SETS.keys() - {"digits"}))
def test_a_missing_set_says_which_files_go_where(tmp_path, monkeypatch, name):
    monkeypatch.setattr(official, "DEBIAN_FOLDER", tmp_path)
    with pytest.raises(InputError, match="--data-dir") as error:
        load_official(name, tmp_path)
    assert str(tmp_path / (SETS[name].folder or name)) in str(error.value) and SETS[
        name
    ].files in str(error.value)


def test_a_file_cut_short_is_called_damaged(tmp_path, fashion):
    path = tmp_path / "data" / "fashion-mnist" / "train-images-idx3-ubyte.gz"
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        load_official("fashion-mnist", tmp_path / "data")
