"""Reweighting by the five things that URNet names, with formulas of our own."""

from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses.base import at_label
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.by_class import ClassDraws, class_parts
from labelsieve.methods.parts.feature_clusters import k_means, row_features
from labelsieve.methods.parts.row_weights import weighted_cross_entropy
from labelsieve.training import Batch, Run, Stage

PARTS = ("by_class", "by_cluster", "by_confidence", "by_bag", "by_label")
CLUSTERS = 5  # in each class
LABEL_SHARE = 0.8  # of a target; the rest is the prediction
MIN_WEIGHT = 0.01  # relative to the mean


@dataclass(frozen=True)
class URNetStyle(Method):
    warm_up: float = option(
        0.25, "The share of training spent first on cross entropy.", high=1, positive=True
    )
    by_class: bool = option(True, "Give the rows of small classes more weight.")
    by_cluster: bool = option(True, "Give the rows of a class's small clusters less weight.")
    by_confidence: bool = option(True, "Weight a row by the warm-up's belief in its label.")
    by_bag: bool = option(True, "Average the logits of two rows with the same label.")
    by_label: bool = option(True, "Blend each label with the prediction.")

    def fit(self, run: Run) -> Stage:
        return run.train(URNetStage(run, self))


def cluster_weights(features: Tensor, labels: Tensor) -> Tensor:
    """The size of each row's cluster, over that of the largest in its class."""
    weights = features.new_ones(len(labels))
    for rows in class_parts(labels):
        _, clusters = k_means(features[rows], CLUSTERS)
        sizes = torch.bincount(clusters)
        weights[rows] = sizes[clusters] / sizes.max()
    return weights


class URNetStage(Stage):
    compilable = True
    factors: Tensor  # of each row's weight: by class, cluster and confidence

    def __init__(self, run: Run, method: URNetStyle) -> None:
        super().__init__(run)
        self.method = method
        self.register_buffer("factors", torch.ones(3, len(run.rows), device=run.device))

    def measure(self) -> None:
        rows, features = self.run.rows, row_features(self.run, self.net)
        self.factors[0] = torch.bincount(rows.labels)[rows.labels].rsqrt()
        self.factors[1] = cluster_weights(features, rows.labels)
        self.factors[2] = at_label(self.net.head(features).detach().softmax(1), rows.labels)
        self.factors[1:].masked_fill_(rows.trusted, 1)

    def start_epoch(self) -> None:
        first = self.clock.epoch_at(self.method.warm_up)
        if self.clock.epoch == first:
            self.measure()
        wanted = [part for part in PARTS if getattr(self.method, part)]
        done = (self.clock.epoch - first) / max(1, self.clock.epochs - first)
        self.parts = [part for place, part in enumerate(wanted) if done >= place / len(wanted)]
        weights = torch.ones_like(self.factors[0])
        for part, factor in zip(PARTS, self.factors, strict=False):
            weights = weights * factor if part in self.parts else weights
        weights = weights.maximum(MIN_WEIGHT * weights.mean())
        self.weights, self.draws = weights / weights.mean(), ClassDraws(self.run.rows)

    def loss(self, batch: Batch) -> Tensor:
        index, x = batch.index[None], batch.x
        if "by_bag" in self.parts:
            index = torch.cat([index, self.draws.draw(batch.y)])
            x = torch.cat([x, self.run.batch(index[1]).x])
        weights, members = self.weights[index], self.net(x).unflatten(0, index.shape)
        logits = ((weights / weights.sum(0))[:, :, None] * members).sum(0)
        targets = batch.onehot
        if "by_label" in self.parts:
            targets = batch.keep_trusted(logits.detach().softmax(1).lerp(targets, LABEL_SHARE))
        return weighted_cross_entropy(logits, targets, weights.mean(0))


RECORD = MethodRecord(
    name="urnet-style",
    method=URNetStyle,
    family=Family.REWEIGHTING,
    paper="After Li, Song, Zhu, Cheng, Su, Ye, Yuan and Han, Learning from Large-scale Noisy Web "
    "Data with Ubiquitous Reweighting for Image Classification (URNet), TPAMI 2021",
    idea="After a warm-up, five kinds of reweighting join in turn: by class size, by cluster, by "
    "confidence, within bags of two rows, and between the label and the prediction.",
    departures=(
        "This is a reconstruction, not the paper's method: the five kinds of reweighting are the "
        "paper's, and every formula and number is ours.",
        "A row's confidence is the warm-up's probability of its label; no texts are compared.",
        "Trusted rows keep their label, and lose no weight by cluster or confidence.",
    ),
    source="Only the list of five was checked, against the paper's abstract.",
    passes=1.3,
    designed_for=("symmetric", "real"),
)
