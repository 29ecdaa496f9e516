"""What a review can say besides a label, and how answers are stored."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve.data import LabelKind
from labelsieve.io.label_json import labels_from_json, labels_to_json


class _Answer(Enum):
    DROP = "drop"

    def __repr__(self) -> str:
        return "labelsieve.DROP"


DROP = _Answer.DROP
"""As an answer in a review: the row has no true label, and is to be left out.

Examples:
    >>> import labelsieve
    >>> from sklearn.datasets import load_iris
    >>> result = labelsieve.audit(*load_iris(return_X_y=True))
    >>> result.with_reviews({0: labelsieve.DROP}).reviews
    {0: labelsieve.DROP}
"""


@dataclass(frozen=True)
class NewClass:
    """As an answer in a review: the row belongs to a class that the data lacks.

    Args:
        label: The new class, a text or a number.

    Examples:
        >>> import labelsieve
        >>> labelsieve.NewClass("owl").label
        'owl'
    """

    label: Hashable

    def __post_init__(self) -> None:
        label: Any = self.label
        unfit = not pd.api.types.is_hashable(label) or isinstance(label, _Answer | NewClass)
        if unfit or pd.isna(label) is True or not str(label).strip():
            raise InputError(f"{label!r} cannot name a class. Give a text or a number.")


def label_of(answer: Any) -> Any:
    """The label that an answer gives its row; None for a dropped one."""
    return answer.label if isinstance(answer, NewClass) else None if answer is DROP else answer


def new_classes(answers: Iterable[Any]) -> tuple[Hashable, ...]:
    return tuple(dict.fromkeys(one.label for one in answers if isinstance(one, NewClass)))


def is_wrong(kind: LabelKind, label: Any, answer: Any) -> bool:
    return answer is DROP or kind.differs(label, answer)


def packed(reviews: Mapping[int, Any], classes: Sequence[Hashable]) -> tuple[np.ndarray, dict]:
    """Rows with their answers' positions among `_choices`, and the choices besides `classes`."""
    new, known = new_classes(reviews.values()), {*classes, DROP}
    others = [one for one in dict.fromkeys(reviews.values()) if one not in known]
    others = [one for one in others if not isinstance(one, NewClass)]
    config = {"new_classes": labels_to_json(new), "answers": labels_to_json(others)}
    code_of = {choice: code for code, choice in enumerate(_choices(classes, config))} | {DROP: -1}
    return np.array([list(reviews), [code_of[one] for one in reviews.values()]], np.int64), config


def unpacked(
    array: np.ndarray, classes: Sequence[Hashable], config: Mapping[str, Any]
) -> dict[int, Any]:
    choices = _choices(classes, config)
    return {row: choices[code] for row, code in array.T.tolist()}


def _choices(classes: Sequence[Hashable], config: Mapping[str, Any]) -> tuple[Any, ...]:
    new, others = (labels_from_json(config.get(key, ())) for key in ("new_classes", "answers"))
    return (*classes, *map(NewClass, new), *others, DROP)
