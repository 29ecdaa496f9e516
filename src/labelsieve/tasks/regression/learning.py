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
_FEW = 3
_LANDMARKS = 150
_NEARNESS = 0.3  # γ in exp(−γ‖x − x′‖²), on sketches with a variance of 1
_HALF_WEIGHT = 25  # the answers that count as much as the first audit
_SUREST = 1e-3  # as in `recalibrate`; what a row has beyond it is kept


def learn(
    kept: Mapping[str, np.ndarray],
    sketch: np.ndarray,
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
        mean, scatter = _noise(kept, sketch, asked[plain], noise[plain])
        everyday = beyond(mean, scatter, tolerance)
        odds[doubted] += weight * (either(gross, everyday) - first)[doubted]
        # Should the label be wrong, it is off by more than the tolerance.
        off = np.sign(mean) * np.maximum(np.abs(mean), tolerance + scatter / 3)
        biased = np.abs(mean - kept["pull"]) > np.abs(kept["pull"])
        taught = doubted & (gross < 0) & (biased | (np.abs(values - suggested) <= tolerance))
        suggested[taught] = (values - off)[taught]
    if len(asked):  # a few answers that -1 is a real value speak for every -1
        causes = (kept["cause"][:, None] == np.arange(len(FACTORS))) & (gross[:, None] > 0)
        before = expit(odds).clip(_SUREST, 1 - _SUREST)
        after = recalibrate(before, causes, asked, ~(np.abs(noise) <= tolerance))
        odds += logit(after.clip(1e-12, 1 - 1e-12)) - logit(before)
    suggested[answered] = np.where(np.isnan(truths), suggested[answered], truths)
    return odds, suggested


def _noise(
    kept: Mapping[str, np.ndarray], sketch: np.ndarray, rows: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and scatter of each label less its truth, by a Gaussian process."""
    pull, unit, predicted = kept["pull"], kept["scatter"], kept["predicted"]
    targets = (noise - pull[rows]) / unit[rows]
    # A few unforeseen gross errors, or mistyped answers, are no bias.
    sizes = np.sort(np.abs(targets))[: -max(_FEW, len(targets) // 10)]
    limit = max(2 * sizes.max(initial=0), 3)
    targets = targets.clip(-limit, limit)
    slopes = np.column_stack([np.ones(len(pull)), kept["bend"], predicted - np.median(predicted)])
    slopes[:, 1:] /= np.quantile(np.abs(slopes[:, 1:]), 0.8, axis=0) * 2 + 1e-9 * np.median(unit)
    slopes = np.column_stack([0.4 * pull / unit, 0.3 * slopes.clip(-3, 3)])
    landmarks = sketch[rows[:: len(rows) // _LANDMARKS + 1]]

    def near(points: np.ndarray) -> np.ndarray:
        return np.exp(-_NEARNESS * cdist(points, landmarks, "sqeuclidean"))

    root = linalg.cholesky(near(landmarks) + 1e-3 * np.eye(len(landmarks)), lower=True)

    def design(at: np.ndarray | slice) -> np.ndarray:
        local = linalg.solve_triangular(root, near(sketch[at]).T, lower=True).T
        return np.hstack([slopes[at], sketch[at], 2 * local])

    seen = design(rows)
    fits = (_ridge(seen, targets, bias) for bias in _BIASES)
    _, variance, covariance, weights = min(fits, key=lambda fit: fit[0])
    mean, doubt = np.zeros((2, len(pull)))
    for part in chunks(len(pull)):
        block = design(part)
        mean[part], doubt[part] = block @ weights, np.einsum("ij,ij->i", block @ covariance, block)
    doubt[rows] /= 1 - doubt[rows]  # with the row's own answer left out
    mean[rows] -= doubt[rows] * (targets - mean[rows])
    return pull + unit * mean, unit * np.sqrt(variance * (1 + doubt))


def _ridge(
    design: np.ndarray, targets: np.ndarray, bias: float
) -> tuple[float, float, np.ndarray, np.ndarray]:
    """The cost of this size of bias, the variance left, and the weights' covariance and mean."""
    precision = np.append(1, np.full(design.shape[1] - 1, 1 / (bias + 1e-9)))
    covariance = linalg.inv(design.T @ design + np.diag(precision))
    weights, count = covariance @ (design.T @ targets), len(targets) + 2
    variance = (targets @ (targets - design @ weights) + 2) / count
    cost = count * np.log(variance) - np.linalg.slogdet(covariance * precision)[1]
    return cost + 4 * bool(bias), variance, covariance, weights
