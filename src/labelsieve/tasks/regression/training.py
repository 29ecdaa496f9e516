"""A model of the true value: trained on the labels as given or as mended, whichever does better."""

from dataclasses import dataclass

import numpy as np

from labelsieve._utils.effort import Effort
from labelsieve.features import Features
from labelsieve.learners import Predictor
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
) -> tuple[Model, HeldOut]:
    """`errors` are each label's probability of being wrong, and `suggested` its value if it is."""
    labelled = np.isfinite(values)
    errors = np.where(trusted | (errors[labelled] > 0.5).all(), 0, errors)
    judges = {"the labels that look right": labelled & (errors <= 0.5)}
    if (trusted & labelled).sum() >= _MIN_TRUSTED:  # only they can show a bias in the other labels
        judges["the trusted rows"] = trusted & labelled
    # Likely errors are replaced whole, as a hundredth of a gross error is still gross.
    mended = np.where(errors > 0.5, suggested, values + errors * (suggested - values))
    models = Regressors(features, groups, rng, effort, labelled)
    plain, robust = models.fit(values), models.fit(mended)
    guesses = {"plain": plain.held_out, "robust": robust.held_out, "mean": robust.mean}
    for judge, rows in reversed(judges.items()):  # noqa: B007
        losses = {name: (values - guess)[rows] ** 2 for name, guess in guesses.items()}
        gains = losses["plain"] - losses["robust"]
        needed = _MIN_GAIN * losses["plain"].mean(), _SIGNIFICANT * gains.std() / len(gains) ** 0.5
        # Where the mean alone does better, gross errors have spoiled the plain model.
        if better := gains.mean() > min(max(needed), losses["mean"].mean()):
            break
    chosen, fit = ("robust", robust) if better else ("plain", plain)
    as_given, as_mended, constant = (float(np.sqrt(loss.mean())) for loss in losses.values())
    comparison = HeldOut(chosen, as_given, as_mended, constant, "RMSE", judge)
    return Model(fit.predictor(), fit.mean, fit.scale), comparison
