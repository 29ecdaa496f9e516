"""What shows only across rows: cycles, and a leaning to one position or to length."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

_MOST_TRACED = 1000
_MOST_PAIRS = 300  # of one answer, as its triangles take the square of this
_FEWEST_TRIANGLES = 100
_SURE = 3.3  # standard errors, which chance passes once in a thousand sets
_NOTABLE = 0.03  # of the pairs


def find_cycles(
    ends: np.ndarray, signs: np.ndarray, errors: np.ndarray
) -> tuple[int, dict[int, list[int]]]:
    """How many rows lie on a cycle, and the other rows of the shortest for the most suspect."""
    rows = np.flatnonzero((signs != 0) & (ends[0] != ends[1]))
    winners, losers = np.where(signs > 0, ends, ends[::-1])[:, rows]
    parts = connected_components(_beats(winners, losers), connection="strong")[1]
    cyclic = np.flatnonzero(parts[winners] == parts[losers])
    cyclic = cyclic[np.argsort(-errors[rows[cyclic]], kind="stable")]
    renumbered = np.unique([winners[cyclic], losers[cyclic]], return_inverse=True)[1]
    edges = list(zip(*renumbered.reshape(2, -1).tolist(), strict=True))
    graph = _beats(*renumbered.reshape(2, -1))
    row_of, cycles = dict(zip(edges, rows[cyclic].tolist(), strict=True)), {}
    for row, (node, loser) in zip(rows[cyclic[:_MOST_TRACED]].tolist(), edges, strict=False):
        before, path = breadth_first_order(graph, loser)[1], []
        while node != loser:
            path.append(row_of[before[node], node])
            node = before[node]
        cycles[row] = path[::-1]
    return len(cyclic), cycles


def reversed_share(ends: np.ndarray, signs: np.ndarray) -> float | None:
    """If a random share r of a ranking's pairs is reversed, r(1 − r) of triangles are cycles."""
    hubs = np.bincount(ends.ravel()) > _MOST_PAIRS
    kept = (signs != 0) & (ends[0] != ends[1]) & ~hubs[ends].any(axis=0)
    beats = _beats(*np.where(signs > 0, ends, ends[::-1])[:, kept])
    chains = beats @ beats
    cyclic, ordered = chains.multiply(beats.T).sum() / 3, chains.multiply(beats).sum()
    if cyclic + ordered < _FEWEST_TRIANGLES:
        return None
    return 0.5 - max(0.25 - cyclic / (cyclic + ordered), 0) ** 0.5


def leaning(favoured: np.ndarray, signs: np.ndarray, expected: Any) -> dict[str, Any] | None:
    """How often the side that `favoured` marks with 1 or -1 wins, against its `expected` chance."""
    counted = favoured * signs != 0
    if not counted.any():
        return None
    chances = np.broadcast_to(expected, signs.shape)[counted]
    share, error = np.mean((favoured == signs)[counted]), np.sqrt(0.25 / counted.sum())
    biased = abs(share - chances.mean()) > max(_SURE * error, _NOTABLE)
    return {"share": float(share), "expected": float(chances.mean()), "biased": bool(biased)}


def notes(patterns: dict[str, Any], first: str) -> list[str]:
    position, length, found = patterns["position_bias"], patterns["length_bias"], []
    if position and position["biased"]:
        found.append(
            f"Position bias: the answer in {first!r} wins {position['share']:.0%} of the pairs, "
            f"where the answers themselves account for {position['expected']:.0%}. Unless the "
            "file was sorted by winner, show labellers the answers in random order."
        )
    if length and length["biased"]:
        found.append(
            f"Length bias: the longer answer wins {length['share']:.0%} of the pairs. The audit "
            "cannot tell whether it deserves to, and a model will learn the same. Review some "
            "pairs to see."
        )
    return found


def _beats(winners: np.ndarray, losers: np.ndarray) -> sparse.csr_matrix:
    count = max(winners.max(initial=0), losers.max(initial=0)) + 1
    return sparse.csr_matrix((np.ones(len(winners)), (winners, losers)), (count, count))
