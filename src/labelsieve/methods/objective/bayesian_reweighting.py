"""Bayesian data reweighting: each row's likelihood is raised to a weight that is inferred too."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.selection import (
    AS_CHOSEN_DEPARTURE,
    flag_highest,
    judged_as_chosen,
    row_losses,
)
from labelsieve.training import Batch, Run, Stage, Verdict


@dataclass(frozen=True)
class BayesianReweighting(Method):
    prior_shape: float = option(2.0, "a, the shape of the weights' Gamma prior; above 1.", 1)
    prior_rate: float = option(1.0, "b, its rate: the loss that halves a weight.", positive=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior_shape == 1:
            raise InputError("prior_shape must be above 1, or every weight is 0; got 1.")

    def weights(self, losses: Tensor) -> Tensor:
        """The w that maximises log Gamma(w; a, b) − wℓ."""
        return (self.prior_shape - 1) / (self.prior_rate + losses)

    def fit(self, run: Run) -> Stage:
        return judged_as_chosen(run.train(BayesianStage(run, self)))


class BayesianStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: BayesianReweighting) -> None:
        super().__init__(run)
        self.method = method

    def loss(self, batch: Batch) -> Tensor:
        losses = cross_entropy(self.net(batch.x), batch.y, reduction="none")
        return (self.method.weights(losses.detach() * ~batch.trusted) * losses).mean()

    def judge(self) -> Verdict:
        return flag_highest(-self.method.weights(row_losses(self)), self.run.noise_rate)


RECORD = MethodRecord(
    name="bayesian-reweighting",
    method=BayesianReweighting,
    family=Family.REWEIGHTING,
    paper="Wang, Kucukelbir and Blei, Robust Probabilistic Modeling with Bayesian Data "
    "Reweighting, ICML 2017",
    idea="Raise each row's likelihood to a weight with a prior of its own, and infer the weights "
    "along with the model. Rows that fit badly end up with little weight.",
    departures=(
        "The paper infers a posterior for classical models. Here the model is a network, and "
        "each weight takes its most probable value, (a − 1)/(b + loss), at every step.",
        "Only the Gamma prior is offered, not the Beta or the scaled Dirichlet; a = 2 and b = 1 "
        "are our choice.",
        "Trusted rows have the largest weight. The share τ with the least weight is flagged.",
        AS_CHOSEN_DEPARTURE,
    ),
    source="The weighted likelihood is checked against the paper's abstract and the authors' "
    "code, yixinwang/robust-rpm-public; the Gamma prior is recalled, not checked.",
    passes=1,
    judges_rows=True,
)
