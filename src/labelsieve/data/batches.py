"""New rows with their labels, read the way a model's training rows were."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from labelsieve.data.building import (
    read_groups,
    read_trusted,
    with_margins_filled,
    with_related_rows,
)
from labelsieve.data.checks import check_media, check_unlabelled
from labelsieve.data.dataset import MISSING, Dataset, Inputs, LabelColumn, Labels
from labelsieve.data.margins import find_margins
from labelsieve.data.sources import Source
from labelsieve.data.splits import Splits

UNUSED = "left out: the model does not use it"


def build_batch(
    source: Source,
    column: LabelColumn,
    read_inputs: Callable[[Source], Inputs],
    read_labels: Callable[[LabelColumn, list[str]], Labels],
    groups: Any,
    trusted: Any,
    splits: Splits | None,
) -> Dataset:
    """Unlike a set to audit, it may have one row, one class or no label, and loses no column."""
    margins, warnings = find_margins(source.frame, column.cells), list[str]()
    source = with_margins_filled(source, margins, warnings)
    inputs, cells = read_inputs(source), np.where(margins, np.array(None), column.cells)
    check_media(inputs, source, warnings)
    labels = read_labels(replace(column, cells=cells, margins=margins), warnings)
    if (labelled := labels.codes != MISSING).any():
        check_unlabelled(labels, margins, warnings)
    ordered = sorted(inputs.columns, key=lambda one: one.name not in labels.kind.compared)
    inputs = replace(inputs, columns=tuple(ordered))
    trusted, groups = read_trusted(trusted, margins) & labelled, read_groups(groups, len(cells))
    batch = with_related_rows(inputs, labels, trusted, margins, groups, splits)
    return replace(batch, warnings=tuple(warnings))
