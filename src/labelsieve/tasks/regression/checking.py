"""A new batch's values, judged by a trained model."""

from functools import partial
from typing import cast

import numpy as np

from labelsieve._utils.effort import NORMAL
from labelsieve._utils.seeds import stream
from labelsieve.data import Dataset
from labelsieve.features import Features
from labelsieve.tasks.base import Trained
from labelsieve.tasks.common import HeldOut
from labelsieve.tasks.regression import scoring
from labelsieve.tasks.regression.fitting import Regressors
from labelsieve.tasks.regression.mixture import FACTORS, OUTLIER, log_t
from labelsieve.tasks.regression.residuals import Residuals, fit_residuals

_ROWS_FOR_OWN_SPREAD = 50
_USUAL = 2.0  # a median residual beyond this many of the model's RMSE is no mere scatter
_WILD, _SLIP = 0.02, 0.002  # the chances of a stray value, and of each slip of units
_DOF = 4


def score(trained: Trained, batch: Dataset, predicted: np.ndarray, seed: int) -> scoring.Scores:
    """Where it can, the batch says how right labels scatter. Otherwise the model's error does."""
    values = np.where(batch.usable, batch.labels.given.astype(float), np.nan)
    labelled, held_out = np.isfinite(values), cast(HeldOut, trained.comparison)
    tolerance, trusted = trained.kind.form()["tolerance"], batch.trusted
    error = max(getattr(held_out, held_out.winner), tolerance / 10)
    misses = np.abs(values - predicted)[labelled]
    if len(misses) >= _ROWS_FOR_OWN_SPREAD and np.median(misses) < _USUAL * error:
        rest = batch.groups, stream(seed, "scores"), NORMAL
        models = partial(Regressors, Features(len(batch)), *rest)
        fitted = fit_residuals(values, trusted, models, predicted)
    else:
        filled = np.where(labelled, values, predicted)
        fitted = _by_model_error(filled, predicted, error, held_out.baseline)
    if not labelled.any():  # so that nothing is doubted
        values, trusted = predicted, ~labelled
    return scoring.judge(fitted, values, trusted, tolerance)


def _by_model_error(
    values: np.ndarray, predicted: np.ndarray, error: float, baseline: float
) -> Residuals:
    offsets, slips = values - predicted, FACTORS[2:, None]
    causes = np.vstack(
        [
            np.log(_WILD) + log_t(offsets, 2 * max(baseline, 2 * error), 1),
            np.full(len(values), -np.inf),  # a placeholder shows only among many rows
            np.log(_SLIP / np.abs(slips)) + log_t(values / slips - predicted, error, 30),
        ]
    )
    causes[2:, np.abs(predicted) < 3 * error] = -np.inf  # near zero, any value fits some slip
    gross, cause = np.logaddexp.reduce(causes) - log_t(offsets, 0.8 * error, _DOF), causes.argmax(0)
    mended = np.where(cause == OUTLIER, predicted, values / FACTORS[cause])
    spread = np.full(len(values), error)
    return Residuals(
        predicted, 0 * spread, spread, offsets / error, gross, cause, mended, error < baseline
    )
