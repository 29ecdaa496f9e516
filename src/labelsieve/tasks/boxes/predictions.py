"""A user's own detections: COCO results, YOLO text files, or a list of boxes for each row."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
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
from labelsieve.tasks.boxes.geometry import SAME, Votes, corners_of, overlaps
from labelsieve.tasks.boxes.kind import Boxes

_SCORES = ("score", "confidence", "conf")
_FEWEST_COMPARED, _LEAST_AGREEMENT = 20, 0.2


def brought_votes(
    dataset: Dataset, value: Any, images: Images | None, sizes: np.ndarray, warnings: list[str]
) -> Iterator[tuple[int, Votes]]:
    kind, unknown, known = cast(Boxes, dataset.labels.kind), set(), 0
    agreeing: list[bool] = []  # for each given box that is predicted, whether its class is too
    for row, records in enumerate(_by_row(dataset, value, images, sizes)):
        boxes = list(map(forms.box_of, records))
        codes = [_code(kind, record, box[0]) for record, box in zip(records, boxes, strict=True)]
        unknown |= {box[0] for box, code in zip(boxes, codes, strict=True) if code is None}
        kept = [place for place, code in enumerate(codes) if code is not None]
        scores, known = np.array([_score(records[i], row) for i in kept]), known + len(kept)
        classes = np.array([codes[i] for i in kept])[:, None] == np.arange(len(kind.classes))
        given = kind.drawn(kind.parse(dataset.labels.given[row] or ()))
        same = overlaps(given.corners, corners_of(boxes)) >= SAME
        agreeing += (same & (given.codes[:, None] == codes)).any(1)[same.any(1)].tolist()
        if images is None or not dataset.inputs.unreadable[row]:
            yield row, Votes(corners_of(boxes)[kept], scores, classes, scores, 0 * scores + 0.1)
    if not known:
        raise InputError(
            f"pred_probs has no box of the classes {listing(kind.classes)}; it has "
            f"{listing(unknown) or 'none'}. Name each box's class as the labels do."
        )
    if len(agreeing) >= _FEWEST_COMPARED and np.mean(agreeing) < _LEAST_AGREEMENT:
        raise InputError(
            f"pred_probs finds the boxes, but only {np.mean(agreeing):.0%} of them with their own "
            "class. Number the classes as the labels do: YOLO counts from 0, and COCO often from 1."
        )
    if unknown:
        warnings.append(f"Predictions of classes without labels were left out: {listing(unknown)}.")


def _by_row(dataset: Dataset, value: Any, images: Images | None, sizes: np.ndarray) -> list[Any]:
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
    return [[] if forms.is_blank(cell) else forms.records_of(cell) for cell in cells]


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
            return [by_image.get(key, []) for key in keys]
    strays = by_image.keys() - set(map(canonical, dataset.inputs.ids))
    raise InputError(
        f"pred_probs names images that the data lacks: {listing(sorted(strays), 3)}. Give the "
        "results for this set, or name the column of image ids with --id."
    )


def _from_folder(folder: Path, images: Images | None, sizes: np.ndarray) -> list[Any]:
    """An image without a file has no detections."""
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
        rows.append([{key: box[key] for key in box if key != "class"} for box in boxes])
    return rows


def _code(kind: Boxes, record: Record, name: Any) -> int | None:
    if kind.numbers and forms.keys_of(record)[0] == NUMBER:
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
