"""What a row can be counted for: a range of a number, a category, or a class in its label."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.names import listing
from labelsieve.data import Inputs, Kind, LabelKind, Labels
from labelsieve.estimation.novelty import FEWEST_IN_CELL

_QUANTILES = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
_MOST_CATEGORIES, _MOST_FIELDS, _WIDEST_VECTOR = 30, 500, 256
_VALUE_BINS = 8


@dataclass(frozen=True)
class Field:
    """How one column is counted."""

    cuts: np.ndarray | None  # of numbers
    names: list[str]  # the commonest categories

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        if values.dtype != object:
            return cls(_cuts(values, _QUANTILES), [])
        counts = Counter(values[pd.notna(values)]).most_common(_MOST_CATEGORIES)
        return cls(None, [str(name) for name, count in counts if count >= FEWEST_IN_CELL])

    def shares(self, values: np.ndarray) -> np.ndarray:
        """Of the rows with each of `described`."""
        empty = pd.isna(values)
        if self.cuts is not None:
            return np.append((values[:, None] > self.cuts).mean(axis=0), empty.mean())
        places = pd.Index(self.names, dtype=object).get_indexer(pd.Index(values, dtype=object))
        counts = np.bincount(places[~empty] % (len(self.names) + 1), None, len(self.names) + 1)
        return np.append(counts, empty.sum()) / len(values)

    def described(self) -> list[str]:
        if self.cuts is not None:
            return [*(f"above {cut:.6g}" for cut in self.cuts), "empty"]
        return [*(listing([name]) for name in self.names), "rare or new", "empty"]


def fields_of(inputs: Inputs) -> dict[str, np.ndarray]:
    """By what people call them. Dates are left out, since every new batch has new ones."""

    def all_fields() -> Iterator[tuple[str, np.ndarray]]:
        for column in inputs.columns:
            name, values = column.name, column.values
            if column.kind in (Kind.NUMBER, Kind.CATEGORY):
                yield repr(name), values
            elif column.kind == Kind.TEXT:
                yield f"the length of {name!r}", np.array([len(t) or np.nan for t in values], float)
            elif column.kind == Kind.VECTOR and values.shape[1] <= _WIDEST_VECTOR:
                values = values.toarray() if sparse.issparse(values) else values
                yield from ((repr(f"{name}[{j}]"), one) for j, one in enumerate(values.T))

    return dict(pair for _, pair in zip(range(_MOST_FIELDS), all_fields(), strict=False))


@dataclass(frozen=True)
class LabelTraits:
    """The classes or, where labels have none, ranges of their values."""

    count: int
    cuts: np.ndarray | None

    @classmethod
    def of(cls, labels: Labels) -> Self:
        if labels.classes:
            return cls(len(labels.classes), None)
        cuts = _cuts(labels.given.astype(float), np.arange(1, _VALUE_BINS) / _VALUE_BINS)
        return cls(len(cuts) + 1, cuts)

    def marks(self, labels: Labels) -> sparse.csr_array:
        """Rows × traits. A last column marks the labels with a class beyond those counted."""
        rows, kind = np.flatnonzero(labels.codes >= 0), labels.kind
        if self.cuts is not None:
            traits = [[k] for k in np.searchsorted(self.cuts, labels.given[rows].astype(float))]
        else:
            _, firsts, codes = np.unique(labels.codes[rows], return_index=True, return_inverse=True)
            held = (kind.classes_in(kind.parse(cell)) for cell in labels.given[rows[firsts]])
            distinct = [sorted({min(k, self.count) for k in one}) for one in held]
            traits = [distinct[code] for code in codes]
        places = rows.repeat([*map(len, traits)]), np.array([k for t in traits for k in t], int)
        shape = len(labels.codes), self.count + 1
        return sparse.csr_array((np.ones(len(places[0])), places), shape)

    def described(self, trait: int, kind: LabelKind) -> str:
        if self.cuts is None:
            return listing([kind.classes[trait]]) if trait < self.count else "a new class"
        ends = [f"above {cut:.6g}" for cut in self.cuts[:trait][-1:]]
        ends += [f"below {cut:.6g}" for cut in self.cuts[trait : trait + 1]]
        return f"a value {' and '.join(ends)}"


def rarest(marks: sparse.csr_array, shares: np.ndarray) -> np.ndarray:
    """Each row's trait with the least of these `shares`; -1 for a row without any."""
    best = sparse.csr_array(marks * (2 - shares)).argmax(axis=1).ravel()
    return np.where(np.diff(marks.indptr) > 0, best, -1)


def _cuts(values: np.ndarray, levels: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """Between two values, so that rounding in another file moves no row across."""
    known = values[np.isfinite(values)].astype(float)
    if len(distinct := np.unique(known)) < 2:
        return distinct + 1e-3 * np.abs(distinct) + 1e-9
    below = distinct.searchsorted(np.quantile(known, levels, method="lower"))
    below = np.unique(below.clip(max=len(distinct) - 2))
    return distinct[below] / 2 + distinct[below + 1] / 2
