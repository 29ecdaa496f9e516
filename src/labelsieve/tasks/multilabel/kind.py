"""A label that is a set of classes: as a list, as joined text, or as a row of 0s and 1s."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.errors import InputError, use_task
from labelsieve._utils.names import canonical, fold, listing
from labelsieve.data import MISSING, Column, LabelKind, Labels
from labelsieve.data.choices import TAGGED
from labelsieve.data.dataset import LabelColumn, Question
from labelsieve.data.frames import as_pandas
from labelsieve.data.labels import RARE, in_order, one_per_row
from labelsieve.data.leaks import indicating, restating
from labelsieve.tasks.multilabel import cells as forms

MAX_CLASSES = 2000  # an audit holds rows × classes numbers
_SET = "set:"


@dataclass(frozen=True)
class ClassSets(LabelKind):
    """Its labels are frozensets. Named 0/1 `columns` are given back as lists of their names."""

    task, control = "multilabel", "choices"
    classes: tuple[Hashable, ...] = ()
    shape: Literal["list", "text", "matrix", "columns"] = "list"
    separator: str = ""  # of text

    def cells(self, y: Any, name: str, count: int | None = None, exact: bool = False) -> np.ndarray:
        y = y.toarray() if sparse.issparse(y := as_pandas(y)) else y
        if isinstance(y, pd.DataFrame) and y.shape[1] > 1:
            named = self.shape != "matrix" and forms.are_names(tuple(y.columns))
            y = forms.from_columns(y, named)
        elif isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1:
            y = y.tolist()
        return one_per_row(np.fromiter(y, object) if isinstance(y, list) else y, name, count)

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        absent = set(map(canonical, column.missing))
        cells = [None if isinstance(c, str) and canonical(c) in absent else c for c in column.cells]
        separator = forms.find_separator(cells) if forms.are_joined(cells) else ""
        items = [forms.items_of(cell, separator) for cell in cells]
        kind = _kind_of([one for one in items if one is not None], column, separator, warnings)
        if kind.shape == "text":  # it has no other way to say "no class"
            empty = np.array([isinstance(cell, str) and not cell.strip() for cell in cells])
            if not empty.any():
                empty = np.fromiter(map(forms.is_blank, column.cells), bool) & ~column.margins
            for row in np.flatnonzero(empty):
                cells[row], items[row] = "", []
            if empty.any():
                warnings.append(f"Empty labels were read as rows of no class: {empty.sum():,}.")
        parse = cache(kind.parse)
        labels = np.fromiter((one if one is None else parse(tuple(one)) for one in items), object)
        given = np.fromiter((one if one is None else kind.shaped(one) for one in labels), object)
        codes = pd.factorize(labels)[0]
        spelled = [kind.shape == "text" and isinstance(c, str) for c in cells] & (codes != MISSING)
        sizes = kind.marks(labels).sum(axis=0)
        if rare := [c for c, size in zip(kind.classes, sizes, strict=True) if size < RARE]:
            warnings.append(
                f"Classes with fewer than {RARE} rows are too rare to check well: {listing(rare)}."
            )
        return Labels(codes, np.where(spelled, np.fromiter(cells, object), given), kind)

    def leaks(self, inputs: list[Column], labels: Labels) -> dict[str, str]:
        marks = self.marks(labels.given)
        return restating(inputs, labels) | indicating(inputs, marks, labels.codes != MISSING)

    def parse(self, cell: Any) -> frozenset[Hashable]:
        items = self._items(cell)
        if items is None or (unknown := [i for i in items if self._code(i) is None]):
            what = repr(cell) if items is None else listing(unknown, 3)
            if self.shape == "matrix":
                raise InputError(f"{cell!r} is not a row of {len(self.classes)} zeros and ones.")
            raise InputError(
                f"{what} is not among the classes. Give a list of any of {listing(self.classes)}, "
                "an empty list for none, or labelsieve.DROP."
            )
        return frozenset(self.classes[self._code(item)] for item in items)

    def unknown(self, cell: Any) -> list[Any]:
        """The cell's items that are none of the classes."""
        items = self._items(cell) or ()
        return [one for one in items if pd.api.types.is_scalar(one) and self._code(one) is None]

    def marks(self, cells: np.ndarray) -> np.ndarray:
        """Rows × classes; a row without a label has none."""
        codes, distinct = _distinct(cells)
        marks = np.zeros((len(distinct) + 1, len(self.classes)), bool)
        for code, cell in enumerate(distinct):
            marks[code, list(self.classes_in(self.parse(cell)))] = True
        return marks[codes]

    def labels(self, marks: np.ndarray) -> list[frozenset[Hashable]]:
        return [frozenset(self.classes[k] for k in np.flatnonzero(row).tolist()) for row in marks]

    def classes_in(self, label: frozenset[Hashable]) -> tuple[int, ...]:
        return tuple(sorted(map(self._code, label)))

    def likeliest(self, scores: np.ndarray) -> np.ndarray:
        are_logits = ((scores < 0) | (scores > 1 + 1e-6)).any()
        return np.fromiter(map(self.shaped, self.labels(scores > 0.5 * (not are_logits))), object)

    def shaped(self, label: frozenset[Hashable]) -> Any:
        if self.shape == "matrix":
            return [int(name in label) for name in self.classes]
        names = self.listed(label)
        return forms.joined(names, self.separator) if self.shape == "text" else names

    def show(self, cell: Any) -> str:
        return ", ".join(map(str, self.listed(self.parse(cell)))) or "(no class)"

    def keys(self, cells: np.ndarray) -> Iterable[str]:
        codes, distinct = _distinct(cells)
        names = ({fold(canonical(item)) for item in self._items(cell) or ()} for cell in distinct)
        return np.array([*("|".join(sorted(one)) for one in names), ""], object)[codes]

    def write(self, labels: Mapping[int, Any], frame: pd.DataFrame) -> dict[str, dict[int, Any]]:
        if frame.shape[1] > 1:
            by_place = self.shape == "matrix"
            names = self.classes if by_place else [self.classes[self._code(n)] for n in frame]
            return forms.to_columns(
                {r: [n in one for n in names] for r, one in labels.items()}, frame
            )
        cells = frame.iloc[:, 0].tolist()
        spelled = self._spelled_as_in(cells)
        written = forms.writer_like(cells, spelled)

        def items(row: int, label: frozenset[Hashable]) -> list[Any]:
            """The classes that stay keep their order."""
            if self.shape == "matrix":
                return self.shaped(label)
            codes = [*map(self._code, self._items(cells[row]) or ()), *self.classes_in(label)]
            return [spelled[k] for k in dict.fromkeys(codes) if k in self.classes_in(label)]

        return {frame.columns[0]: {row: written(items(row, one)) for row, one in labels.items()}}

    def to_page(self, label: frozenset[Hashable]) -> str:
        return _SET + ",".join(map(str, self.classes_in(label)))

    def from_page(self, choice: int | str) -> frozenset[Hashable]:
        known = {str(code): name for code, name in enumerate(self.classes)}
        codes = set(str(choice).removeprefix(_SET).split(",")) - {""}
        if not (str(choice).startswith(_SET) and codes <= known.keys()):
            raise InputError(f"There are no classes {choice!r}. Reload the page.")
        return frozenset(known[code] for code in codes)

    def from_tool(self, answer: Any, text: str) -> Hashable:
        return self.parse(frozenset(answer))

    def question(self, columns: Sequence[str], turned: bool) -> Question:
        task = "List every class that applies to the item; there may be none."
        choices = {str(label): label for label in self.classes}
        return Question(task, {name: name for name in columns}, choices, several=True)

    def form(self) -> dict[str, Any]:
        return {"shape": self.shape, "separator": self.separator}

    def listed(self, label: frozenset[Hashable]) -> list[Hashable]:
        return [self.classes[code] for code in self.classes_in(label)]

    def _items(self, cell: Any) -> list[Any] | None:
        """Another format of the file may join the classes otherwise."""
        if self.shape == "text" and isinstance(cell, str) and not cell.strip():
            return []
        readings = (forms.items_of(cell, mark) for mark in (self.separator, *forms.SEPARATORS, ""))
        first = next(readings)
        for items in (
            (first, *readings) if isinstance(cell, str) and not self._knows(first) else [first]
        ):
            is_row = forms.are_marks([items], len(self.classes)) and not isinstance(cell, frozenset)
            if is_row and (self.shape == "matrix" or not self._knows(items)):
                return [
                    name for name, mark in zip(self.classes, items or (), strict=True) if int(mark)
                ]
            if self._knows(items) and self.shape != "matrix":
                return items
        return first if self.shape != "matrix" or isinstance(cell, set | frozenset) else None

    def _spelled_as_in(self, cells: list[Any]) -> tuple[Hashable, ...]:
        """A model's class may be spelled otherwise in a new batch."""
        distinct = _distinct(np.fromiter(cells, object))[1]
        used = {one for cell in distinct for one in self._items(cell) or () if isinstance(one, str)}
        own = {self._code(one): one for one in sorted(used)}
        return tuple(
            own.get(code, name) if isinstance(name, str) and name not in used else name
            for code, name in enumerate(self.classes)
        )

    def _knows(self, items: list[Any] | None) -> bool:
        return all(self._code(item) is not None for item in items or ())

    def _code(self, item: Any) -> Any:
        name = canonical(item)
        return self._codes[name] if name in self._codes else self._codes.get(fold(name))

    @cached_property
    def _codes(self) -> dict[str, int]:
        exact = {canonical(name): code for code, name in enumerate(self.classes)}
        return {fold(name): code for name, code in exact.items()} | exact


def _distinct(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `pd.factorize`, since most rows repeat another's label."""
    flat = (
        cell
        if isinstance(cell, Hashable)
        else tuple(cell if type(cell) is list else forms.items_of(cell, "") or ())
        for cell in cells
    )
    return pd.factorize(np.fromiter(flat, object))


def _kind_of(
    rows: list[list[Any]], column: LabelColumn, separator: str, warnings: list[str]
) -> ClassSets:
    if not any(rows):
        raise InputError("No row has a class. Check that this is the label column.")
    if len(column.names) > 1 and forms.are_names(column.names):
        return ClassSets(column.names, "columns")
    if forms.are_marks(rows, len(rows[0])):
        return ClassSets(tuple(range(len(rows[0]))), "matrix")
    if len(rows[0]) > 2 and forms.are_marks(rows, len(rows[0]), (-1, 0, 1)):
        raise InputError(
            "The labels are a matrix with -1. Write 0 for absent, and NaN for unknown."
        )
    if not all(pd.api.types.is_scalar(item) for row in rows for item in row):
        raise InputError(
            f"The labels hold lists within lists. Give each row one list of classes. {TAGGED}"
        )
    if sum(len(set(row)) < len(row) for row in rows) > len(rows) / 2:
        raise InputError(f"Most rows name a class more than once. {TAGGED}")
    counts = Counter(item for row in rows for item in row)
    if any(isinstance(item, float) and item % 1 for item in counts):
        raise InputError(f"The labels hold fractions. For a number, {use_task('regression')}.")
    digits = all(len(row) == 2 and str(row[1]).isdecimal() for row in rows)
    if separator == "," and digits and len(counts) > 50:
        raise InputError(f"The labels have decimal commas. For a number, {use_task('regression')}.")
    if all(len(row) == 1 for row in rows):
        raise InputError(f"Every row has just one class, so {use_task('classification')}.")
    alike: dict[str, list[Hashable]] = {}
    for item, _ in counts.most_common():
        alike.setdefault(canonical(item) if column.exact else fold(canonical(item)), []).append(
            item
        )
    if merged := [item for spellings in alike.values() if spellings[1:] for item in spellings]:
        warnings.append(
            f"Spellings that differ only in case were read as one class: {listing(merged)}. "
            "To keep them apart, use --exact-labels."
        )
    if len(alike) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(alike):,} classes, and the most is {MAX_CLASSES:,}. Check the "
            "label column, or leave out the rarest classes."
        )
    names = np.fromiter((spellings[0] for spellings in alike.values()), object)
    classes = tuple(names[in_order(np.arange(len(names)), names, column.from_text)])
    return ClassSets(classes, "text" if separator else "list", separator)
