"""Logistic regression on a ridge model's features, preconditioned by its factorisations."""

import numpy as np
from scipy.special import log_softmax, softmax

from labelsieve.learners.folds import FOLDS
from labelsieve.learners.ridge import Ridge, RidgeFit

STEPS = 5
MAX_WORK = 1e10  # rows × features × classes
_LOGITS_PER_UNIT = 10.0  # of a ridge score; sets the penalty, and the longest step


def fit_logistic(ridge: Ridge, targets: np.ndarray) -> RidgeFit:
    """Least squares wastes capacity on rows that are already right; this loss does not."""
    strength, classes = ridge.strengths[-1], targets.shape[1]
    wanted = [targets[rows] for rows in ridge.members]
    shares = np.concatenate(wanted).mean(axis=0) + 1 / ridge.count
    start = np.log(shares).astype(np.float32)
    # A model for each left-out fold, and a last one for all rows, side by side.
    weights = np.zeros((len(ridge.penalty), FOLDS + 1, classes), np.float32)
    penalty = strength / _LOGITS_PER_UNIT * ridge.penalty.astype(np.float32)
    logits = [np.tile(start, (len(rows), FOLDS + 1, 1)) for rows in ridge.members]
    for _ in range(STEPS):
        descent = -_product(penalty, weights)
        for fold, block in enumerate(ridge.blocks):
            residuals = wanted[fold][:, None] - softmax(logits[fold], axis=2)
            residuals[:, fold] = 0
            descent += _product(block.T, residuals)
        solved = [ridge.solve(f, strength, descent[:, f]) for f in range(FOLDS + 1)]
        direction = np.stack(solved, axis=1).astype(np.float32)
        moves = [_product(block, direction) for block in ridge.blocks]
        lengths = _LOGITS_PER_UNIT * np.array([0.1, 0.25, 0.5, 1, 1.5], np.float32)
        costs = np.zeros(len(lengths))
        for i, length in enumerate(lengths):  # judged on the model for all rows
            moved = weights[:, FOLDS] + length * direction[:, FOLDS]
            costs[i] = (moved * (penalty @ moved)).sum() / 2
            for want, now, move in zip(wanted, logits, moves, strict=True):
                logs = log_softmax(now[:, FOLDS] + length * move[:, FOLDS], axis=1)
                costs[i] -= (want * logs).sum()
        step = lengths[costs.argmin()]
        weights += step * direction
        for now, move in zip(logits, moves, strict=True):
            now += step * move
    return RidgeFit(ridge, weights.transpose(1, 0, 2)[:, None])


def _product(matrix: np.ndarray, models: np.ndarray) -> np.ndarray:
    """`matrix` times every model at once."""
    flat = matrix @ models.reshape(len(models), models.shape[1] * models.shape[2])
    return flat.reshape(len(matrix), *models.shape[1:])
