"""A label that is a number."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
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
from labelsieve.io.cells import as_text, has_value
from labelsieve.tasks.regression.cells import as_values, find_mark, writer_like

_VALUE = "value:"
_FEWEST_LEVELS = 20  # for a column that rises with the label to be no chance


@dataclass(frozen=True)
class Numbers(LabelKind):
    task, control = "regression", "number"
    approximate = True
    classes: tuple[Hashable, ...] = ()
    tolerance: float = 0.0  # set by the audit
    decimal: str = "."  # for texts such as 20,210, which either mark can read

    def cells(self, y: Any, name: str, count: int | None = None, exact: bool = False) -> np.ndarray:
        return one_per_row(y, name, count)

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        labels = self.labels(column)
        if (count := (labels.codes >= 0).sum()) < 2:
            raise InputError(f"{count} sample has a label. Check that this is the label column.")
        return labels

    def labels(self, column: LabelColumn) -> Labels:
        cells, absent = pd.Series(column.cells, dtype=object), set(map(canonical, column.missing))
        if not all(map(pd.api.types.is_hashable, cells)):
            raise InputError(SEVERAL.format(what="the labels hold lists"))
        cells = cells.mask(cells.map(canonical).isin(absent)) if absent else cells
        decimal = find_mark(cells, column.decimal)
        values = as_values(cells, decimal)
        unread = cells[np.isnan(values)]
        if len(unread := unread[has_value(as_text(unread))]):
            cure = "Mend them, or name those that mean no label with --missing."
            if len(unread) >= np.isfinite(values).sum():
                cure = (
                    f"Write numbers without their unit. For classes, {use_task('classification')}."
                )
            raise InputError(f"Some labels are not numbers: {listing(unread.unique(), 3)}. {cure}")
        given = np.where(np.isnan(values), np.array(None), values)
        return Labels(pd.factorize(values)[0], given, replace(self, decimal=decimal))

    def leaks(self, inputs: list[Column], labels: Labels) -> dict[str, str]:
        values, numbers = labels.given.astype(float), (c for c in inputs if c.kind == Kind.NUMBER)
        copies = {c.name: RESTATES for c in numbers if _in_step(c.values, values)}
        return restating(inputs, labels) | (copies if len(inputs) > 1 else {})

    def parse(self, cell: Any) -> float:
        value = (
            as_values([cell], self.decimal)[0]
            if isinstance(cell, str) and "%" not in cell
            else cell
        )
        if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value):
            raise InputError(f"{cell!r} is not a number. Give the true value, or labelsieve.DROP.")
        return float(value)

    def differs(self, given: float, truth: float) -> bool:
        return round(abs(given - truth) / (self.tolerance or 1e-300), 9) > 1  # 1.1 − 0.1 is 1

    def show(self, cell: Any) -> str:
        return f"{cell:.10g}"

    def keys(self, cells: np.ndarray) -> Iterable[str]:
        values = as_values(cells, self.decimal)
        short = values.astype(np.float32) == values  # a file has such a number in its short form
        values[short] = values[short].astype(np.float32).astype(str).astype(float)
        return ("" if math.isnan(value) else f"{value:.12g}" for value in values.tolist())

    def write(self, labels: Mapping[int, Any], frame: pd.DataFrame) -> dict[str, dict[int, Any]]:
        written = writer_like(frame.iloc[:, 0], self.decimal)
        return {frame.columns[0]: {row: written(row, value) for row, value in labels.items()}}

    def to_page(self, label: float) -> str:
        return f"{_VALUE}{label!r}"

    def from_page(self, choice: int | str) -> float:
        return Numbers().parse(choice.removeprefix(_VALUE) if isinstance(choice, str) else None)

    def to_tool(self, label: float, text: str) -> float:
        return label

    def form(self) -> dict[str, Any]:
        return {"tolerance": self.tolerance, "decimal": self.decimal}


def _in_step(column: np.ndarray, values: np.ndarray) -> bool:
    """Whether one never falls, or never rises, as the other rises: a copy in other units."""
    both = np.isfinite(column + values)
    column, values = column[both], values[both]
    ordered = ((values * sign)[np.lexsort((values * sign, column))] for sign in (1, -1))
    varied = min(len(np.unique(column)), len(np.unique(values))) >= _FEWEST_LEVELS
    return varied and any((np.diff(one) >= 0).all() for one in ordered)
