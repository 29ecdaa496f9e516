"""ROPAL: each annotator's ranking lies at some Kendall distance from the right one."""

from functools import cache
from itertools import combinations, permutations
from typing import Any

import numpy as np
from scipy.special import softmax

from labelsieve._utils.errors import InputError
from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.rankings.crowd import SHUFFLED, Consensus, Crowd, Terms

MAX_LENGTH = 6  # every order of the items is listed


def ropal(
    rankings: Any, annotators: Any, prior: Any = None, random_state: RandomState = 0
) -> Consensus:
    """`aggregate_rankings` by ROPAL, for rankings that all have one length k, of at most 6.

    Args:
        rankings: Lists of items, best first.
        annotators: Who made each ranking.
        prior: A count for each distance from 0 to k(k − 1)/2; (10, 2, 1, …, 1) if not given, and
            (10, 1) for pairs.
        random_state: Decides the order in which the rankings are read.

    Returns:
        The consensus. Entry r of an annotator's η is their chance of getting r pairs wrong.

    Examples:
        >>> from labelsieve.beyond import ropal
        >>> ropal([["a", "b", "c"], ["b", "c", "d"]], ["ann", "bo"]).order
        ['a', 'b', 'c', 'd']
    """
    crowd = Crowd(rankings, annotators)
    lengths = sorted(set(crowd.lengths))
    if len(lengths) > 1 or lengths[0] > MAX_LENGTH:
        raise InputError(
            f"ROPAL needs rankings of one length, at most {MAX_LENGTH}; got lengths {lengths}. "
            'Use method="couple".'
        )
    default = np.ones(1 + lengths[0] * (lengths[0] - 1) // 2)
    default[:2] = 10, 2 if lengths[0] > 2 else 1

    def observe(annotator: int, items: np.ndarray) -> None:
        crowd.update(annotator, items, distance_terms(crowd.means[items]))

    return crowd.learn(observe, prior, default, random_state)


def distance_terms(scores: np.ndarray) -> Terms:
    """For each r, the mean Plackett–Luce chance of the orders r pairs away from the report."""
    picked, unplaced, averaging = _orders(len(scores))
    stages = softmax(np.where(unplaced, scores, -np.inf), axis=2)
    chances = (stages * picked).sum(axis=2).prod(axis=1)
    slopes = (picked - stages).sum(axis=1)  # of the logarithms
    curves = slopes**2 - (stages * (1 - stages)).sum(axis=1)
    weights = averaging * chances
    return Terms(weights.sum(axis=1), weights @ slopes, weights @ curves)


@cache
def _orders(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two masks of orders × stages × items, and the mean over the orders at each distance."""
    orders = np.array(list(permutations(range(length))))
    places, stages = orders.argsort(axis=1)[:, None], np.arange(length - 1)[:, None]
    distances = np.array([sum(a > b for a, b in combinations(order, 2)) for order in orders])
    at = distances == np.arange(distances.max() + 1)[:, None]
    return places == stages, places >= stages, at / at.sum(axis=1, keepdims=True)


RECORD = SystemRecord(
    name="ropal",
    method=ropal,
    family="beyond labels",
    paper="Han, Pan and Tsang, Robust Plackett–Luce Model for k-ary Crowdsourced Preferences, "
    "Machine Learning 2018",
    idea="Each annotator has a chance for every Kendall distance between their ranking and the "
    "right one. Scores and chances are updated together, ranking by ranking.",
    departures=(
        "The likelihood takes the mean over the orders at a distance, which makes it a "
        "distribution; the paper may take their sum.",
        "The prior is the same for everyone unless it is given; the paper sets it from rankings "
        "with known answers.",
        "The update is Crowd-BT's moment matching, pooled over η's entries.",
        SHUFFLED,
    ),
    source="Recalled. The paper's opening confirms the vector, the distance and the online "
    "inference; its update formulas were not seen.",
    needs=("rankings of one length, with their annotators",),
)
