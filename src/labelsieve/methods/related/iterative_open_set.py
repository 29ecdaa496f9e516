"""Iterative learning with open-set noise: find each class's outliers, and push them away."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, pairwise_distance

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, RateMethod
from labelsieve.methods.parts.by_class import ClassDraws, class_parts, other_classes
from labelsieve.methods.parts.feature_clusters import row_features
from labelsieve.methods.parts.neighbours import nearest
from labelsieve.methods.parts.selection import masked_mean, ranks_in_classes
from labelsieve.training import Batch, Run, Stage, Verdict

MAX_ROWS_COMPARED = 5000


@dataclass(frozen=True)
class IterativeOpenSet(RateMethod):
    rounds: int = option(10, "Equal stretches of training, each followed by a detection.", 1)
    neighbours: float = option(0.4, "The share of a class that are a row's neighbours.", 0, 1)
    margin: float = option(1.0, "Dissimilar rows are pushed this far apart.", 0)

    def fit(self, run: Run) -> Stage:
        return run.train(OpenSetStage(run, self))


def inverse_outlier_factors(features: Tensor, count: int) -> Tensor:
    """1/LOF by cosine distance: a row's density over the mean of its neighbours'."""
    blocks = zip(*nearest(normalize(features), count), strict=True)
    squares, others = map(torch.cat, blocks)
    distances = squares / 2
    reach = distances.maximum(distances[:, -1][others])
    density = 1 / reach.mean(1).clamp(min=1e-6)  # copies are 0 apart
    return density / density[others].mean(1)


class OpenSetStage(Stage):
    compilable = True
    total: Tensor  # of each row's 1/LOF
    detections: Tensor

    def __init__(self, run: Run, method: IterativeOpenSet) -> None:
        super().__init__(run)
        self.method = method
        self.register_buffer("total", torch.zeros(len(run.rows), device=run.device))
        self.register_buffer("detections", torch.zeros((), device=run.device))

    def detect(self) -> Tensor:
        features, scores = row_features(self.run, self.net), torch.ones_like(self.total)
        for rows in class_parts(self.run.rows.labels, MAX_ROWS_COMPARED):
            if len(rows) > 1:
                count = max(1, round(self.method.neighbours * len(rows)))
                scores[rows] = inverse_outlier_factors(features[rows], count)
        return scores

    def outliers(self, scores: Tensor) -> Tensor:
        """The lowest share τ of each class, which keeps at least one row."""
        rows = self.run.rows
        sizes = torch.bincount(rows.labels)[rows.labels]
        quota = (self.method.rate(self.run) * sizes).round().minimum(sizes - 1)
        return (ranks_in_classes(scores, rows.labels) < quota) & ~rows.trusted

    def start_epoch(self) -> Tensor:
        rows, epoch, epochs = self.run.rows, self.clock.epoch, self.clock.epochs
        if epoch and epoch * self.method.rounds % epochs < self.method.rounds:  # a new round
            self.total += self.detect()
            self.detections += 1
        scores = self.total / self.detections.clamp(min=1)
        self.flagged = self.outliers(scores) & (self.detections > 0)
        self.weights = torch.where(self.flagged, scores.clamp(max=1), 1)
        self.present = rows.labels.unique()
        # A class with no outlier draws from all its rows, and those pairs do not count.
        has_outliers = torch.bincount(rows.labels[self.flagged], minlength=rows.classes) > 0
        self.outlying = ClassDraws(rows, self.flagged | ~has_outliers[rows.labels])
        self.typical = ClassDraws(rows, ~self.flagged)
        return (~self.flagged).nonzero()[:, 0]

    def partners(self, labels: Tensor) -> Tensor:
        """For each row: a similar one, an outlier of its class, and one of another class."""
        others = other_classes(labels, self.present)
        drawn = self.typical.draw(labels), self.outlying.draw(labels), self.typical.draw(others)
        return torch.cat(drawn)

    def loss(self, batch: Batch) -> Tensor:
        index = self.partners(batch.y)
        partners = self.run.batch(index.flatten())
        features = self.net.features(torch.cat([batch.x, partners.x]))
        labels = torch.cat([batch.y, partners.y])
        losses = cross_entropy(self.net.head(features), labels, reduction="none").view(4, -1)
        features, labels = features.unflatten(0, (4, -1)), labels.view(4, -1)
        distances = pairwise_distance(features[:1], features[1:])
        contrast = torch.cat([distances[:1], (self.method.margin - distances[1:]).relu()]).square()
        real = torch.stack([labels[1] == batch.y, self.flagged[index[1]], labels[3] != batch.y])
        return masked_mean(contrast + losses[0] + self.weights[index] * losses[1:], real)

    def judge(self) -> Verdict:
        scores = (self.total + self.detect()) / (self.detections + 1)
        return Verdict(1 - scores, self.outliers(scores))


RECORD = MethodRecord(
    name="iterative-open-set",
    method=IterativeOpenSet,
    family=Family.REWEIGHTING,
    paper="Wang, Liu, Ma, Bailey, Zha, Song and Xia, Iterative Learning with Open-set Noisy "
    "Labels, CVPR 2018",
    idea="Rows whose features are outliers within their class get less weight, and a contrastive "
    "loss pushes them away from the rest. Detection and training take turns.",
    departures=(
        "As in the authors' code, a row's score is its mean 1/LOF and pairs are random; the paper "
        "maps the summed LOF to a probability, and mines hard pairs.",
        "The lowest share τ of each class is flagged; the code flags half, for its 40% noise.",
        "Both members of a pair share one head and count alike; the code has two heads, divides "
        "the second's weight by 10, and halves the first round.",
        "Weights are at most 1, and trusted rows are never flagged.",
        f"A class of over {MAX_ROWS_COMPARED:,} rows is scored in random parts of at most so many.",
    ),
    source="Checked against the authors' code, YisenWang/ONL; the paper is recalled, not checked.",
    passes=3.2,
    judges_rows=True,
    designed_for=("symmetric", "real"),
    paper_recipe={
        "epochs": 95,
        "batch_size": 100,
        "optimiser": "adam",
        "learning_rate": 1e-3,
        "weight_decay": 0.0,
        "schedule": "constant",
    },
)
