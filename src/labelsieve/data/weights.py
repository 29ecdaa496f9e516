"""scikit-learn's `sample_weight`."""

from dataclasses import replace
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError, refusing
from labelsieve.data.dataset import MISSING, Dataset
from labelsieve.data.frames import as_pandas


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
