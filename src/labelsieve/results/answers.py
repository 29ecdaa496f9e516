"""What a review can say besides one of the audit's classes, and how answers are stored."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError


class _Answer(Enum):
    DROP = "drop"

    def __repr__(self) -> str:
        return "labelsieve.DROP"


DROP = _Answer.DROP  # as a review: the row belongs to no class


@dataclass(frozen=True)
class NewClass:
    """As a review: the row belongs to a class that the data lacks."""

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


def packed(reviews: Mapping[int, Any], classes: Sequence[Hashable]) -> np.ndarray:
    """Rows, and their answers as positions among the classes and then the new ones; DROP is −1."""
    choices = _choices(classes, new_classes(reviews.values()))
    code_of = {choice: code for code, choice in enumerate(choices)} | {DROP: -1}
    return np.array([list(reviews), [code_of[one] for one in reviews.values()]], np.int64)


def unpacked(
    array: np.ndarray, classes: Sequence[Hashable], new: Iterable[Hashable]
) -> dict[int, Any]:
    choices = _choices(classes, new)
    return {row: choices[code] for row, code in array.T.tolist()}


def _choices(classes: Sequence[Hashable], new: Iterable[Hashable]) -> tuple[Any, ...]:
    return (*classes, *map(NewClass, new), DROP)
