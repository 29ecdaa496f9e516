"""Kernel models that are refitted to their own corrections."""

import numpy as np
from scipy.special import softmax

from labelsieve.learners.base import top_margins
from labelsieve.learners.folds import FOLDS
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.ridge import Ridge, RidgeFit, product
from labelsieve.learners.threads import in_parallel

MIN_ROWS_PER_CLASS = 300
_MEAN_MARGIN = 8.0  # in logits: sure of most rows, while a label still settles a close call
SHARE_DOUBT = 1.5  # the factor by which errors may have swollen or shrunk a class
_HEAVY_NOISE = 0.25
_WORTH_PURIFYING = 0.02  # a lower noise rate does not pay for the refits
_MAX_PURIFYING_WORK = 1.5e9  # rows × landmarks × classes
_PURIFYING_REFITS = 3
_PURIFYING_MARGIN = 5.0
_ROWS_PER_DOF = 8


def self_train(ridge: Ridge, labels: GivenLabels) -> np.ndarray:
    """Held-out logits of the true class, for large sets of images or embeddings."""
    rows = labels.labelled
    flexible = min(ridge.strengths_for([len(rows) / 16])[0], ridge.strengths[0])
    strength = max(flexible, ridge.strengths[-1])

    def refit(targets: np.ndarray) -> np.ndarray:
        shares = bounded_shares(1 / labels.classes, targets[rows].mean(axis=0) + 1 / len(rows))
        # Undoing the scale of the regression targets gives estimates of probabilities.
        estimates = ridge.scores(targets, strength) * np.sqrt(shares) + shares
        return with_mean_margin(estimates, _MEAN_MARGIN)

    logits = refit(labels.onehot())
    for _ in range(2):
        belief = softmax(logits, axis=1)
        posterior = labels.posterior(belief, labels.fit_by_em(belief))
        logits = refit(posterior)
        # Each refit also entrenches the model's own mistakes, which only heavy noise outweighs.
        if 1 - posterior[rows, labels.codes[rows]].mean() < _HEAVY_NOISE:
            break
    return logits


def is_worth_purifying(ridge: Ridge, labels: GivenLabels, rate: float) -> bool:
    """With two classes, there is only one wrong label for a row to get."""
    work = ridge.count * len(ridge.centre) * labels.classes
    return labels.classes > 2 and rate >= _WORTH_PURIFYING and work <= _MAX_PURIFYING_WORK


def purify(ridge: Ridge, labels: GivenLabels) -> RidgeFit:
    """For tables. Each fold's model makes its own corrections, so no label of the fold reaches it.

    Where the wrong label follows the input, models of the given labels learn it as a second class
    of each region, and it passes for overlap. Refits leave only the class that is commoner there.
    Only held-out scores are wanted, so there is no model of all folds.
    """
    (strength,) = ridge.strengths_for([ridge.count / _ROWS_PER_DOF])
    strength = max(strength, ridge.strengths[-1])
    # The mean share of a row's own target in its score. Taking it out all but leaves the row out.
    leverage = ridge.freedom_at(strength) / ridge.count

    folds = ridge.folds[np.concatenate(ridge.members)]
    known, models = labels.take(np.concatenate(ridge.members)), range(FOLDS)
    kept = [np.flatnonzero(folds != fold) for fold in models]
    cuts = np.cumsum([len(block) for block in ridge.blocks])[:-1]

    def fit(targets: list[np.ndarray]) -> np.ndarray:
        """Width × models × classes. Side by side, all models share one pass over the rows."""
        centred = np.zeros((len(folds), len(models), labels.classes), np.float32)
        for fold, own in enumerate(targets):
            centred[kept[fold], fold] = own - own.mean(axis=0)
        parts = zip(ridge.blocks, np.split(centred, cuts), strict=True)
        moments = np.sum([product(block.T, part) for block, part in parts], axis=0, dtype=float)
        solved = [ridge.solve(fold, strength, moments[:, fold]) for fold in models]
        return np.stack(solved, axis=1, dtype=np.float32)

    def corrected(fold: int) -> np.ndarray:
        shares, own = targets[fold].mean(axis=0), known.take(kept[fold])
        left_out = (scores[kept[fold], fold] - leverage * (targets[fold] - shares)) / (1 - leverage)
        shares += 1 / len(left_out)
        even = bounded_shares(1 / labels.classes, shares)
        estimates = left_out * np.sqrt(even / shares) + even
        belief = softmax(with_mean_margin(estimates, _PURIFYING_MARGIN), axis=1)
        return own.posterior(belief, own.fit_by_em(belief, steps=3))

    targets = [known.take(rows).onehot() for rows in kept]
    for _ in range(_PURIFYING_REFITS):
        weights = fit(targets)
        scores = np.concatenate([product(block, weights) for block in ridge.blocks])
        targets = in_parallel(corrected, models)
    return RidgeFit(ridge, fit(targets).transpose(1, 0, 2)[:, None])


def bounded_shares(wanted: np.ndarray | float, given: np.ndarray) -> np.ndarray:
    """The `wanted` shares of the classes, as far as errors could have made the `given` of them."""
    return np.clip(wanted, given / SHARE_DOUBT, given * SHARE_DOUBT)


def with_mean_margin(scores: np.ndarray, margin: float) -> np.ndarray:
    """Scores as logits in which the best class leads the second by `margin` on average."""
    return scores * np.float32(margin / max(top_margins(scores).mean(), 1e-9))
