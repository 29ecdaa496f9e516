"""Noise that depends on the input. Each generator gives every row's chance of every label."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import softmax

from labelsieve._utils.errors import InputError
from labelsieve.data.dataset import MISSING
from labelsieve.noise.arrays import as_codes, as_matrix
from labelsieve.noise.matrices import check_noise

RATE_DEVIATION = 0.1
_CHUNK = 1024


def idn_chances(
    codes: np.ndarray,
    inputs: Any,
    n_classes: int,
    rate: float,
    rng: np.random.Generator,
    scale: float = 1.0,
) -> np.ndarray:
    """The input decides where a label goes, but not whether it does (Xia et al., NeurIPS 2020).

    Args:
        codes: Each row's class as a number from 0, or -1 where it has no label.
        inputs: One row of numbers, or one image, for each label; used unscaled. Pixels from 0 to
            255, as in the published benchmark, leave each image one possible wrong class.
        n_classes: The number of classes, at least 2.
        rate: The mean of the normal distribution, with deviation 0.1 and truncated to [0, 1], from
            which each row's chance of changing is drawn.
        rng: The source of randomness.
        scale: A factor on the inputs. More is sharper, and 0 makes all wrong classes as likely.

    Returns:
        Each row's probability of each label, for `draw_labels`; zeros for a row without a label.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import idn_chances
        >>> rng = np.random.default_rng(0)
        >>> chances = idn_chances(np.array([0, 2, -1]), rng.random((3, 5)), 3, 0.2, rng)
        >>> chances.sum(axis=1)
        array([1., 1., 0.])
    """
    from scipy.stats import truncnorm

    check_noise(n_classes, rate)
    if not 0 <= scale < np.inf:
        raise InputError(f"The scale must be a number from 0 up, such as 1, not {scale}.")
    inputs = as_matrix(inputs)
    codes = as_codes(codes, n_classes, inputs.shape[0])
    low, high = -rate / RATE_DEVIATION, (1 - rate) / RATE_DEVIATION
    rates = truncnorm.rvs(low, high, rate, RATE_DEVIATION, len(codes), random_state=rng)
    rates *= rate > 0  # the truncated normal around 0 would still flip 8%
    chances = np.zeros((len(codes), n_classes))
    for code in range(n_classes):
        projection = scale * rng.standard_normal((inputs.shape[1], n_classes))
        members = np.flatnonzero(codes == code)
        for rows in np.split(members, range(_CHUNK, len(members), _CHUNK)):
            scores = inputs[rows] @ projection
            scores[:, code] = -np.inf
            chances[rows] = rates[rows, None] * softmax(scores, axis=1)
            chances[rows, code] = 1 - rates[rows]
    return chances


def boundary_chances(codes: np.ndarray, posterior: np.ndarray, rate: float) -> np.ndarray:
    """Two classes, flipped more often the nearer P(class 1 | x) is to ½ (Menon et al., 2018).

    The chance is ½·sᵃ, where s is the share of rows farther from the boundary and a gives the
    mean `rate`. It is the same for both classes and below ½, so the boundary stays where it was.

    Args:
        codes: Each row's class, 0 or 1, or -1 where it has no label.
        posterior: Each row's probability of class 1, given its input.
        rate: The mean chance that a label changes, from 0 to below 0.5.

    Returns:
        Each row's probability of each label, for `draw_labels`; zeros for a row without a label.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import boundary_chances
        >>> boundary_chances(np.array([0, 0, 1]), np.array([0.1, 0.45, 0.8]), 0.25)
        array([[0.875, 0.125],
               [0.625, 0.375],
               [0.25 , 0.75 ]])
    """
    from scipy.optimize import brentq
    from scipy.stats import rankdata

    if not 0 <= rate < 0.5:
        raise InputError(f"Boundary noise needs a rate below 0.5, such as 0.2, not {rate}.")
    posterior = np.asarray(posterior, dtype=float)
    if posterior.ndim != 1 or not ((posterior >= 0) & (posterior <= 1)).all():
        raise InputError("The posterior must be one probability of class 1 for each row.")
    codes = as_codes(codes, 2, len(posterior))
    rows = np.flatnonzero(codes != MISSING)
    nearness = rankdata(-abs(posterior[rows] - 0.5)) / (len(rows) + 1)
    flips = np.zeros(len(rows))
    if rate > 0 and len(rows):
        flips = nearness ** brentq(lambda a: np.mean(nearness**a) / 2 - rate, 0, 1e15, maxiter=500)
    chances = np.zeros((len(codes), 2))
    chances[rows, codes[rows]], chances[rows, 1 - codes[rows]] = 1 - flips / 2, flips / 2
    return chances


def linear_posterior(codes: np.ndarray, inputs: Any, n_classes: int) -> np.ndarray:
    """P(class 1 | x) by logistic regression on the clean labels."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import scale

    if n_classes != 2:
        raise InputError(f"Boundary noise is for two classes, not {n_classes}. Use idn.")
    inputs = as_matrix(inputs)
    if not {0, 1} <= set(codes):
        raise InputError("Boundary noise needs rows of both classes.")
    inputs = scale(inputs.astype(float), with_mean=not issparse(inputs))
    # Shrunk by the width, so that wide inputs are not fitted perfectly.
    model = LogisticRegression(C=1 / inputs.shape[1], max_iter=1000)
    return model.fit(inputs[codes != MISSING], codes[codes != MISSING]).predict_proba(inputs)[:, 1]


def draw_labels(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a label for each row from probabilities of its own.

    Args:
        chances: Rows × classes, such as from `idn_chances` or `boundary_chances`.
        rng: The source of randomness.

    Returns:
        A class code for each row, or -1 for a row of zeros.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import draw_labels
        >>> draw_labels(np.array([[0, 1], [1, 0], [0, 0]]), np.random.default_rng(0))
        array([ 1,  0, -1])
    """
    edges = np.cumsum(chances, axis=1, dtype=float)
    totals = edges[:, -1]
    drawn = (edges <= (rng.random(len(edges)) * totals)[:, None]).sum(axis=1)
    return np.where(totals > 0, drawn, MISSING)
