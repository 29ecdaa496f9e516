"""What an audit keeps of each pair's true order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from labelsieve.estimation.parts import Parts
from labelsieve.estimation.review_model import FirstAudit, ReviewModel
from labelsieve.results.label_model import Answers, Arrays, LabelModel
from labelsieve.tasks.preference.graph import Graph
from labelsieve.tasks.preference.kind import Preferences
from labelsieve.tasks.preference.sides import FIRST, SECOND, TIE

_REFIT = 0.2  # the weight of what similar rows teach, where the same answers teach more
_KEPT, _GRAPH = "preference/", "preference_graph/"


def signs_of(codes: np.ndarray) -> np.ndarray:
    """1 where the first answer won, -1 where the second did, and else 0."""
    return (codes == FIRST).astype(np.int64) - (codes == SECOND)


@dataclass(frozen=True, eq=False)
class OrderModel(LabelModel):
    kind: Preferences
    kept: Arrays  # by row: "codes", "logits" of the first answer, "priors" and "longer"
    graph: Graph | None  # where answers recur, so that a review tells on their other pairs
    slope: float  # from the graph's logits to the kept ones
    patterns: dict[str, Any]
    transition = None

    @property
    def probabilities(self) -> np.ndarray:  # type: ignore[override]
        first = expit(self.kept["logits"])[:, None]
        return np.pad(np.hstack([first, 1 - first]), [(0, 0), (0, len(self.kind.classes) - 2)])

    def suggest(self, rows: np.ndarray) -> list[Any]:
        signs = signs_of(self.kept["codes"][rows])
        first = np.where(signs == 0, self.kept["logits"][rows] >= 0, signs < 0)
        return [self.kind.classes[FIRST if one else SECOND] for one in first]

    def odds(self, first: FirstAudit, answers: Answers, wrong: np.ndarray) -> np.ndarray:
        signs, logits = signs_of(self.kept["codes"]), self._logits(first, answers)
        # A tie is not judged, so that only answers can say how often one is wrong.
        odds = np.where(signs != 0, self.kept["priors"] - signs * logits, first.doubted_odds)
        odds = np.where(first.doubted, odds.clip(-30, 30), -np.inf)
        rows, longer = np.arange(len(odds)), signs * self.kept["longer"]
        scores = np.column_stack([signs, longer, signs == 0])
        found = Parts(len(odds), rows, odds, self.kept["codes"].clip(0, TIE))
        refitted = found.refitted(first, np.fromiter(answers, np.int64), wrong, scores)
        return _REFIT * refitted + (1 - _REFIT) * odds if self.graph else refitted

    def revised(self, learnt: ReviewModel, answers: Answers) -> Self:
        return replace(self, kept=self.kept | {"logits": self._logits(learnt.first, answers)})

    def summary(self) -> dict[str, Any]:
        return {"answers": list(self.kind.compared), **self.patterns}

    def sections(self, summary: Mapping[str, Any], issues: pd.DataFrame) -> dict[str, Any]:
        return self.patterns | {"first": self.kind.compared[FIRST]}

    def pack(self, arrays: Arrays) -> dict[str, Any]:
        arrays |= {_KEPT + name: array for name, array in self.kept.items()}
        arrays |= {_GRAPH + k: v for k, v in vars(self.graph).items()} if self.graph else {}
        return {"slope": self.slope, "patterns": self.patterns}

    @classmethod
    def unpacked(cls, kind: Preferences, config: dict[str, Any], arrays: Arrays) -> Self:
        kept, graph = (
            {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            for prefix in (_KEPT, _GRAPH)
        )
        return cls(
            kind, kept, Graph(**graph) if graph else None, config["slope"], config["patterns"]
        )

    def _logits(self, first: FirstAudit, answers: Answers) -> np.ndarray:
        if self.graph is None or not answers:
            return self.kept["logits"]
        codes, known = self.kept["codes"].copy(), first.trusted.copy()
        codes[list(answers)] = list(map(self.kind.code, answers.values()))
        known[list(answers)] = True
        return self.slope * self.graph.logits(signs_of(codes), codes >= TIE, known)
