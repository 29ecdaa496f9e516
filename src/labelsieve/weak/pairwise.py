"""Pairwise and one-versus-all losses for complementary labels."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from labelsieve._utils.options import checked
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.plan import Plan
from labelsieve.weak.base import FAMILY, OUR_RECIPE, WeakClassifier
from labelsieve.weak.complementary import check_not_all_trusted, uniform_error
from labelsieve.weak.job import Fit, Job
from labelsieve.weak.objective import Objective, Sample


@dataclass(kw_only=True, eq=False, repr=False)
class PairwiseComplementary(WeakClassifier):
    """Learn from labels that each name a class that the row is not, by sigmoid losses.

    Each label in `y` must be drawn evenly from the row's wrong classes. The settings of
    `WeakClassifier` apply too.

    Args:
        loss: "pairwise" or "one-versus-all".
        alpha: α, the weight of the trusted rows' ordinary loss, if there are any.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.weak import PairwiseComplementary
        >>> from sklearn.datasets import make_blobs
        >>> X, truth = make_blobs(300, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
        >>> y = (truth + 1 + np.arange(300) % 2) % 3
        >>> PairwiseComplementary(epochs=5).fit(X, y).score(X, truth) > 0.9
        True
    """

    name = "complementary-pairwise"
    loss: str = "pairwise"
    alpha: float = 0.5

    def fit(self, X: Any, y: Any, groups: Any = None, trusted: Any = None) -> Self:
        """As `WeakClassifier.fit`. Where `trusted` is true, `y` is the row's true class."""
        return self.fit_dataset(self._read(X, y, groups, trusted))

    def plan(self) -> Plan:
        checked("loss", self.loss, str, tuple(LOSSES))
        checked("alpha", self.alpha, ge=0, le=1)
        return super().plan()

    def _train(self, job: Job) -> Fit:
        check_not_all_trusted(job)
        used, trusted, classes = job.codes >= 0, job.dataset.trusted, job.dataset.labels.classes
        kinds = [kind for kind in (used & ~trusted, used & trusted) if kind.any()]
        objective = Objective(
            kinds, self._risk, lambda rows, *_: uniform_error(rows), job.codes, len(classes)
        )
        return Fit(job.train(objective.train, len(classes), int(kinds[0].sum())), classes)

    def _risk(self, rows: Sample, trusted: Sample | None = None) -> Tensor:
        complementary, ordinary = LOSSES[self.loss]
        risk = complementary(rows.logits, rows.targets).mean()
        if trusted is None:
            return risk
        return (
            self.alpha * ordinary(trusted.logits, trusted.targets).mean() + (1 - self.alpha) * risk
        )


def pairwise(z: Tensor, y: Tensor) -> Tensor:
    return torch.sigmoid(z - z.gather(1, y[:, None])).sum(dim=1) - 0.5  # less the term k = y


def pairwise_complementary(z: Tensor, c: Tensor) -> Tensor:
    classes = z.shape[1]
    return (classes - 1) * pairwise(-z, c) - classes * (classes - 1) / 2 + classes - 1


def one_versus_all(z: Tensor, y: Tensor) -> Tensor:
    own = torch.sigmoid(z.gather(1, y[:, None]))[:, 0]
    return 1 - own + (torch.sigmoid(z).sum(dim=1) - own) / (z.shape[1] - 1)


def one_versus_all_complementary(z: Tensor, c: Tensor) -> Tensor:
    classes = z.shape[1]
    return (classes - 1) * one_versus_all(-z, c) - classes + 2


LOSSES = {
    "pairwise": (pairwise_complementary, pairwise),
    "one-versus-all": (one_versus_all_complementary, one_versus_all),
}
RECORD = SystemRecord(
    name=PairwiseComplementary.name,
    method=PairwiseComplementary,
    family=FAMILY,
    paper="Ishida, Niu, Hu and Sugiyama, Learning from Complementary Labels, NeurIPS 2017",
    idea="With a binary loss for which ℓ(t) + ℓ(−t) = 1, pushing the named class below the others "
    "estimates the ordinary pairwise or one-versus-all risk without bias.",
    departures=("The binary loss is the sigmoid; the paper also tries the ramp.", OUR_RECIPE),
    source="The pairwise loss was checked against a description of takashiishida/comp; the "
    "one-versus-all loss is recalled. Both are tested to be unbiased.",
    needs=("complementary labels",),
)
