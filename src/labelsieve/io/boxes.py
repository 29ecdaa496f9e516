"""What the layouts of boxes share.

Their cells are lists of boxes. A box from a file also has its `ENTRY`, the place that it was read
from, which stays with it through any change; and its class's `NUMBER`, if the file has numbers.
A damaged box is a record with no place: its row is not judged, and an answer keeps the others.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
from PIL import ExifTags, Image

from labelsieve._utils.names import listing
from labelsieve.io.folders import copy_other_files
from labelsieve.io.images import readable_formats
from labelsieve.io.tables import Table
from labelsieve.io.writing import object_column

PLACE = ("x", "y", "w", "h")
ENTRY, NUMBER, CROWD = "entry", "category_id", "iscrowd"

Box = dict[str, Any]


def new_box(name: Any, place: Sequence[Any], **rest: Any) -> Box:
    return {"class": name, **dict(zip(PLACE, place, strict=True)), **rest}


def place_of(box: Mapping[str, Any]) -> list[Any]:
    return [box[key] for key in PLACE]


def frame_of(ids: Sequence[Any], images: Sequence[str], labels: Sequence[Any]) -> pd.DataFrame:
    columns = {"id": ids, "image": images, "label": labels}
    return pd.DataFrame({name: object_column(cells) for name, cells in columns.items()})


def image_size(path: Path) -> tuple[int, int] | None:
    """Upright, from the file's header; None if it is damaged or missing."""
    try:
        with Image.open(path, formats=readable_formats()) as image:
            width, height = image.size
            is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    except Exception:  # Pillow raises many types on damaged files
        return None
    return (height, width) if is_turned else (width, height)


def damage_notes(names: Mapping[int, Any]) -> list[str]:
    """`names` are those of the rows whose labels cannot be read."""
    rows = listing((f"row {row}: {name}" for row, name in names.items()), 5)
    return [f"Labels that cannot be read as boxes: {len(names):,} ({rows})."] * bool(names)


def left_out_notes(images: Collection[str]) -> list[str]:
    note = f"Images without a label file were left out: {len(images):,} ({listing(images, 5)})."
    return [note] * bool(images)


def size_notes(images: Sequence[Path], stated: Sequence[tuple[Any, ...]]) -> list[str]:
    rows = [
        row
        for row, (image, size) in enumerate(zip(images, stated, strict=True))
        if all(size) and image_size(image) not in (None, size)
    ]
    note = (
        f"Images of another size than their labels state: {len(rows):,} (row {listing(rows)}). "
        "If they were resized or turned after labelling, their boxes do not fit."
    )
    return [note] * bool(rows)


def copy_without(
    table: Table, path: Path, files: Sequence[str], drop: Collection[int], lists: Collection[str]
) -> None:
    """Copy the folder but for dropped rows' images and label `files`, and their lines in `lists`.

    What another row shares stays.
    """

    def only_dropped(names: Sequence[str]) -> set[str]:
        return {names[r] for r in drop} - {name for r, name in enumerate(names) if r not in drop}

    images = table.frame["image"].tolist()
    gone = only_dropped(images) | only_dropped(files)
    copy_other_files(table.path, path, {table.path / name for name in gone})
    # YOLO lists images by their paths, and VOC by the stems of their label files.
    names = only_dropped([Path(name).name for name in images])
    names |= only_dropped([Path(name).stem for name in files])

    def is_kept(line: bytes) -> bool:
        # VOC's lists by class end their lines in -1, 0 or 1.
        entry = re.sub(r"\s+-?[01]$", "", line.decode(errors="replace").strip())
        entry = PurePosixPath(entry.replace("\\", "/")).as_posix()
        return Path(entry).name not in names and not f"/{entry}".endswith(endings)

    endings = tuple(f"/{name}" for name in gone if "/" in name)
    for name in lists if drop else ():
        lines = (table.path / name).read_bytes().splitlines(keepends=True)
        (path / name).write_bytes(b"".join(line for line in lines if is_kept(line)))
