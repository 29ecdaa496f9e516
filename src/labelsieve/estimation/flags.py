"""Which rows to flag."""

import numpy as np

from labelsieve.learners.given_labels import TINY

MIN_FLAG_PROBABILITY = 0.2
_FALSE_ALARM = 5.0  # the cost in F1 of flagging every row of a set that is clean


def choose_flags(errors: np.ndarray, disputed: np.ndarray, noisy: float) -> np.ndarray:
    """The disputed rows with the best expected F1, less the cost of alarms if the set is clean.

    `noisy` is the chance that it is not.
    """
    candidates = np.flatnonzero(disputed & (errors >= MIN_FLAG_PROBABILITY))
    ranked = candidates[np.argsort(-errors[candidates], kind="stable")]
    found, counts = np.append(0, np.cumsum(errors[ranked])), np.arange(len(ranked) + 1)
    worth = 2 * found / (counts + errors.sum() / max(noisy, TINY) + TINY)
    worth -= _FALSE_ALARM * (1 - noisy) * counts / len(errors)
    flagged = np.zeros(len(errors), bool)
    flagged[ranked[: worth.argmax()]] = True
    return flagged | (disputed & (errors > 0.5))


def flags_by_count(errors: np.ndarray, disputed: np.ndarray) -> np.ndarray:
    """For an audit stored in format 1, which has no belief about the rate: as many as expected."""
    flagged = np.zeros(len(errors), bool)
    flagged[np.argsort(-errors * disputed, kind="stable")[: round(errors.sum())]] = True
    return disputed & (errors >= 1 / 3) & (flagged | (errors > 0.5))
