"""A new batch's labels, read as a trained model's classes and judged by it."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from labelsieve._utils.names import canonical, fold
from labelsieve.data import Dataset, Labels
from labelsieve.data.dataset import LabelColumn
from labelsieve.estimation.slips import Slips, Verdict, judge_parts
from labelsieve.tasks.base import Trained
from labelsieve.tasks.multilabel.cells import is_blank
from labelsieve.tasks.multilabel.kind import ClassSets
from labelsieve.tasks.multilabel.label_model import SetModel


def read_batch(trained: Trained, column: LabelColumn, warnings: list[str]) -> Labels:
    kind, absent = cast(ClassSets, trained.kind), set(map(canonical, column.missing))
    blank = np.fromiter(map(is_blank, column.cells), bool)
    # Joined text has no other way to say "no class", if training had such rows at all.
    empty = blank & ~column.margins & (kind.shape == "text" and not trained.model.never_empty)
    empty &= not (blank.all() or column.none_is_missing)
    if empty.any():
        warnings.append(f"Empty labels were read as rows of no class: {empty.sum():,}.")
    absent_cells = (isinstance(cell, str) and canonical(cell) in absent for cell in column.cells)
    rows = np.flatnonzero(~blank & ~np.fromiter(absent_cells, bool))
    new: dict[str, Any] = {}
    for item in (item for cell in column.cells[rows] for item in kind.unknown(cell)):
        new.setdefault(fold(canonical(item)), item)
    kind = replace(kind, classes=(*kind.classes, *new.values()))
    labels = np.full(len(blank), None)
    labels[empty], labels[rows] = frozenset(), [*map(kind.parse, column.cells[rows])]
    given = np.fromiter((one if one is None else kind.shaped(one) for one in labels), object)
    return Labels(pd.factorize(labels)[0], given, kind)


def score(trained: Trained, batch: Dataset, chances: np.ndarray) -> tuple[SetModel, Verdict]:
    kind, (count, width) = cast(ClassSets, batch.labels.kind), chances.shape
    marks, new = kind.marks(batch.labels.given), [(0, 0), (0, len(kind.classes) - width)]
    # A new class may stand in the place of a known one.
    judged = batch.usable & ~marks[:, width:].any(axis=1)
    given, share = np.where(judged[:, None], marks[:, :width], -1), chances.mean().clip(1e-4, 0.5)
    slips = Slips(np.array([share / (1 - share), 1]), np.ones(2))  # as many lost as gained
    both, rows = np.stack([1 - chances.ravel(), chances.ravel()], 1), np.arange(count).repeat(width)
    found = judge_parts(both, given.ravel(), rows, batch.trusted, slips, trained.noise_rate)
    odds = np.pad(found.odds.reshape(count, width).astype(np.float32), new, constant_values=-np.inf)
    return SetModel(kind, batch.labels.codes >= 0, marks, odds, np.pad(chances, new)), found
