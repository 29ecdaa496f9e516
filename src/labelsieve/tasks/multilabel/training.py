"""The better of a model of the given marks and a model of the corrected ones."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from labelsieve._utils.effort import Effort
from labelsieve.features import Features
from labelsieve.learners.base import Weights, weighted, weighted_mean
from labelsieve.learners.terms import Predictor
from labelsieve.tasks.common import HeldOut
from labelsieve.tasks.multilabel.stacking import Stacker, bent
from labelsieve.tasks.multilabel.views import folds_for, make_ensemble

_THRESHOLDS = np.linspace(0.5, 0.1, 9)


@dataclass(frozen=True)
class Model:
    predictor: Predictor
    bend: float
    threshold: float
    never_empty: bool  # every labelled row had a class

    def probabilities(self, features: Features) -> np.ndarray:
        return expit(bent(self.predictor.logits(features), self.bend))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return _decided(probabilities, self.threshold, self.never_empty)


def train(
    features: Features,
    marks: np.ndarray,
    labelled: np.ndarray,
    part_errors: np.ndarray,
    trusted: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
    effort: Effort,
    weights: Weights = None,
) -> tuple[Model, HeldOut]:
    part_errors = part_errors * (labelled & ~trusted)[:, None]
    corrected = marks ^ (part_errors > 0.5)
    truths, never_empty = corrected[labelled], bool(marks[labelled].any(axis=1).all())
    folds, own = (
        folds_for(marks, labelled, groups, rng),
        None if weights is None else weights[labelled],
    )
    ensemble = make_ensemble(features, folds, marks, rng, effort, weights)
    stacker = Stacker(marks, labelled, trusted, rng, weights)
    candidates, f1 = {}, {}
    for name, targets in {"plain": marks, "robust": np.abs(marks - part_errors)}.items():
        fits = ensemble.fit(targets.astype(np.float32))
        stack = stacker.fit(fits, noisy=name == "robust")
        held_out = expit(stack.held_out(fits)[labelled])
        threshold, f1[name] = _best_rule(held_out, truths, never_empty, own)
        candidates[name] = fits, stack, threshold
    hits = np.cumsum(np.sort(weighted_mean(truths, own))[::-1])  # of guessing the commonest classes
    f1["constant"] = float((2 * hits / (np.arange(len(hits)) + 1 + hits[-1])).max())
    # Corrected labels flatter the robust model, so it needs some correction to its name.
    robust = (corrected != marks).any() and f1["robust"] > f1["plain"]
    chosen = "robust" if robust else "plain"
    fits, stack, threshold = candidates[chosen]
    scores = f1["plain"], f1["robust"], f1["constant"]
    comparison = HeldOut(chosen, *scores, "micro-F1", "labels corrected for the estimated noise")
    return Model(stack.predictor(fits), stack.bend, threshold, never_empty), comparison


def _best_rule(
    probabilities: np.ndarray, truths: np.ndarray, never_empty: bool, weights: Weights = None
) -> tuple[float, float]:
    """The highest threshold within a standard error of the best micro-F1, and its F1."""
    guesses = (_decided(probabilities, threshold, never_empty) for threshold in _THRESHOLDS)
    counts = ([weighted(one, weights).sum() for one in (g & truths, g, truths)] for g in guesses)
    f1 = np.array([2 * hits / max(guessed + true, 1) for hits, guessed, true in counts])
    error = np.sqrt(f1.max() * (1 - f1.max()) / max(truths.sum(), 1))
    best = np.argmax(f1 >= f1.max() - error)
    return float(_THRESHOLDS[best]), float(f1[best])


def _decided(probabilities: np.ndarray, threshold: float, never_empty: bool) -> np.ndarray:
    marks = probabilities > threshold
    marks[np.arange(len(marks)), probabilities.argmax(axis=1)] |= never_empty
    return marks
