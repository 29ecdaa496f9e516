"""What answers teach: the labels' noise as a function of the inputs, and so which are wrong."""

from collections.abc import Mapping

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from scipy.special import expit, logit

from labelsieve.estimation.ranking import recalibrate
from labelsieve.estimation.sketches import chunks
from labelsieve.tasks.regression.mixture import FACTORS
from labelsieve.tasks.regression.scoring import beyond, either

_BIASES = (0.0, 0.03, 0.3, 3.0)  # prior variances of a bias, against that of the rest of the noise
_LANDMARKS = 150
_NEARNESS = 0.3  # γ in exp(−γ‖x − x′‖²), on sketches with a variance of 1
_HALF_WEIGHT = 25  # the answers that count as much as the first audit
_SUREST = 1e-3  # as in `recalibrate`; what a row has beyond it is kept


def learn(
    kept: Mapping[str, np.ndarray],
    dense_sketch: np.ndarray,
    word_sketch: np.ndarray,
    values: np.ndarray,
    answered: np.ndarray,
    truths: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log-odds of being wrong from all answers but its own, and its suggested value.

    A truth of NaN says that the label is wrong, and no more.
    """
    first, gross, suggested = kept["odds"], kept["gross"], kept["suggested"].copy()
    doubted = np.isfinite(first)
    asked, noise = answered[doubted[answered]], (values[answered] - truths)[doubted[answered]]
    odds, weight = first.copy(), len(asked) / (len(asked) + _HALF_WEIGHT)
    plain = np.isfinite(noise) & (gross[asked] < 0)
    if plain.any():
        mean, scatter = _noise(kept, dense_sketch, word_sketch, asked[plain], noise[plain])
        everyday = beyond(mean, scatter, tolerance)
        odds[doubted] += weight * (either(gross, everyday) - first)[doubted]
        # Should the label be wrong, it is off by more than the tolerance.
        off = np.sign(mean) * np.maximum(np.abs(mean), tolerance + scatter / 3)
        biased = np.abs(mean - kept["pull"]) > np.abs(kept["pull"])
        taught = doubted & (gross < 0) & (biased | (np.abs(values - suggested) <= tolerance))
        suggested[taught] = (values - off)[taught]
    if len(asked):
        causes = (kept["cause"][:, None] == np.arange(len(FACTORS))) & (gross[:, None] > 0)
        before, after = (np.arcsinh(np.where(doubted, x, 0)) for x in (first, odds))
        slopes = weight * np.column_stack([after - before, 0.3 * (after - after[doubted].mean())])
        marks = np.column_stack([gross <= 0, causes, slopes])
        probabilities = expit(odds).clip(_SUREST, 1 - _SUREST)
        shifted = recalibrate(probabilities, marks, asked, ~(np.abs(noise) <= tolerance))
        odds += logit(shifted.clip(1e-12, 1 - 1e-12)) - logit(probabilities)
    suggested[answered] = np.where(np.isnan(truths), suggested[answered], truths)
    return odds, suggested


def _noise(
    kept: Mapping[str, np.ndarray],
    dense: np.ndarray,
    words: np.ndarray,
    rows: np.ndarray,
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and scatter of each label less its truth, by a Gaussian process."""
    pull, predicted = kept["pull"], kept["predicted"]
    usual = np.median(kept["scatter"])
    unit = np.sqrt(usual * kept["scatter"])
    targets = (noise - pull[rows]) / unit[rows]
    limit = max(2 * np.quantile(np.abs(targets), 0.9), 3)  # an unforeseen gross error is no bias
    targets = targets.clip(-limit, limit)
    slopes = np.column_stack([np.ones(len(pull)), kept["bend"], predicted - np.median(predicted)])
    slopes[:, 1:] /= np.quantile(np.abs(slopes[:, 1:]), 0.8, axis=0) * 2 + 1e-9 * usual
    slopes = np.column_stack([0.4 * pull / unit, 0.3 * slopes.clip(-3, 3)])
    landmarks = dense[rows[:: len(rows) // _LANDMARKS + 1]]

    def near(points: np.ndarray) -> np.ndarray:
        return np.exp(-_NEARNESS * cdist(points, landmarks, "sqeuclidean"))

    root = linalg.cholesky(near(landmarks) + 1e-3 * np.eye(len(landmarks)), lower=True)

    def design(at: np.ndarray | slice) -> np.ndarray:
        local = linalg.solve_triangular(root, near(dense[at]).T, lower=True).T
        return np.hstack([slopes[at], dense[at], words[at], 2 * local])

    seen, fits = design(rows), []
    gram = seen.T @ seen
    for bias in _BIASES:
        precision = np.append(1, np.full(len(gram) - 1, 1 / (bias + 1e-9)))
        covariance = linalg.inv(gram + np.diag(precision))
        weights = covariance @ (seen.T @ targets)
        variance = (targets @ (targets - seen @ weights) + 2) / (len(rows) + 2)
        cost = (len(rows) + 2) * np.log(variance) - np.linalg.slogdet(covariance * precision)[1]
        fits.append((cost + 4 * bool(bias), variance, covariance, weights))
    _, variance, covariance, weights = min(fits, key=lambda fit: fit[0])
    mean, doubt = np.zeros((2, len(pull)))
    for part in chunks(len(pull)):
        block = design(part)
        mean[part], doubt[part] = block @ weights, np.einsum("ij,ij->i", block @ covariance, block)
    doubt[rows] /= 1 - doubt[rows]  # with the row's own answer left out
    mean[rows] -= doubt[rows] * (targets - mean[rows])
    return pull + unit * mean, unit * np.sqrt(variance * (1 + doubt))
