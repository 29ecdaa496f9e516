"""The Isotron: a linear score and a rising link, fitted in turn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Need
from labelsieve.networks.bodies import DENSE, KNOTS, SINGLE_INDEX, SingleIndex
from labelsieve.training import Batch, Recipe, Run, Stage


@dataclass(frozen=True)
class Isotron(Method):
    READS_TOKENS = False

    iterations: int = option(5, "Rounds over all rows in each epoch.", 1)

    def fit(self, run: Run) -> Stage:
        if run.factory.architecture not in DENSE:
            raise InputError(
                "Isotron fits a linear model of its own, and can use no other network. "
                "Give --network linear, or choose another method."
            )
        return run.train(IsotronStage(run, self.iterations), batch_size=max(2, len(run.rows)))


class IsotronStage(Stage):
    def __init__(self, run: Run, iterations: int) -> None:
        super().__init__(run, run.network(architecture=SINGLE_INDEX).requires_grad_(False))
        self.iterations = iterations
        self.net.head.weight.copy_(torch.tensor([[0.0], [1.0]]))
        self.net.head.bias.zero_()

    @property
    def model(self) -> SingleIndex:
        return self.net.body  # type: ignore[return-value]

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        return []

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        x = batch.plain.flatten(1)
        residuals = batch.y - self.fit_link(x, batch.y)
        for _ in range(self.iterations):
            self.model.direction.add_(residuals @ x / len(x))
            residuals = batch.y - self.fit_link(x, batch.y)
        return residuals.square().mean()

    def fit_link(self, x: Tensor, labels: Tensor) -> Tensor:
        """Sets u to the isotonic regression of the labels on w·x, and returns u(w·x)."""
        from sklearn.isotonic import IsotonicRegression

        scores = (x @ self.model.direction).cpu().double().numpy()
        link = IsotonicRegression().fit(scores, labels.cpu().numpy())
        corners = np.linspace(0, len(link.X_thresholds_) - 1, KNOTS).round().astype(int)
        self.model.knots.copy_(torch.from_numpy(link.X_thresholds_[corners]))
        self.model.chances.copy_(torch.from_numpy(link.y_thresholds_[corners]))
        return x.new_tensor(link.predict(scores))


RECORD = MethodRecord(
    name="isotron",
    method=Isotron,
    family=Family.INSTANCE_DEPENDENT,
    paper="Menon, van Rooyen and Natarajan, Learning from Binary Labels with Instance-Dependent "
    "Noise, Machine Learning 2018; the algorithm is Kalai and Sastry's, COLT 2009",
    idea="Noise that grows towards the boundary only bends the link between a linear score and "
    "the label. So the link is learned too, by isotonic regression.",
    departures=(
        "Inputs are not scaled to norm 1: w starts at 0 and the link is refitted in every round, "
        "so a common scale changes no prediction.",
        "The link is linear between at most 512 corners, and stays between 0.0001 and 0.9999.",
    ),
    source="From the papers as recalled; not checked.",
    passes=0.2,
    needs=(Need.TWO_CLASSES,),
    designed_for=("instance-dependent",),
)
