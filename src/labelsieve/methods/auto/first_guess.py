"""A first correction of the labels, from a kernel model on coarse pixels or on features."""

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from labelsieve.features import Features
from labelsieve.learners import Ensemble, assign_folds
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.ridge import Ridge
from labelsieve.learners.self_training import bounded_shares, with_mean_margin
from labelsieve.methods.auto.shrinking import shrunk
from labelsieve.training import Batch, Run

_SIDE = 14
_ROUNDS = 5
_MEAN_MARGIN = 6.0
_MIN_ROWS_PER_CLASS = 30
_MAX_ROWS, _MAX_SCORES = 200_000, 30_000_000  # the latter are rows × classes


def first_guess(run: Run, equal_classes: bool) -> Tensor:
    """Soft labels for the warm-up: a quarter as given, and the rest as corrected.

    Near 50% noise a wrong label is as common as the right one, and a network that starts from the
    labels alone can settle on the wrong name for a whole class. Sets that are too thin or too
    large to correct keep their labels, as class numbers.
    """
    rows, classes = run.rows, run.classes
    labels = GivenLabels(rows.labels.cpu().numpy(), rows.trusted.cpu().numpy(), classes)
    groups, large = rows.groups.cpu().numpy(), len(rows) > min(_MAX_ROWS, _MAX_SCORES / classes)
    if labels.counts.min() < _MIN_ROWS_PER_CLASS or large or not np.ptp(groups):
        return rows.labels
    posterior = given = labels.onehot()
    coarse = _points(run).cpu().numpy()
    features = Features(len(rows), {"image": coarse - coarse.mean(axis=0)})
    folds = assign_folds(labels.codes, groups, run.rng)
    ridge = Ensemble(features, folds, given, run.rng).learners["kernel"]
    assert isinstance(ridge, Ridge)
    for _ in range(_ROUNDS):
        scores = ridge.scores(posterior, ridge.strengths[-1])
        belief = softmax(with_mean_margin(scores, _MEAN_MARGIN), axis=1) + np.float32(1e-12)
        for _ in range(20):
            bounded = bounded_shares(belief.mean(axis=0), labels.counts / labels.counts.sum())
            wanted = 1 / classes if equal_classes else bounded
            belief *= wanted / belief.mean(axis=0)
            belief /= belief.sum(axis=1, keepdims=True)
        posterior = labels.posterior(belief, labels.fit_by_em(belief))
    return torch.from_numpy((given + 3 * posterior) / 4).to(run.device)


def _points(run: Run) -> Tensor:
    if not run.rows.are_tokens:
        return run.evaluate(nn.Identity(), _coarse)
    pretrained = run.network()
    return run.evaluate(pretrained, lambda batch: pretrained.features(batch.plain))


def _coarse(batch: Batch) -> Tensor:
    if not batch.rows.are_images:
        return batch.plain
    return shrunk(batch.plain, _SIDE).flatten(1).sqrt()
