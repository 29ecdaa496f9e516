"""BILN: train on the rows whose best label is certain, reweighted to stand for all rows."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, Need, RateMethod
from labelsieve.methods.parts.row_weights import weighted_cross_entropy
from labelsieve.methods.parts.transition import neighbour_space
from labelsieve.training import Batch, Run, Stage, Verdict

KERNEL_FEATURES = 256
MATCHING_STEPS = 50


@dataclass(frozen=True)
class BILN(RateMethod):
    positive_bound: float | None = option(
        None, "ρ₊, the highest flip rate out of the second class; τ if not given.", 0, 1
    )
    negative_bound: float | None = option(
        None, "ρ₋, the highest flip rate out of the first class; τ if not given.", 0, 1
    )
    min_distilled: float = option(
        0.5, "The least share that is distilled of the rows predicted as each class.", 0, 1
    )
    max_weight: float = option(10.0, "The bound on a row's weight in mean matching.", 1)
    first_stage: float = option(0.25, "The epochs that estimate η̃, as a share of the rest.", 0, 1)

    def fit(self, run: Run) -> Stage:
        rows = run.rows
        network = run.train(Stage(run), self.first_stage).net
        positive = run.logits(network).softmax(dim=1)[:, 1]
        given = self.positive_bound, self.negative_bound
        bounds = [self.rate(run) if bound is None else bound for bound in given]
        chosen = distilled(positive, bounds[0], bounds[1], self.min_distilled) | rows.trusted
        if not chosen.any():
            raise InputError(
                "No row is sure enough to distil. Lower the bounds, or raise min_distilled."
            )
        labels = torch.where(rows.trusted, rows.labels, (positive > 0.5).long())
        weights = matching_weights(neighbour_space(run, network), chosen, self.max_weight)
        stage = DistilledStage(run, labels, weights)
        stage.verdict = Verdict((rows.labels - positive).abs(), chosen & (labels != rows.labels))
        return run.train(stage, rows=chosen.nonzero()[:, 0])


def distilled(
    positive: Tensor, positive_bound: float, negative_bound: float, least: float = 0.0
) -> Tensor:
    """The rows whose best label is certain. Each class's threshold has the *other's* bound."""
    chosen = (positive > (1 + negative_bound) / 2) | (positive < (1 - positive_bound) / 2)
    for side in (positive > 0.5, positive <= 0.5):
        members = side.nonzero()[:, 0]
        surest = (positive[members] - 0.5).abs().topk(math.ceil(least * len(members))).indices
        chosen[members[surest]] = True
    return chosen


def matching_weights(x: Tensor, chosen: Tensor, bound: float) -> Tensor:
    """Weights, 0 outside `chosen`, under which those rows have the kernel mean of all rows."""
    spread = x.var(dim=0, correction=0).sum().sqrt().clamp(min=1e-12)
    angles = x @ torch.randn(x.shape[1], KERNEL_FEATURES // 2, device=x.device) / spread
    features = torch.cat([angles.cos(), angles.sin()], dim=1)  # of a Gaussian kernel
    features -= features[chosen].mean(dim=0)
    target, own = features.mean(dim=0), features[chosen]
    curvature = (own.T @ own / len(own)).norm().clamp(min=1e-6)  # bounds the largest eigenvalue
    weights = own.new_ones(len(own))
    for _ in range(MATCHING_STEPS):
        gap = weights @ own / len(own) - target
        weights = (weights - own @ gap / curvature).clamp(0, bound)
        weights /= weights.mean()
    return x.new_zeros(len(x)).masked_scatter(chosen, weights.clamp(max=bound))


class DistilledStage(Stage):
    compilable = True

    def __init__(self, run: Run, labels: Tensor, weights: Tensor) -> None:
        super().__init__(run)
        self.labels = labels
        self.weights = torch.where(run.rows.trusted, weights.clamp(min=1), weights)

    def loss(self, batch: Batch) -> Tensor:
        return weighted_cross_entropy(
            self.net(batch.x), self.labels[batch.index], self.weights[batch.index]
        )


RECORD = MethodRecord(
    name="biln",
    method=BILN,
    family=Family.INSTANCE_DEPENDENT,
    paper="Cheng, Liu, Ramamohanarao and Tao, Learning with Bounded Instance- and Label-dependent "
    "Label Noise, ICML 2020",
    idea="Where the noisy posterior is more extreme than the worst noise could make it, the best "
    "label is certain. A model is trained on those rows, weighted to resemble the whole set.",
    departures=(
        "Nobody is asked for labels: trusted rows, if any, stand in for the actively labelled "
        "ones, and weigh at least 1. Without them the paper's guarantee does not hold.",
        "A bound that is not given is the noise rate, which is a mean and no true bound; the "
        "paper estimates one for each row from its neighbours.",
        "The surer half of the rows predicted as each class is always distilled, since beyond a "
        "third of noise the thresholds can leave none.",
        "Both models are networks. Mean matching takes 50 projected steps on 256 random Fourier "
        "features, in place of a quadratic program on an n × n kernel.",
    ),
    source="From the paper as recalled; not checked, as only its abstract could be found.",
    passes=1.25,
    needs=(Need.TWO_CLASSES,),
    judges_rows=True,
    designed_for=("instance-dependent",),
    paper_options={"min_distilled": 0.0},
)
