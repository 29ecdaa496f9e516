"""A label that is a number."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError, use_task
from labelsieve._utils.names import canonical, listing
from labelsieve.data import Column, Kind, LabelKind, Labels
from labelsieve.data.choices import SEVERAL
from labelsieve.data.dataset import LabelColumn
from labelsieve.data.labels import one_per_row
from labelsieve.data.leaks import RESTATES, restating
from labelsieve.io.cells import as_text, has_value, parse_numbers

_VALUE = "value:"
_AFFIXES = re.compile(r"\s*([$€£¥] ?)?.*?( ?[%€])?\s*")
_FEWEST_LEVELS = 20  # for a column that rises with the label to be no chance


@dataclass(frozen=True)
class Numbers(LabelKind):
    task = "regression"
    classes: tuple[Hashable, ...] = ()
    tolerance: float = 0.0  # set by the audit

    def cells(self, y: Any, name: str, count: int | None = None, exact: bool = False) -> np.ndarray:
        return one_per_row(y, name, count)

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        cells, absent = pd.Series(column.cells, dtype=object), set(map(canonical, column.missing))
        if not all(map(pd.api.types.is_hashable, cells)):
            raise InputError(SEVERAL.format(what="the labels hold lists"))
        cells = cells.mask(cells.map(canonical).isin(absent)) if absent else cells
        values = as_values(cells)
        unread = cells[np.isnan(values)]
        if len(unread := unread[has_value(as_text(unread))]):
            few = len(unread) < np.isfinite(values).sum()
            raise InputError(
                f"Some labels are not numbers: {listing(unread.unique(), 3)}. "
                + (
                    "Mend them, or name those that mean no label with --missing."
                    if few
                    else f"For classes, {use_task('classification')}."
                )
            )
        if (count := np.isfinite(values).sum()) < 2:
            raise InputError(f"{count} sample has a label. Check that this is the label column.")
        return Labels(
            pd.factorize(values)[0], np.where(np.isnan(values), np.array(None), values), self
        )

    def leaks(self, inputs: list[Column], labels: Labels) -> dict[str, str]:
        values, numbers = labels.given.astype(float), (c for c in inputs if c.kind == Kind.NUMBER)
        copies = {c.name: RESTATES for c in numbers if _in_step(c.values, values)}
        return restating(inputs, labels) | (copies if len(inputs) > 1 else {})

    def parse(self, cell: Any) -> float:
        value = as_values([cell])[0] if isinstance(cell, str) else cell
        if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value):
            raise InputError(f"{cell!r} is not a number. Give the true value, or labelsieve.DROP.")
        return float(value)

    def differs(self, given: float, truth: float) -> bool:
        return round(abs(given - truth) / (self.tolerance or 1e-300), 9) > 1  # 1.1 − 0.1 is 1

    def show(self, cell: Any) -> str:
        return f"{cell:.10g}"

    def keys(self, cells: np.ndarray) -> Iterable[str]:
        return ("" if math.isnan(value) else f"{value:.6g}" for value in as_values(cells).tolist())

    def write(self, labels: Mapping[int, Any], frame: pd.DataFrame) -> dict[str, dict[int, Any]]:
        """A cell such as "$12" or "7 %" keeps its sign."""
        cells = frame.iloc[:, 0]
        mark = _decimal_mark(cells)

        def cell(old: Any, value: float) -> Any:
            number = int(value) if value.is_integer() else value
            found = _AFFIXES.fullmatch(old) if isinstance(old, str) else None
            if not (found and any(found.groups())):
                return number
            return str(number).replace(".", mark).join(found.groups(""))

        return {frame.columns[0]: {row: cell(cells.iloc[row], v) for row, v in labels.items()}}

    def to_page(self, label: float) -> str:
        return f"{_VALUE}{label!r}"

    def from_page(self, choice: int | str) -> float:
        return self.parse(choice.removeprefix(_VALUE) if isinstance(choice, str) else None)

    def form(self) -> dict[str, Any]:
        return {"tolerance": self.tolerance}


def as_values(cells: Any) -> np.ndarray:
    """NaN for what is not a number. A time of day is none, since it could not be written back."""
    cells = pd.Series(cells, dtype=object).infer_objects()
    if cells.dtype.kind not in "iuf":
        cells = as_text(cells).str.replace(r"(?s).*:.*", "", regex=True).astype(object)
    return parse_numbers(cells, _decimal_mark(cells))


def _decimal_mark(cells: pd.Series) -> str:
    return min(".,", key=lambda mark: np.isnan(parse_numbers(cells, mark)).sum())


def _in_step(column: np.ndarray, values: np.ndarray) -> bool:
    """Whether one never falls, or never rises, as the other rises: a copy in other units."""
    both = np.isfinite(column + values)
    column, values = column[both], values[both]
    ordered = ((values * sign)[np.lexsort((values * sign, column))] for sign in (1, -1))
    varied = min(len(np.unique(column)), len(np.unique(values))) >= _FEWEST_LEVELS
    return varied and any((np.diff(one) >= 0).all() for one in ordered)
