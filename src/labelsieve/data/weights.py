"""scikit-learn's `sample_weight`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError, refusing
from labelsieve.data.dataset import MISSING, Dataset
from labelsieve.data.fingerprints import fingerprint, input_fingerprints
from labelsieve.data.frames import as_pandas

_STRAY_COPIES = 0.1  # up to this share of the rows, copies count once


def with_weights(dataset: Dataset, sample_weight: Any) -> Dataset:
    """A row of weight 0 loses its label, so that it does not vouch for others either."""
    with refusing("sample_weight must hold numbers"):
        weights = np.asarray(as_pandas(sample_weight), np.float64)
    weights = weights if weights.ndim else np.full(len(dataset), weights)
    if weights.shape != (len(dataset),):
        raise InputError(
            f"sample_weight has shape {weights.shape} for {len(dataset):,} rows. Give one weight "
            "for each."
        )
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise InputError(
            f"sample_weight must be finite and 0 or more; row {bad.argmax()} has "
            f"{weights[bad.argmax()]}."
        )
    if read := dataset.read_training_rows:
        own = weights[dataset.training_rows]
        return replace(dataset, read_training_rows=lambda: with_weights(read(), own))
    labels, counts = dataset.labels, dataset.usable & (weights > 0)
    if len(np.unique(labels.codes[counts])) < min(2, len(np.unique(labels.codes[dataset.usable]))):
        raise InputError(
            "sample_weight is zero for all rows, or for all but those of one class or value. "
            "Give weight to others too."
        )
    codes, given = np.where(weights > 0, labels.codes, MISSING), labels.given.copy()
    given[weights == 0] = None
    return replace(
        dataset,
        labels=replace(labels, codes=codes, given=given),
        trusted=dataset.trusted & (weights > 0),
        sample_weight=weights,
    )


def with_copies_as_weights(dataset: Dataset) -> Dataset:
    """Each distinct row once, in an order of its content, so that weights equal repeated rows.

    Rows without weights stay as they are, unless they repeat as after oversampling.
    """
    given, labels = dataset.sample_weight, dataset.labels
    weights = np.ones(len(dataset)) if given is None else given.copy()
    keys = (dataset.copies * (labels.codes.max() + 2) + labels.codes + 1) * 2 + dataset.trusted
    if not np.ptp(weights) and len(pd.unique(keys)) >= (1 - _STRAY_COPIES) * len(keys):
        return dataset
    weights[list(dataset.margins)] = 0
    counted = np.flatnonzero(weights)
    _, firsts, merged = np.unique(keys[counted], return_index=True, return_inverse=True)
    rows = counted[firsts]
    contents = input_fingerprints(dataset.inputs)[rows]
    order = np.lexsort((fingerprint(labels.kind.keys(labels.given[rows])), contents))
    rows = rows[order]
    return Dataset(
        dataset.inputs.take(rows),
        replace(labels, codes=labels.codes[rows], given=labels.given[rows]),
        dataset.trusted[rows],
        pd.factorize(dataset.copies[rows])[0],
        pd.factorize(dataset.groups[rows])[0],
        schema=dataset.schema,
        blank=tuple(np.flatnonzero(np.isin(rows, dataset.blank)).tolist()),
        sample_weight=np.bincount(merged, weights[counted])[order],
    )
