"""A fixed random sequence of rows, of which every beginning is a probability sample.

Rows lie along a circle, each on an arc as long as its chance. Draws step around the circle by the
golden ratio from a random start, so that any number of them is spread evenly.
"""

from dataclasses import dataclass

import numpy as np

_GOLDEN = (5**0.5 - 1) / 2
_WIDEST_GAP = 2  # t draws leave no gap wider than this over t
_RISE = 1.5  # a certain error is drawn 1 + this times as often as a label that is certainly right
_ANSWERED = 0.85  # the share of offered rows that a person is expected not to skip


@dataclass(frozen=True)
class Sample:
    rows: np.ndarray  # drawn and answered
    probabilities: np.ndarray  # of each of them being in a sample of this length
    skipped_probabilities: np.ndarray  # the same for the rows that were drawn and passed over
    population: int  # the rows that could be drawn


class Draws:
    def __init__(self, rows: np.ndarray, errors: np.ndarray, start: float) -> None:
        """`rows` may be drawn, and are spread over in this order. `start` is uniform on [0, 1)."""
        weights = 1 + _RISE * errors[rows]
        self.probabilities = np.zeros(len(errors))  # of each row, at any one draw
        self.probabilities[rows] = weights / weights.sum()
        count = int(_WIDEST_GAP * (1 + _RISE) * len(rows))
        drawn = np.searchsorted(
            np.cumsum(self.probabilities[rows])[:-1], (start + _steps(count)) % 1
        )
        first_draws = np.full(len(rows), count)
        np.minimum.at(first_draws, drawn, np.arange(count))
        order = np.argsort(first_draws)
        self.sequence, self._first_draws = rows[order], first_draws[order]

    def sample(self, reviewed: np.ndarray) -> Sample:
        """The beginning of the sequence that has been worked through."""
        answered = reviewed[self.sequence]
        length = _worked_through(answered, float(self.probabilities[reviewed].sum()))
        drawn, answered = self.sequence[:length], answered[:length]
        probabilities = self.inclusion_probabilities(drawn, length)
        return Sample(
            drawn[answered], probabilities[answered], probabilities[~answered], len(self.sequence)
        )

    def inclusion_probabilities(self, rows: np.ndarray, length: int) -> np.ndarray:
        """The chance that the draws which gave the first `length` rows would hit each of `rows`."""
        if length in (0, len(self.sequence)):
            return np.full(len(rows), float(length > 0))
        points = np.sort(_steps(self._first_draws[length]))
        gaps, arcs = np.sort(np.diff(points, append=1)), self.probabilities[rows]
        narrower = np.searchsorted(gaps, arcs)
        return np.append(0, np.cumsum(gaps))[narrower] + arcs * (len(gaps) - narrower)


def spread_over(rows: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of them, from the first on, so that every beginning is spread evenly."""
    places = (_steps(_WIDEST_GAP * count) * len(rows)).astype(int)
    return rows[list(dict.fromkeys(places.tolist()))[: min(count, len(rows))]]


def _steps(count: int) -> np.ndarray:
    return np.arange(count) * _GOLDEN % 1


def _worked_through(answered: np.ndarray, background: float) -> int:
    """The likeliest point at which steady answers end, and rows picked in other ways remain."""
    background = float(np.clip(background, 1e-9, _ANSWERED - 0.05))
    gain = np.log(_ANSWERED / background) / np.log((1 - background) / (1 - _ANSWERED))
    return int(np.append(0, np.cumsum(np.where(answered, min(gain, 0.99), -1))).argmax())
