"""Telling whole-number measurements, such as ages and prices, from the codes of classes."""

import numpy as np
import pandas as pd

from labelsieve._utils.names import name_words

_MOST_GRADES = 20  # so few numbers can serve as classes, whatever they measure
_QUANTITIES = {"age", "amount", "cost", "duration", "height", "hours", "income", "length"}
_QUANTITIES |= {"minutes", "price", "quantity", "revenue", "salary", "wage", "weight"}
_QUANTITIES |= {"assets", "balance", "debt", "distance", "mass", "temperature", "width"}
_CODES = {"band", "bin", "bracket", "bucket", "category", "class", "code", "group", "id", "label"}
_CODES |= {"level", "range", "tier", "type"}


def are_measurements(numbers: np.ndarray, counts: np.ndarray, name: str) -> bool:
    """`numbers` are the distinct labels, `counts` their rows, and `name` the column's name."""
    words = set(name_words(name))
    if len(numbers) <= _MOST_GRADES or words & _CODES:
        return False
    if words & _QUANTITIES:
        return True
    numbered = numbers.min() in (0, 1) and len(numbers) > numbers.max() / 2
    return not numbered and _is_smooth(counts[np.argsort(numbers)])


def _is_smooth(counts: np.ndarray) -> bool:
    """Whether counts rise and fall as a histogram does. Classes are even, or each its own size."""
    steps = np.diff(counts)
    if (steps <= 0).all() or (steps >= 0).all():  # equal classes, or numbered by their size
        return False
    ranks = pd.Series(counts).rank().to_numpy() - (len(counts) + 1) / 2
    likeness = ranks[1:] @ ranks[:-1] / (ranks @ ranks)  # by chance, within 1/√classes of zero
    roughness = np.median(steps**2 / (counts[1:] + counts[:-1]))  # 0.45 from sampling alone
    return bool(likeness > max(0.15, 4 / np.sqrt(len(counts))) and roughness < 1.5)
