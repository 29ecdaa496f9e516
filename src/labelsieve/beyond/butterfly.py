"""Butterfly: two heads sift the source and label the target, and two more learn the target."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState
from labelsieve.api.auditing import audit
from labelsieve.beyond.estimator import (
    ON_FEATURES,
    FeatureClassifier,
    descend,
    outputs,
    read_labels,
    seeded,
)
from labelsieve.methods.parts.selection import ranks_in_classes
from labelsieve.networks.bodies import mlp

BATCH, HEAD_WIDTH = 128, 64
RAMP_ROUNDS = 5
CONFIDENCE = 0.95
CANDIDATES = 5_000, 15_000


class Butterfly(FeatureClassifier):
    """Classifies a target domain without labels, from a source whose labels are noisy.

    Args:
        noise_rate: τ, the share of wrong source labels; an audit's estimate if not given.
        target_noise_rate: The share of a batch of pseudo-labelled rows that is dropped.
        rounds: How often the target is labelled afresh. The shares dropped rise over five.
        steps: In each round; if not given two passes over the source, from 100 to 1,000 steps.
        penalty: λ, which keeps the two labelling heads apart.
        random_state: A seed or a NumPy generator.

    Attributes:
        classes_: The labels, in sorted order.
        noise_rate_: The τ that was used.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> from labelsieve.beyond import Butterfly
        >>> X, y = make_blobs(200, centers=[[-4, 0], [4, 0]], random_state=0)
        >>> model = Butterfly(noise_rate=0.1, rounds=2, steps=20).fit(X, y, target=X + [0, 1])
        >>> model.predict([[-4, 1], [4, 1]])
        array([0, 1])
    """

    def __init__(
        self,
        noise_rate: float | None = None,
        *,
        target_noise_rate: float = 0.05,
        rounds: int = 30,
        steps: int | None = None,
        penalty: float = 0.01,
        random_state: RandomState = 0,
    ) -> None:
        self.noise_rate, self.target_noise_rate = noise_rate, target_noise_rate
        self.rounds, self.steps, self.penalty = rounds, steps, penalty
        self.random_state = random_state

    def fit(self, X: Any, y: Any, target: Any) -> Self:
        """Train on the source's rows `X` and labels `y`, and the `target`'s rows."""
        source, unlabelled = self._read(X=X, target=target)
        self.classes_, labels = read_labels(y, len(source))
        usual = min(1000, max(100, 2 * len(source) // BATCH))
        steps = checked("steps", usual if self.steps is None else self.steps, int, ge=1)
        rounds = checked("rounds", self.rounds, int, ge=1)
        penalty = checked("penalty", self.penalty, ge=0)
        target_rate = checked("target_noise_rate", self.target_noise_rate, ge=0, lt=1)
        if (rate := self.noise_rate) is None:
            found = audit(source.numpy(), labels.numpy(), random_state=self.random_state)
            rate = found.noise_rate
        self.noise_rate_ = checked("noise_rate", rate, ge=0, lt=1)

        with seeded(self.random_state):
            net = Wings(source.shape[1], len(self.classes_))
            optimiser = torch.optim.SGD(net.parameters(), 0.01, momentum=0.9, foreach=True)
            mixed = pseudo = source, labels
            for t in range(rounds):
                ramp = min(t / RAMP_ROUNDS, 1)
                for _ in range(steps):
                    loss = net.exchange(net.labellers, *_batch(*mixed), ramp * self.noise_rate_)
                    descend(optimiser, loss + penalty * net.overlap())
                    loss = net.exchange(net.learners, *_batch(*pseudo), ramp * target_rate)
                    descend(optimiser, loss)
                count = min(max((t + 1) * len(unlabelled) // 20, CANDIDATES[0]), CANDIDATES[1])
                candidates = unlabelled[torch.randperm(len(unlabelled))[:count]]
                views = (outputs(nn.Sequential(net.body, f), candidates) for f in net.labellers)
                kept, guesses = pseudo_labels(*(logits.softmax(dim=1) for logits in views))
                if kept.any():
                    pseudo = candidates[kept], guesses[kept]
                    mixed = torch.cat([source, pseudo[0]]), torch.cat([labels, pseudo[1]])
        if not all(weights.isfinite().all() for weights in net.parameters()):
            raise InputError(f"Training diverged. Lower penalty from {penalty:g}.")
        self.network_ = nn.Sequential(net.body, net.learners[0])
        return self


class Wings(nn.Module):
    """One body. F₁ and F₂ are the `labellers`, and G₁ and G₂ the `learners`."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.body, width = mlp((inputs,))
        heads = [
            nn.Sequential(
                nn.Linear(width, HEAD_WIDTH),
                nn.ReLU(),
                nn.Dropout(0.5),
                nn.Linear(HEAD_WIDTH, classes),
            )
            for _ in range(4)
        ]
        self.labellers, self.learners = nn.ModuleList(heads[:2]), nn.ModuleList(heads[2:])
        for layer in self.modules():
            if isinstance(layer, nn.Linear):  # from torch's smaller weights, SGD starts too slowly
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def exchange(self, heads: nn.ModuleList, x: Tensor, y: Tensor, dropped: float) -> Tensor:
        """Co-teaching: each head's mean loss on the other's small-loss rows."""
        features, count = self.body(x), max(1, round((1 - dropped) * len(y)))
        first, second = (cross_entropy(head(features), y, reduction="none") for head in heads)
        return first[second.argsort()[:count]].mean() + second[first.argsort()[:count]].mean()

    def overlap(self) -> Tensor:
        first, second = (next(head.parameters()) for head in self.labellers)
        return (first @ second.T).abs().sum() / len(first)


def pseudo_labels(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """From two heads' probabilities: a mask of the rows to keep, and every row's label."""
    labels = first.argmax(dim=1)
    agreed = labels == second.argmax(dim=1)
    confidence = torch.maximum(first, second).amax(dim=1) * agreed
    sizes = torch.bincount(labels[agreed], minlength=first.shape[1])
    surer_half = ranks_in_classes(-confidence, labels) < sizes[labels] / 2
    return (confidence > CONFIDENCE) | surer_half, labels


def _batch(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    rows = torch.randint(len(y), (BATCH,))
    return x[rows], y[rows]


RECORD = SystemRecord(
    name="butterfly",
    method=Butterfly,
    family="beyond labels",
    paper="Liu, Lu, Han, Niu, Zhang and Sugiyama, Butterfly, arXiv 1905.07720",
    idea="Two heads co-teach on a noisy source and label the target rows on which they agree. Two "
    "more heads co-teach on those rows alone, and classify the target.",
    departures=(
        ON_FEATURES,
        "The share dropped from a mixed batch rises to τ, where the authors' code has 0.4.",
        "Each head trains on the other's rows, as in the paper; the code swaps only the losses' "
        "values.",
        "Each class keeps at least the more confident half of the rows agreed to be in it, since "
        "under heavy noise few reach 0.95; the code then falls back on the source.",
        "A small source gets rounds of fewer than 1,000 steps, or the first would memorise it.",
    ),
    source="Checked against a description of the authors' code, fengliu90/Butterfly.",
    needs=("unlabelled rows of the target domain",),
)
