"""Splitting rows into folds that keep copies and groups whole."""

import numpy as np

from labelsieve._utils.errors import InputError

FOLDS = 10
UNSEEN = -1  # the fold of a row that no model trains on
MAX_TRAINING_ROWS = 150_000


def assign_folds(
    codes: np.ndarray, groups: np.ndarray, rng: np.random.Generator, limit: int = MAX_TRAINING_ROWS
) -> np.ndarray:
    """A fold for each row, with every class spread evenly. A negative code is not trained on.

    Beyond `limit` rows, the surplus of each fold is marked -2 - fold: no model trains on it, and
    it is scored by the model that left its fold out.
    """
    # StratifiedGroupKFold loops over the groups, and takes a thousand times as long.
    labelled = np.flatnonzero(codes >= 0)
    _, first, group_of, sizes = np.unique(
        groups[labelled], return_index=True, return_inverse=True, return_counts=True
    )
    if len(first) < 2:
        raise InputError(
            "All labelled rows are copies of one sample or belong to one group, so no row can be "
            "checked against others. Add different rows, or leave out the groups."
        )
    # Large groups are dealt first, so that they land in different folds.
    order = np.lexsort((rng.random(len(first)), -sizes, codes[labelled][first]))
    fold_of = np.empty(len(first), np.int64)
    fold_of[order] = np.arange(len(first)) % FOLDS
    folds = np.full(len(codes), UNSEEN)
    folds[labelled] = fold_of[group_of]
    if len(labelled) > limit:
        kept, _ = sample_by_class(codes, labelled, limit, rng, evenly=False)
        surplus = np.setdiff1d(labelled, kept, assume_unique=True)
        folds[surplus] = -2 - folds[surplus]
    return folds


def scoring_folds(folds: np.ndarray) -> np.ndarray:
    """The fold whose model scores each row."""
    return np.where(folds >= 0, folds, np.maximum(-2 - folds, 0))


def sample_by_class(
    codes: np.ndarray, rows: np.ndarray, size: int, rng: np.random.Generator, evenly: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """About `size` of `rows` that include every class, and weights that undo the tilt.

    `evenly` favours small classes, whose parameters would otherwise rest on a handful of rows.
    """
    if len(rows) <= size:
        return rows, np.ones(len(rows))
    counts = np.bincount(codes[rows])
    share = np.sqrt(counts) if evenly else counts
    quota = np.minimum(counts, np.ceil(size * share / share.sum()))
    order = rows[np.lexsort((rng.random(len(rows)), codes[rows]))]
    place = np.arange(len(rows)) - (np.cumsum(counts) - counts)[codes[order]]
    kept = np.sort(order[place < quota[codes[order]]])
    weights = counts[codes[kept]] / quota[codes[kept]]
    return kept, weights / weights.mean()
