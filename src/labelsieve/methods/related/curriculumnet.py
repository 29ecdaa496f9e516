"""CurriculumNet: start on the rows where each class is dense, and add the sparse ones later."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import pdist, squareform
from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.by_class import class_parts, even_chances
from labelsieve.methods.parts.feature_clusters import k_means, row_features
from labelsieve.methods.parts.row_weights import weighted_cross_entropy
from labelsieve.training import Batch, Run, Stage, Verdict

MAX_DIMENSIONS = 256
MAX_ROWS_COMPARED = 2000
SUBSETS = 3
# The share of training at which each stage starts, and each subset's share of its batches.
STAGES = {0.0: (1.0, 0.0, 0.0), 0.4: (0.5, 0.5, 0.0), 0.7: (0.5, 0.25, 0.25)}


@dataclass(frozen=True)
class CurriculumNet(Method):
    first_stage: float = option(0.25, "The plain training that gives features, as a share.", 0, 1)
    percentile: float = option(60.0, "Of a class's distances; closer rows are neighbours.", 0, 100)
    noisy_weight: float = option(0.5, "The loss weight of the second and third subsets.", 0, 1)

    def fit(self, run: Run) -> Stage:
        features = row_features(run, run.train(Stage(run), self.first_stage).net)
        density, subsets = torch.ones_like(features[:, 0]), torch.zeros_like(run.rows.labels)
        for rows in class_parts(run.rows.labels, MAX_ROWS_COMPARED):
            if len(rows) > 1:
                density[rows] = densities(features[rows], self.percentile)
                subsets[rows] = subsets_by(density[rows])
        subsets.masked_fill_(run.rows.trusted, 0)
        stage = CurriculumStage(run, subsets, self.noisy_weight)
        stage.verdict = Verdict(subsets + 1 - density, subsets == SUBSETS - 1)
        return run.train(stage)


def densities(features: Tensor, percentile: float) -> Tensor:
    """For each row, the share of the others that are closer than this percentile of distances."""
    points = (features - features.mean(0)).cpu().numpy()
    if min(points.shape) > MAX_DIMENSIONS:
        points = points @ np.linalg.svd(points, full_matrices=False).Vh[:MAX_DIMENSIONS].T
    distances = pdist(points)
    close = squareform(distances < np.percentile(distances, percentile))
    return torch.tensor(close.sum(1)).to(features) / (len(points) - 1)


def subsets_by(density: Tensor) -> Tensor:
    """From 0 for the densest cluster. Rows that cannot be split are all in that one."""
    centres, clusters = k_means(density[:, None], SUBSETS)
    if len(centres) < SUBSETS:
        return torch.zeros_like(clusters)
    return centres[:, 0].argsort(descending=True).argsort()[clusters]


class CurriculumStage(Stage):
    compilable = True

    def __init__(self, run: Run, subsets: Tensor, noisy_weight: float) -> None:
        super().__init__(run)
        self.subsets, self.weights = subsets, torch.where(subsets == 0, 1, noisy_weight)

    def chances(self) -> Tensor:
        """Of each row, to fill a place in a batch."""
        first, *later = [mix for start, mix in STAGES.items() if self.clock.after(start)][-1]
        chances = first * even_chances(self.run.rows.labels, self.subsets == 0)
        for subset, share in enumerate(later, 1):
            members = self.subsets == subset
            chances += share * members / members.sum().clamp(min=1)
        return chances

    def start_epoch(self) -> Tensor:
        return self.chances().multinomial(len(self.subsets), replacement=True)

    def loss(self, batch: Batch) -> Tensor:
        return weighted_cross_entropy(self.net(batch.x), batch.y, self.weights[batch.index])


RECORD = MethodRecord(
    name="curriculumnet",
    method=CurriculumNet,
    family=Family.OPTIMISATION,
    paper="Guo, Huang, Zhang, Zhuang, Dong, Scott and Huang, CurriculumNet, ECCV 2018",
    idea="Split each class in three by how dense its rows' features are. A fresh network starts "
    "on the densest part, and the other two join in turn at half weight.",
    departures=(
        "As in the authors' code, the densities are clustered; the paper clusters the distances "
        "to the densest row.",
        "The stages take 40%, 30% and 30% of training, and the learning rate follows the recipe "
        "instead of falling as each subset joins.",
        "Batches hold the paper's shares of the subsets on average, not exactly.",
        "Trusted rows are in the first subset, and so is a class with under three densities.",
        f"A class of over {MAX_ROWS_COMPARED:,} rows is split in random parts of at most so many.",
    ),
    source="The subsets are checked against a description of the authors' code, "
    "msight-tech/research-curriculumnet; the training is recalled, not checked.",
    passes=1.25,
    judges_rows=True,
    designed_for=("symmetric", "real"),
)
