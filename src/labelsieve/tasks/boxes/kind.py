"""A label that is a list of boxes, each with a class."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, listing
from labelsieve.data import Column, Kind, LabelKind, Labels
from labelsieve.data.dataset import LabelColumn
from labelsieve.data.labels import in_order
from labelsieve.data.shapes import nested_cells, other_tasks
from labelsieve.io.boxes import CROWD, NUMBER, damage_notes, new_box
from labelsieve.io.coco import Coco
from labelsieve.io.voc import Voc
from labelsieve.io.yolo import Yolo
from labelsieve.tasks.boxes import cells as forms
from labelsieve.tasks.boxes.cells import Box, Label
from labelsieve.tasks.boxes.geometry import SAME, Drawn, corners_of, overlaps, partners

MAX_CLASSES = 2000
_PAGE = "boxes:"
_CLASSES_SHOWN = 4


@dataclass(frozen=True)
class Boxes(LabelKind):
    """Its labels are tuples of `Box`. A crowd is a region that is never judged or changed."""

    task, control = "boxes", "rectangles"
    layouts = (Voc(), Yolo(), Coco())
    approximate = True
    preview_side = 400
    classes: tuple[Hashable, ...] = ()
    whole: bool = True  # whether all boxes are in whole pixels
    numbers: Mapping[str, int] | None = None  # the position of each class that a file numbers

    def cells(self, y: Any, name: str, count: int | None = None, exact: bool = False) -> np.ndarray:
        return nested_cells(y, name, count)

    def recognises(self, cell: Any) -> bool:
        return bool(forms.readable(cell))

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        absent, damaged = set(map(canonical, column.missing)), {}
        labels = np.full(len(column.cells), None)
        numbers: dict[Any, Hashable] = {}
        for row, cell in enumerate(column.cells):
            if forms.is_blank(cell) or (isinstance(cell, str) and canonical(cell) in absent):
                continue
            try:
                labels[row] = tuple(map(forms.box_of, records := forms.records_of(cell)))
                named = zip(records, labels[row], strict=True)
                numbers |= {one[NUMBER]: box[0] for one, box in named if NUMBER in one}
            except InputError as error:
                damaged[row] = str(error)
        boxes = [box for label in labels if label for box in label]
        if all(box[5] for box in boxes):
            why = next(iter(damaged.values()), "No row has a box.")
            cure = other_tasks(column.cells[list(damaged)], self.task) if damaged else ""
            raise InputError(f"{why} {forms.SHAPE}{cure}")
        if max(x + w for _, x, _, w, _, _ in boxes) <= 1.01:
            raise InputError("The boxes are in shares of their images. Give them in pixels.")
        warnings += damage_notes(damaged)
        spelled = {canonical(name): name for name in (*(b[0] for b in boxes), *column.order)}
        if len(spelled) > MAX_CLASSES:
            raise InputError(
                f"The boxes have {len(spelled):,} classes, and the most is {MAX_CLASSES:,}. Leave "
                "out the rarest."
            )
        names = np.fromiter(spelled.values(), object)
        classes = tuple(names[in_order(np.arange(len(names)), names, False)])
        codes = {canonical(name): code for code, name in enumerate(classes)}
        kind = Boxes(
            classes,
            all(value % 1 == 0 for box in boxes for value in box[1:5]),
            {canonical(number): codes[canonical(name)] for number, name in numbers.items()},
        )
        given = (one if one is None else kind.shaped(kind.parse(one)) for one in labels)
        return Labels(pd.factorize(labels)[0], np.fromiter(given, object), kind)

    def unused(self, inputs: list[Column]) -> dict[str, str]:
        others = [column.name for column in inputs if column.kind is not Kind.IMAGE]
        return dict.fromkeys(others, "is no image") if len(others) < len(inputs) else {}

    def parse(self, cell: Any) -> Label:
        try:
            boxes = forms.label_of(cell)
        except InputError as error:
            raise InputError(f"{error} {forms.SHAPE}") from None
        if unknown := [box[0] for box in boxes if self.code(box[0]) is None]:
            raise InputError(
                f"{listing(unknown, 3)} is not among the classes. Use {listing(self.classes)}."
            )
        spelled: Any = ((self.classes[self.code(box[0])], *box[1:]) for box in boxes)
        return tuple(spelled)

    def drawn(self, label: Label) -> Drawn:
        corners, is_crowd = corners_of(label), np.array([box[5] for box in label], bool)
        codes = np.array([self.code(box[0]) for box in label], np.int64)
        return Drawn(corners[~is_crowd], codes[~is_crowd], corners[is_crowd])

    def box(self, code: int, corners: np.ndarray) -> Box:
        """As exact as the given ones."""
        left, top, right, bottom = (
            round(v) if self.whole else round(v, 1) for v in corners.tolist()
        )
        width, height = (max(round(side, 1), 1) for side in (right - left, bottom - top))
        return self.classes[code], left, top, width, height, False

    def differs(self, given: Label, truth: Label) -> bool:
        first, second = self.drawn(given), self.drawn(truth)
        return len(first.codes) != len(second.codes) or bool((matched(first, second) < 0).any())

    def classes_in(self, label: Label) -> tuple[int, ...]:
        return tuple(sorted({self.code(box[0]) for box in label}))

    def shaped(self, label: Label) -> list[dict[str, Any]]:
        return [new_box(box[0], box[1:5], **({CROWD: 1} if box[5] else {})) for box in label]

    def show(self, cell: Any) -> str:
        counts = sorted(Counter(self.code(box[0]) for box in self.parse(cell)).items())
        shown = [f"{count} {self.classes[code]}" for code, count in counts]
        return (
            ", ".join(shown[:_CLASSES_SHOWN] + ["…"] * (len(shown) > _CLASSES_SHOWN)) or "no boxes"
        )

    def keys(self, cells: np.ndarray) -> Iterable[str]:
        return map(_key, cells)

    def write(self, labels: Mapping[int, Any], frame: pd.DataFrame) -> dict[str, dict[int, Any]]:
        written = forms.writer_like(cells := frame.iloc[:, 0].tolist())
        return {frame.columns[0]: {row: written(cells[row], one) for row, one in labels.items()}}

    def to_page(self, label: Label) -> str:
        boxes = [[self.code(box[0]), *box[1:]] for box in label]
        return _PAGE + json.dumps(boxes, separators=(",", ":"))

    def from_page(self, choice: int | str) -> Label:
        with suppress(KeyError, TypeError, ValueError):
            names, boxes = dict(enumerate(self.classes)), json.loads(str(choice)[len(_PAGE) :])
            label: Any = [(names[code], *rest) for code, *rest in boxes]
            return self.parse(self.shaped(label))
        raise InputError("These are no boxes of this audit. Reload the page.")

    def to_tool(self, label: Label, text: str) -> list[dict[str, Any]]:
        return self.shaped(tuple(box for box in label if not box[5]))

    def form(self) -> dict[str, Any]:
        return {"whole": self.whole}

    def code(self, name: Any) -> Any:
        """The class's position, or None."""
        return self._codes.get(canonical(name))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {canonical(name): code for code, name in enumerate(self.classes)}


def matched(first: Drawn, second: Drawn) -> np.ndarray:
    """For each of the first boxes, the second that has its class and marks its object; or -1."""
    equal = (first.corners[:, None] == second.corners).all(2)  # they may have no area
    fits = np.maximum(overlaps(first.corners, second.corners), equal)
    return partners((fits + 1) * (first.codes[:, None] == second.codes), 1 + SAME)


def _key(cell: Any) -> str:
    try:
        label = forms.label_of(cell)
    except InputError:
        return ""
    texts = (f"{canonical(b[0])} {' '.join(f'{v:.1f}' for v in b[1:5])}" for b in label if not b[5])
    return f"[{'|'.join(sorted(texts))}]"
