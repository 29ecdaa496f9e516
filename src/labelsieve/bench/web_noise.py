"""Controlled web label noise (Jiang, Huang, Liu and Yang, ICML 2020), from the user's own copy.

Red noise replaces images by wrongly labelled ones from the web, and blue noise flips labels. Each
level has rows of its own, and so is a set of its own.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve.io.images import SUFFIXES, Images

LEVELS = (0, 5, 10, 15, 20, 30, 40, 50, 60, 80)  # per cent
_LISTS = "dataset_no_images"
Listed = list[tuple[str, int]]  # images' names without a suffix, and their labels


@dataclass(frozen=True)
class WebSet:
    name: str
    folder: str  # of its lists
    classes: int
    image_size: int | None
    originals: str  # in words

    @property
    def files(self) -> str:
        return (
            f"the folder {_LISTS}, from google.github.io/controlled-noisy-web-labels, and in "
            f"folders beside it the web images that it lists, as ID.jpg, and {self.originals}"
        )


WEB_SETS = (
    WebSet("mini-imagenet", "mini-imagenet", 100, 84, "ImageNet's images, unpacked"),
    WebSet("stanford-cars", "stanford_cars", 196, None, "the cars' images, named as listed"),
)


@dataclass(frozen=True)
class Level:
    train: list[Path]
    labels: np.ndarray
    gold: np.ndarray  # -1 for a wrong web image, whose class is often none of the set's
    test: list[Path]
    test_labels: np.ndarray
    classes: Sequence[Hashable]
    warnings: tuple[str, ...]


def read_level(web_set: WebSet, colour: str, level: int, find: Callable[..., Path]) -> Level:
    name = f"{web_set.name}-annotations.json"
    annotations = find(name, f"{_LISTS}/{name}")
    home = annotations.parent
    entries = (entry[0] for entry in json.loads(annotations.read_bytes())["data"])
    web = {entry["image/id"]: int(entry["image/class/label/is_clean"]) for entry in entries}
    train, test, unflipped = (
        _read_list(home / web_set.folder / "split" / name)
        for name in (f"{colour}_noise_nl_{level / 100}", "clean_validation", "blue_noise_nl_0.0")
    )
    truth = dict(unflipped)
    if colour == "red":  # which changes no label
        truth = dict(train) | truth
    labels = np.array([label for _, label in train])
    gold = np.array([(k if web[name] else -1) if name in web else truth[name] for name, k in train])

    folder = _ImageFolder(home.parent if home.name == _LISTS else home)
    paths = [folder.get(name) if name in web else folder.need(name) for name, _ in train]
    # A dead address leaves no file, or an error page under the image's name.
    fetched = np.flatnonzero([name in web for name, _ in train])
    kept = np.ones(len(train), dtype=bool)
    kept[fetched] = ~Images(paths[row] for row in fetched).find_unreadable()
    if len(fetched) and not kept[fetched].any():
        raise FileNotFoundError("any of the web images")
    wrong = labels != gold
    warning = (
        f"{(~kept).sum():,} of {len(fetched):,} web images are missing or unreadable, and are left "
        f"out. So {wrong[kept].mean():.1%} of the labels are wrong, not {wrong.mean():.1%}."
    )
    return Level(
        [path for path, is_kept in zip(paths, kept, strict=True) if path and is_kept],
        labels[kept],
        gold[kept],
        [folder.need(name) for name, _ in test],
        np.array([label for _, label in test]),
        _class_names(home / web_set.folder) or range(web_set.classes),
        () if kept.all() else (warning,),
    )


def _lines(path: Path) -> list[str]:
    if not path.is_file():
        raise FileNotFoundError(f"{path.parent.name}/{path.name}")
    return list(filter(None, map(str.strip, path.read_text(encoding="utf-8-sig").splitlines())))


def _read_list(path: Path) -> Listed:
    rows = [line.rsplit(maxsplit=1) for line in _lines(path)]
    for name, _ in rows:
        if re.search(r"[/\\]", name):
            raise ValueError(f"{path.name} lists {name!r}, which is a path and not a file's name")
    if not rows:
        raise ValueError(f"{path.name} is empty")
    return [(Path(name).stem, int(label)) for name, label in rows]


def _class_names(folder: Path) -> list[str]:
    files = (folder / name for name in ("class_name.txt", "class_names.txt"))
    names = next((_lines(file) for file in files if file.is_file()), [])
    return names if len(set(names)) == len(names) else [f"{k} {n}" for k, n in enumerate(names)]


class _ImageFolder:
    """Finds images by name at any depth, since copies are laid out differently."""

    def __init__(self, root: Path) -> None:
        self._files: dict[str, list[str]] = defaultdict(list)
        numbers, seen = defaultdict(set), set()
        for folder, inside, names in os.walk(root, followlinks=True):
            seen.add(Path(folder).resolve())
            inside[:] = sorted(name for name in inside if Path(folder, name).resolve() not in seen)
            for name in sorted(names):
                stem, _, suffix = name.rpartition(".")
                if f".{suffix.lower()}" in SUFFIXES:
                    self._files[stem].append(f"{folder}/{name}")
                    if original := re.fullmatch(r"(n\d{8})_(\d+)", stem):
                        numbers[original[1]].add((int(original[2]), stem))
        # The lists name an ImageNet file by its rank in its synset, not by its own number.
        for synset, stems in numbers.items():
            for rank, (_, stem) in enumerate(sorted(stems), start=1):
                self._files.setdefault(f"{synset}{rank:08}", self._files[stem])

    def get(self, name: str) -> Path | None:
        by_size = {
            path.stat().st_size: path
            for path in map(Path, self._files.get(name, ()))
            if path.exists()
        }
        if len(by_size) > 1:
            first, second, *_ = by_size.values()
            raise InputError(f"{first} and {second} have one name but differ. Move one away.")
        return next((path.absolute() for path in by_size.values()), None)

    def need(self, name: str) -> Path:
        if (path := self.get(name)) is None:
            raise FileNotFoundError(f"the image {name}")
        return path
