"""MixMatch: sharpened guesses for unlabelled rows, mixed with the labelled ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.parts.averaging import WeightAverage
from labelsieve.methods.parts.consistency import gap_weight, mean_guess, mixmatch_loss
from labelsieve.methods.parts.mixing import mixing_weight
from labelsieve.methods.parts.sharpening import sharpen
from labelsieve.methods.parts.splitting import SPLIT_DEPARTURE, SplitMethod, SplitStage
from labelsieve.networks import Network
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class MixMatch(SplitMethod):
    READS_TOKENS = False

    weight: float | None = option(None, "λᵤ, on the unlabelled rows; by default K.", 0)
    ramp: float = option(1.0, "The share of training by which λᵤ has risen from 0.", 0, 1)
    alpha: float = option(0.1, "α of Beta(α, α); larger blends more evenly.", 0, 1e6)
    temperature: float = option(0.5, "Sharpens the guesses; 1 does not.", 0.01, 1)
    memory: float = option(0.03, "The share of training that the averaged weights recall.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(MixMatchStage(run, self))


class MixMatchStage(SplitStage):
    def __init__(self, run: Run, method: MixMatch) -> None:
        super().__init__(run, method)
        self.method, self.weight = method, gap_weight(method.weight, 1.0, run.classes)
        self.average = WeightAverage(self.net, method.memory)

    def loss(self, batch: Batch) -> Tensor:
        if not self.clock.after(self.warm_up):
            return super().loss(batch)
        method, labelled = self.method, self.labelled[batch.index]
        views = torch.cat([batch.x, batch.weak()])
        guesses = sharpen(mean_guess(self.net, views), method.temperature)
        targets = torch.where(labelled[:, None], batch.onehot, guesses)
        blend = mixing_weight(self.run.rng, method.alpha, dominant=True)
        weight = self.weight * self.clock.ramp(method.ramp, self.warm_up)
        return mixmatch_loss(self.net, views, targets, labelled, blend, weight)[0]

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        loss = super().update(batch, optimisers)
        self.average.follow(self.net, self.clock)
        return loss

    def predictors(self) -> list[Network]:
        return [self.average.network]


RECORD = MethodRecord(
    name="mixmatch",
    method=MixMatch,
    family=Family.REGULARISATION,
    paper="Berthelot, Carlini, Goodfellow, Papernot, Oliver and Raffel, MixMatch, NeurIPS 2019",
    idea="Set doubtful labels aside, guess them from two views and sharpen the guess. Then train "
    "on blends of labelled and guessed rows.",
    departures=(
        SPLIT_DEPARTURE,
        "A batch holds both kinds of row as they come, not equal numbers. Labelled rows also have "
        "two views, and one λ blends the whole batch.",
        "Since runs are short, α is 0.1 and λᵤ rises to K over the rest of training; the paper has "
        "0.75, and 75 for ten classes.",
        "The averaged weights, which predict, recall 3% of training; the paper's decay is 0.999.",
    ),
    source="Checked against a description of the authors' code, google-research/mixmatch; α, the "
    "temperature and the paper's λᵤ are recalled.",
    passes=2.5,
    judges_rows=True,
    paper_recipe={
        "batch_size": 64,
        "optimiser": "adamw",
        "learning_rate": 2e-3,
        "schedule": "constant",
    },
    paper_options={"weight": 75.0, "alpha": 0.75},
)
