"""What an audit keeps of each class of each row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from labelsieve.estimation.review_model import FirstAudit, ReviewModel
from labelsieve.results.answers import DROP
from labelsieve.results.label_model import Answers, Arrays, LabelModel
from labelsieve.tasks.multilabel.kind import ClassSets
from labelsieve.tasks.multilabel.learning import learn, parts_if_wrong

_CERTAIN = 30  # log-odds
_CLASSES_SHOWN = 25


@dataclass(frozen=True, eq=False)
class SetModel(LabelModel):
    kind: ClassSets
    labelled: np.ndarray
    marks: np.ndarray  # rows × classes, as given
    part_odds: np.ndarray  # the log-odds that each of them is wrong
    probabilities: np.ndarray
    transition = None

    def suggest(self, rows: np.ndarray) -> list[Any]:
        shares = parts_if_wrong(self.part_odds[rows])
        flips = (shares > 0.5) | (shares.argmax(axis=1)[:, None] == np.arange(shares.shape[1]))
        mended, guessed = self.marks[rows] ^ flips, self.probabilities[rows] > 0.5
        return self.kind.labels(np.where(self.labelled[rows, None], mended, guessed))

    def odds(self, first: FirstAudit, answers: Answers, wrong: np.ndarray) -> np.ndarray:
        return learn(self.part_odds, first, self.marks, *self.answered(answers))[0]

    def revised(self, learnt: ReviewModel, answers: Answers) -> Self:
        rows, truths = self.answered(answers)
        odds = learn(self.part_odds, learnt.first, self.marks, rows, truths)[1]
        odds[learnt.rows] = -np.inf
        odds[rows] = np.where(truths != self.marks[rows], _CERTAIN, -np.inf)
        return replace(self, part_odds=odds)

    def answered(self, answers: Answers) -> tuple[np.ndarray, np.ndarray]:
        """The rows that were not dropped, and their true marks."""
        kept = {row: answer for row, answer in answers.items() if answer is not DROP}
        return np.fromiter(kept, np.int64), self.kind.marks(np.fromiter(kept.values(), object))

    def part_errors(self, rows: pd.DataFrame) -> np.ndarray:
        return parts_if_wrong(self.part_odds) * rows["error_probability"].to_numpy("f4")[:, None]

    def parts(self, rows: pd.DataFrame, least: float = 0.0) -> pd.DataFrame:
        errors, flips = self.part_errors(rows), self._flips(rows)
        row, part = np.nonzero(self.labelled[:, None] & (flips | (errors >= least)))
        return pd.DataFrame(
            {
                "row": row,
                "part": pd.Series(self.kind.classes).array[part],
                "given": self.marks[row, part],
                "suggested": self.marks[row, part] ^ flips[row, part],
                "error_probability": errors[row, part].astype(float),
                "flagged": flips[row, part],
            }
        )

    def sections(self, summary: Mapping[str, Any], issues: pd.DataFrame) -> dict[str, Any]:
        flips = self._flips(issues.sort_values("row"))
        counts = (one.sum(axis=0) for one in (self.marks, flips & self.marks, flips & ~self.marks))
        lines = sorted(zip(self.kind.classes, *counts, strict=True), key=lambda c: -c[2] - c[3])
        return {"classes": lines[:_CLASSES_SHOWN]}

    def pack(self, arrays: Arrays) -> dict[str, Any]:
        arrays |= {name: getattr(self, name) for name in ("marks", "part_odds", "probabilities")}
        return {}

    def _flips(self, rows: pd.DataFrame) -> np.ndarray:
        """Where the suggestions for flagged rows depart from the labels."""
        flips = np.zeros_like(self.marks)
        own = np.flatnonzero(rows["flagged"] & rows["suggested"].notna())
        flips[own] = self.marks[own] ^ self.kind.marks(rows["suggested"].to_numpy(object)[own])
        return flips
