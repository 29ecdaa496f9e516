"""ELR+: ELR with mixup, and with targets that come from a peer's averaged weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.losses.batch import early_learning_penalties
from labelsieve.methods.base import Family, MethodRecord, Tables
from labelsieve.methods.objective import elr
from labelsieve.methods.parts.averaging import PredictionAverage, WeightAverage
from labelsieve.methods.parts.mixing import mix, mixing_weight
from labelsieve.networks import Network
from labelsieve.training import Batch, Recipe, Run, Stage


@dataclass(frozen=True)
class ELRPlus(elr.ELR):
    READS_TOKENS = False

    alpha: float = option(0.1, "α of Beta(α, α); larger blends more evenly, 0 not at all.", 0, 1e6)
    memory: float = option(0.03, "The share of training that the averaged weights recall.", 0, 1)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=2)

    def fit(self, run: Run) -> Stage:
        return run.train(ELRPlusStage(run, self))


class Peer(nn.Module):
    """What one network has beside its weights: their average, and its rows' targets."""

    def __init__(self, run: Run, network: Network, method: ELRPlus) -> None:
        super().__init__()
        self.average = WeightAverage(network, method.memory)
        self.targets = PredictionAverage(len(run.rows), run.classes, method.decay)


class ELRPlusStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: ELRPlus) -> None:
        super().__init__(run, run.network(), run.network())
        self.method = method
        self.first, self.second = (Peer(run, net, method) for net in self.nets)

    def loss(self, batch: Batch) -> Tensor:
        first = self._loss(batch, self.nets[0], self.first, self.second)
        return first + self._loss(batch, self.nets[1], self.second, self.first)

    def _loss(self, batch: Batch, network: Network, own: Peer, other: Peer) -> Tensor:
        with torch.no_grad():
            targets = own.targets.add(batch.index, other.average.network(batch.x).softmax(1))
        blend = mixing_weight(self.run.rng, self.method.alpha, dominant=True)
        x, mixed = mix(batch.x, torch.cat([batch.onehot, targets], dim=1), blend)
        logits, (labels, targets) = network(x), mixed.chunk(2, dim=1)
        penalty = early_learning_penalties(logits, targets).mean()
        return cross_entropy(logits, labels) + self.method.weight * penalty

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        loss = super().update(batch, optimisers)
        for peer, network in zip((self.first, self.second), self.nets, strict=True):
            peer.average.follow(network, self.clock)
        return loss

    def predictors(self) -> list[Network]:
        return self.nets


RECORD = MethodRecord(
    name="elr-plus",
    method=ELRPlus,
    family=Family.LOSSES,
    paper=elr.RECORD.paper,
    idea="Two networks train with ELR on blended rows. Each takes its targets from the moving "
    "average of the other's weights.",
    departures=(
        elr.SHORT_RUN_DEPARTURE,
        "α is 0.1, since runs are short; the paper has 1.",
        "The two networks take their steps together, on the same batches.",
        "The averaged weights recall 3% of training, and start as a plain mean; the paper's decay "
        "rises to 0.997 over 40,000 steps. Batch-norm statistics are averaged with them.",
        "The refined labels and the ramp on λ, which the authors' code has for 100 classes only, "
        "are left out.",
    ),
    source=elr.RECORD.source,
    passes=2.67,
    designed_for=elr.RECORD.designed_for,
    paper_recipe={**elr.RECORD.paper_recipe, "epochs": 200, "weight_decay": 5e-4},
    paper_options={"weight": 3.0, "decay": 0.7, "alpha": 1.0, "memory": 0.004},
)
