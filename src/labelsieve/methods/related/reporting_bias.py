"""Human reporting bias: what is present, and apart from that whether people would mention it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, linear
from torch.optim import Optimizer

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import option
from labelsieve._utils.seeds import RandomState
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.standalone import Standardised, numbers, run_on
from labelsieve.training import Batch, Recipe, Run, Stage

AGREEMENT = 3.29  # the logit of 0.964: at first, mention all but equals presence
FLOOR = 1e-30  # on the chance of a tag


@dataclass(frozen=True)
class ReportingBias(Method):
    warm_up: float = option(0.25, "The share of training with plain sigmoids.", 0, 1)
    head_rate: float = option(1.0, "The factor on the two heads' learning rate.", positive=True)

    def fit(self, run: Run) -> Stage:
        return run.train(ReportingStage(run, self))

    def fit_tags(
        self, X: Any, tags: Any, *, random_state: RandomState = 0, **recipe: Any
    ) -> "Tagger":
        """Train an MLP on any number of tags for each row, which is the paper's own case.

        Args:
            X: A row of numbers for each example.
            tags: A 0/1 matrix of rows × tags, where 1 means that the tag was mentioned.
            random_state: A seed, a NumPy generator or None.
            **recipe: Settings of the training, such as `epochs`.

        Returns:
            A model whose `presence(X)` and `mention(X)` give chances, rows × tags.

        Examples:
            >>> from labelsieve.methods import ReportingBias
            >>> X, tags = [[0.0], [0.1], [1.0], [1.1]], [[1, 0], [1, 0], [1, 1], [1, 1]]
            >>> ReportingBias().fit_tags(X, tags).presence([[0.0], [1.0]]).round()
            array([[1., 0.],
                   [1., 1.]])
        """
        columns = Standardised(X)
        X, tags = columns.read(X), numbers(tags, "tags")
        if tags.ndim != 2 or len(tags) != len(X):
            raise InputError(f"tags must be a matrix of {len(X)} rows; got the shape {tags.shape}.")
        if not (binary := np.isin(tags, (0, 1))).all():
            raise InputError(f"tags must hold only 0 and 1; got {tags[~binary][0]}.")
        marks, unused = torch.tensor(tags.astype(np.float32)), np.zeros(len(X), np.int64)
        run = run_on(X, unused, tags.shape[1], random_state, **recipe)
        if len(run.validation):
            raise InputError("With tags, no rows are held out. Remove validation.")
        with run.seeded():
            stage = run.train(ReportingStage(run, self, marks))
        return Tagger(columns, stage.net.body, stage.net.head, stage.relevance)


def mention_logits(relevance: nn.Linear, features: Tensor) -> Tensor:
    """Those of r₀ and r₁, as rows × 2 × classes.

    Conditioning the softmax of four logits leaves sigmoids of their differences.
    """
    weight, bias = (p.unflatten(0, (-1, 2, 2)).transpose(0, 1) for p in relevance.parameters())
    weight, bias = (p.diff(dim=2).flatten(0, 2) for p in (weight, bias))
    return linear(features, weight, bias).view(len(features), 2, -1)


def mixture(presence: Tensor, mention: Tensor) -> Tensor:
    """m = r₀(1 − v) + r₁v, from logits. With those of `mention` negated, it is 1 − m."""
    return (torch.stack([-presence, presence], dim=1).sigmoid() * mention.sigmoid()).sum(dim=1)


class ReportingStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: ReportingBias, tags: Tensor | None = None) -> None:
        super().__init__(run)
        self.method, self.tags = method, tags
        self.relevance = nn.Linear(self.net.width, 4 * run.classes)
        nn.init.normal_(self.relevance.weight, std=1e-3)
        self.relevance.bias.data = AGREEMENT * torch.eye(2).flatten().repeat(run.classes)
        # Trusted rows mention just what is present: r₀ = 0 and r₁ = 1.
        self.faithful = torch.tensor([[-torch.inf], [torch.inf]], device=run.device)

    def loss(self, batch: Batch) -> Tensor:
        tags = batch.onehot if self.tags is None else self.tags[batch.index]
        features = self.net.features(batch.x)
        presence = self.net.head(features)
        if self.clock.progress < self.method.warm_up:
            return binary_cross_entropy_with_logits(presence, tags, reduction="sum") / len(batch)
        mention = mention_logits(self.relevance, features)
        mention = torch.where(batch.trusted[:, None, None], self.faithful, mention)
        chances = mixture(presence, mention * (2 * tags - 1)[:, None])
        return (chances + FLOOR).log().sum() / -len(batch)

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        body = [p for p in self.net.body.parameters() if p.requires_grad]
        heads = [*self.net.head.parameters(), *self.relevance.parameters()]
        rate = self.method.head_rate * recipe.learning_rate
        return [recipe.make_optimiser([{"params": heads, "lr": rate}, {"params": body}])]

    def validation_scores(self, x: Tensor) -> Tensor:
        features = self.net.features(x)
        return mixture(self.net.head(features), mention_logits(self.relevance, features)).log()

    def selected(self) -> list[nn.Module]:
        return [self]


@dataclass(frozen=True)
class Tagger:
    columns: Standardised
    body: nn.Module
    head: nn.Module
    relevance: nn.Linear

    @torch.no_grad()
    def presence(self, X: Any) -> np.ndarray:
        """v: the chance that each tag's thing is there."""
        return self.head(self._features(X)).double().sigmoid().numpy()

    @torch.no_grad()
    def mention(self, X: Any) -> np.ndarray:
        """m: the chance that a person would say so."""
        features = self._features(X)
        presence, mention = self.head(features), mention_logits(self.relevance, features)
        return mixture(presence.double(), mention.double()).numpy()

    def _features(self, X: Any) -> Tensor:
        return self.body(torch.tensor(self.columns.read(X), dtype=torch.float32))


RECORD = MethodRecord(
    name="reporting-bias",
    method=ReportingBias,
    family=Family.DATA,
    paper="Misra, Zitnick, Mitchell and Girshick, Seeing through the Human Reporting Bias: Visual "
    "Classifiers from Noisy Human-Centric Labels, CVPR 2016",
    idea="One head says whether a thing is present, and another whether people would mention it. "
    "Only their mixture meets the tags, and the first one predicts.",
    departures=(
        "As a classifier it has one tag a row, and its probabilities are the odds of presence, "
        "normalised. `fit_tags` takes the paper's 0/1 matrix.",
        "Each input is judged whole; the paper pools an image's regions with a noisy OR.",
        "The plain start takes a quarter of training, and trusted rows stay plain throughout.",
        "The heads learn at the body's rate, since the body is not pretrained; head_rate=10 is "
        "the paper's.",
    ),
    source="Checked against a description of the network in the authors' code, "
    "imisra/latent-noise-icnm; the mixing formula is as recalled.",
    passes=1,
    designed_for=("instance-dependent", "real"),
    paper_options={"head_rate": 10.0},
)
