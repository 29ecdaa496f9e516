"""What a row's other classes say about each class, beyond what its inputs do."""

import numpy as np

from labelsieve.learners.base import Scored
from labelsieve.learners.folds import scoring_folds

_SPLITS, _STRENGTH = 5, 30.0


def context_views(believed: np.ndarray, expected: np.ndarray, folds: np.ndarray) -> Scored:
    """Each class's chance is `believed` given its own mark, and `expected` from inputs alone."""
    surprises, split_of = believed - expected, scoring_folds(folds) % _SPLITS
    spreads = np.sqrt((surprises[folds >= 0] ** 2).mean(axis=0) + 1e-4)
    surprises /= spreads
    by_split = (surprises[(folds >= 0) & (split_of == split)] for split in range(_SPLITS))
    grams, identity = np.array([part.T @ part for part in by_split], float), np.eye(len(spreads))
    for split, gram in enumerate(grams):
        # One inverse holds the ridge regression of every class on all the others.
        inverse = np.linalg.inv(grams.sum(axis=0) - gram + _STRENGTH * identity)
        surprises[split_of == split] @= (identity - inverse / inverse.diagonal()).astype(np.float32)
    absent = np.log1p(-believed.clip(0, 0.999))
    no_other_class = np.exp(absent.sum(axis=1, keepdims=True) - absent)
    return Scored(np.array([surprises / spreads, no_other_class], np.float32))
