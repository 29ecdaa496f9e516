"""A model of the true value: trained on the labels as given or as mended, whichever does better."""

from dataclasses import dataclass

import numpy as np

from labelsieve._utils.effort import Effort
from labelsieve.features import Features
from labelsieve.learners import Predictor
from labelsieve.learners.base import Weights
from labelsieve.tasks.common import HeldOut
from labelsieve.tasks.regression.fitting import Regressors

_MIN_GAIN = 0.02  # of the squared error
_SIGNIFICANT = 2.0  # standard errors
_MIN_TRUSTED = 30


@dataclass
class Model:
    predictor: Predictor
    mean: float
    scale: float

    def predict(self, features: Features) -> np.ndarray:
        return self.mean + self.scale * self.predictor.logits(features)[:, 1]


def train(
    features: Features,
    values: np.ndarray,
    errors: np.ndarray,
    suggested: np.ndarray,
    trusted: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
    effort: Effort,
    weights: Weights = None,
) -> tuple[Model, HeldOut]:
    """`errors` are each label's probability of being wrong, and `suggested` its value if it is."""
    labelled = np.isfinite(values)
    errors = np.where(trusted | (errors[labelled] > 0.5).all(), 0, errors)
    # Likely errors are replaced whole, as a hundredth of a gross error is still gross.
    mended = np.where(errors > 0.5, suggested, values + errors * (suggested - values))
    models = Regressors(features, groups, rng, effort, labelled, weights)
    plain, robust = models.fit(values), models.fit(mended)

    def compare(rows: np.ndarray, basis: str) -> HeldOut:
        guesses = plain.held_out, robust.held_out, robust.mean
        losses = np.array([(values - guess)[rows] ** 2 for guess in guesses])
        losses *= 1 if weights is None else weights[rows] / weights[rows].mean()
        gains, (as_given, _, constant) = losses[0] - losses[1], losses.mean(axis=1)
        needed = max(_MIN_GAIN * as_given, _SIGNIFICANT * gains.std() / np.sqrt(len(gains)))
        # A gain beyond a constant's whole error shows that gross errors spoiled the plain model.
        winner = "robust" if gains.mean() > min(needed, constant) else "plain"
        plain_error, robust_error, baseline = np.sqrt(losses.mean(axis=1)).tolist()
        return HeldOut(winner, plain_error, robust_error, baseline, "RMSE", basis)

    comparison = compare(labelled & (errors <= 0.5), "the labels that look right")
    if (trusted & labelled).sum() >= _MIN_TRUSTED:  # only they can show a bias in the other labels
        on_trusted = compare(trusted & labelled, "the trusted rows")
        comparison = on_trusted if on_trusted.winner == "robust" else comparison
    fit = robust if comparison.winner == "robust" else plain
    return Model(fit.predictor(), fit.mean, fit.scale), comparison
