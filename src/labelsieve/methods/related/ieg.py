"""IEG: a look-ahead at the trusted rows weights each row, and picks its label or a guess."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Need
from labelsieve.methods.parts.averaging import WeightAverage
from labelsieve.methods.parts.look_ahead import (
    TrustedBatches,
    loss_after_step,
    twice_differentiable_logits,
)
from labelsieve.methods.parts.mixing import mix, mixing_weight
from labelsieve.methods.parts.selection import flag_highest
from labelsieve.methods.parts.sharpening import sharpen
from labelsieve.networks import Network
from labelsieve.training import Batch, Run, Stage, Verdict

LABEL_SHARE = 0.9  # λ, from which the look-ahead starts
TEMPERATURE = 0.5
MIXUP_ALPHA = 0.5
MEMORY = 0.03  # the share of training that the averaged weights recall


@dataclass(frozen=True)
class IEG(Method):
    READS_TOKENS = False

    step: float = option(0.1, "The size of the look-ahead's step.", positive=True)
    consistency: float = option(20.0, "k, the weight of the strong view's KL divergence.", 0)
    guess_weight: float = option(5.0, "p, the weight of the mixed rows with guessed labels.", 0)

    def fit(self, run: Run) -> Stage:
        # Noisy validation rows would favour an epoch that the trusted rows have not yet corrected.
        return run.train(IEGStage(run, self), select=False)


def unit_scaled(logits: Tensor) -> Tensor:
    return logits * (logits.square().mean() + 1e-8).rsqrt()


class IEGStage(Stage):
    relabelled: Tensor  # how often each row's λ* was 0
    visits: Tensor

    def __init__(self, run: Run, method: IEG) -> None:
        super().__init__(run)
        self.method, self.trusted = method, TrustedBatches(run)
        self.average = WeightAverage(self.net, MEMORY)
        self.register_buffer("relabelled", torch.zeros(len(run.rows), device=run.device))
        self.register_buffer("visits", torch.zeros(len(run.rows), device=run.device))

    def start_epoch(self) -> Tensor | None:
        """Trusted rows that were learnt by heart would no longer guide the look-ahead."""
        rows = (~self.run.rows.trusted).nonzero()[:, 0]
        return rows.repeat(len(self.run.rows) // len(rows)) if len(rows) else None

    def look_ahead(
        self, given: Tensor, guessed: Tensor, trusted: Batch, optimiser: Optimizer
    ) -> tuple[Tensor, Tensor]:
        """w* and λ*, from each row's cross entropies against its label and its guess."""
        weights = torch.full_like(given, 1 / len(given), requires_grad=True)
        shares = torch.full_like(given, LABEL_SHARE, requires_grad=True)
        loss = (weights * guessed.lerp(given, shares)).sum()
        for parameter, state in optimiser.state.items():
            if (velocity := state.get("momentum_buffer")) is not None:  # joins the step's gradient
                loss = loss + optimiser.defaults["momentum"] * (velocity * parameter).sum()
        after = loss_after_step(self.net, loss, self.method.step, trusted)
        by_weight, by_share = torch.autograd.grad(after, [weights, shares], retain_graph=True)
        weights = (-by_weight).relu()
        return weights / (weights.sum() + 1e-5), by_share < 0

    def mixed_losses(self, trusted: Batch, views: Tensor, guesses: Tensor) -> tuple[Tensor, Tensor]:
        """After mixup: the mean cross entropy of the trusted part, and that of the rest."""
        pool = torch.cat([trusted.x, views]), torch.cat([trusted.onehot, guesses, guesses])
        x, targets = mix(*pool, mixing_weight(self.run.rng, MIXUP_ALPHA, dominant=True))
        parts = self.net(x).split([len(trusted), len(guesses), len(guesses)])
        losses = cross_entropy(torch.cat([*map(unit_scaled, parts)]), targets, reduction="none")
        return losses[: len(trusted)].mean(), losses[len(trusted) :].mean()

    def objective(self, batch: Batch, optimiser: Optimizer) -> Tensor:
        trusted, views = self.trusted.draw(), torch.cat([batch.x, batch.strong()])
        weak, strong = twice_differentiable_logits(self.net, batch.x), self.net(views[len(batch) :])
        both = torch.stack([unit_scaled(weak), unit_scaled(strong)]).detach().softmax(2)
        guesses = batch.keep_trusted(sharpen(both.mean(0), TEMPERATURE))
        given, guessed = (cross_entropy(weak, t, reduction="none") for t in (batch.y, guesses))
        weights, kept = self.look_ahead(given, guessed, trusted, optimiser)
        self.relabelled.index_add_(0, batch.index, (~kept).float())
        self.visits.index_add_(0, batch.index, torch.ones_like(weights))
        weighted = (weights * guessed.lerp(given, LABEL_SHARE)).sum()
        supervised = (weighted + torch.where(kept, given, guessed).mean()) / 2
        gap = kl_div(strong.log_softmax(1), weak.detach().softmax(1), reduction="batchmean")
        known, unknown = self.mixed_losses(trusted, views, guesses)
        mixed = known + self.method.guess_weight * unknown
        return supervised + mixed + self.method.consistency * gap

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        (optimiser,) = optimisers
        loss = self.objective(batch, optimiser)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        self.average.follow(self.net, self.clock)
        return loss

    def predictors(self) -> list[Network]:
        return [self.average.network]

    def judge(self) -> Verdict:
        return flag_highest(self.relabelled / self.visits.clamp(min=1), self.run.noise_rate)


RECORD = MethodRecord(
    name="ieg",
    method=IEG,
    family=Family.OPTIMISATION,
    paper="Zhang, Zhang, Arik, Lee and Pfister, Distilling Effective Supervision from Severe "
    "Label Noise, CVPR 2020",
    idea="What a step would do to a few trusted rows sets each row's weight, and chooses between "
    "its label and the network's guess. Mixup and a consistency loss keep the guesses good.",
    departures=(
        "The look-ahead is a step of SGD, with the optimiser's momentum only if that is SGD too.",
        "The strong view is the library's own, and on tables it swaps features between rows.",
        "Mixup draws one weight for the whole batch, and takes each trusted row at most once.",
        "The share τ of rows whose guess was chosen most often is flagged.",
        "The paper recipe's cosine schedule has no restarts.",
    ),
    source="Checked against the authors' code, google-research/google-research (ieg); the paper "
    "recipe is recalled, not checked.",
    passes=7.5,
    needs=(Need.TRUSTED,),
    judges_rows=True,
    designed_for=("symmetric", "class-conditional", "real"),
    paper_recipe={
        "epochs": 200,
        "batch_size": 100,
        "optimiser": "sgd",
        "learning_rate": 0.1,
        "weight_decay": 5e-4,
        "schedule": "cosine",
    },
)
