"""The share of rows for which something holds, from a model and a sample that corrects it."""

import numpy as np
from scipy.special import ndtri

from labelsieve.estimation.rates import Estimate
from labelsieve.estimation.sampling import Sample

MIN_SAMPLE = 10
_Z = float(ndtri(0.95))


def estimate_share(
    predicted: np.ndarray, known: np.ndarray, counted: np.ndarray, sample: Sample
) -> Estimate:
    """Of the `counted` rows. `known` is 0 or 1, or NaN; no row's `predicted` saw its own answer.

    Without a sample of some size, the interval is all that the known rows leave possible.
    """
    rows, unknown = counted.sum(), counted & np.isnan(known)
    least = np.nansum(known[counted]) / rows
    most = least + unknown.sum() / rows
    if len(sample.rows) < MIN_SAMPLE:
        return Estimate(float(least + predicted[unknown].sum() / rows), float(least), float(most))
    weights, skipped = 1 / sample.probabilities, (1 / sample.skipped_probabilities).sum()
    drawable = sample.population / rows
    skipped_share = skipped / (skipped + weights.sum())
    weights *= drawable / weights.sum()
    residuals = known[sample.rows] - predicted[sample.rows]
    centre = predicted[counted].mean() + weights @ residuals
    centre = float(np.clip(centre, least, most))

    squares = weights**2 * (1 - sample.probabilities * (1 - skipped_share))
    deviations = residuals - np.average(residuals, weights=weights)
    variance = squares @ deviations**2 * len(weights) / (len(weights) - 1)
    # People skip the hard rows, so the share among those may be anything.
    variance += (drawable * skipped_share) ** 2 / 12
    # Wilson's allowance for the surprises that a small sample has not met yet. It widens the side
    # towards one half; the other is not narrowed, since the model can be surprised both ways.
    unmet = _Z**2 * squares.sum()
    middle = (centre + unmet / 2) / (1 + unmet)
    reach = np.sqrt(_Z**2 * variance + (unmet / (1 + unmet)) ** 2 / 4)
    low, high = np.clip([min(middle, centre) - reach, max(middle, centre) + reach], least, most)
    return Estimate(centre, float(low), float(high))
