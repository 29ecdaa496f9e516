"""Labels that mark some of the positives, and say nothing of the other rows."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, fold, listing
from labelsieve.data import MISSING, Column, Labels
from labelsieve.data.dataset import LabelColumn
from labelsieve.tasks.classification.kind import Classes

UNLABELLED, POSITIVE, NEGATIVE = range(3)
FEWEST_ROWS = 5  # of each kind
_NO_LABEL = {
    "?",
    "-",
    "n/a",
    "na",
    "nan",
    "none",
    "null",
    "u",
    "unknown",
    "unlabeled",
    "unlabelled",
}


@dataclass(frozen=True)
class Marks(Classes):
    """Reading gives the classes: a name for the negatives, and the positives' label."""

    positive: Any = None  # None stands for 1, True or the only label
    negative: Any = None  # the label of known negatives, if there are any

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        def key(label: Any) -> str:
            return canonical(label) if column.exact else fold(canonical(label))

        absent = {"", *map(key, column.missing)}
        keys = np.array(
            [k if (k := key(text)) not in absent else "" for text in self.keys(column.cells)]
        )
        spellings = Counter(zip(keys[keys != ""], column.cells[keys != ""], strict=True))
        labels = {k: label for (k, label), _ in reversed(spellings.most_common())}

        positive = _implied(labels) if self.positive is None else key(self.positive)
        wanted = {POSITIVE: positive}
        if self.negative is not None:
            wanted[NEGATIVE] = key(self.negative)
        if "" in wanted.values():
            raise InputError("An empty label means an unlabelled row. Name the label of the marks.")
        if wanted.get(NEGATIVE) == positive:
            raise InputError(f"positive and negative are both read as {positive!r}. Name two.")
        codes = np.where(np.broadcast_to(column.margins, len(keys)), MISSING, UNLABELLED)
        for code, name in wanted.items():
            if (count := np.count_nonzero(keys == name)) < FEWEST_ROWS:
                raise InputError(
                    f"At least {FEWEST_ROWS} rows must be labelled {name!r}, and {count} are. "
                    f"The labels are {listing(reversed(labels.values())) or 'all empty'}."
                )
            codes[keys == name] = code
        if (count := np.count_nonzero(codes == UNLABELLED)) < FEWEST_ROWS:
            raise InputError(
                f"At least {FEWEST_ROWS} rows must be unlabelled, and {count} are. Add rows of "
                "unknown class, with an empty label."
            )
        others = [labels[wanted[NEGATIVE]]] if NEGATIVE in wanted else _without(labels, positive)
        classes = (_negative_name(labels[positive], others), labels[positive])
        # A third name lets the search for leaks tell known negatives from unlabelled rows.
        kind = Classes(classes + classes[:1] * (NEGATIVE in wanted))
        return Labels(codes, np.where(keys == "", np.array(None), column.cells), kind)


def _implied(labels: dict[str, Any]) -> str:
    for one, rest in (("1", {"0", "-1"}), ("true", {"false"})):
        if labels.keys() <= {one, *rest}:
            return one
    if len(labels) > 1:
        raise InputError(
            f"Name the label of the positive rows with positive=: {listing(labels.values())}."
        )
    return next(iter(labels))


def _without(labels: dict[str, Any], positive: str) -> list[Any]:
    return [
        label for key, label in labels.items() if key != positive and fold(key) not in _NO_LABEL
    ]


def _negative_name(positive: Any, others: list[Any]) -> Hashable:
    if len(others) == 1:
        return others[0]
    if not others and (canonical(positive) == "1" or positive is True):
        return type(positive)(0)
    return f"not {positive}"
