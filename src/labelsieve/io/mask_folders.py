"""A folder of images and their masks, which are paired by name."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.io.folders import copy_other_files, visible_files
from labelsieve.io.images import SUFFIXES
from labelsieve.io.masks import opened, values_of
from labelsieve.io.tables import Changes, Layout, Table

_MASK = (
    "(?:segmentation|seg)?(?:masks?|labels?|labelids|annotations?|annots?|anno?|maps?|class)"
    "|segmentations?|segs?|gt|gtfine|groundtruth|truth|trimaps|targets?"
)
_OTHER = "(?:jpeg|png)?(?:images?|imgs?)|photos?|frames?|leftimg8bit|rgb|inputs?|ground|dir"
_SAMPLE = 10


class MaskFolders(Layout):
    def read(self, path: Path) -> Table | None:
        images, masks = (defaultdict[tuple[str, ...], list[str]](list) for _ in range(2))
        found = sorted(visible_files(path)) if path.is_dir() else ()
        roles = sorted((*_role(name), name) for name in found if name.lower().endswith(SUFFIXES))
        for key, group in groupby(roles, lambda role: role[0]):
            _, counts, own = zip(*group, strict=True)
            # An image's own name may say "mask" too, but less often than that of its mask.
            least = counts[0] if counts[0] < counts[-1] else 0
            for count, name in zip(counts, own, strict=True):
                (masks if count > least else images)[key].append(name)
        for key, names in images.items():  # as in 1.jpg and 1.png
            if (
                key not in masks
                and [one.lower().endswith(".png") for one in names].count(True) == 1
            ):
                names.sort(key=lambda name: name.lower().endswith(".png"))
                masks[key] = [names.pop()] if len(names) == 2 else []
        pairs = [(images[key], own) for key, own in masks.items() if own and images.get(key)]
        sample = pairs[:: max(len(pairs) // _SAMPLE, 1)]
        if 2 * sum(_is_flat(path / own[0]) for _, own in sample) <= len(sample):
            return None
        if several := [[*one, *own] for one, own in pairs if len(one) + len(own) > 2]:
            raise InputError(
                f"In {path}, these files do not pair as one image and one mask: "
                f"{listing(several[0])}. Keep one kind of each in the folder."
            )
        pairs.sort()
        names = [one[0] for one, _ in pairs]
        frame = pd.DataFrame({"id": names, "image": names, "label": [own[0] for _, own in pairs]})
        paired = {*names, *frame["label"]}
        warnings = [
            f"{what} were left out: {len(lone):,} ({listing(lone, 5)})."
            for what, files in (
                ("Images without a mask", images),
                ("Masks without an image", masks),
            )
            if (lone := [name for names in files.values() for name in names if name not in paired])
        ]
        files = tuple(path / name for name in frame["label"])
        return Table(frame, path, "png", tuple(warnings), files=files)

    def write(self, table: Table, path: Path, changes: Changes, drop: Collection[int]) -> list[str]:
        gone = table.frame.loc[list(drop), ["image", "label"]].to_numpy().ravel()
        copy_other_files(table.path, path, {table.path / name for name in gone})
        for row, file in changes.get("label", {}).items():
            (path / table.frame["label"][row]).write_bytes(file.content)
        return []


def _role(name: str) -> tuple[tuple[str, ...], int]:
    """The words of a path that name its row, and how many of the others say "mask"."""
    stem = re.sub(r"(?i)\.(jpe?g|png|tiff?)$", "", name.rpartition(".")[0])  # as in 1.jpg.png
    stem = re.sub(r"(?i)(train|val|test)(annot)|_L$", lambda m: f"{m[1] or ''}/annot", stem)
    words = re.findall(r"leftimg8bit|\d+|[^\W\d_]+", stem.casefold())
    key = tuple(word for word in words if not re.fullmatch(f"{_MASK}|{_OTHER}", word))
    return key, sum(bool(re.fullmatch(_MASK, word)) for word in words)


def _is_flat(path: Path) -> bool:
    """Tells a mask from a photograph of a class that is called "mask"."""
    try:
        values = values_of(opened(path))
    except InputError:
        return False
    return bool(np.mean(values[1:] == values[:-1]) > 0.7 and len(np.unique(values)) <= 4096)
