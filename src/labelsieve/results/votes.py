"""Models' votes on an audit's rows. They are never a person's decisions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from labelsieve.data import LabelKind, Labels
from labelsieve.estimation.estimates import MIN_SAMPLE
from labelsieve.estimation.judge import Vote
from labelsieve.results.answers import is_wrong
from labelsieve.results.label_model import LabelModel


class NoLabel(Enum):
    UNSURE = "unsure"
    UNUSABLE = "unusable"  # a reply that was empty, or no class


UNSURE, UNUSABLE = NoLabel.UNSURE, NoLabel.UNUSABLE


@dataclass(frozen=True)
class ModelVotes:
    cast: dict[tuple[str, int], Any] = field(default_factory=dict)  # by model and row, oldest first

    def __bool__(self) -> bool:
        return bool(self.cast)

    def __or__(self, later: ModelVotes) -> ModelVotes:
        """A vote stays, unless it is unusable."""
        new = {k: v for k, v in later.cast.items() if self.cast.get(k, UNUSABLE) is UNUSABLE}
        return ModelVotes(self.cast | new)

    @cached_property
    def model(self) -> str:
        """The one that last gave a label, whose votes count."""
        names = [name for (name, _), vote in self.cast.items() if not isinstance(vote, NoLabel)]
        return (names or ["", *(name for name, _ in self.cast)])[-1]

    @cached_property
    def answers(self) -> dict[int, Any]:
        return self.of(self.model)

    def of(self, model: str) -> dict[int, Any]:
        return {row: vote for (name, row), vote in self.cast.items() if name == model}

    def shown(self, row: int, kind: LabelKind) -> str | None:
        vote = self.answers.get(row)
        if isinstance(vote, NoLabel):
            return f"({vote.value})"
        return None if vote is None else kind.show(kind.shaped(vote))

    def remark(self, row: int, kind: LabelKind) -> str:
        shown = self.shown(row, kind)
        return "" if shown is None else f"The model {self.model} votes: {shown}"

    def beside(self, labels: Labels, model: LabelModel) -> np.ndarray:
        """A `Vote` for each row."""
        rows = np.array([row for row in self.answers if labels.codes[row] >= 0], np.int64)
        found = np.full(len(labels.codes), Vote.NONE, np.int8)
        for row, suggested in zip(rows.tolist(), model.suggest(rows), strict=True):
            if isinstance(vote := self.answers[row], NoLabel):
                found[row] = Vote.UNSURE
            elif not _disputes(labels, row, vote):
                found[row] = Vote.AGREES
            else:
                found[row] = Vote.SUGGESTED if vote == suggested else Vote.OTHER
        return found

    def summary(self, labels: Labels, reviews: Mapping[int, Any]) -> dict[str, Any]:
        votes = list(self.answers.values())
        cast = {r: v for r, v in self.answers.items() if not isinstance(v, NoLabel)}
        cast = {row: vote for row, vote in cast.items() if labels.codes[row] >= 0}
        right = [not is_wrong(labels.kind, v, reviews[r]) for r, v in cast.items() if r in reviews]
        return {
            "model": self.model,
            "votes": len(votes),
            "unsure": votes.count(UNSURE),
            "unusable": votes.count(UNUSABLE),
            "disputed": sum(_disputes(labels, row, vote) for row, vote in cast.items()),
            "checked": len(right),
            "right": sum(right),
            "measured": len(right) >= MIN_SAMPLE,
        }


def _disputes(labels: Labels, row: int, vote: Any) -> bool:
    return labels.kind.differs(labels.kind.parse(labels.given[row]), vote)
