"""Unlabelled-unlabelled learning: two sets with different shares of positives give the risk."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.options import checked
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.plan import Plan
from labelsieve.tasks.classification.kind import Classes
from labelsieve.weak.base import FAMILY, OUR_RECIPE, WeakClassifier
from labelsieve.weak.job import Fit, Job
from labelsieve.weak.objective import (
    BINARY_LOSSES,
    LOGISTIC,
    WARM_UP,
    BinaryLoss,
    Objective,
    zero_one,
)


@dataclass(kw_only=True, eq=False, repr=False)
class UnbiasedUU(WeakClassifier):
    """Learn from two unlabelled sets whose shares of positives are known, and differ.

    `y` names each row's set, and the classes are 0 and 1. The settings of `WeakClassifier` apply.

    Args:
        shares: Each set's share of positives, by its name in `y`. It must be given.
        prior: The share of positives where the model is used. By default that in both sets.
        loss: "sigmoid" or "logistic".
        warm_up: As in `NonNegativePU`.

    Attributes:
        prior_ (float): As given or implied.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.weak import UnbiasedUU
        >>> truth = np.repeat([1, 0, 1, 0], [160, 40, 60, 140])
        >>> X = np.random.default_rng(0).normal(4 * truth[:, None], 1, (400, 2))
        >>> model = UnbiasedUU(shares={"town": 0.8, "village": 0.3}, epochs=5)
        >>> model.fit(X, ["town"] * 200 + ["village"] * 200).score(X, truth) > 0.95
        True
    """

    name = "uu"
    shares: Mapping[Any, float] | None = None
    prior: float | None = None
    loss: str = "sigmoid"
    warm_up: float = 0.15

    def plan(self) -> Plan:
        self._shares()
        checked("loss", self.loss, str, tuple(BINARY_LOSSES))
        checked("warm_up", self.warm_up, ge=0, lt=1)
        if self.prior is not None:
            checked("prior", self.prior, gt=0, lt=1)
        return super().plan()

    def _shares(self) -> dict[Any, float]:
        given = self.shares if isinstance(self.shares, Mapping) else {}
        shares = {name: checked("A share", share, ge=0, le=1) for name, share in given.items()}
        if len(set(shares.values())) != 2:
            raise InputError(
                "shares must give two sets' different shares of positives, such as "
                f'{{"a": 0.8, "b": 0.3}}; got {self.shares!r}.'
            )
        return shares

    def _step(self, positive_risk: Tensor, negative_risk: Tensor) -> Tensor:
        return positive_risk + negative_risk

    def _train(self, job: Job) -> Fit:
        kind, shares = job.dataset.labels.kind, self._shares()
        assert isinstance(kind, Classes)
        if len(kind.classes) != 2 or sorted(map(kind.code, shares)) != [0, 1]:
            raise InputError(
                f"shares names {listing(shares)}, but y names {listing(kind.classes)}. Both must "
                "name the same two sets."
            )
        sets, thetas = [job.codes == kind.code(name) for name in shares], list(shares.values())
        sizes = [int(rows.sum()) for rows in sets]
        prior = float(np.average(thetas, weights=sizes) if self.prior is None else self.prior)
        objective = Objective(
            sets,
            lambda a, b: self._step(*uu_risks(a.g, b.g, thetas, prior, BINARY_LOSSES[self.loss])),
            lambda a, b: torch.add(*uu_risks(a.g, b.g, thetas, prior, zero_one)),
            warm_up=self.warm_up * (self.loss == "sigmoid"),
            first_loss=lambda a, b: torch.add(
                *map(torch.abs, uu_risks(a.g, b.g, thetas, prior, LOGISTIC))
            ),
        )
        return Fit(job.train(objective.train, 2, min(sizes)), (0, 1), {"prior": prior})


def uu_risks(
    a: Tensor, b: Tensor, shares: list[float], prior: float, loss: BinaryLoss
) -> tuple[Tensor, Tensor]:
    """R₊ and R₋, from the logits of the two sets. Either set may have the larger share."""
    theta, other = shares
    positive = (1 - other) * loss(a).mean() - (1 - theta) * loss(b).mean()
    negative = theta * loss(-b).mean() - other * loss(-a).mean()
    return prior * positive / (theta - other), (1 - prior) * negative / (theta - other)


RECORD = SystemRecord(
    name=UnbiasedUU.name,
    method=UnbiasedUU,
    family=FAMILY,
    paper="Lu, Niu, Menon and Sugiyama, On the Minimal Supervision for Training Any Binary "
    "Classifier from Only Unlabeled Data, ICLR 2019",
    idea="Two sets that mix the classes in different known shares can be unmixed, which gives each "
    "class's risk without bias.",
    departures=(WARM_UP, OUR_RECIPE),
    source="Checked against a description of the authors' code, lunanbit/UUlearning.",
    needs=("two unlabelled sets", "their shares of positives"),
)
