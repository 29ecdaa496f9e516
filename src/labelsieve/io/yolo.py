"""YOLO folders: a text file for each image, with a line for each box in shares of its size."""

import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from labelsieve._utils.errors import InputError
from labelsieve.io import boxes
from labelsieve.io.boxes import ENTRY, NUMBER, Box, new_box, place_of
from labelsieve.io.delimited import read_text
from labelsieve.io.folders import visible_files
from labelsieve.io.images import SUFFIXES
from labelsieve.io.tables import Changes, Table

_YAML = (".yaml", ".yml")
_NAMES = ("classes.txt", "labels.txt", "_darknet.labels")


class Yolo:
    def read(self, path: Path) -> Table | None:
        path = path.parent if path.suffix in _YAML else path
        names = set(visible_files(path)) if path.is_dir() else set()
        images = sorted(name for name in names if name.lower().endswith(SUFFIXES))
        files = [_label_file(image, names) for image in images]
        if names.isdisjoint(files):
            return None
        # Other pictures, such as plots, lie apart from those that have labels.
        homes = {Path(i).parent for i, file in zip(images, files, strict=True) if file in names}
        lone = [image for image in images if Path(image).parent not in homes]
        images = [image for image in images if Path(image).parent in homes]
        files, classes = [_label_file(image, names) for image in images], _classes(path, names)
        labels: list[Any] = []
        damaged = {}
        for row, (image, file) in enumerate(zip(images, files, strict=True)):
            try:
                size = boxes.image_size(path / image)
                labels.append(size and list(read_boxes(path / file, size, classes)))
            except (ValueError, KeyError):
                labels.append(None)
                damaged[row] = file
        if not any(labels):
            return None  # captions, or polygons
        return Table(
            boxes.frame_of(images, images, labels),
            path,
            "yolo",
            tuple(boxes.damage_notes(damaged) + boxes.left_out_notes(lone)),
            class_names={"label": list(classes.values())},
            files=tuple(path / name for name in (*images, *files) if name in names),
        )

    def write(self, table: Table, path: Path, changes: Changes, drop: Collection[int]) -> list[str]:
        home, images, names = table.path, table.frame["id"], set(visible_files(table.path))
        files = [_label_file(image, names) for image in images]
        lists = [n for n in names - set(files) if n.endswith(".txt") and Path(n).name not in _NAMES]
        boxes.copy_without(table, path, files, drop, lists)
        numbers = {name: number for number, name in _classes(home, names).items()}
        for row, label in changes.get("label", {}).items():
            if (size := boxes.image_size(home / images[row])) is None:
                raise InputError(f"{images[row]} is damaged, so it can take no boxes. Drop it.")
            lines = _revised(home / files[row], table.frame["label"][row], label, size, numbers)
            (path / files[row]).parent.mkdir(parents=True, exist_ok=True)
            (path / files[row]).write_bytes("".join(lines).encode())
        return [
            f"Set the paths in the copy's {name} to the copy, before training."
            for name, about in _descriptions(home, names)
            if about.get("path", ".") != "." or Path(str(about.get("train"))).is_absolute()
        ]


def read_boxes(file: Path, size: Sequence[int], classes: dict[int, str]) -> Iterator[Box]:
    """A sixth number is a confidence. An image without a file has no objects."""
    for entry, line in enumerate(read_text(file).lines if file.is_file() else ()):
        if not (words := line.split()):
            continue
        number, x, y, w, h, *score = values = list(map(float, words))
        if score[1:] or number % 1 or not all(map(math.isfinite, values)):
            raise ValueError(f"line {entry + 1} is no box")
        shares = zip((x - w / 2, y - h / 2, w, h), (*size, *size), strict=True)
        place = [round(share * side, 2) for share, side in shares]
        rest = {ENTRY: entry, NUMBER: int(number)} | ({"score": score[0]} if score else {})
        yield new_box(classes[int(number)] if classes else int(number), place, **rest)


def _revised(
    file: Path, old: list[Box] | None, new: list[Box], size: Sequence[int], numbers: dict[str, int]
) -> list[str]:
    lines = read_text(file).lines if old else []
    end, before = "\r\n" if lines and "\r" in lines[0] else "\n", {b[ENTRY]: b for b in old or ()}
    written = []
    for box in new:
        x, y, w, h = (v / side for v, side in zip(place_of(box), (*size, *size), strict=True))
        number = numbers.get(box["class"], box["class"])
        words = [str(number), *(f"{share:.6f}" for share in (x + w / 2, y + h / 2, w, h))]
        if was := before.get(box.get(ENTRY)):
            line = lines[was[ENTRY]].rstrip("\r\n")
            words[0] = line.split()[0] if was["class"] == box["class"] else words[0]
            kept = 1 if place_of(was) == place_of(box) else 5
            words = [line] if was == box else words[:kept] + line.split()[kept:]
        written.append(" ".join(words) + end)
    return written


def _label_file(image: str, names: Collection[str]) -> str:
    """Beside the image, or else with the last folder `images` replaced by `labels`."""
    beside = PurePosixPath(image).with_suffix(".txt").as_posix()
    before, found, after = f"/{beside}".rpartition("/images/")
    return f"{before}/labels/{after}"[1:] if found and beside not in names else beside


def _descriptions(path: Path, names: Collection[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name in sorted(name for name in names if name.endswith(_YAML)):
        try:
            about = yaml.load((path / name).read_bytes(), yaml.BaseLoader)  # `no` stays a name
        except yaml.YAMLError as error:
            raise InputError(f"{path / name} is damaged YAML ({error}). Mend it.") from error
        if isinstance(about, dict) and "names" in about:
            yield name, about


def _classes(path: Path, names: Collection[str]) -> dict[int, str]:
    """Empty where the folder has only numbers."""
    for _, about in _descriptions(path, names):
        if isinstance(listed := about["names"], list):
            return dict(enumerate(listed))
        if isinstance(listed, dict) and all(map(str.isdecimal, listed)):
            return {int(number): name for number, name in listed.items()}
    for name in sorted(n for n in names if Path(n).name in _NAMES or n.endswith(".names")):
        lines = (line.strip() for line in read_text(path / name).lines)
        return {number: line for number, line in enumerate(lines) if line}
    return {}
