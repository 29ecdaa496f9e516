"""Unbiased PU learning: the negatives' risk is the population's, less the positives' share."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import expit
from torch import Tensor

from labelsieve._utils.options import checked
from labelsieve.estimation.rates import calibrate
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.plan import Plan
from labelsieve.training import Run, Stage
from labelsieve.weak.base import FAMILY, OUR_RECIPE
from labelsieve.weak.job import Fit, Job
from labelsieve.weak.marks import POSITIVE
from labelsieve.weak.objective import (
    BINARY_LOSSES,
    LOGISTIC,
    WARM_UP,
    BinaryLoss,
    Objective,
    Sample,
    non_negative,
    zero_one,
)
from labelsieve.weak.positive_unlabelled import PopulationClassifier, mark_scores
from labelsieve.weak.prior import ESTIMATORS, prior_from

_LEAST_RECALL = 0.2  # of a batch's positives; with less, the sigmoid loss may give up on them


@dataclass(kw_only=True, eq=False, repr=False)
class UnbiasedPU(PopulationClassifier):
    """Learn from positive and unlabelled rows by an unbiased risk. It suits a linear network.

    `y` and the attributes are as in `NonNegativePU`, and the settings of `WeakClassifier` apply.

    Args:
        positive: As in `NonNegativePU`.
        separate: As in `NonNegativePU`.
        prior: As in `NonNegativePU`.
        loss: "sigmoid", or "logistic", with which a linear network's risk is convex.
        warm_up: As in `NonNegativePU`.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.weak import UnbiasedPU
        >>> from sklearn.datasets import make_blobs
        >>> X, truth = make_blobs(400, centers=[[0, 0], [5, 5]], random_state=0)
        >>> model = UnbiasedPU(prior=0.5, network="linear", epochs=20)
        >>> model.fit(X, truth * (np.arange(400) < 150)).score(X, truth) > 0.95
        True
    """

    name = "upu"
    _overfits: ClassVar[bool] = True  # and so is worth the positives that choosing an epoch costs
    prior: float | str = "likelihood"
    loss: str = "sigmoid"
    warm_up: float = 0.15

    def plan(self) -> Plan:
        checked("loss", self.loss, str, tuple(BINARY_LOSSES))
        checked("warm_up", self.warm_up, ge=0, lt=1)
        if not (isinstance(self.prior, str) and self.prior in ESTIMATORS):
            checked(f"prior, unless {' or '.join(ESTIMATORS)},", self.prior, gt=0, lt=1)
        return super().plan()

    def _step(self, positive_risk: Tensor, negative_risk: Tensor) -> Tensor:
        return positive_risk + negative_risk

    def _train(self, job: Job) -> Fit:
        marked, population = job.codes == POSITIVE, self._population(job)
        if not isinstance(self.prior, str):
            self._check_share("prior", self.prior, marked, job)
        scores, prior, loss = mark_scores(job), self.prior, BINARY_LOSSES[self.loss]
        prior = prior_from(scores, prior, self.separate) if isinstance(prior, str) else float(prior)
        warm_up = self.warm_up * (self.loss == "sigmoid")

        def first_loss(p: Sample, u: Sample) -> Tensor:
            return non_negative(*pu_risks(p.g, u.g, prior, LOGISTIC))

        def step(p: Sample, u: Sample) -> Tensor:
            if warm_up and (p.g > 0).float().mean() < _LEAST_RECALL:
                return first_loss(p, u)
            return self._step(*pu_risks(p.g, u.g, prior, loss))

        objective = Objective(
            [marked, population],
            step,
            lambda p, u: torch.add(*pu_risks(p.g, u.g, prior, zero_one)),
            warm_up=warm_up,
            first_loss=first_loss,
        )
        hidden = max(0.5, prior * population.sum() - (marked & population).sum())
        # Seeing no mark multiplies a row's odds by the share of positives that have none.
        unmarked = hidden / (prior * population.sum())
        unlabelled, chances = scores.unlabelled, np.full(len(marked), np.nan)
        expected = scores.unlabelled_log_odds(hidden)

        def stages(run: Run) -> Stage:
            stage = objective.train(run)
            g = np.diff(stage.logits_by_row())[unlabelled, 0]
            scale = _scale(g, np.log(unmarked), expit(expected))
            for parameter in stage.net.head.parameters():
                parameter.data *= scale
            chances[unlabelled] = calibrate((scale * g + expected) / 2, hidden)
            return stage

        model = job.train(stages, 2, int(marked.sum()) if self._overfits else 0)
        return Fit(model, job.dataset.labels.classes, {"prior": prior}, chances)


def pu_risks(
    positives: Tensor, population: Tensor, prior: float, loss: BinaryLoss
) -> tuple[Tensor, Tensor]:
    """R₊ and R₋, from the logits of P and U."""
    negative = loss(-population).mean() - prior * loss(-positives).mean()
    return prior * loss(positives).mean(), negative


def _scale(g: np.ndarray, shift: float, targets: np.ndarray) -> float:
    """The factor on g with which σ(g + shift) comes nearest to `targets`, in cross entropy."""

    def cost(log_scale: float) -> float:
        logits = np.exp(log_scale) * g + shift
        return float((np.logaddexp(0, logits) - targets * logits).mean())

    return float(np.exp(minimize_scalar(cost, bounds=(-6, 4)).x))


DEPARTURES = (
    "Unless it is given, the prior is estimated, by the likelihood of the marks or by `bbe`.",
    "After training, g is scaled so that σ(g) is a probability; no prediction changes.",
    f"{WARM_UP} So does any batch of whose positives it finds under a fifth.",
    OUR_RECIPE,
)
RECORD = SystemRecord(
    name=UnbiasedPU.name,
    method=UnbiasedPU,
    family=FAMILY,
    paper="du Plessis, Niu and Sugiyama, Analysis of Learning from Positive and Unlabeled Data, "
    "NeurIPS 2014; Convex Formulation, ICML 2015",
    idea="The risk on negatives is what is left of the unlabelled rows' risk after the positives' "
    "share is taken out.",
    departures=(
        "The losses are the sigmoid and the logistic; the papers also use the ramp and the double "
        "hinge, with kernel models.",
        *DEPARTURES,
    ),
    source="Checked against a description of kiryor/nnPUlearning, which has it as a baseline.",
    needs=("positives", "unlabelled rows"),
)
