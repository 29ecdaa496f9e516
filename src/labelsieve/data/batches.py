"""New rows with their labels, read the way a model's training rows were."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.names import listing
from labelsieve.data.building import read_groups, read_trusted
from labelsieve.data.checks import check_media, check_unlabelled
from labelsieve.data.copies import find_copies, find_groups
from labelsieve.data.dataset import MISSING, Dataset, Inputs, LabelColumn, Labels
from labelsieve.data.margins import find_margins
from labelsieve.data.near_copies import find_near_copies, list_near_copies
from labelsieve.data.sources import Source


def build_batch(
    source: Source,
    column: LabelColumn,
    read_inputs: Callable[[Source], Inputs],
    read_labels: Callable[[LabelColumn, list[str]], Labels],
    groups: Any,
    trusted: Any,
) -> Dataset:
    """Unlike a set to audit, it may have one row, one class or no label, and loses no column."""
    margins, warnings = find_margins(source.frame, column.cells), []
    data, nearest = np.flatnonzero(~margins), (np.cumsum(~margins) - 1).clip(0)
    if margins.any():
        source = replace(
            source, frame=source.frame.iloc[data[nearest]].set_axis(source.frame.index)
        )
        warnings.append(
            "These rows hold totals, units or notes rather than data, and were left out: "
            f"row {listing(np.flatnonzero(margins))}."
        )
    inputs, cells = read_inputs(source), np.where(margins, np.array(None), column.cells)
    check_media(inputs, source, warnings)
    labels = read_labels(replace(column, cells=cells, margins=margins), warnings)
    if (labelled := labels.codes != MISSING).any():
        check_unlabelled(labels, margins, warnings)
    ordered = sorted(inputs.columns, key=lambda one: one.name not in labels.kind.compared)
    inputs = replace(inputs, columns=tuple(ordered))
    copies = find_copies(counted := inputs.take(data))
    classes = np.where(labels.kind.codes_are_classes, labels.codes[data], MISSING)
    near = pd.factorize(find_near_copies(counted, copies, classes))[0]
    return Dataset(
        inputs,
        labels,
        read_trusted(trusted, margins) & labelled,
        copies[nearest],
        find_groups(near[nearest], read_groups(groups, len(cells))),
        warnings=tuple(warnings),
        margins=tuple(np.flatnonzero(margins).tolist()),
        near_duplicates=list_near_copies(near, copies, data),
    )
