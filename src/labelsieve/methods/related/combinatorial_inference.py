"""Combinatorial inference: many coarse heads, each blind to the errors within its groups."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.cluster.vq import kmeans2, vq
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, one_hot

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.training import Batch, Run, Stage

COORDINATES = 50


@dataclass(frozen=True)
class CombinatorialInference(Method):
    partitions: int = option(100, "M: the ways in which the classes are grouped.", 1)
    groups: int = option(2, "In each partition; at most the number of classes is used.", 2)
    first_stage: float = option(
        0.5, "The plain network's epochs, as a share of the second's.", 0, 1
    )

    def fit(self, run: Run) -> Stage:
        plain = run.train(Stage(run), self.first_stage).net
        classes = plain.head.weight.detach().cpu().double().numpy()
        codes = partition(classes, self.partitions, min(self.groups, run.classes), run.rng)
        return run.train(CombinatorialStage(run, torch.tensor(codes, device=run.device)))


def partition(classes: np.ndarray, count: int, groups: int, rng: np.random.Generator) -> np.ndarray:
    """c[k, m]: the group of class k in partition m. Every two classes are split by some m."""
    size, width = classes.shape
    columns = []
    for _ in range(count):
        points = classes[:, rng.permutation(width)[: min(COORDINATES, math.ceil(width / 4))]]
        columns.append(kmeans2(points, points[rng.permutation(size)[:groups]], minit="matrix")[1])
    while True:
        codes = np.stack(columns, axis=1).astype(np.int64)
        _, same, counts = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
        if counts.max() == 1:
            return codes
        pair = np.flatnonzero(same == counts.argmax())[:2]
        columns.append(vq(classes, classes[pair])[0])
        columns[-1][pair] = 0, 1  # even if their weights are equal


class CombinatorialStage(Stage):
    """The heads learn, and after each epoch they are folded into the network's own."""

    compilable = True

    def __init__(self, run: Run, codes: Tensor) -> None:
        super().__init__(run)
        self.codes, self.count = codes, codes.shape[1]
        members = one_hot(codes).float()
        self.heads = nn.Linear(self.net.width, members[0].numel())
        self.net.head.requires_grad_(False)
        # Every head that splits two classes adds the same evidence again.
        splits = (run.classes**2 - members.sum(dim=0).square().sum(dim=1)).sum()
        self.folding = members.flatten(1) * run.classes * (run.classes - 1) / splits

    def loss(self, batch: Batch) -> Tensor:
        # Each head gets its own loss's whole gradient, and only the body gets the mean.
        weight, bias = (p.detach() + self.count * (p - p.detach()) for p in self.heads.parameters())
        logits = linear(self.net.features(batch.x), weight, bias)
        return cross_entropy(
            logits.view(len(batch) * self.count, -1), self.codes[batch.y].flatten()
        )

    @torch.no_grad()
    def end_epoch(self) -> None:
        """Σ log p_m[c_m(k)] is linear in the features, but for a term that all classes share."""
        self.net.head.weight.copy_(self.folding @ self.heads.weight)
        self.net.head.bias.copy_(self.folding @ self.heads.bias)


RECORD = MethodRecord(
    name="combinatorial-inference",
    method=CombinatorialInference,
    family=Family.DATA,
    paper="Seo, Kim and Han, Combinatorial Inference against Label Noise, NeurIPS 2019",
    idea="Similar classes are grouped in many ways, and a head learns each grouping, in which "
    "most confusions do not show. The class that the heads agree on is predicted.",
    departures=(
        "Partitions come from clustering, as in the authors' code; the paper also searches for "
        "them by reinforcement learning. More are added until every two classes are split.",
        "The plain network gets half the epochs, and with fewer than 200 features each clustering "
        "reads a quarter of them instead of 50.",
        "The scores are divided by the mean number of partitions that split two classes, since "
        "their softmax is overconfident. The predicted class is the same.",
    ),
    source="Checked against a description of the authors' code, geehokim/Combinatorial-Inference.",
    passes=1.5,
    designed_for=("symmetric", "class-conditional"),
    paper_options={"first_stage": 1.0},
)
