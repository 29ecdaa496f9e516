"""What the names of files, folders and cells say about the split that a row is in."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_
from pathlib import Path, PurePosixPath

import numpy as np

from labelsieve._utils.names import name_words
from labelsieve.io.folders import visible_files

OTHER = "other"  # the split of rows for which none is named
_TRAINING = re.compile("train(?:ing|val)?(?:set|data)?")
_TEST = re.compile(
    "(?:test(?:ing|[ab])?|val(?:id|idate|idation)?|dev(?:el|elopment|test)?|eval(?:uation)?"
    "|h[oe]ldout)(?:set|data)?"
)


def is_training(name: str) -> bool:
    return any(map(_TRAINING.fullmatch, _words(name)))


def is_test(name: str) -> bool:
    """Whether models are scored on this split, and so must not learn from it."""
    return any(map(_TEST.fullmatch, _words(name))) and not is_training(name)


def is_known(name: str) -> bool:
    return is_test(name) or is_training(name)


def is_only_a_split(name: str) -> bool:
    """As "Test" and "val_2" are, and "blood test" is not."""
    words = [word for word in _words(name) if word not in ("set", "split", "data")]
    return bool(words) and all(map(is_known, words))


def are_splits(folders: Collection[str]) -> bool:
    """Rather than classes, of which "train" or "test tube" may well be one."""
    known = [*filter(is_known, folders)]
    if any(map(is_training, known)) and any(map(is_test, known)):
        return len(known) > len(folders) / 2
    return bool(folders) and all(map(is_only_a_split, folders))


def splits_of_paths(paths: Sequence[str]) -> list[str] | None:
    """Each path's split, if some are for testing. Words that all paths share tell none apart."""
    words = [Counter(_words(path)) for path in paths]
    shared = reduce(and_, words)
    names = [next(filter(is_known, own - shared), OTHER) for own in words]
    return names if any(map(is_test, names)) else None


def splits_of_images(home: Path, images: Sequence[str]) -> np.ndarray | None:
    """By their folders, or else by lists of them such as val.txt."""
    folders = [str(PurePosixPath(image).parent) for image in images]
    if names := splits_of_paths(distinct := list(set(folders))):
        by_folder = dict(zip(distinct, names, strict=True))
        return np.array([by_folder[folder] for folder in folders], object)
    texts = (Path(name) for name in visible_files(home) if name.endswith(".txt"))
    lists = [one for one in texts if is_known(one.stem) and one.stem.isalpha()]
    listed = {
        PurePosixPath(line.strip()).stem: one.stem
        for one in sorted(lists, key=lambda one: (is_test(one.stem), -len(one.stem), one))
        for line in (home / one).read_text("utf-8-sig", "replace").splitlines()
    }
    names = [listed.get(PurePosixPath(image).stem, OTHER) for image in images]
    return np.array(names, object) if any(map(is_test, set(names))) else None


def _words(name: str) -> list[str]:
    return name_words(re.sub(r"(?i)h([oe])ld[-_ ]?out", r"h\1ldout", name))
