"""PUbN: positives, unlabelled rows, and negatives from only a part of their class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve.data import LabelKind
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.plan import Plan
from labelsieve.training import Run, Stage
from labelsieve.weak.base import FAMILY, OUR_RECIPE
from labelsieve.weak.job import Fit, Job
from labelsieve.weak.marks import NEGATIVE, POSITIVE, Marks
from labelsieve.weak.objective import (
    LOGISTIC,
    BinaryLoss,
    Objective,
    Sample,
    non_negative,
    zero_one,
)
from labelsieve.weak.positive_unlabelled import PopulationClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class PUbN(PopulationClassifier):
    """Learn from positives, unlabelled rows, and negatives that are not typical of their class.

    In `y`, a row that is neither `positive` nor `negative` is unlabelled. The settings of
    `WeakClassifier` apply too.

    Args:
        positive: The label of known positives.
        negative: The label of known negatives.
        separate: As in `NonNegativePU`.
        prior: π, the share of positives in the population. It must be given.
        rho: ρ, the share of the population that is like the known negatives. It must be given;
            at 0, every row that is not `positive` is unlabelled.
        tau: τ. The unlabelled rows that stand for unseen negatives are this part of 1 − π − ρ.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.weak import PUbN
        >>> from sklearn.datasets import make_blobs
        >>> X, blob = make_blobs(300, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
        >>> y = np.array([1, -1, 0])[blob] * (np.arange(300) < 120)
        >>> PUbN(prior=1 / 3, rho=1 / 3, epochs=10).fit(X, y).score(X, blob == 0) > 0.95
        True
    """

    name = "pubn"
    positive: Any = 1
    negative: Any = -1
    prior: float | None = None
    rho: float | None = None
    tau: float = 0.7

    def label_kind(self) -> LabelKind:
        return Marks(positive=self.positive, negative=self.negative if self.rho else None)

    def plan(self) -> Plan:
        self._shares()
        checked("tau", self.tau, gt=0, le=1)
        if self.negative is None or self.negative == self.positive:
            raise InputError(
                f"negative must be a label other than positive; got {self.negative!r}."
            )
        return super().plan()

    def _shares(self) -> tuple[float, float]:
        prior, rho = checked("prior", self.prior, gt=0), checked("rho", self.rho, ge=0)
        if prior + rho >= 1:
            raise InputError(f"prior + rho must be below 1; got {prior:g} + {rho:g}.")
        return prior, rho

    def _train(self, job: Job) -> Fit:
        (prior, rho), population = self._shares(), self._population(job)
        positives, negatives = job.codes == POSITIVE, job.codes == NEGATIVE
        self._check_share("prior", prior, positives, job)
        self._check_share("rho", rho, negatives, job)
        kinds = [positives, negatives if rho else positives, population]  # ρ = 0 cancels the second

        def stages(run: Run) -> Stage:
            first = Objective(
                kinds,
                lambda p, n, u: non_negative(*labelling_risks(p, n, u, prior, rho, LOGISTIC)),
                lambda p, n, u: torch.add(*labelling_risks(p, n, u, prior, rho, zero_one)),
            ).train(run)
            h = expit(np.diff(first.logits_by_row())[:, 0])
            eta = float(np.quantile(h[population], self.tau * (1 - prior - rho)))
            return Objective(
                kinds,
                lambda p, n, u: pubn_risk(p, n, u, prior, rho, eta, LOGISTIC),
                lambda p, n, u: pubn_risk(p, n, u, prior, rho, eta, zero_one),
                h,
            ).train(run)

        model = job.train(stages, 2, min(int(kind.sum()) for kind in kinds))
        return Fit(model, job.dataset.labels.classes[:2])


def labelling_risks(
    p: Sample, n: Sample, u: Sample, prior: float, rho: float, loss: BinaryLoss
) -> tuple[Tensor, Tensor]:
    """Step 1: nnPU's R₊ and R₋, with P and N together as the positives."""

    def labelled(sign: int) -> Tensor:
        return prior * loss(sign * p.g).mean() + rho * loss(sign * n.g).mean()

    return labelled(1), loss(-u.g).mean() - labelled(-1)


def pubn_risk(
    p: Sample, n: Sample, u: Sample, prior: float, rho: float, eta: float, loss: BinaryLoss
) -> Tensor:
    """Step 2. Each sample's targets are its h."""

    def a(h: Tensor) -> Tensor:
        return torch.where(h > eta, (1 - h) / h, 0)

    b = torch.where(u.targets <= eta, 1 - u.targets, 0)
    return (
        prior * (loss(p.g) + a(p.targets) * loss(-p.g)).mean()
        + rho * ((1 + a(n.targets)) * loss(-n.g)).mean()
        + (b * loss(-u.g)).mean()
    )


RECORD = SystemRecord(
    name=PUbN.name,
    method=PUbN,
    family=FAMILY,
    paper="Hsieh, Niu and Sugiyama, Classification from Positive, Unlabeled and Biased Negative "
    "Data, ICML 2019",
    idea="A first network finds the kinds of row that get labelled. The unseen negatives' risk "
    "comes from unlabelled rows far from those, and from reweighted labelled rows near them.",
    departures=(
        "Each step's epoch is chosen by its own risk with the 0–1 loss, and τ is not tuned.",
        OUR_RECIPE,
    ),
    source="Checked against a description of the authors' code, cyber-meow/PUbiasedN.",
    needs=("positives", "unlabelled rows", "some negatives", "the shares of both"),
)
