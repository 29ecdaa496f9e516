"""Each class of each row as a part of its label."""

import numpy as np

from labelsieve.estimation.parts import Parts
from labelsieve.estimation.review_model import FirstAudit


def as_parts(part_odds: np.ndarray, marks: np.ndarray | bool = False) -> Parts:
    """To lack a class is one fault, and to have it wrongly another."""
    count, classes = part_odds.shape
    faults = np.broadcast_to(2 * np.arange(classes, dtype=np.int32) + marks, part_odds.shape)
    return Parts(count, np.arange(count).repeat(classes), part_odds.ravel(), faults.ravel())


def parts_if_wrong(part_odds: np.ndarray) -> np.ndarray:
    return as_parts(part_odds).if_wrong().reshape(part_odds.shape)


def learn(
    part_odds: np.ndarray,
    first: FirstAudit,
    marks: np.ndarray,
    answered: np.ndarray,
    truths: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Log-odds that each row is wrong, and each part, from all answers but the row's own."""
    classes, wrong = marks.shape[1], truths != marks[answered]
    known = answered[:, None] * classes + np.arange(classes)
    parts = as_parts(part_odds, marks).taught(known.ravel(), wrong.ravel())
    odds = parts.odds.reshape(marks.shape)
    sides = [np.where(side, odds, -np.inf).max(axis=1) for side in (marks, ~marks)]
    scores = np.column_stack([*np.clip(sides, -6, 6), marks.sum(axis=1)])
    return parts.refitted(first, answered, wrong.any(axis=1), scores), odds
