"""A label that is one class."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, listing
from labelsieve.data import MISSING, Column, Kind, LabelKind, Labels
from labelsieve.data.choices import single_choices, wrapped_like
from labelsieve.data.dataset import LabelColumn, Question
from labelsieve.data.labels import RARE, encode_labels, one_per_row
from labelsieve.data.leaks import RESTATES, find_leaking_features, find_leaks
from labelsieve.data.proxies import find_proxies
from labelsieve.results.answers import NewClass, label_of

_NEW = "new:"


@dataclass(frozen=True)
class Classes(LabelKind):
    task, codes_are_classes = "classification", True
    control = "choice"
    classes: tuple[Hashable, ...] = ()
    spellings: Mapping[Hashable, Hashable] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, classes: tuple[Hashable, ...], codes: np.ndarray, given: np.ndarray) -> "Classes":
        """A class may also be named by any spelling that was merged into it."""
        spelled = dict(zip(given[codes >= 0], codes[codes >= 0].tolist(), strict=True))
        return cls(classes, {spelling: classes[code] for spelling, code in spelled.items()})

    def cells(self, y: Any, name: str, count: int | None = None, exact: bool = False) -> np.ndarray:
        return single_choices(one_per_row(y, name, count), self.classes, exact)

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        codes, classes = encode_labels(column, inputs, warnings)
        given = np.where(codes == MISSING, np.array(None), column.cells)
        labels = Labels(codes, given, Classes.of(classes, codes, given))
        _check_groups(column.groups, labels, warnings)
        return labels

    def leaks(self, inputs: list[Column], labels: Labels) -> dict[str, str]:
        return find_leaks(inputs, labels) | {
            f"{column.name}[{position}]": RESTATES
            for column in inputs
            if column.kind == Kind.VECTOR
            for position in find_leaking_features(column.values, labels)
        }

    def proxies(self, inputs: list[Column], labels: Labels, gone: set[str]) -> dict[str, str]:
        return find_proxies(inputs, labels, gone)

    def code(self, cell: Any) -> int:
        """MISSING for what is no class. Another format of the file may type it otherwise."""
        if cell is None or not pd.api.types.is_hashable(cell):
            return MISSING
        code = self._codes.get(cell)
        return self._codes_by_text.get(canonical(cell), MISSING) if code is None else code

    def parse(self, cell: Any) -> Hashable:
        if (code := self.code(label_of(cell))) != MISSING:
            return self.classes[code]
        if isinstance(cell, NewClass):
            return cell
        raise InputError(
            f"{cell!r} is not a class. Use one of {listing(self.classes)}, labelsieve.DROP for a "
            f"row that fits none, or labelsieve.NewClass({cell!r}) to add a class."
        )

    def classes_in(self, label: Any) -> tuple[int, ...]:
        return (self._codes[label],) if label in self._codes else ()

    def shaped(self, label: Any) -> Any:
        return label_of(label)

    def show(self, cell: Any) -> str:
        return str(self.spellings.get(cell, cell))

    def keys(self, cells: np.ndarray) -> Iterable[str]:
        return ("" if pd.isna(cell) is True else canonical(cell) for cell in cells)

    def write(self, labels: Mapping[int, Any], frame: pd.DataFrame) -> dict[str, dict[int, Any]]:
        cells = frame.iloc[:, 0].dropna().astype(object)
        choices = single_choices(cells, self.classes)
        pairs = zip(choices, cells, strict=True)
        used = {(type(c), c): cell for c, cell in pairs if pd.api.types.is_hashable(c)}
        # A model's class may be spelled otherwise in a new batch.
        alike = {canonical(self.spellings.get(c, c)): cell for (_, c), cell in used.items()}
        alike |= {canonical(choice): cell for (_, choice), cell in used.items()}

        def spelled(answer: Any) -> Any:
            label = label_of(answer)
            if (name := canonical(label)) not in alike:
                is_new = isinstance(answer, NewClass)
                alike[name] = wrapped_like(cells, choices, label) if is_new else label
            return used.get((type(label), label), alike[name])

        return {frame.columns[0]: {row: spelled(answer) for row, answer in labels.items()}}

    def to_page(self, label: Any) -> int | str:
        return f"{_NEW}{label.label}" if isinstance(label, NewClass) else self._codes[label]

    def from_page(self, choice: int | str) -> Any:
        if isinstance(choice, int) and 0 <= choice < len(self.classes):
            return self.classes[choice]
        if isinstance(choice, str) and choice.startswith(_NEW):
            return NewClass(self._typed(choice.removeprefix(_NEW).strip()))
        raise InputError(f"There is no class {choice!r}. Reload the page.")

    def from_tool(self, answer: Any, text: str) -> Hashable:
        (name,) = answer
        return self.parse(name if self.code(name) != MISSING else NewClass(self._typed(str(name))))

    def question(self, columns: Sequence[str], turned: bool) -> Question:
        choices = {str(label): label for label in self.classes}
        return Question("Choose the class of the item.", {name: name for name in columns}, choices)

    def _typed(self, name: str) -> Hashable:
        """Among classes that are numbers, "7" is the number, so that the column keeps its type."""
        if all(isinstance(one, Real) and not isinstance(one, bool) for one in self.classes):
            whole = all(isinstance(one, Integral) for one in self.classes)
            with suppress(ValueError):
                number = int(name) if whole else float(name)
                if canonical(number) == canonical(name):
                    return number
        return name

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        codes = {label: code for code, label in enumerate(self.classes)}
        return {spelling: codes[label] for spelling, label in self.spellings.items()} | codes

    @cached_property
    def _codes_by_text(self) -> dict[str, int]:
        return {canonical(spelling): code for spelling, code in self._codes.items()}


def _check_groups(groups: np.ndarray | None, labels: Labels, warnings: list[str]) -> None:
    """A class that lies within one group is scored by models that never saw it."""
    if groups is None:
        return
    labelled = labels.codes != MISSING
    by_class = pd.Series(groups[labelled]).groupby(labels.codes[labelled])
    spans = by_class.agg(["min", "max", "size"])
    confined = spans[(spans["min"] == spans["max"]) & (spans["min"] >= 0)]
    if len(confined) == len(spans) and spans["size"].max() > 1:
        raise InputError(
            "The rows of each class belong to one group, so no row can be checked against others "
            "of its class. Choose smaller groups, or leave out the groups."
        )
    if names := [labels.classes[k] for k in confined.index[confined["size"] >= RARE]]:
        warnings.append(
            f"These classes lie within one group each, so their rows cannot be checked against "
            f"others of their class: {listing(names)}."
        )
