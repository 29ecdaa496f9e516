"""A user's own detections: COCO results, YOLO text files, or a list of boxes for each row."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, listing
from labelsieve._utils.paths import as_path
from labelsieve.data import Dataset
from labelsieve.data.frames import as_pandas
from labelsieve.io.boxes import NUMBER
from labelsieve.io.delimited import read_text
from labelsieve.io.formats import file_format
from labelsieve.io.images import Images
from labelsieve.io.reading import read_table
from labelsieve.io.yolo import read_boxes
from labelsieve.tasks.boxes import cells as forms
from labelsieve.tasks.boxes.cells import Record
from labelsieve.tasks.boxes.geometry import SAME, Drawn, Votes, corners_of, overlaps
from labelsieve.tasks.boxes.kind import Boxes

_SCORES = ("score", "confidence", "conf")
_FEWEST_COMPARED, _LEAST_AGREEMENT = 20, 0.2
_MOST_ABSENT = 0.1  # of the images with boxes; a detector seldom sees nothing in more


def brought_votes(
    dataset: Dataset,
    value: Any,
    labels: Sequence[Drawn | None],
    images: Images | None,
    sizes: np.ndarray,
    warnings: list[str],
) -> Iterator[tuple[int, Votes]]:
    kind, unknown = cast(Boxes, dataset.labels.kind), set()
    rows = _by_row(dataset, value, images, sizes)
    skipped = _unpredicted(rows, labels, warnings)
    shift = _shift(kind, rows, labels, warnings)
    for row, records in enumerate(one or [] for one in rows):
        boxes = list(map(forms.box_of, records))
        codes = [_code(kind, record, shift) for record in records]
        unknown |= {box[0] for box, code in zip(boxes, codes, strict=True) if code is None}
        kept = [place for place, code in enumerate(codes) if code is not None]
        scores = np.array([_score(records[i], row) for i in kept])
        classes = np.array([codes[i] for i in kept])[:, None] == np.arange(len(kind.classes))
        if row not in skipped and (images is None or not dataset.inputs.unreadable[row]):
            yield row, Votes(corners_of(boxes)[kept], scores, classes, scores, 0 * scores + 0.1)
    if all(_code(kind, record, shift) is None for one in rows for record in one or ()):
        raise InputError(
            f"pred_probs has no box of the classes {listing(kind.classes)}; it has "
            f"{listing(unknown) or 'none'}. Name each box's class as the labels do."
        )
    if unknown:
        warnings.append(f"Predictions of classes without labels were left out: {listing(unknown)}.")


def _unpredicted(rows: list[Any], labels: Sequence[Drawn | None], warnings: list[str]) -> set[int]:
    """Files leave out an image where nothing was seen, but also one that was never looked at."""
    absent = [row for row, records in enumerate(rows) if records is None]
    boxed = np.array([bool(label and len(label.codes)) for label in labels])
    if boxed[absent].sum() <= max(_MOST_ABSENT * boxed.sum(), 2):
        return set()
    warnings.append(
        f"Images that pred_probs lacks were not judged: {len(absent):,} (row {listing(absent)})."
    )
    return set(absent)


def _shift(
    kind: Boxes, rows: list[Any], labels: Sequence[Drawn | None], warnings: list[str]
) -> int:
    """What to add to the predictions' class numbers: YOLO counts from 0, and COCO often from 1."""
    agreeing: dict[int, list[bool]] = {0: [], 1: [], -1: []}  # for each given box that is found
    for records, label in zip(rows, labels, strict=True):
        if records and label:
            same = overlaps(label.corners, corners_of([*map(forms.box_of, records)])) >= SAME
            for shift, found in agreeing.items():
                alike = label.codes[:, None] == [_code(kind, record, shift) for record in records]
                found += (same & alike).any(1)[same.any(1)].tolist()
    best = max(agreeing, key=lambda shift: sum(agreeing[shift]) / (1 + abs(shift)))
    if len(agreeing[best]) >= _FEWEST_COMPARED and np.mean(agreeing[best]) < _LEAST_AGREEMENT:
        raise InputError(
            f"pred_probs finds the boxes, but only {np.mean(agreeing[best]):.0%} of them with "
            "their own class. Number the classes as the labels do, or name them."
        )
    if best:
        warnings.append(f"The predictions' class numbers were moved by {best:+} to fit the labels.")
    return best


def _by_row(dataset: Dataset, value: Any, images: Images | None, sizes: np.ndarray) -> list[Any]:
    """Each row's records; None where it is not mentioned."""
    if isinstance(value, str | os.PathLike):
        if (path := as_path(value)).is_dir():
            return _from_folder(path, images, sizes)
        value = _from_file(path)
    if isinstance(value := as_pandas(value), pd.DataFrame):
        value = value.to_dict("records") if "image_id" in value else _boxes_column(value)
    cells = list(value) if np.iterable(value) else []
    if cells and all(isinstance(cell, Mapping) and "image_id" in cell for cell in cells):
        return _from_results(cells, dataset, images)
    if len(cells) != len(dataset):
        raise InputError(
            f"pred_probs has {len(cells):,} rows, and the data {len(dataset):,}. Give a list of "
            "boxes with scores for each row, COCO results, or a folder of YOLO predictions."
        )
    return [None if forms.is_blank(cell) else forms.records_of(cell) for cell in cells]


def _from_file(path: Path) -> Any:
    if file_format(path) == "json" and path.is_file():
        with suppress(ValueError, RecursionError):  # it may be JSON Lines
            content = json.loads("".join(read_text(path).lines))
            if isinstance(content, dict) and "annotations" in content:
                return content["annotations"]
            if isinstance(content, list) and all(isinstance(one, list) for one in content):
                return content
    return read_table(path).frame


def _boxes_column(frame: pd.DataFrame) -> pd.Series:
    for _, cells in frame.items():
        with suppress(InputError):
            records = (record for cell in cells.dropna() for record in forms.records_of(cell))
            if not next(records, {}).keys().isdisjoint(_SCORES):
                return cells
    raise InputError("No column of pred_probs has lists of boxes with a score each. Add one.")


def _from_results(results: list[Record], dataset: Dataset, images: Images | None) -> list[Any]:
    """Results name an image by its id, or, from Ultralytics, by its file's stem."""
    by_image = defaultdict(list)
    for result in results:
        by_image[canonical(result["image_id"])].append(result)
    paths = [images.path(row) for row in range(len(images))] if images else []
    for names in (dataset.inputs.ids, [path and path.stem for path in paths]):
        keys = list(map(canonical, names))
        if by_image.keys() <= set(keys):
            return [by_image.get(key) for key in keys]
    strays = by_image.keys() - set(map(canonical, dataset.inputs.ids))
    raise InputError(
        f"pred_probs names images that the data lacks: {listing(sorted(strays), 3)}. Give the "
        "results for this set, or name the column of image ids with --id."
    )


def _from_folder(folder: Path, images: Images | None, sizes: np.ndarray) -> list[Any]:
    paths = [images.path(row) for row in range(len(images))] if images else []
    stems, files = (
        [path.stem if path else "" for path in paths],
        {f.stem: f for f in folder.rglob("*.txt")},
    )
    if files.keys().isdisjoint(stems) or len(set(stems)) < len(stems):
        raise InputError(
            f"The files in {folder} do not each name one image. Give each image its own name, "
            "and its predictions that name with .txt."
        )
    rows = []
    for stem, size in zip(stems, sizes.tolist(), strict=True):
        try:
            boxes = list(read_boxes(files[stem], size, {})) if stem in files else []
        except ValueError as error:
            raise InputError(f"{files[stem]} holds no YOLO boxes: {error}.") from error
        numbered = [{key: box[key] for key in box if key != "class"} for box in boxes]
        rows.append(numbered if stem in files else None)
    return rows


def _code(kind: Boxes, record: Record, shift: int) -> int | None:
    name = record[key := forms.keys_of(record)[0]]
    name = name + shift if isinstance(name, int | float) else name
    if kind.numbers and key == NUMBER:
        return kind.numbers.get(canonical(name))
    return kind.code(name)  # type: ignore[no-any-return]


def _score(record: Record, row: int) -> float:
    score = next((record[key] for key in _SCORES if key in record), None)
    if not isinstance(score, int | float) or not 0 <= score <= 1:
        raise InputError(
            f"A predicted box of row {row} has no score from 0 to 1. Give each its confidence; "
            "Ultralytics writes them with save_conf=True."
        )
    return float(score)
