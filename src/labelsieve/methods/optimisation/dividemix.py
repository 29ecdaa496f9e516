"""DivideMix: each network's losses divide the rows for its peer, which learns by MixMatch."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.balance import class_prior, prior_kl
from labelsieve.methods.parts.consistency import gap_weight, mean_guess, mixmatch_loss
from labelsieve.methods.parts.gaussian_mixture import low_loss_chances
from labelsieve.methods.parts.mixing import mixing_weight
from labelsieve.methods.parts.sharpening import entropy, sharpen
from labelsieve.methods.parts.transition import split_epochs
from labelsieve.networks import Network
from labelsieve.training import Batch, Run, Stage, Verdict


@dataclass(frozen=True)
class DivideMix(Method):
    READS_TOKENS = False

    warm_up: float = option(0.3, "The share of training with cross entropy on all rows.", 0, 1)
    weight: float | None = option(None, "λᵤ, on the unlabelled rows; by default K.", 0)
    ramp: float = option(0.5, "The share of the time after the warm-up in which λᵤ rises.", 0, 1)
    alpha: float = option(0.1, "α of Beta(α, α); larger blends more evenly.", 0, 1e6)
    temperature: float = option(0.5, "Sharpens the targets; 1 does not.", 0.01, 1)
    threshold: float = option(0.5, "A label stays if its chance of being right is above it.", 0, 1)
    confidence_penalty: bool = option(True, "Warm up with CE − H(p), which delays memorising.")
    equal_classes: bool = option(False, "Pull towards equal classes, not the labels' shares.")

    def fit(self, run: Run) -> Stage:
        epochs, rest = split_epochs(run, self.warm_up)
        warm, turn = WarmUpStage(run, self.confidence_penalty), epochs / (epochs + rest)
        warm.span = (0.0, turn)
        run.train(warm, epochs=epochs)
        stage = DivideMixStage(run, self, *warm.nets)
        stage.span = (turn, 1.0)
        return run.train(stage, epochs=rest)


class WarmUpStage(Stage):
    """It ends at its best epoch: once wrong labels are memorised, no mixture can find them."""

    compilable = True

    def __init__(self, run: Run, confidence_penalty: bool) -> None:
        super().__init__(run, run.network(), run.network())
        self.penalty = float(confidence_penalty)

    def loss(self, batch: Batch) -> Tensor:
        logits = torch.cat([net(batch.x) for net in self.nets])
        losses = cross_entropy(logits, batch.y.repeat(2), reduction="none")
        return (losses - self.penalty * entropy(logits)).sum() / len(batch)

    def predictors(self) -> list[Network]:
        return self.nets


class DivideMixStage(Stage):
    chances: Tensor  # that each row's label is right, by each network's losses
    compilable = True

    def __init__(self, run: Run, method: DivideMix, first: Network, second: Network) -> None:
        super().__init__(run, first, second)
        self.method, self.weight = method, gap_weight(method.weight, 1.0, run.classes)
        self.prior = class_prior(run.rows, method.equal_classes)
        self.register_buffer("chances", torch.ones(2, len(run.rows)))

    def start_epoch(self) -> None:
        self.chances.copy_(self._divide(self._losses()))

    def _losses(self) -> list[Tensor]:
        losses = nn.CrossEntropyLoss(reduction="none")
        return [self.run.by_row(net, losses) for net in self.nets]

    def _divide(self, losses: list[Tensor]) -> Tensor:
        return torch.stack(list(map(low_loss_chances, losses))).masked_fill(
            self.run.rows.trusted, 1
        )

    def loss(self, batch: Batch) -> Tensor:
        method = self.method
        views = torch.cat([batch.x, batch.weak()])
        guesses = torch.stack([mean_guess(net, views) for net in self.nets])
        weight = self.weight * self.clock.ramp(method.ramp)
        losses = []
        for own, net in enumerate(self.nets):
            targets, labelled = self.targets(batch, guesses, own)
            blend = mixing_weight(self.run.rng, method.alpha, dominant=True)
            loss, logits = mixmatch_loss(net, views, targets, labelled, blend, weight)
            losses.append(loss + prior_kl(logits, self.prior))
        return torch.stack(losses).sum()

    def targets(self, batch: Batch, guesses: Tensor, own: int) -> tuple[Tensor, Tensor]:
        """For one network: refined labels or joint guesses, and which rows have the former."""
        chances = self.chances[1 - own, batch.index]
        labelled = (chances > self.method.threshold) | batch.trusted
        refined = torch.lerp(guesses[own], batch.onehot, chances[:, None])
        targets = torch.where(labelled[:, None], refined, guesses.mean(0))
        return sharpen(targets, self.method.temperature), labelled

    def predictors(self) -> list[Network]:
        return self.nets

    def judge(self) -> Verdict:
        """Chances pile up at 0 and 1, so the losses behind them rank the rows better."""
        losses = self._losses()
        flagged = self._divide(losses).mean(0) <= self.method.threshold
        return Verdict(torch.stack(losses).mean(0), flagged)


RECORD = MethodRecord(
    name="dividemix",
    method=DivideMix,
    family=Family.OPTIMISATION,
    paper="Li, Socher and Hoi, DivideMix: Learning with Noisy Labels as Semi-supervised Learning, "
    "ICLR 2020",
    idea="Two Gaussians on one network's losses say which labels its peer keeps. The peer learns "
    "by MixMatch, from refined labels and from guesses that both make for the other rows.",
    departures=(
        "The two networks take their steps together, and an epoch is one pass over all rows. The "
        "paper trains them in turn, on equal numbers of labelled and unlabelled rows.",
        "The warm-up ends at its best validation epoch, and the optimiser's momentum then starts "
        "afresh. By default it penalises confidence; the paper does so only for asymmetric noise.",
        "For short runs, the warm-up is 30% of training, α is 0.1, and λᵤ rises to K over half of "
        "the rest. The paper has 10 epochs of 300, α = 4, and 25 for ten classes over 16 epochs.",
        "The mean prediction is pulled towards the given labels' shares, since the paper's equal "
        "classes harm unbalanced data; `equal_classes` restores them.",
        "Losses are never averaged over epochs, as the authors' code does at 90% noise.",
    ),
    source="Checked against a description of the authors' code, LiJunnan1992/DivideMix.",
    passes=4.9,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional", "real"),
    paper_recipe={
        "epochs": 300,
        "batch_size": 128,
        "optimiser": "sgd",
        "learning_rate": 0.02,
        "weight_decay": 5e-4,
        "schedule": "half-step",
    },
    paper_options={
        "warm_up": 0.033,
        "weight": 25.0,
        "ramp": 0.053,
        "alpha": 4.0,
        "confidence_penalty": False,
        "equal_classes": True,
    },
)
