"""What an audit keeps of labels with any number of parts, such as words, boxes or regions."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve.data import LabelKind
from labelsieve.estimation.parts import Parts
from labelsieve.estimation.review_model import FirstAudit, ReviewModel
from labelsieve.results.answers import DROP
from labelsieve.results.label_model import Answers, Arrays, LabelModel

_CERTAIN = 30  # log-odds
_STORED = ("rows", "odds", "faults")


@dataclass(frozen=True, eq=False)
class PartsModel(LabelModel):
    kind: LabelKind
    given: np.ndarray  # each row's cell; None where there is none
    found: Parts
    probabilities = None
    transition = None

    @abstractmethod
    def wrong_parts(self, row: int, truth: Any) -> np.ndarray:
        """Whether each of the row's parts is wrong, if the label `truth` is the true one."""

    @abstractmethod
    def mended(self, row: int, chosen: np.ndarray) -> Any:
        """The row's label with the suggestions for the `chosen` ones of its parts."""

    @abstractmethod
    def described(self, positions: np.ndarray) -> dict[str, Any]:
        """The columns `part`, `given` and `suggested` of these parts, supposing them wrong."""

    def misfit(self, row: int, answer: Any) -> str:
        """What the label has, that the row's own cannot; "" if it fits."""
        return ""

    @cached_property
    def chosen(self) -> np.ndarray:
        """The parts that a row's suggestion changes."""
        chosen, worst = self.found.if_wrong() > 0.5, self.found.worst()
        chosen[worst[worst >= 0]] = True
        return chosen

    def suggest(self, rows: np.ndarray) -> list[Any]:
        return [self.mended(row, self.chosen[self.found.of(row)]) for row in rows.tolist()]

    def odds(self, first: FirstAudit, answers: Answers, wrong: np.ndarray) -> np.ndarray:
        found = self.found.taught(*self._answered(answers))
        highest = np.append(found.odds, -np.inf)[found.worst()].clip(-6, 6)
        scores = np.column_stack([highest, np.log1p(np.bincount(found.rows, None, found.count))])
        return found.refitted(first, np.fromiter(answers, np.int64), wrong, scores)

    def revised(self, learnt: ReviewModel, answers: Answers) -> Self:
        known, wrong = self._answered(answers)
        odds = self.found.taught(known, wrong).odds
        odds[learnt.reviewed[self.found.rows]] = -np.inf
        odds[known[wrong]] = _CERTAIN
        return replace(self, found=replace(self.found, odds=odds))

    def part_errors(self, rows: pd.DataFrame) -> np.ndarray:
        return self.found.if_wrong() * rows["error_probability"].to_numpy(float)[self.found.rows]

    def flagged_parts(self, rows: pd.DataFrame) -> np.ndarray:
        return self.chosen & rows["flagged"].to_numpy(bool)[self.found.rows]

    def parts(self, rows: pd.DataFrame, least: float = 0.0) -> pd.DataFrame:
        errors, flagged = self.part_errors(rows), self.flagged_parts(rows)
        labelled = rows["given"].notna().to_numpy()[self.found.rows]
        kept = np.flatnonzero(labelled & (flagged | (errors >= least)))
        table = pd.DataFrame({"row": self.found.rows[kept], **self.described(kept)})
        table["suggested"] = table["suggested"].where(flagged[kept], table["given"])
        return table.assign(error_probability=errors[kept], flagged=flagged[kept])

    def pack(self, arrays: Arrays) -> dict[str, Any]:
        arrays |= {f"part_{name}": getattr(self.found, name) for name in _STORED}
        return {}

    def _answered(self, answers: Answers) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the answered parts, and whether each was wrong."""
        for row, answer in answers.items():
            is_new = answer is not DROP and self.kind.shaped(answer) != self.given[row]
            if is_new and (why := self.misfit(row, answer)):
                raise InputError(f"The review of row {row} cannot be used: it has {why}.")
        rows = [r for r, one in answers.items() if one is not DROP and self.given[r] is not None]
        wrong = [self.wrong_parts(row, answers[row]) for row in sorted(rows)]
        known = np.flatnonzero(np.isin(self.found.rows, rows))
        return known, np.concatenate([np.zeros(0, bool), *wrong])


def stored_parts(arrays: Arrays) -> Parts:
    """Reverses `PartsModel.pack`."""
    return Parts(len(arrays["codes"]), *(arrays[f"part_{name}"] for name in _STORED))
