"""The three methods, by name."""

from typing import Any

from labelsieve._utils.options import checked
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.rankings.couple import couple
from labelsieve.beyond.rankings.crowd import Consensus
from labelsieve.beyond.rankings.crowd_bt import crowd_bt
from labelsieve.beyond.rankings.ropal import ropal

_METHODS = {"crowd-bt": crowd_bt, "ropal": ropal, "couple": couple}


def aggregate_rankings(
    rankings: Any,
    annotators: Any,
    method: str = "crowd-bt",
    *,
    prior: Any = None,
    random_state: RandomState = 0,
) -> Consensus:
    """One order of all items, from rankings by people who may be careless or contrary.

    More annotators must be honest than contrary, since the reverse order fits just as well. Items
    can be compared only if a chain of rankings links them.

    Args:
        rankings: Lists of two or more items, best first. An item is a name or a number.
        annotators: Who made each ranking.
        method: `"crowd-bt"`, `"ropal"` (one length, at most 6) or `"couple"`.
        prior: The Dirichlet counts α that every annotator starts from, or a frame with a row for
            each. See `crowd_bt`, `ropal` and `couple` for their meaning and defaults.
        random_state: Decides the order in which the rankings are read.

    Returns:
        The order, each item's score and its variance, and each annotator's mean η, whose first
        entry is their quality.

    Examples:
        >>> from labelsieve.beyond import aggregate_rankings
        >>> rankings = [["a", "b", "c"], ["a", "b", "c"], ["c", "b", "a"]] * 5
        >>> found = aggregate_rankings(rankings, ["ann", "bo", "cy"] * 5)
        >>> found.order, found.annotators[0].idxmin()
        (['a', 'b', 'c'], 'cy')
    """
    aggregate = _METHODS[checked("method", method, str, tuple(_METHODS))]
    return aggregate(rankings, annotators, prior, random_state)
