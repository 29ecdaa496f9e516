"""The c-model: a softmax layer of noise that also reads the network's last hidden layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.losses.correction import forward_losses
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.methods.parts.transition import split_epochs
from labelsieve.methods.parts.transition_layers import (
    PAPER,
    SOURCE,
    AdaptationStage,
    confusion_logits,
)
from labelsieve.methods.parts.transition_stages import through
from labelsieve.networks import Network
from labelsieve.training import Batch, Recipe, Run, Stage


@dataclass(frozen=True)
class CModel(Method):
    warm_up: float = option(0.25, "The share of training with plain cross entropy.", 0, 1)
    entries: int = option(10, "How many of each row's largest entries depend on the input.", 1)
    head_rate: float = option(0.1, "The factor on the learning rate of u.", positive=True)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(classes_by_classes=3 * recipe.batch_size)

    def fit(self, run: Run) -> Stage:
        first, rest = split_epochs(run, self.warm_up)
        network = run.train(Stage(run), epochs=first).net
        return run.train(
            CModelStage(run, network, confusion_logits(run, network), self), epochs=rest
        )


class CModelStage(AdaptationStage):
    columns: Tensor

    def __init__(self, run: Run, network: Network, biases: Tensor, method: CModel) -> None:
        super().__init__(run, network, biases)
        self.head_rate = method.head_rate
        self.register_buffer("columns", biases.topk(min(method.entries, run.classes)).indices)
        self.heads = nn.Parameter(biases.new_zeros(network.width, self.columns.numel()))

    def matrices(self, features: Tensor) -> Tensor:
        """T(x) for each row."""
        columns = self.columns.expand(len(features), -1, -1)
        shifts = (features @ self.heads).view(columns.shape)
        return self.biases.expand(len(features), -1, -1).scatter_add(2, columns, shifts).softmax(2)

    def loss(self, batch: Batch) -> Tensor:
        features = self.net.features(batch.x)
        logits = self.net.head(features)
        corrected = forward_losses(logits, batch.y, self.matrices(features))
        plain = cross_entropy(logits, batch.y, reduction="none")
        return torch.where(batch.trusted, plain, corrected).mean()

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        (optimiser,) = super().optimisers(recipe)
        rate = self.head_rate * recipe.learning_rate
        optimiser.add_param_group({"params": [self.heads], "lr": rate})
        return [optimiser]

    def validation_scores(self, x: Tensor) -> Tensor:
        features = self.net.features(x)
        return through(self.net.head(features).softmax(dim=1), self.matrices(features))


RECORD = MethodRecord(
    name="c-model",
    method=CModel,
    family=Family.DATA,
    paper=PAPER,
    idea="As the s-model, but the noise layer also reads the last hidden layer, so that each row "
    "has its own transition matrix.",
    departures=(
        "The plain network gets a quarter of the epochs, and the layer starts from its confusion "
        "matrix with no s-model in between.",
        "Only the ten largest entries in each row of that matrix depend on the input. The others "
        "are learned as in the s-model; the authors' code for many classes drops them.",
        "The weights that read the hidden layer learn at a tenth of the rate, since they could "
        "otherwise predict the given label by themselves.",
    ),
    source=SOURCE,
    passes=1,
    designed_for=("class-conditional", "instance-dependent"),
    paper_options={"warm_up": 0.5, "head_rate": 1.0},
)
