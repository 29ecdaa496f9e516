"""ProMix: a set of reliable rows that grows with the networks' confidence."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.losses.base import log_confidence
from labelsieve.methods.base import Family, MethodRecord, RateMethod
from labelsieve.methods.parts.balance import class_prior
from labelsieve.methods.parts.confident import losses_and_agreement
from labelsieve.methods.parts.fmix import fmix_mask
from labelsieve.methods.parts.mixing import mixing_weight
from labelsieve.methods.parts.ramps import step_decay
from labelsieve.methods.parts.selection import masked_mean
from labelsieve.methods.parts.sharpening import sharpen
from labelsieve.methods.parts.splitting import class_quotas, smallest_in_classes
from labelsieve.networks import Network
from labelsieve.training import Batch, Run, Stage, Verdict

MOST_RELIABLE = 0.9  # relabelling stops at this share of a batch
UNRELIABLE_WEIGHT = 0.1
BIAS_MEMORY = 0.085  # the paper's decay of 0.9999, as a share of its steps


@dataclass(frozen=True)
class ProMix(RateMethod):
    READS_TOKENS = False

    warm_up: float = option(0.25, "The share of training with cross entropy on all rows.", 0, 1)
    share: float | None = option(None, "ρ, chosen by small loss; by default 0.9(1 − τ).", 0, 1)
    confidence: float = option(0.9, "A prediction above this chance is relied on.", 0, 1)
    ramp: float = option(0.4, "The share of training over which the extra losses rise.", 0, 1)
    relabel_from: float = option(0.58, "The share of training before any relabelling.", 0, 1)
    debias: float = option(0.8, "κ, the strength of the correction for class bias.", 0)
    alpha: float = option(0.1, "α of mixup's Beta(α, α); larger blends more evenly.", 0, 1e6)
    mask_alpha: float = option(0.1, "The same for the share that FMix masks.", 0, 1e6)
    temperature: float = option(0.5, "Sharpens the pseudo-labels; 1 does not.", 0.01, 1)
    equal_classes: bool = option(False, "Take classes to be equal, not as the labels' shares.")

    def fit(self, run: Run) -> Stage:
        return run.train(ProMixStage(run, self))


class ProMixStage(Stage):
    small: Tensor  # for each network, the rows within their class's small-loss quota
    biases: Tensor  # π: for each network, its mean prediction on reliable and on other rows
    compilable = True

    def __init__(self, run: Run, method: ProMix) -> None:
        super().__init__(run, run.network(), run.network())
        self.method = method
        self.auxiliaries = nn.ModuleList(nn.Linear(net.width, run.classes) for net in self.nets)
        # A class may have no row at all, and its share is divided by.
        self.prior = class_prior(run.rows, method.equal_classes).clamp(min=1e-6)
        share = 0.9 * (1 - method.rate(run)) if method.share is None else method.share
        self.quotas = class_quotas(self.prior, share * len(run.rows))
        self.register_buffer("small", torch.ones(2, len(run.rows), dtype=torch.bool))
        self.register_buffer("biases", self.prior.repeat(2, 2, 1))

    def start_epoch(self) -> None:
        if self.clock.after(self.method.warm_up):
            losses = (-self.run.by_row(net, log_confidence) for net in self.nets)
            self.small.copy_(torch.stack(list(map(self._small, losses))))

    def _small(self, losses: Tensor) -> Tensor:
        return smallest_in_classes(losses, self.run.rows, self.quotas)

    def loss(self, batch: Batch) -> Tensor:
        if not self.clock.after(self.method.warm_up):
            return super().loss(batch)
        views = torch.cat([batch.x, batch.strong()])
        features = [net.features(views) for net in self.nets]
        with torch.no_grad():
            logits = torch.stack(
                [net.head(f[: len(batch)]) for net, f in zip(self.nets, features, strict=True)]
            )
        return self._loss(batch, 0, features[0], logits) + self._loss(batch, 1, features[1], logits)

    def shifts(self, own: int) -> Tensor:
        """κ·log π for the reliable rows and for the others, less what the prior explains."""
        return self.method.debias * (self.biases[own].clamp(min=1e-12) / self.prior).log()

    def choose(self, batch: Batch, own: int, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The rows that one network relies on, and their labels, given both networks' logits."""
        chances, limit = logits.softmax(2), self.method.confidence
        kept = self.small[own, batch.index] | ((chances[own] * batch.onehot).sum(1) > limit)
        if not self.clock.after(self.method.relabel_from):
            return kept, batch.y
        sureness, guesses = chances.max(2)
        agreed = (sureness > limit).all(0) & (guesses[0] == guesses[1]) & ~kept
        ranks = (sureness.mean(0) * agreed).argsort(descending=True).argsort()
        added = agreed & (ranks < int(MOST_RELIABLE * len(batch)) - kept.sum())
        relabelled = (logits[own] - self.shifts(own)[0]).argmax(1)
        return kept | added, torch.where(added, relabelled, batch.y)

    def _loss(self, batch: Batch, own: int, features: Tensor, logits: Tensor) -> Tensor:
        net, auxiliary, method = self.nets[own], self.auxiliaries[own], self.method
        reliable, labels = self.choose(batch, own, logits)
        shifts, weight = self.shifts(own), self.clock.ramp(method.ramp)
        onehot = torch.zeros_like(batch.onehot).scatter_(1, labels[:, None], 1)
        mixed, mixed_targets = self._mixed(batch.x, onehot, reliable)
        features = torch.cat([features, net.features(mixed)])
        targets = torch.cat([onehot, onehot, mixed_targets])

        def over_views(scores: Tensor, targets: Tensor, rows: Tensor) -> Tensor:
            losses = cross_entropy(scores, targets, reduction="none").view(-1, len(batch))
            return masked_mean(losses[0] + weight * losses[1:].sum(0), rows)

        aside = auxiliary(features)
        loss = over_views(net.head(features) + shifts[0], targets, reliable)
        loss = loss + over_views(aside + shifts[0], targets, reliable)
        if self.clock.progress < 2 * method.ramp:
            guesses = sharpen((logits[own] - shifts[1]).softmax(1), method.temperature)
            rest = over_views(aside[: 2 * len(batch)] + shifts[1], guesses.repeat(2, 1), ~reliable)
            loss = loss + UNRELIABLE_WEIGHT * self.clock.ramp(2 * method.ramp) * rest
        self._track_bias(own, logits[own].softmax(1), reliable)
        return loss

    def _mixed(self, x: Tensor, targets: Tensor, reliable: Tensor) -> tuple[Tensor, Tensor]:
        """A mixup view and then an FMix view, with partners from the reliable rows alone."""
        first, second = torch.multinomial(reliable + 1e-20, 2 * len(x), replacement=True).chunk(2)
        blend = mixing_weight(self.run.rng, self.method.alpha, dominant=True)
        mask = fmix_mask(x, mixing_weight(self.run.rng, self.method.mask_alpha))
        views = [x[first].lerp(x, blend), torch.where(mask, x, x[second])]
        blends = [
            targets[first].lerp(targets, blend),
            targets[second].lerp(targets, mask.float().mean()),
        ]
        return torch.cat(views), torch.cat(blends)

    def _track_bias(self, own: int, chances: Tensor, reliable: Tensor) -> None:
        groups = torch.stack([reliable, ~reliable]).float()
        sizes = groups.sum(1, keepdim=True)
        pace = (1 - step_decay(self.clock, BIAS_MEMORY)) * (sizes > 0)
        self.biases[own].lerp_(groups @ chances / sizes.clamp(min=1), pace)

    def predictors(self) -> list[Network]:
        return self.nets

    def judge(self) -> Verdict:
        """ρ is below the clean share on purpose, so being outside the quota is not enough."""
        losses, agrees = losses_and_agreement(self.run, self, self.run.rows)
        return Verdict(losses, ~self._small(losses) & ~agrees)


RECORD = MethodRecord(
    name="promix",
    method=ProMix,
    family=Family.LATER,
    paper="Xiao, Dong, Wang, Feng, Wu, Chen and Zhao, ProMix: Combating Label Noise via Maximizing "
    "Clean Sample Utility, IJCAI 2023",
    idea="Rely on each class's small-loss rows, on labels that are predicted with confidence, and "
    "later on rows where two networks agree. The rest reach only an auxiliary head.",
    departures=(
        "ρ is 0.9(1 − τ) throughout; the paper has 0.5, or 0.7 at 20% noise.",
        "Quotas and debiasing follow the given labels' shares, since the paper's equal classes "
        "harm unbalanced data; `equal_classes` restores them.",
        "For short runs, the warm-up is 25% of training, the ramp 40%, the confidence 0.9 and both "
        "α 0.1. The paper has 10 and 50 epochs of 600, 0.99, and α of 4 for mixup and 1 for FMix.",
        "The two heads share their blended views, whose partners are drawn with replacement.",
        "On features, FMix's mask is a random set of columns. The strong view is the recipe's.",
    ),
    source="Checked against the authors' training script, Justherozen/ProMix; FMix's mask is "
    "recalled, not checked.",
    passes=7,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional", "real"),
    paper_recipe={
        "epochs": 600,
        "batch_size": 256,
        "optimiser": "sgd",
        "learning_rate": 0.05,
        "weight_decay": 5e-4,
        "schedule": "cosine",
    },
    paper_options={
        "warm_up": 0.017,
        "share": 0.5,
        "confidence": 0.99,
        "ramp": 0.083,
        "alpha": 4.0,
        "mask_alpha": 1.0,
        "equal_classes": True,
    },
)
