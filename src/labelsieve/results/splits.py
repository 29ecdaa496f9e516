"""What an audit says of each split."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labelsieve.data import Dataset, LabelKind
from labelsieve.data.splits import Splits
from labelsieve.estimation.rates import Estimate
from labelsieve.estimation.review_model import ReviewModel
from labelsieve.estimation.subsets import subset_rate
from labelsieve.io.splits import is_test
from labelsieve.results.label_model import Arrays

NO_LEAK = -1


@dataclass(frozen=True)
class SplitFindings(Splits):
    twins: np.ndarray  # int64: for each row, a copy or near copy in another split, or NO_LEAK
    missing: list[list[int]]  # for each split, as positions in the classes

    @classmethod
    def of(cls, dataset: Dataset, kind: LabelKind) -> "SplitFindings | None":
        if (splits := dataset.splits) is None:
            return None
        assert dataset.twins is not None
        held = [_classes(dataset, kind, splits.codes == code) for code in range(len(splits.names))]
        missing = [sorted(set().union(*held) - own) if own else [] for own in held]
        return cls(splits.names, splits.codes, dataset.twins, missing)

    @property
    def leaks(self) -> np.ndarray:
        return np.flatnonzero(self.twins != NO_LEAK)

    def summary(
        self, learnt: ReviewModel, overall: Estimate | None, flagged: np.ndarray, classes: list[Any]
    ) -> dict[str, dict[str, Any]]:
        """`overall` is None where the audit cannot tell."""
        summary, labelled = {}, learnt.first.labelled
        for code, name in enumerate(self.names):
            rows, rate = self.codes == code, None
            if overall and rows[labelled].all():
                rate = overall
            elif rows[labelled].any():
                rate = subset_rate(learnt, rows, overall is not None)
            summary[name] = {
                "rows": int(rows.sum()),
                "test": is_test(name),
                "flagged": int(flagged[rows].sum()),
                "reviewed": int(learnt.reviewed[rows].sum()),
                "noise_rate": rate and rate.estimate,
                "noise_rate_interval": rate and list(rate.interval),
                "leaks": int((self.twins[rows] != NO_LEAK).sum()),
                "missing_classes": [classes[place] for place in self.missing[code]],
            }
        return summary

    def pack(self, arrays: Arrays) -> dict[str, Any]:
        arrays |= {"splits/codes": self.codes, "splits/twins": self.twins}
        return {"names": self.names, "missing": self.missing}

    @classmethod
    def unpack(cls, config: dict[str, Any], arrays: Arrays) -> "SplitFindings":
        codes, twins = arrays["splits/codes"], arrays["splits/twins"]
        return cls(tuple(config["names"]), codes, twins, config["missing"])


def _classes(dataset: Dataset, kind: LabelKind, split: np.ndarray) -> set[int]:
    rows, found = np.flatnonzero(split & (dataset.labels.codes >= 0)), set[int]()
    for row in rows[np.unique(dataset.labels.codes[rows], return_index=True)[1]]:
        if len(found) == len(kind.classes):
            break
        found.update(kind.classes_in(kind.parse(dataset.labels.given[row])))
    return found
