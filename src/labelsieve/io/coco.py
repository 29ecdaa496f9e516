"""COCO JSON: one file with images, categories and annotations."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import Any

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.io import boxes
from labelsieve.io.boxes import CROWD, ENTRY, NUMBER, new_box, place_of
from labelsieve.io.delimited import read_text
from labelsieve.io.folders import visible_files
from labelsieve.io.formats import file_format, split_name
from labelsieve.io.images import SUFFIXES
from labelsieve.io.tables import Changes, Table

_SAMPLE = 20  # images that are looked for, to find their folder


class Coco:
    def read(self, path: Path) -> Table | None:
        if path.is_dir():
            _refuse_folder(path)
        if path.is_dir() or file_format(path) != "json":
            return None
        text = "".join(read_text(path).lines)
        try:
            document = json.loads(text) if text.lstrip().startswith("{") else {}
        except (ValueError, RecursionError) as error:
            if '"annotations"' not in text and '"images"' not in text:
                return None  # it may be JSON Lines
            raise InputError(f"{path} is damaged JSON ({error}). Export it again.") from error
        if not {"images", "annotations"} <= document.keys():
            return None
        try:
            return _table(document, path)
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is not whole COCO ({error!r}). Images need an id and a file_name, "
                "categories an id and a name, and annotations an image_id."
            ) from error

    def write(self, table: Table, path: Path, changes: Changes, drop: Collection[int]) -> list[str]:
        text, labels = read_text(table.path), changes.get("label", {})
        if not labels and not drop:
            text.write(text.lines, path)
            return []
        document = json.loads(whole := "".join(text.lines))
        rough = _edit(document, table, labels, drop)
        indent = re.match(r"\s*\{\r?\n([ \t]*)", whole)
        written = json.dumps(
            document,
            ensure_ascii=whole.isascii(),
            indent=indent and indent[1],
            separators=None if '": ' in whole else (",", ":"),
        )
        text.write([written, whole[len(whole.rstrip()) :]], path)
        note = (
            "Moved boxes keep their old segmentations, and added ones have their rectangle. Draw "
            f"these again: annotation {listing(rough)}."
        )
        return [note] * bool(rough)


def _refuse_folder(path: Path) -> None:
    def is_coco(name: str) -> bool:
        with (path / name).open("rb") as file:
            return bool(re.search(rb'"(images|annotations)"\s*:\s*\[', file.read(2**16)))

    names = sorted(visible_files(path))
    if any(name.lower().endswith(SUFFIXES) for name in names) and (
        files := [name for name in names if name.endswith(".json") and is_coco(name)]
    ):
        raise InputError(f"For COCO, name the JSON file in {path}: {listing(files, 5)}.")


def _table(document: dict[str, Any], path: Path) -> Table:
    images, names = document["images"], _names(document)
    rows = {str(image["id"]): row for row, image in enumerate(images)}
    if len(rows) < len(images):
        raise InputError(f"Images in {path} share an id. Give each its own.")
    labels: list[Any] = [[] for _ in images]
    files = [image["file_name"].replace("\\", "/") for image in images]
    strays = 0
    for entry, annotation in enumerate(document["annotations"]):
        if (row := rows.get(str(annotation["image_id"]))) is None:
            strays += 1
            continue
        try:
            rest = {ENTRY: entry, NUMBER: annotation[NUMBER], CROWD: annotation.get(CROWD, 0)}
            labels[row].append(new_box(names[annotation[NUMBER]], annotation["bbox"], **rest))
        except (KeyError, TypeError, ValueError):
            labels[row].append({"id": annotation.get("id")})  # which is no box
    found = _find_images(path, files)
    stated = [(image.get("width"), image.get("height")) for image in images]
    notes = boxes.size_notes([path.parent / f for f in found], stated)
    notes += [f"Annotations of no listed image were left alone: {strays:,}."] * bool(strays)
    if files and not any(os.path.isfile(path.parent / name) for name in found):  # noqa: PTH113
        notes.append(
            f"No image, such as {files[0]}, lies beside {path.name} or in a folder near it."
        )
    frame = boxes.frame_of([image["id"] for image in images], found, labels)
    return Table(frame, path, "coco", tuple(notes), class_names={"label": [*names.values()]})


def _names(document: dict[str, Any]) -> dict[Any, str]:
    return {category["id"]: category["name"] for category in document["categories"]}


def _find_images(path: Path, files: list[str]) -> list[str]:
    """From the file's folder. Each tool has its own place for them, and none records it."""
    stem, root = split_name(path)[0].removesuffix("-corrected"), path.parent.resolve()
    splits = dict.fromkeys(("", stem.partition("_")[2], stem, *re.split("[-_.]", stem)[::-1]))
    folders = [Path(up, one) for up in ("", "..") for one in ("", "images", "data", "JPEGImages")]
    named = [folder / split for folder in folders for split in splits]
    # The folders beside the file's own are the set's only if that one is for its annotations.
    is_inner = root.name.lower().startswith(("ann", "label"))
    searched = [one for one in folders if is_inner or one != Path("..")]
    others = [one / sub.name for one in searched for sub in sorted((root / one).glob("*/"))]

    def found(at: tuple[Path, list[str]]) -> int:
        """Most are enough, or one missing image would lead to another split with the same names."""
        there = [os.path.isfile(root / at[0] / name) for name in at[1][:_SAMPLE]]  # noqa: PTH113
        return min(sum(there), len(there) // 2 + 1)

    spellings = files, [Path(file).name for file in files]
    home, names = max(((home, names) for names in spellings for home in named + others), key=found)
    if home not in named:
        most = found((home, names))
        rivals = {(root / h).resolve(): h.as_posix() for h in others if found((h, names)) == most}
        if len(rivals) > 1:
            raise InputError(
                f"The images of {path} could be those in {listing(rivals.values())}. Put "
                f"their folder's name in the file's, as in {stem}_{home.name}.json."
            )
    return [(home / name).as_posix() for name in names]


def _edit(document: dict[str, Any], table: Table, labels: Any, drop: Collection[int]) -> list[Any]:
    """Returns the ids of the annotations whose segmentation does not outline their object."""
    annotations, images, names = document["annotations"], document["images"], _names(document)
    # Some exports repeat a name for a category that is never used.
    uses = Counter(one.get(NUMBER) for one in annotations)
    numbers = {names[number]: number for number in sorted(names, key=uses.__getitem__)}
    ids = count(1 + max((a["id"] for a in annotations if isinstance(a.get("id"), int)), default=0))
    outlines = [one["segmentation"] for one in annotations if "segmentation" in one]
    entries = defaultdict(set)
    for entry, one in enumerate(annotations):
        entries[str(one["image_id"])].add(entry)
    gone = set().union(*(entries[str(images[row]["id"])] for row in (*labels, *drop)))
    rough = []
    for row, label in labels.items():
        for box in label:
            place, area = place_of(box), round(float(box["w"]) * float(box["h"]), 4)
            if ENTRY not in box:
                new = {
                    "id": next(ids),
                    "image_id": images[row]["id"],
                    NUMBER: numbers[box["class"]],
                }
                new |= {"bbox": place, "area": area, CROWD: 0}
                if any(outlines):  # pycocotools cannot make a mask of an empty one
                    x, y, w, h = place
                    new["segmentation"] = [[x, y, x + w, y, x + w, y + h, x, y + h]]
                    rough.append(new["id"])
                elif outlines:
                    new["segmentation"] = []
                annotations.append(new)
                continue
            gone.discard(box[ENTRY])
            old = annotations[box[ENTRY]]
            if names[old[NUMBER]] != box["class"]:
                old[NUMBER] = numbers[box["class"]]
            if old["bbox"] != place:
                old["bbox"] = place
                if old.get("segmentation"):  # whose area it is
                    rough.append(old.get("id"))
                elif "area" in old:
                    old["area"] = area
    document["annotations"] = [one for entry, one in enumerate(annotations) if entry not in gone]
    document["images"] = [image for row, image in enumerate(images) if row not in drop]
    return rough
