"""What an audit learned about the annotators, and where another vote would help most."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.data.labels import typed

# Limits of summary.json:
MAX_ANNOTATORS = 1000
MAX_MATRIX_CELLS = 100_000
MAX_MISTAKES = 3
MAX_WANTED = 100


@dataclass(frozen=True, eq=False)
class Crowd:
    names: np.ndarray  # object array
    votes: np.ndarray  # by annotator: the rows they voted on
    quality: np.ndarray  # by annotator: the estimated share of right votes
    cells: np.ndarray  # (annotator, true class, vote) for each confusion that occurs
    cell_votes: np.ndarray  # the votes expected in each cell
    row_votes: np.ndarray  # by row: the annotators who voted on it
    confidence: np.ndarray  # by row: the chance of its likeliest class

    def table(self) -> pd.DataFrame:
        index = pd.Index(typed(self.names), name="annotator", tupleize_cols=False)
        return pd.DataFrame({"votes": self.votes, "quality": self.quality}, index=index)

    def position(self, name: Hashable) -> int:
        if name not in (names := self.names.tolist()):
            raise InputError(f"There is no annotator {name!r}. Choose from {listing(names)}.")
        return names.index(name)

    def confusion(self, annotator: int, classes: int) -> np.ndarray:
        """True class × vote. A class that they hardly met follows their overall quality."""
        quality = self.quality[annotator]
        counts = np.where(np.eye(classes, dtype=bool), quality, (1 - quality) / (classes - 1))
        own = self._own(annotator)
        counts[self.cells[own, 1], self.cells[own, 2]] += self.cell_votes[own]
        return counts / counts.sum(axis=1, keepdims=True)

    def wanted(self, count: int, settled: np.ndarray) -> list[int]:
        """Unsure rows first; one more vote moves a row less, the more votes it has."""
        worth = (1 - self.confidence) / np.sqrt(1 + self.row_votes)
        order = np.argsort(-worth, kind="stable")
        return order[~settled[order]][:count].tolist()

    def summary(
        self, names: Sequence[Any], classes: Sequence[Any], settled: np.ndarray
    ) -> dict[str, Any]:
        """For summary.json, the busiest annotators first. `names` and `classes` are JSON values."""
        busiest = np.argsort(-self.votes, kind="stable")[:MAX_ANNOTATORS].tolist()
        matrices = MAX_MATRIX_CELLS // len(classes) ** 2
        return {
            "annotator_count": len(names),
            "annotators": [
                {
                    "annotator": names[a],
                    "votes": int(self.votes[a]),
                    "quality": round(float(self.quality[a]), 4),
                    "mistakes": self._mistakes(a, classes),
                    "confusion": (
                        self.confusion(a, len(classes)).tolist() if rank < matrices else None
                    ),
                }
                for rank, a in enumerate(busiest)
            ],
            "next_to_vote": [
                {
                    "row": row,
                    "votes": int(self.row_votes[row]),
                    "confidence": round(float(self.confidence[row]), 4),
                }
                for row in self.wanted(MAX_WANTED, settled)
            ],
        }

    def _own(self, annotator: int) -> slice:
        return slice(*np.searchsorted(self.cells[:, 0], [annotator, annotator + 1]))

    def _mistakes(self, annotator: int, classes: Sequence[Any]) -> list[dict[str, Any]]:
        own = self._own(annotator)
        (_, true, vote), counts = self.cells[own].T, self.cell_votes[own]
        wrong = np.flatnonzero((true != vote) & (counts >= 0.5))
        return [
            {"true": classes[true[i]], "vote": classes[vote[i]], "votes": round(float(counts[i]))}
            for i in wrong[np.argsort(-counts[wrong], kind="stable")[:MAX_MISTAKES]]
        ]
