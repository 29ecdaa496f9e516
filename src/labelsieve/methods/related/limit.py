"""LIMIT: the classifier never sees a label, only a second network's guess at the gradient."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.selection import flag_highest
from labelsieve.training import Batch, Run, Stage, Verdict


@dataclass(frozen=True)
class LIMIT(Method):
    beta: float = option(1.0, "β, the penalty on the predicted gradient's squared norm.", 0)
    distribution: str = option(
        "laplace", "Of the true gradient around the predicted one.", choices=["laplace", "gaussian"]
    )
    deviation: float = option(0.0, "Of the noise added to the predicted gradient; 0 adds none.", 0)
    warm_up: float = option(0.25, "The share of training with the predictor on plain CE.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(LIMITStage(run, self))


class LIMITStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: LIMIT) -> None:
        super().__init__(run, run.network(), run.network())
        self.method, self.laplace = method, method.distribution == "laplace"

    def noise(self, like: Tensor) -> Tensor:
        """With a variance of 1."""
        if not self.laplace:
            return torch.randn_like(like)
        first, second = like.new_empty(2, *like.shape).exponential_()
        return (first - second) / math.sqrt(2)

    def loss(self, batch: Batch) -> Tensor:
        logits, guesses = (net(batch.x) for net in self.nets)
        p, q = logits.detach().softmax(1), guesses.softmax(1)
        classifier = cross_entropy(logits, q.detach())  # its gradient in the logits is μ = p − q
        if self.method.deviation:
            classifier += self.method.deviation * (self.noise(p) * logits).sum(1).mean()
        if not self.clock.after(self.method.warm_up):
            return classifier + cross_entropy(guesses, batch.y)
        errors = (q - batch.onehot).abs() if self.laplace else (q - batch.onehot).square()
        return classifier + (errors + self.method.beta * (p - q).square()).sum(1).mean()

    def judge(self) -> Verdict:
        def errors(batch: Batch) -> Tensor:
            return (self.nets[1](batch.plain).softmax(1) - batch.onehot).norm(dim=1)

        return flag_highest(self.run.evaluate(self, errors), self.run.noise_rate)


RECORD = MethodRecord(
    name="limit",
    method=LIMIT,
    family=Family.OPTIMISATION,
    paper="Harutyunyan, Reing, Ver Steeg and Galstyan, Improving Generalization by Controlling "
    "Label-Noise Information in Neural Network Weights, ICML 2020",
    idea="A second network predicts the classifier's gradient from the input alone, and the "
    "classifier follows that. A penalty on its size limits what the labels can tell.",
    departures=(
        "β is fixed and no noise is added by default; the authors tune both.",
        "The predictor spends the first 25% of training on cross entropy while the classifier "
        "follows it; the authors may start it from a finished network.",
        "The classifier's gradient is the batch's mean; the authors' code takes the sum.",
        "The share τ of rows with the largest error in the predicted gradient is flagged.",
    ),
    source="Checked against a description of the authors' code, hrayrhar/limit-label-memorization.",
    passes=2,
    judges_rows=True,
)
