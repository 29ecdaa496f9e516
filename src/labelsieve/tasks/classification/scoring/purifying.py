"""A kernel model of a table, refitted to its own corrections without sight of the rows it scores.

Where the wrong label follows the input, models of the given labels learn it as a second class of
each region, and it passes for overlap. Refits leave only the class that is the commoner there.
"""

import numpy as np
from scipy.special import softmax

from labelsieve.learners.folds import FOLDS
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.landmarks import top_margins
from labelsieve.learners.ridge import Ridge, RidgeFit
from labelsieve.learners.self_training import nearer_equal
from labelsieve.learners.threads import in_parallel

_WORTH_PURIFYING = 0.02  # a lower noise rate does not pay for the refits
_MAX_WORK = 1.5e9  # rows × landmarks × classes
REFITS = 3
_MEAN_MARGIN = 5.0  # in logits
_ROWS_PER_DOF = 8


def is_worthwhile(ridge: Ridge, labels: GivenLabels, rate: float) -> bool:
    """With two classes, there is only one wrong label for a row to get."""
    work = ridge.count * len(ridge.centre) * labels.classes
    return labels.classes > 2 and rate >= _WORTH_PURIFYING and work <= _MAX_WORK


def purify(ridge: Ridge, labels: GivenLabels) -> RidgeFit:
    """Each fold's model makes its own corrections, so no label of the fold ever reaches it."""
    (strength,) = ridge.strengths_for([ridge.count / _ROWS_PER_DOF])
    strength = max(strength, ridge.strengths[-1])
    # The mean share of a row's own target in its score. Taking it out all but leaves the row out.
    leverage = float((ridge.spectrum / (ridge.spectrum + strength)).sum()) / ridge.count

    def without(fold: int) -> np.ndarray:
        kept = [f for f in range(FOLDS) if f != fold]
        blocks = [ridge.blocks[f] for f in kept]
        known = labels.take(np.concatenate([ridge.members[f] for f in kept]))
        cuts = np.cumsum([len(block) for block in blocks])[:-1]

        def fit(centred: np.ndarray) -> np.ndarray:
            parts = zip(blocks, np.split(centred, cuts), strict=True)
            moment = np.sum([block.T @ part for block, part in parts], axis=0, dtype=np.float64)
            return ridge.solve(fold, strength, np.asarray(moment)).astype(np.float32)

        targets = known.onehot()
        for _ in range(REFITS):
            shares = targets.mean(axis=0)
            weights = fit(targets - shares)
            scores = np.concatenate([block @ weights for block in blocks])
            scores = (scores - leverage * (targets - shares)) / (1 - leverage)
            shares += 1 / len(targets)
            even = nearer_equal(shares)
            estimates = scores * np.sqrt(even / shares) + even
            scale = np.float32(_MEAN_MARGIN / max(top_margins(estimates).mean(), 1e-9))
            belief = softmax(scale * estimates, axis=1)
            targets = known.posterior(belief, known.fit_by_em(belief, steps=3))
        return fit(targets - targets.mean(axis=0))

    return RidgeFit(ridge, np.array(in_parallel(without, range(FOLDS + 1)))[:, None])
