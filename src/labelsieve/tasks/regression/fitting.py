"""Out-of-sample predictions of a number, as a weighted sum of the quick learners."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from labelsieve._utils.effort import Effort
from labelsieve.features import Features
from labelsieve.learners import Ensemble, Predictor, assign_folds
from labelsieve.learners.base import Fitted, Weights, weighted, weighted_mean

_MIN_GROUPS = 5  # with fewer, only the mean is learned
# A kernel learns a smooth bias in the labels as readily as the truth. So where trees can supply the
# curves, the stack that includes it gets only this share, and the stack without it the rest.
_WITH_KERNEL = 1 / 3


@dataclass(frozen=True)
class Fit:
    """In the targets' units, a prediction is `mean` plus `scale` times the second logit."""

    held_out: np.ndarray
    linear: np.ndarray  # the same from the linear learner alone, where there is one
    mixes: dict[str, tuple[Fitted, np.ndarray]]
    mean: float
    scale: float

    def predictor(self) -> Predictor:
        terms = {name: fitted.term(mix) for name, (fitted, mix) in self.mixes.items()}
        return Predictor(terms, np.zeros(2))


class Regressors:
    """The learners take class shares, so a number goes in as two shares near one half."""

    def __init__(
        self,
        features: Features,
        groups: np.ndarray,
        rng: np.random.Generator,
        effort: Effort,
        used: np.ndarray,
        row_weights: Weights = None,
    ) -> None:
        self.used, self.row_weights, self.ensemble = used, row_weights, None
        if len(np.unique(groups[used])) >= _MIN_GROUPS:
            folds = assign_folds(np.where(used, 0, -1), groups, rng)
            blank = np.full((len(used), 2), 0.5)
            self.ensemble = Ensemble(features, folds, blank, rng, effort, row_weights)

    def fit(self, targets: np.ndarray) -> Fit:
        used = self.used
        mean = float(weighted_mean(targets[used], self.row_weights, used))
        offsets = np.where(used, targets - mean, 0)
        scale = 5 * float(np.abs(offsets).max())
        if not (self.ensemble and self.ensemble.learners and np.ptp(targets[used])):
            return Fit(np.full(len(used), mean), np.full(len(used), mean), {}, mean, scale)
        offsets /= scale
        fits = self.ensemble.fit((0.5 + np.outer(offsets, [-1, 1])).astype(np.float32))
        parts = [fit.views(np.arange(len(used)))[..., 1] for fit in fits.values()]
        views = np.concatenate(parts, dtype=float)
        learners = np.repeat(list(fits), [len(part) for part in parts])
        roots = np.sqrt(weighted(np.ones(used.sum()), self.row_weights, used))

        def stack(allowed: np.ndarray | bool) -> np.ndarray:
            return nnls((views[:, used] * roots).T * allowed, offsets[used] * roots, maxiter=999)[0]

        weights = stack(True)
        if "trees" in fits:
            weights = _WITH_KERNEL * weights + (1 - _WITH_KERNEL) * stack(learners != "kernel")
        linear = stack(learners == "linear") if "linear" in fits else weights
        mixes = {
            name: (fit, np.outer(weights[learners == name], [0, 1]))
            for name, fit in fits.items()
            if weights[learners == name].any()
        }
        return Fit(
            mean + scale * weights @ views, mean + scale * linear @ views, mixes, mean, scale
        )
