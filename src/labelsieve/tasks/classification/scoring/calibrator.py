"""A small model, fitted offline, that turns the diagnostics into a rate and a ranking.

`python -m benchmarks.calibrator` fits it. Sums of shallow trees say whether the set is noisy; if
so, whether the grouped model's count is exact; and if not, how noisy it is, and how far off that
guess tends to be on sets left out of the fit. A linear model ranks the rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from labelsieve.estimation.rates import RATES, ROOT_EDGES
from labelsieve.tasks.classification.scoring.diagnostics import Diagnostics

FILE = Path(__file__).with_name("calibrator.npz")
DEPTH = 4
EXACT_SCALE, _CLEAN_SCALE = 0.007, 0.02  # of the peaks at the count and at zero, in √rate
_SMOOTHING = 0.25  # of the stored misses, in units of their spread

Parameters = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Reading:
    rate_weights: np.ndarray  # the chance of each of `rates.RATES`
    rate_if_noisy: float
    odds: np.ndarray  # each label's log-odds of being wrong, up to a shift that the rate settles


@cache
def shipped() -> Parameters:
    with np.load(FILE) as stored:
        return dict(stored)


def read(found: Diagnostics) -> Reading:
    parameters, edges, inputs = shipped(), ROOT_EDGES[1:-1], found.of_set
    noisy, exact = (
        expit(trees(parameters, name, inputs) + np.append(inputs, 1) @ parameters[f"{name} slopes"])
        for name in ("noisy", "exact")
    )
    centre = found.counts @ parameters["mix"] + trees(parameters, "offset", inputs)
    misses = (edges[:, None] - centre) / np.exp(trees(parameters, "spread", inputs))
    below = (1 - exact) * expit((misses - parameters["misses"]) / _SMOOTHING).mean(axis=1)
    below += exact * expit((edges - found.counts[0]) / EXACT_SCALE)
    if_clean, if_noisy = np.diff([expit(edges / _CLEAN_SCALE), below], prepend=0, append=1)
    odds = found.of_rows @ (found.context @ parameters["ranking"])
    return Reading((1 - noisy) * if_clean + noisy * if_noisy, if_noisy @ RATES, odds.astype(float))


def trees(parameters: Parameters, name: str, inputs: np.ndarray) -> float:
    """Each is full, with its nodes in breadth-first order."""
    columns, values = parameters[f"{name} columns"], parameters[f"{name} values"]
    each, nodes = np.arange(len(values)), np.zeros(len(values), int)
    for _ in range(DEPTH):
        nodes = 2 * nodes + 1 + (inputs[columns[each, nodes]] > values[each, nodes])
    return float(values[each, nodes].sum())
