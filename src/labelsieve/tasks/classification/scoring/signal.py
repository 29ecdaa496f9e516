"""Whether the inputs say enough about the labels for any of them to be judged."""

import numpy as np

from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities

MIN_CLASS_ROWS = 5
_CLASS_Z, _OVERALL_Z = 2.0, 3.3
_MIN_ENTROPY_EXPLAINED = 0.015
_SHARES_RIGHT = (0.1, 0.3, 0.6, 0.9, 0.99)  # of labels that follow the model, and not chance
_MIN_SHARE_RECOGNISED = 0.1
_MAX_REFERENCE_ROWS = 5000


def judgeable_classes(probabilities: ByClass, labels: GivenLabels) -> np.ndarray:
    """The classes whose rows the models can tell from the rest; none if the whole is chance."""
    rows, counts = labels.labelled, labels.counts
    if isinstance(probabilities, TopProbabilities):
        told_apart, overall = _recognised(probabilities[rows], labels)
    else:
        told_apart, overall = _ranked_above_others(probabilities, labels)
    shares, codes = counts[counts > 0] / len(rows), labels.codes[rows]
    lifts = probabilities[rows, codes] / (counts[codes] / len(rows))
    gain = max(np.log(right * lifts + 1 - right).mean() for right in _SHARES_RIGHT)
    conclusive = overall and gain > _MIN_ENTROPY_EXPLAINED * -shares @ np.log(shares)
    return conclusive & told_apart & (counts >= MIN_CLASS_ROWS)


def _ranked_above_others(probabilities: np.ndarray, labels: GivenLabels) -> tuple[np.ndarray, bool]:
    """The classes whose own rows score higher than chance, and whether all do together."""
    rows, counts = labels.labelled, labels.counts
    reference = rows[:: len(rows) // _MAX_REFERENCE_ROWS + 1]
    z_scores = np.zeros(labels.classes)
    by_class = np.split(rows[np.argsort(labels.codes[rows], kind="stable")], np.cumsum(counts)[:-1])
    for k, members in enumerate(by_class):
        others = np.sort(probabilities[reference[labels.codes[reference] != k], k])
        if len(members) and len(others):
            own = probabilities[members, k]
            below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
            area = below.mean() / (2 * len(others))  # under the ROC curve
            z_scores[k] = (area - 0.5) / np.sqrt((1 / len(members) + 1 / len(others)) / 12)
    classes = np.count_nonzero(counts)
    return z_scores > _CLASS_Z, bool(z_scores.sum() * np.sqrt(classes - 1) / classes > _OVERALL_Z)


def _recognised(belief: TopProbabilities, labels: GivenLabels) -> tuple[np.ndarray, bool]:
    """The classes that lead their own rows' shortlists beyond chance, and whether all do."""
    counts, codes = labels.counts, belief.classes[:, 0]
    # Against its share, so that a small class is recognised even where a large one outweighs it.
    lifts = belief.values / ((counts + 0.5) / len(codes))[belief.classes]
    leading = lifts >= np.sort(lifts, axis=1)[:, -min(3, lifts.shape[1] - 1), None]
    recognised = np.bincount(codes[leading[:, 0]], minlength=labels.classes)
    expected = counts * np.bincount(belief.classes[leading], minlength=labels.classes) / len(codes)
    beyond_chance = recognised > expected + 2 * np.sqrt(expected * (1 - expected / (counts + 1)))
    overall = recognised.sum() > expected.sum() + _OVERALL_Z * np.sqrt(expected.sum())
    return beyond_chance & (recognised >= _MIN_SHARE_RECOGNISED * counts), bool(overall)
