"""What the other comparisons of two answers say about their own.

A Bradley-Terry model with slips, in which each answer's worth starts from its content's score.
Belief propagation gives, for every pair, the belief in its answers without that pair's group.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from labelsieve.tasks.preference.content import FOLDS, joined

_WORTHS = np.linspace(-3.3, 3.3, 31, dtype=np.float32)  # in standard deviations
_GAPS = _WORTHS[:, None] - _WORTHS
_AHEAD = (np.sign(_GAPS) + 1) / 2
_CLOSE = np.exp(-2 * _GAPS**2)  # how nearly two answers tie
_ROUNDS, _STEP = 8, 0.8
_CERTAIN = 0.002  # the chance of a slip in a label that is known to be right

# The settings to choose among; the search starts from the first of each.
CHOICES = (
    (0.75, 0.3, 0.92),  # the correlation of an answer's worth with its content's score
    (0.0, 0.6, 0.9),  # the share of close pairs that never got into the set, as ties often do not
    (0.07, 0.02, 0.18),  # the chance of a slip, however clear the pair
    (0.2, 0.1, 0.4),  # the scale of the gaps at which labellers waver
)


@dataclass(frozen=True)
class Graph:
    """Rows that are linked to those of several folds have an edge for each, with its own priors."""

    rows: np.ndarray  # by edge
    own: np.ndarray  # by row: the edge of its own fold
    nodes: np.ndarray  # 2 × edges
    slots: np.ndarray  # 2 × edges: shared by the ends of one group at one node
    scores: np.ndarray  # by node, standardised
    settings: np.ndarray

    def logits(self, signs: np.ndarray, ties: np.ndarray, known: np.ndarray) -> np.ndarray:
        """That each row's first answer is the better, from the rows of other groups.

        `signs` are 1 where the first won, -1 where the second did, and 0 elsewhere.
        """
        first, second = self._beliefs(signs, ties, known)
        ahead = _AHEAD * (1 - float(self.settings[1]) * _CLOSE)
        more, less = (((first @ table) * second).sum(axis=1) for table in (ahead, ahead.T))
        return np.log(more / less).clip(-15, 15)

    def explained(
        self, signs: np.ndarray, ties: np.ndarray, known: np.ndarray
    ) -> tuple[float, float]:
        """The labels' held-out log-likelihood, and the share that goes against the true order."""
        beliefs = self._beliefs(signs, ties, known)
        winners, losers = np.where((signs > 0)[:, None], beliefs, beliefs[::-1])[
            :, (signs != 0) & ~known
        ]
        wins = _wins(*self.settings[2:].tolist())
        total, seen, wrong = (
            ((winners @ table) * losers).sum(axis=1)
            for table in (np.ones_like(wins), wins, wins * _AHEAD.T)
        )
        return float(np.log(seen / total).sum()), float(np.sum(wrong / seen) / max(len(seen), 1))

    def _beliefs(self, signs: np.ndarray, ties: np.ndarray, known: np.ndarray) -> np.ndarray:
        """2 × rows × worths, not normalised."""
        correlation, left_out, slips, scale = self.settings.tolist()
        present = 1 - left_out * _CLOSE
        factors = [(ties, 0.3 + _CLOSE)]
        for rows, slip, width in ((~known, slips, scale), (known, _CERTAIN, min(CHOICES[-1]))):
            wins = _wins(slip, width) * present
            factors += [(rows & (signs > 0), wins), (rows & (signs < 0), wins.T)]
        by_edge = [(np.flatnonzero(rows[self.rows]), factor) for rows, factor in factors]
        priors = (_WORTHS - correlation * self.scores[:, None]) ** 2 / (2 * correlation**2 - 2)
        at_node, in_slot = _sums(self.nodes), _sums(self.slots)
        messages = np.zeros((*self.nodes.shape, len(_WORTHS)), np.float32)
        for turn in range(_ROUNDS + 1):
            flat = messages.reshape(-1, len(_WORTHS))
            beliefs = (priors + at_node @ flat)[self.nodes] - (in_slot @ flat)[self.slots]
            beliefs -= beliefs.max(axis=2, keepdims=True)
            np.exp(beliefs.clip(-30, out=beliefs), out=beliefs)
            for edges, factor in by_edge if turn < _ROUNDS else ():
                for end, table in enumerate((factor.T, factor)):
                    sent = np.log(beliefs[1 - end, edges] @ table)
                    messages[end, edges] += _STEP * (sent - messages[end, edges])
        return beliefs[:, self.own]


def make_graph(
    ends: np.ndarray, groups: np.ndarray, folds: np.ndarray, held_out: np.ndarray
) -> Graph:
    parts = joined(ends)
    touched = np.zeros((parts.max() + 1, FOLDS), bool)
    touched[parts, folds] = True
    rows, fold = np.nonzero(touched[parts])
    distinct, firsts, nodes = np.unique(
        (ends[:, rows] * FOLDS + fold).ravel(), return_index=True, return_inverse=True
    )
    nodes = nodes.reshape(2, -1)
    slots = np.unique(nodes * (groups.max() + 1) + groups[rows], return_inverse=True)[1]
    # Only differences within a linked part mean anything.
    scores, part = held_out.ravel()[distinct], np.tile(parts[rows] * FOLDS + fold, 2)[firsts]
    scores = scores - np.bincount(part, scores)[part] / np.bincount(part)[part]
    spread = np.sqrt(scores @ scores / max(len(scores) - touched.sum(), 1)) + 1e-9
    return Graph(
        rows,
        np.flatnonzero(fold == folds[rows]),
        nodes,
        slots.reshape(2, -1),
        (scores / spread).clip(-3, 3).astype(np.float32),
        np.array([choices[0] for choices in CHOICES]),
    )


def linked_share(ends: np.ndarray, groups: np.ndarray) -> float:
    """Of the rows, those with an answer that another group compares too."""
    slots = np.unique(ends * (groups.max() + 1) + groups)
    return float((np.bincount(slots // (groups.max() + 1))[ends] > 1).any(axis=0).mean())


def _wins(slips: float, scale: float) -> np.ndarray:
    return slips + (1 - 2 * slips) * expit(_GAPS / scale)


def _sums(places: np.ndarray) -> sparse.csr_matrix:
    entries = np.ones(places.size, np.float32), (places.ravel(), np.arange(places.size))
    return sparse.csr_matrix(entries)
