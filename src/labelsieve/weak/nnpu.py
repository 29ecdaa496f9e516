"""Non-negative PU learning: where the negatives' risk falls below zero, climb back."""

from dataclasses import dataclass

from torch import Tensor

from labelsieve._utils.options import checked
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.plan import Plan
from labelsieve.weak.base import FAMILY
from labelsieve.weak.objective import non_negative
from labelsieve.weak.upu import DEPARTURES, UnbiasedPU


@dataclass(kw_only=True, eq=False, repr=False)
class NonNegativePU(UnbiasedPU):
    """Learn from some marked positives and unlabelled rows. This is `train --positive`.

    In `y`, one label marks positives. A row with any other label, or with none, is unlabelled.
    The marked rows must be typical of the positives. The settings of `WeakClassifier` apply too,
    but by default no row is held out, and the last epoch is kept.

    Args:
        positive: The label that marks a positive. By default 1, True or the only label.
        separate: The marked rows were collected apart, and the unlabelled ones alone are a sample
            of the population. By default all rows together are.
        prior: The share of positives in the population, or a `method` of `estimate_prior`.
        loss: "sigmoid" or "logistic".
        warm_up: The share of training that uses the logistic loss before the sigmoid one.
        beta: β, how far below zero the negatives' risk may go.
        gamma: γ, the size of the step back.

    Attributes:
        classes_ (ndarray): The negatives' name and `positive`. The first is the only other label
            in `y`, if there is one, or else such as "not spam".
        prior_ (float): As given or estimated.
        unlabelled_ (DataFrame): The unlabelled rows' `row`, `id` and `probability` of being
            positive, likeliest first. `save` writes it to unlabelled.csv; it is not loaded.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.weak import NonNegativePU
        >>> from sklearn.datasets import make_blobs
        >>> X, truth = make_blobs(400, centers=[[0, 0], [5, 5]], random_state=0)
        >>> model = NonNegativePU(epochs=5).fit(X, truth * (np.arange(400) < 150))
        >>> round(model.prior_, 1), model.score(X, truth) > 0.95
        (0.5, True)
    """

    name = "nnpu"
    _overfits = False
    beta: float = 0.0
    gamma: float = 1.0

    def plan(self) -> Plan:
        checked("beta", self.beta, ge=0)
        checked("gamma", self.gamma, ge=0, le=1)
        return super().plan()

    def _step(self, positive_risk: Tensor, negative_risk: Tensor) -> Tensor:
        return non_negative(positive_risk, negative_risk, self.beta, self.gamma)


RECORD = SystemRecord(
    name=NonNegativePU.name,
    method=NonNegativePU,
    family=FAMILY,
    paper="Kiryo, Niu, du Plessis and Sugiyama, Positive-Unlabeled Learning with Non-Negative Risk "
    "Estimator, NeurIPS 2017",
    idea="The unbiased PU risk on negatives goes below zero only by overfitting. Whenever it does "
    "on a batch, the step raises it again.",
    departures=(
        "γ scales the gradient, as in the authors' code; the paper scales the step.",
        *DEPARTURES,
    ),
    source="Checked against a description of the authors' code, kiryor/nnPUlearning.",
    needs=("positives", "unlabelled rows"),
)
