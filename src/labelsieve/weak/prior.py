"""The share of positives, from marked and unlabelled rows."""

from typing import Any

import numpy as np

from labelsieve._utils.options import checked
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.api.datasets import make_dataset
from labelsieve.data import MISSING
from labelsieve.features import Featurizer
from labelsieve.weak.bbe import best_bin_estimate
from labelsieve.weak.mark_model import MarkScores
from labelsieve.weak.marks import Marks

ESTIMATORS = ("likelihood", "bbe")
_MOST = 0.99  # at 1, no row could be negative


def estimate_prior(
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    separate: bool = False,
    method: str = "likelihood",
    random_state: RandomState = 0,
) -> float:
    """Estimate the share of positives, as `NonNegativePU` does.

    Args:
        X: Inputs of any kind that `audit` takes.
        y: As in `NonNegativePU`.
        positive: As in `NonNegativePU`.
        separate: As in `NonNegativePU`.
        method: "likelihood" finds the level at which the chance of a mark stops rising with a
            row's score. "bbe" is `best_bin_estimate`, which runs high if few rows are marked.
        random_state: As in `audit`.

    Returns:
        The share among all rows or, with `separate`, among the unlabelled ones.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.weak import estimate_prior
        >>> from sklearn.datasets import make_blobs
        >>> X, truth = make_blobs(400, centers=[[0, 0], [5, 5]], random_state=0)
        >>> round(estimate_prior(X, truth * (np.arange(400) < 150)), 1)
        0.5
    """
    method, separate = (
        checked("method", method, str, ESTIMATORS),
        checked("separate", separate, bool),
    )
    seed, dataset = as_seed(random_state), make_dataset(X, y, kind=Marks(positive=positive))
    codes = np.where(dataset.usable, dataset.labels.codes, MISSING)
    scores = MarkScores.fit(Featurizer().fit_transform(dataset.inputs), codes, dataset.groups, seed)
    return prior_from(scores, method, separate)


def prior_from(scores: MarkScores, method: str, separate: bool) -> float:
    scores.check_informative()
    marked, unlabelled = int(scores.marked.sum()), int(scores.unlabelled.sum())
    if method == "bbe":
        share = best_bin_estimate(
            scores.log_odds[scores.marked], scores.log_odds[scores.unlabelled]
        )
    else:
        share = marked * (1 / scores.top - 1) / unlabelled
    share = min(_MOST, max(0.5 / unlabelled, share))
    return share if separate else (marked + share * unlabelled) / (marked + unlabelled)
