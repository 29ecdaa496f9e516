"""What training keeps of its rows, and how a later batch differs from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from labelsieve._utils.statistics import discoveries
from labelsieve.data import Dataset, LabelKind, Labels
from labelsieve.estimation import shifts
from labelsieve.estimation.novelty import FEWEST_IN_CELL, Cells, Space, cell_size
from labelsieve.estimation.traits import Field, LabelTraits, fields_of, rarest
from labelsieve.features import Features

INPUTS, LABELS = "inputs", "labels"
FEWEST_ROWS, _MOST_ROWS = 40, 12_000
_FOLDS, _SCORED_ROWS = 10, 2000  # further folds are scored until there are so many
# Each family of tests has its share of the false alarms, which add up to under 1 in 20.
_NOVELTY, _MIX, _COLUMNS, _SHARES, _MISFIT = 0.025, 0.006, 0.004, 0.004, 0.001
_TAILS = np.array([1, 0.3, 0.1])  # the p-values up to which rows are counted by stratum
_BY_CELLS = 2.0  # the least odds ratio by nearest cells, which differ from fold to fold
_UNUSUAL = 0.05  # the p-value at which people are told the share of rows
_FALSE_OUTLIERS = 0.25
FEWEST_IN_BATCH = 10  # rows; one odd row among fewer is an outlier, and no drift
_MOST_FINDINGS = 5  # of one family


@dataclass(frozen=True)
class Finding:
    """A share of the batch's rows that differs from that of the training rows."""

    of: str  # INPUTS or LABELS
    what: str
    share: float
    training_share: float
    p_value: float  # corrected for the other tests of its family


@dataclass(frozen=True)
class Reference:
    """Means of cells, counts and scores, in a bounded size. It holds no row."""

    space: Space
    cells: Cells
    traits: LabelTraits
    size: float  # effective, of the rows that were counted
    label_shares: np.ndarray
    fields: dict[str, Field]
    field_shares: dict[str, np.ndarray]
    scored_size: float  # effective, of those that were scored by cells without them or their group
    novelty: np.ndarray  # rising
    nearest: np.ndarray  # the stratum of each of those
    misfits: float  # the share of those whose label is not their nearest cell's

    @classmethod
    def of(
        cls, dataset: Dataset, rows: np.ndarray, features: Features, rng: np.random.Generator
    ) -> Self | None:
        """`features` are those of `rows`. None if they are too few or too alike."""
        space, groups, labels = Space.of(features), dataset.groups[rows], _take(dataset, rows)
        distinct = np.zeros(len(rows), bool)
        distinct[np.unique(dataset.copies[rows], return_index=True)[1]] = True
        if distinct.sum() < FEWEST_ROWS or not (space.narrow or space.wide or space.words):
            return None
        (points, direction), traits = space.points(features), LabelTraits.of(labels)
        marks = traits.marks(labels)
        strata = rarest(marks, label_shares := marks.sum(axis=0) / len(rows))
        size = cell_size(points)

        def cells(among: np.ndarray) -> Cells:
            return Cells.of(points[among], direction, strata[among], size)

        codes = np.unique(groups, return_inverse=True)[1]
        folds, scored = rng.permutation(codes.max() + 1)[codes] % _FOLDS, np.zeros(len(rows), bool)
        novelty, nearest = np.empty(len(rows), np.float32), np.empty(len(rows), np.int32)
        for fold in np.unique(folds):
            held = folds == fold
            if scored.sum() < _SCORED_ROWS and (distinct & ~held).sum() >= 2 * size:
                novelty[held], nearest[held] = cells(distinct & ~held).scores(points[held])
                scored |= held
        if scored.sum() < 2 * FEWEST_IN_CELL:
            return None
        order = np.flatnonzero(scored)[np.argsort(novelty[scored], kind="stable")]
        values = fields_of(dataset.inputs.take(rows))
        fields = {name: Field.of(one) for name, one in values.items()}
        return cls(
            space,
            cells(distinct),  # nearer to new rows than the folds' were, which errs towards silence
            traits,
            shifts.effective_size(groups),
            label_shares,
            fields,
            {name: fields[name].shares(one) for name, one in values.items()},
            shifts.effective_size(groups[scored]),
            novelty[order],
            nearest[order],
            float(np.mean(nearest[order] != strata[order])),
        )

    def compare(self, batch: Dataset, features: Features) -> tuple[list[Finding], np.ndarray]:
        """The drift, and the rows that are unlike any in training, the farthest first."""
        rows = np.setdiff1d(np.arange(len(batch)), batch.margins)
        rows = rows[~batch.inputs.unreadable[rows]]
        labels, groups = _take(batch, rows), batch.groups[rows]
        novelty, nearest = self.cells.scores(self.space.points(features.take(rows))[0])
        p_values, size = (
            shifts.conformal_p_values(novelty, self.novelty),
            shifts.effective_size(groups),
        )
        findings = [
            *self._tail(p_values, size),
            *self._mix(p_values, nearest, size, labels.kind),
            *self._columns(fields_of(batch.inputs.take(rows)), size),
            *self._labels(labels, groups, nearest),
        ]
        middle, top = np.quantile(self.novelty, [0.5, 0.995])
        # No p-value is small enough to single out one row among many, however far out it lies.
        far = discoveries(p_values, _FALSE_OUTLIERS) & (p_values <= _UNUSUAL)
        far |= novelty > top + np.clip(top - middle, 0.1, 2)
        return findings, rows[far][np.argsort(-novelty[far], kind="stable")]

    @property
    def _own_p_values(self) -> np.ndarray:
        return shifts.conformal_p_values(self.novelty, self.novelty)

    def _tail(self, p_values: np.ndarray, size: float) -> Iterator[Finding]:
        p = shifts.tail_grew(p_values, size, own := self._own_p_values, self.scored_size)
        if p < _NOVELTY and len(p_values) >= FEWEST_IN_BATCH:
            shares = float(np.mean(p_values <= _UNUSUAL)), float(np.mean(own <= _UNUSUAL))
            yield Finding(INPUTS, "far from the training rows", *shares, p)

    def _labels(self, labels: Labels, groups: np.ndarray, nearest: np.ndarray) -> Iterator[Finding]:
        if not (labelled := labels.codes >= 0).any():
            return
        marks, size = self.traits.marks(labels), shifts.effective_size(groups[labelled])
        shares, usual = marks.sum(axis=0) / labelled.sum(), self.label_shares
        tests = shifts.share_moved(shares, size, usual, self.size) * len(shares)
        for k, p in _significant(tests, _SHARES):
            what = f"labelled with {self.traits.described(k, labels.kind)}"
            yield Finding(LABELS, what, shares[k], usual[k], p)
        share = np.mean((nearest != rarest(marks, usual))[labelled])
        p = float(
            shifts.share_rose(share, size, np.array(self.misfits), self.scored_size, _BY_CELLS)
        )
        if p < _MISFIT:
            what = "labelled otherwise than the nearest training rows"
            yield Finding(LABELS, what, share, self.misfits, p)

    def _mix(
        self, p_values: np.ndarray, nearest: np.ndarray, size: float, kind: LabelKind
    ) -> Iterator[Finding]:
        """The rows of one new class gather beside a known one, even if none is far out."""

        def tally(p: np.ndarray, strata: np.ndarray) -> np.ndarray:
            counts = (np.bincount(strata + 1, p <= t, self.traits.count + 1)[1:] for t in _TAILS)
            return np.array([*counts]) / len(p)

        usual = tally(self._own_p_values, self.nearest)
        shares = tally(p_values, nearest)
        tests = shifts.share_rose(shares, size, usual, self.scored_size, _BY_CELLS) * shares.size
        for k, p in _significant(tests.min(axis=0), _MIX):
            tail, name = tests[:, k].argmin(), self.traits.described(k, kind)
            what = f"nearest to the training rows with {name}" + ", but not close to them" * bool(
                tail
            )
            yield Finding(INPUTS, what, shares[tail, k], usual[tail, k], p)

    def _columns(self, values: dict[str, np.ndarray], size: float) -> list[Finding]:
        count, found = sum(map(len, self.field_shares.values())), []
        for name in (name for name in self.fields if name in values):
            shares, usual = self.fields[name].shares(values[name]), self.field_shares[name]
            tests = shifts.share_moved(shares, size, usual, self.size) * count
            # Empty cells move every other share too, so they are the cause to name.
            k = len(tests) - 1 if tests[-1] < _COLUMNS else tests.argmin()
            what = f"where {name} is {self.fields[name].described()[k]}"
            found.append(Finding(INPUTS, what, shares[k], usual[k], tests[k]))
        return [found[k] for k, _ in _significant(np.array([f.p_value for f in found]), _COLUMNS)]


STORED_TYPES = {
    "reference": Reference,
    "space": Space,
    "cells": Cells,
    "traits": LabelTraits,
    "field": Field,
}


def reference_rows(dataset: Dataset, rng: np.random.Generator) -> np.ndarray:
    rows = np.flatnonzero(dataset.usable & ~dataset.inputs.unreadable)
    return np.sort(rng.permutation(rows)[:_MOST_ROWS])


def _take(dataset: Dataset, rows: np.ndarray) -> Labels:
    labels = dataset.labels
    return replace(labels, codes=labels.codes[rows], given=labels.given[rows])


def _significant(p_values: np.ndarray, level: float) -> list[tuple[int, float]]:
    """The smallest that are below `level`, with their positions."""
    order = np.argsort(p_values, kind="stable")[:_MOST_FINDINGS].tolist()
    return [(k, float(p_values[k])) for k in order if p_values[k] < level]
