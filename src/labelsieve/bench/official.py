"""The field's benchmark sets, read from their official files. Nothing is downloaded."""

import gzip
import hashlib
import pickle
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve.bench.benchmark import Benchmark
from labelsieve.bench.web_noise import LEVELS, WEB_SETS, WebSet, read_level
from labelsieve.data import Column, Inputs, Kind
from labelsieve.io.images import Images

DEBIAN_FOLDER = Path("/usr/share/datasets")
Split = tuple[np.ndarray | Images, np.ndarray]  # n × height × width × channels bytes, and labels
Finder = Callable[..., Path]  # the first of some files that is in one of a set's folders

_FASHION = (
    *("T-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)
_CIFAR10 = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
HUMAN_LABELS = {
    "CIFAR-10_human.pt": {
        "worst": "worse_label",
        "aggregate": "aggre_label",
        **{f"random{i}": f"random_label{i}" for i in (1, 2, 3)},
    },
    "CIFAR-100_human.pt": {"fine": "noisy_label"},
}
# What NumPy needs to rebuild an array, under the names that its versions have pickled.
_ARRAY_PARTS = {
    "numpy.core.multiarray._reconstruct": np.empty(0).__reduce__()[0],
    "numpy._core.multiarray._reconstruct": np.empty(0).__reduce__()[0],
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
}
_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, pickle.PickleError, zlib.error)


@dataclass(frozen=True)
class OfficialSet:
    read: Callable[[Finder], Benchmark]
    files: str  # in words, for someone who has to fetch them
    builds_on: str = ""  # a set whose folder is searched too
    folder: str = ""  # if it shares one with other sets


def load_official(name: str, data_dir: Path) -> Benchmark:
    official = SETS[name]
    home = data_dir / (official.folder or name)
    homes = [home, data_dir, data_dir / official.builds_on, DEBIAN_FOLDER / name]
    cure = f"Put these in {home}, or name another folder with --data-dir: "
    try:
        return official.read(partial(_find, homes))
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"Cannot find {error} for {name}. {cure}{official.files}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"The files of {name} are damaged or not the official ones ({error}). "
            f"{cure}{official.files}."
        ) from error


def _find(folders: Sequence[Path], *names: str) -> Path:
    for path in (folder / name for folder in folders for name in names):
        if path.is_file():
            return path
    raise FileNotFoundError(names[0])


def _image_set(train: Split, test: Split, classes: Sequence[Hashable], **traits: Any) -> Benchmark:
    """Its labels are the true ones."""
    (images, gold), (test_images, test_labels) = (
        (_inputs(images), _check(labels, len(images), len(classes)))
        for images, labels in (train, test)
    )
    rows, real = np.arange(len(gold)), {"clean": gold}
    return Benchmark(
        images, test_images, tuple(classes), gold, test_labels, real, rows, rows, **traits
    )


def _inputs(images: np.ndarray | Images) -> Inputs:
    if isinstance(images, np.ndarray):
        images = Images(np.require(images, np.uint8, ["C", "W"]))
    count, column = len(images), Column("image", Kind.IMAGE, images)
    ids = np.arange(count).astype(object)
    return Inputs((column,), pd.RangeIndex(count), ids, np.zeros(count, dtype=bool))


def _check(labels: np.ndarray, rows: int, classes: int) -> np.ndarray:
    if not rows or labels.shape != (rows,) or not np.isin(labels, range(classes)).all():
        raise ValueError(f"expected {rows:,} labels from 0 to {classes - 1}")
    return labels.astype(np.int64)


def _fashion_mnist(find: Finder) -> Benchmark:
    def read(name: str) -> np.ndarray:
        path = find(f"{name}.gz", name)
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        dimensions = data[3]
        shape = np.frombuffer(data, ">u4", dimensions, offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + 4 * dimensions).reshape(shape)

    train, test = (
        (read(f"{part}-images-idx3-ubyte")[..., None], read(f"{part}-labels-idx1-ubyte"))
        for part in ("train", "t10k")
    )
    return _image_set(train, test, _FASHION, mirrors=True)


def _digits(_: Finder) -> Benchmark:
    from sklearn.datasets import load_digits

    digits = load_digits()
    pixels = (digits.images * (255 / 16)).round()[..., None]
    tested = np.random.default_rng(0).permutation(len(pixels)) < len(pixels) // 4
    train, test = ((pixels[rows], digits.target[rows]) for rows in (~tested, tested))
    return _image_set(train, test, range(10))


def _svhn(find: Finder) -> Benchmark:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    def read(part: str) -> Split:
        try:
            stored = loadmat(find(f"{part}_32x32.mat"))
        except MatReadError as error:
            raise ValueError(error) from error
        return stored["X"].transpose(3, 0, 1, 2), stored["y"].ravel() % 10  # zero is stored as 10

    return _image_set(read("train"), read("test"), range(10))


class _ArraysOnly(pickle.Unpickler):
    """CIFAR's batches are pickles, and an ordinary load would run any code in them."""

    def find_class(self, module: str, name: str) -> Any:
        if (part := _ARRAY_PARTS.get(f"{module}.{name}")) is None:
            raise pickle.UnpicklingError(f"it holds {module}.{name}, which is not an array")
        return part


def _cifar_batch(path: Path, label_keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Pixels, and a column of labels for each key."""
    if path.suffix == ".bin":
        records = np.fromfile(path, np.uint8).reshape(-1, len(label_keys) + 3072)
        labels, pixels = np.split(records, [len(label_keys)], axis=1)
    else:
        with path.open("rb") as file:
            batch = _ArraysOnly(file, encoding="latin1").load()
        pixels, labels = batch["data"], np.column_stack([batch[key] for key in label_keys])
    return np.reshape(pixels, (-1, 3, 32, 32)).transpose(0, 2, 3, 1), labels


def _cifar10(find: Finder) -> Benchmark:
    def read(*names: str) -> Split:
        paths = [find(f"cifar-10-batches-py/{n}", f"cifar-10-batches-bin/{n}.bin") for n in names]
        pixels, labels = zip(*(_cifar_batch(path, ["labels"]) for path in paths), strict=True)
        return np.concatenate(pixels), np.concatenate(labels)[:, 0]

    train = read(*(f"data_batch_{i}" for i in range(1, 6)))
    return _image_set(train, read("test_batch"), _CIFAR10, mirrors=True)


def _cifar100(find: Finder) -> Benchmark:
    (train, labels), (test, test_labels) = (
        _cifar_batch(
            find(f"cifar-100-python/{part}", f"cifar-100-binary/{part}.bin"),
            ["coarse_labels", "fine_labels"],
        )
        for part in ("train", "test")
    )
    coarse, fine = labels.T
    cycles: dict[int, int] = {}  # within each true superclass
    for members in (np.unique(fine[coarse == group]).tolist() for group in np.unique(coarse)):
        cycles |= {a: b for a, b in zip(members, members[1:] + members[:1], strict=True) if a != b}
    return _image_set(
        (train, fine), (test, test_labels[:, 1]), range(100), class_map=cycles, mirrors=True
    )


def _with_human_labels(clean: Benchmark, path: Path) -> Benchmark:
    import torch

    allowed: list[Any] = [(part, name) for name, part in _ARRAY_PARTS.items()]
    allowed += [type(np.dtype(code)) for code in np.typecodes["AllInteger"]]
    try:
        with torch.serialization.safe_globals(allowed):
            stored = torch.load(path, weights_only=True)
    except (RuntimeError, pickle.UnpicklingError) as error:
        raise ValueError(f"{path.name} does not hold plain arrays") from error
    if not np.array_equal(stored["clean_label"], clean.given):
        raise ValueError(f"the images are not in the order of {path.name}")
    human = {
        name: _check(np.asarray(stored[key]), len(clean.train), len(clean.classes))
        for name, key in HUMAN_LABELS[path.name].items()
    }
    return replace(clean, real_labels=human | {"clean": clean.given})


def _clothing1m(find: Finder) -> Benchmark:
    lists = ("noisy_label_kv", "clean_label_kv", "noisy_train_key_list", "clean_test_key_list")
    paths = [find(f"{name}.txt") for name in lists]
    texts = [path.read_text(encoding="utf-8") for path in paths]
    noisy, clean = (
        {key: int(label) for key, label in zip(words[::2], words[1::2], strict=True)}
        for words in map(str.split, texts[:2])
    )

    def split(text: str, labels: Mapping[str, int]) -> Split:
        keys = text.split()
        for key in keys[:: max(1, len(keys) // 1000)]:  # the images come in ten archives
            _find([paths[0].parent], key)
        return Images(keys, paths[0].parent), np.array([labels[key] for key in keys])

    loaded = _image_set(split(texts[2], noisy), split(texts[3], clean), range(14), mirrors=True)
    checked = (noisy.keys() & clean.keys()) - set(texts[3].split())
    return replace(
        loaded,
        gold=None,
        real_labels={"noisy": loaded.given},
        sampled_noise=fmean(noisy[key] != clean[key] for key in checked) if checked else None,
        listing=hashlib.sha256("\0".join(texts).encode()).digest(),
    )


def _web_noise(web_set: WebSet, colour: str, level: int, find: Finder) -> Benchmark:
    read = read_level(web_set, colour, level, find)
    train, test = (Images(read.train), read.labels), (Images(read.test), read.test_labels)
    loaded = _image_set(train, test, read.classes, mirrors=True, image_size=web_set.image_size)
    _check(read.gold.clip(0), len(read.gold), len(read.classes))
    files = [(path.name, path.stat().st_size) for path in (*read.train, *read.test)]
    return replace(
        loaded,
        gold=read.gold,
        open_set=True,
        real_labels={colour: loaded.given},
        listing=hashlib.sha256(repr(files).encode()).digest(),
        warnings=read.warnings,
    )


_CIFAR_HOME = "unpacked from www.cs.toronto.edu/~kriz/cifar.html"
_CIFAR10_FILES = f"the folder cifar-10-batches-py or cifar-10-batches-bin, {_CIFAR_HOME}"
_CIFAR100_FILES = f"the folder cifar-100-python or cifar-100-binary, {_CIFAR_HOME}"
_HUMAN_HOME = "from github.com/UCSC-REAL/cifar-10-100n"

SETS = {
    "digits": OfficialSet(_digits, "none, since scikit-learn includes it"),
    "fashion-mnist": OfficialSet(
        _fashion_mnist,
        "train-images-idx3-ubyte.gz, train-labels-idx1-ubyte.gz and the two t10k files, from "
        "github.com/zalandoresearch/fashion-mnist (or install Debian's dataset-fashion-mnist)",
    ),
    "svhn": OfficialSet(
        _svhn, "train_32x32.mat and test_32x32.mat, from ufldl.stanford.edu/housenumbers"
    ),
    "cifar10": OfficialSet(_cifar10, _CIFAR10_FILES),
    "cifar100": OfficialSet(_cifar100, _CIFAR100_FILES),
    "cifar10n": OfficialSet(
        lambda find: _with_human_labels(_cifar10(find), find("CIFAR-10_human.pt")),
        f"CIFAR-10_human.pt, {_HUMAN_HOME}, and {_CIFAR10_FILES}",
        builds_on="cifar10",
    ),
    "cifar100n": OfficialSet(
        lambda find: _with_human_labels(_cifar100(find), find("CIFAR-100_human.pt")),
        f"CIFAR-100_human.pt, {_HUMAN_HOME}, and {_CIFAR100_FILES}",
        builds_on="cifar100",
    ),
    "clothing1m": OfficialSet(
        _clothing1m,
        "noisy_label_kv.txt, clean_label_kv.txt, noisy_train_key_list.txt, "
        "clean_test_key_list.txt and the folder images, which its authors give on request "
        "(github.com/Cysu/noisy_label)",
    ),
}
SET_NAMES = (  # in words
    f"{', '.join(SETS)}; or red- or blue- before mini-imagenet or stanford-cars, with a level of "
    f"noise ({', '.join(map(str, LEVELS))}), as in red-mini-imagenet-20"
)
SETS |= {
    f"{colour}-{web_set.name}-{level}": OfficialSet(
        partial(_web_noise, web_set, colour, level), web_set.files, folder="web-noise"
    )
    for web_set in WEB_SETS
    for colour in ("red", "blue")
    for level in LEVELS
}
