"""Crowd-BT: each annotator reports a Bradley–Terry outcome, or its opposite."""

from itertools import combinations
from typing import Any

import numpy as np

from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.rankings.crowd import SHUFFLED, Consensus, Crowd, stage_terms


def crowd_bt(
    rankings: Any, annotators: Any, prior: Any = None, random_state: RandomState = 0
) -> Consensus:
    """`aggregate_rankings` by Crowd-BT, which splits each ranking into all its pairs.

    Args:
        rankings: Lists of items, best first.
        annotators: Who made each ranking.
        prior: Counts of pairs reported rightly and reversed; (10, 1) if not given.
        random_state: Decides the order in which the rankings are read.

    Returns:
        The consensus. An annotator's η is their chance of reporting a pair rightly, and reversed.

    Examples:
        >>> from labelsieve.beyond import crowd_bt
        >>> crowd_bt([["tea", "milk"]], ["ann"]).scores.round(3).to_dict()
        {'milk': -0.409, 'tea': 0.409}
    """
    crowd = Crowd(rankings, annotators)

    def observe(annotator: int, items: np.ndarray) -> None:
        for pair in map(np.array, combinations(items, 2)):
            crowd.update(annotator, pair, stage_terms(crowd.means[pair]))

    return crowd.learn(observe, prior, np.array([10, 1]), random_state)


RECORD = SystemRecord(
    name="crowd-bt",
    method=crowd_bt,
    family="beyond labels",
    paper="Chen, Bennett, Collins-Thompson and Horvitz, Pairwise Ranking Aggregation in a "
    "Crowdsourced Setting, WSDM 2013",
    idea="Each annotator reports the Bradley–Terry outcome of a pair with a chance of their own, "
    "and otherwise its opposite. Scores and chances are updated together, pair by pair.",
    departures=(
        "It aggregates the pairs that it is given, and does not choose which to ask for next.",
        "A longer ranking counts as all its pairs, so the variances come out too small.",
        SHUFFLED,
    ),
    source="Checked against a description of a reimplementation, anishathalye/gavel.",
    needs=("rankings with their annotators",),
)
