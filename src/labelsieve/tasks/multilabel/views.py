"""The shared learners, fitted to classes that do not exclude each other."""

import numpy as np

from labelsieve._utils.effort import Effort
from labelsieve.features import Features
from labelsieve.learners import Ensemble, assign_folds
from labelsieve.learners.base import Weights
from labelsieve.learners.trees import Trees, trees_are_worthwhile

_TRAINING_CELLS, _TRAINING_ROWS = 2_000_000, (20_000, 100_000)


def make_ensemble(
    features: Features,
    folds: np.ndarray,
    marks: np.ndarray,
    rng: np.random.Generator,
    effort: Effort,
    weights: Weights = None,
) -> Ensemble:
    # Blank targets spread the landmarks evenly: two classes with like scores mark no boundary.
    blank = np.zeros((len(folds), 2), np.float32)
    ensemble = Ensemble(features, folds, blank, rng, effort, weights)
    trees = ensemble.learners.pop("trees", None)
    worthwhile = marks.shape[1] > 1 and trees_are_worthwhile(features, *marks.shape)
    if isinstance(trees, Trees) and worthwhile:
        trees.exclusive, ensemble.learners["trees"] = False, trees
    return ensemble


def folds_for(
    marks: np.ndarray, labelled: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Spread by each row's rarest class."""
    order = np.argsort(marks[labelled].sum(axis=0), kind="stable")
    rarest = marks[:, order].argmax(axis=1) + marks.any(axis=1)
    limit = int(np.clip(_TRAINING_CELLS // marks.shape[1], *_TRAINING_ROWS))
    return assign_folds(np.where(labelled, rarest, -1), groups, rng, limit)
