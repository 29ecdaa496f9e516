"""BLTM: a second network learns each row's transition matrix from the rows that are sure."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.losses.correction import forward_losses
from labelsieve.methods.base import Family, MethodRecord, Tables
from labelsieve.methods.parts.transition import WarmUp, split_epochs
from labelsieve.methods.parts.transition_stages import (
    REVISION_DEPARTURE,
    RevisingMethod,
    Transitions,
    through,
)
from labelsieve.networks import Network
from labelsieve.training import Batch, Recipe, Run, Stage

_START_FLOOR = 1e-3  # a softmax can hardly raise an entry that starts near zero
_HEAD_TABLES = 4 * 128  # on the MLP's features: weights, their gradients and Adam's two moments


@dataclass(frozen=True)
class BLTM(RevisingMethod):
    bound: float = option(0.1, "ρ: rows with a probability above (1 + ρ)/2 are distilled.", 0, 1)
    fitting: float = option(0.25, "The share of training spent on the network for T(x).", 0, 1)

    def tables(self, recipe: Recipe) -> Tables:
        count = _HEAD_TABLES + 2 * recipe.batch_size
        return replace(super().tables(recipe), classes_by_classes=count)

    def fit(self, run: Run) -> Stage:
        first, second, rest = split_epochs(run, self.warm_up, self.fitting)
        warm = self.warmed_up(run, first)
        distilled, bayes_labels = run.by_row(warm.network, self._distilled).T
        # A trusted label did not pass through T(x), so it says nothing about it.
        rows = (distilled.bool() & ~run.rows.trusted).nonzero()[:, 0]
        fitted = run.train(MatrixStage(run, warm, bayes_labels), rows=rows, epochs=second)
        fitted.requires_grad_(False)
        transitions = Transitions(lambda batch: fitted.matrices(batch.x), fitted.matrices)
        return self.revise(run, warm.network, transitions, forward_losses, rest)

    def _distilled(self, logits: Tensor, _: Tensor) -> Tensor:
        return torch.stack(distil(logits.softmax(dim=1), self.bound), dim=1)


def distil(probabilities: Tensor, bound: float) -> tuple[Tensor, Tensor]:
    """A mask of the rows whose Bayes label is beyond doubt, and every row's likeliest class."""
    top, classes = probabilities.max(dim=1)
    return top > (1 + bound) / 2, classes


class MatrixStage(Stage):
    """Trains the network that gives T(x). The model meanwhile stays the warmed-up classifier."""

    compilable = True

    def __init__(self, run: Run, warm: WarmUp, bayes_labels: Tensor) -> None:
        super().__init__(run, run.network(run.classes**2))
        self.warm, self.bayes_labels = warm, bayes_labels
        self.net.body.load_state_dict(warm.network.body.state_dict())
        with torch.no_grad():
            self.net.head.weight.zero_()
            self.net.head.bias.copy_(warm.transition.clamp(min=_START_FLOOR).log().flatten())

    def matrix_logits(self, x: Tensor) -> Tensor:
        return self.net(x).unflatten(1, (self.run.classes, self.run.classes))

    def matrices(self, x: Tensor) -> Tensor:
        return self.matrix_logits(x).softmax(dim=2)

    def loss(self, batch: Batch) -> Tensor:
        rows = torch.arange(len(batch), device=self.run.device)
        logits = self.matrix_logits(batch.x)[rows, self.bayes_labels[batch.index]]
        return cross_entropy(logits, batch.y)

    def predictors(self) -> list[Network]:
        return [self.warm.network]

    def validation_scores(self, x: Tensor) -> Tensor:
        return through(self.logits(x).softmax(dim=1), self.matrices(x))

    def selected(self) -> list[nn.Module]:
        return [self.net]


RECORD = MethodRecord(
    name="bltm",
    method=BLTM,
    family=Family.INSTANCE_DEPENDENT,
    paper="Yang, Yang, Han, Liu, Xu, Niu and Liu, Estimating Instance-dependent Bayes-label "
    "Transition Matrix using a Deep Neural Network, ICML 2022",
    idea="Rows of which a warmed-up network is sure teach a second network how each input's class "
    "turns into its label. The classifier then trains through those matrices.",
    departures=(
        "The stages take a quarter, a quarter and half of the epochs; the paper has 10, 50 and 20.",
        "The second network's head starts at the given or estimated T, not at random, so that a "
        "class with no distilled row keeps a sensible row of T(x).",
        "Epochs are chosen on noisy validation rows; the authors' code uses clean test accuracy.",
        "The second network learns from every batch; the authors' code uses each epoch's last.",
        REVISION_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, ShuoYang-1998/BLTM.",
    passes=1.15,
    designed_for=("instance-dependent",),
    paper_recipe={
        "epochs": 80,
        "optimiser": "sgd",
        "learning_rate": 0.01,
        "weight_decay": 1e-4,
        "schedule": "constant",
        "validation": 0.1,
    },
    paper_options={"warm_up": 0.125, "fitting": 0.625, "revision_rate": 5e-7},
)
