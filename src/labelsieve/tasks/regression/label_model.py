"""What an audit keeps of each row's true value."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from labelsieve.estimation.review_model import FirstAudit, ReviewModel
from labelsieve.results.answers import DROP
from labelsieve.results.label_model import Answers, Arrays, LabelModel
from labelsieve.tasks.regression.kind import Numbers
from labelsieve.tasks.regression.learning import learn
from labelsieve.tasks.regression.mixture import FACTORS

PREFIX = "regression/"
_DOTS = 1500
# By cause: see FACTORS.
_CAUSES = ["Off the prediction", "A placeholder", "The wrong sign"]
_CAUSES += [f"{max(f, 1 / f):,.0f} times too {'large' if f > 1 else 'small'}" for f in FACTORS[3:]]


@dataclass(frozen=True, eq=False)
class ValueModel(LabelModel):
    kind: Numbers
    values: np.ndarray  # as given; NaN for none
    kept: Arrays  # by row, from `scoring.score`
    probabilities = transition = None

    def suggest(self, rows: np.ndarray) -> list[float]:
        """With as many decimals as most labels have, unless that gives the label back."""
        known, values = self.values[np.isfinite(self.values)], self.kept["suggested"][rows]
        usual = (d for d in range(10) if np.sum(known.round(d) == known) > 0.8 * len(known))
        if (decimals := next(usual, None)) is not None:
            rounded = values.round(decimals) + 0
            values = np.where(rounded == self.values[rows], values, rounded)
        return [float(f"{value:.{6 if decimals is None else 12}g}") for value in values]

    def causes(self, rows: np.ndarray) -> list[str]:
        return [_CAUSES[cause] for cause in self.kept["cause"][rows]]

    def odds(self, first: FirstAudit, answers: Answers, wrong: np.ndarray) -> np.ndarray:
        return self._learn(first, answers)[0]

    def revised(self, learnt: ReviewModel, answers: Answers) -> Self:
        return replace(self, kept=self.kept | {"suggested": self._learn(learnt.first, answers)[1]})

    def summary(self) -> dict[str, Any]:
        return {"tolerance": self.kind.tolerance}

    def sections(self, summary: Mapping[str, Any], issues: pd.DataFrame) -> dict[str, Any]:
        flagged = np.sort(issues["row"][issues["flagged"]].to_numpy())
        rows = np.flatnonzero(np.isfinite(self.values))
        rows = np.union1d(rows[:: len(rows) // _DOTS + 1], flagged[:: len(flagged) // _DOTS + 1])
        across, up, marked = self.kept["predicted"][rows], self.values[rows], np.isin(rows, flagged)
        ends = np.quantile(np.append(across, up[~marked]) if len(rows) else [0, 1], [0.002, 0.998])
        across, up = (np.interp(one, ends, [0, 100]).round(1) for one in (across, up))
        return {
            "tolerance": self.kind.show(self.kind.tolerance),
            "ends": [f"{end:.4g}" for end in ends],
            "dots": zip(across, (100 - up).round(1), marked, strict=True),
            "causes": Counter(self.causes(flagged)).most_common(),
        }

    def pack(self, arrays: Arrays) -> dict[str, Any]:
        arrays |= {PREFIX + name: array for name, array in self.kept.items()}
        return {}

    def _learn(self, first: FirstAudit, answers: Answers) -> tuple[np.ndarray, np.ndarray]:
        truths = np.array([np.nan if one is DROP else one for one in answers.values()], float)
        rows, sketch = np.fromiter(answers, np.int64), first.sketches[0]
        return learn(self.kept, sketch, self.values, rows, truths, self.kind.tolerance)
