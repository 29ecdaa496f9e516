"""COUPLE: at each stage of a ranking, the rightful winner may have been put further down."""

from typing import Any

import numpy as np

from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.rankings.crowd import SHUFFLED, Consensus, Crowd, stage_terms


def couple(
    rankings: Any, annotators: Any, prior: Any = None, random_state: RandomState = 0
) -> Consensus:
    """`aggregate_rankings` by COUPLE, for rankings of any lengths.

    Args:
        rankings: Lists of items, best first.
        annotators: Who made each ranking.
        prior: A count for each place of the longest ranking; (10, 1, …, 1) if not given.
        random_state: Decides the order in which the rankings are read.

    Returns:
        The consensus. Entry t of an annotator's η is their chance of putting the best remaining
        item t places too low.

    Examples:
        >>> from labelsieve.beyond import couple
        >>> couple([["a", "b", "c"], ["a", "b"]], ["ann", "bo"]).order[0]
        'a'
    """
    crowd = Crowd(rankings, annotators)
    default = np.array([10] + [1] * (max(crowd.lengths) - 1))

    def observe(annotator: int, items: np.ndarray) -> None:
        for stage in range(len(items) - 1):
            unplaced = items[stage:]
            crowd.update(annotator, unplaced, stage_terms(crowd.means[unplaced]))

    return crowd.learn(observe, prior, default, random_state)


RECORD = SystemRecord(
    name="couple",
    method=couple,
    family="beyond labels",
    paper="Pan, Han and Tsang, Stagewise Learning for Noisy k-ary Preferences, Machine Learning "
    "2018",
    idea="A ranking is a series of picks, and each annotator has a chance for how far down they "
    "put the rightful winner. Scores and chances are updated together, pick by pick.",
    departures=(
        "The prior is the same for everyone unless it is given; the paper sets it from rankings "
        "with known answers.",
        "The update is Crowd-BT's moment matching, pooled over η's entries.",
        SHUFFLED,
    ),
    source="Recalled. The paper's opening confirms the vector for each annotator and the moment "
    "matching; its update formulas were not seen.",
    needs=("rankings with their annotators",),
)
