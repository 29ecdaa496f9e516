"""EM over the true labels while a network trains, told neither the noise rate nor its kind."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.learners.self_training import SHARE_DOUBT
from labelsieve.methods.auto.first_guess import first_guess
from labelsieve.methods.auto.shrinking import shrunk
from labelsieve.methods.base import Method, Tables
from labelsieve.training import Batch, Recipe, Run, Stage, Verdict
from labelsieve.training.adam import Adam
from labelsieve.training.augmentation import AUGMENTATIONS
from labelsieve.training.muon import with_muon

MAX_CLASSES_FOR_DESTINATIONS = 32  # that head has a weight vector for each pair of classes
_GLIMPSE = 7  # the side of the coarse image from which destinations are predicted
_MEMORY = 0.98  # of the running counts, per step
_WARM_UP_STEPS_PER_CLASS = 15
_MIN_SIDE_TO_DISTORT = 24
_WEAK_SHARE = 0.25  # of each batch, under strong views
_SURENESS = 4  # the power of its confidence by which a row counts toward T


@dataclass(frozen=True)
class Auto(Method):
    NAME = "auto"

    equal_classes: bool = option(False, "Assume that the true classes are of equal size.")
    warm_up: float = option(0.1, "The largest share of training on the first guess.", 0, 1)
    sharpness: float = option(1.2, "The power on predictions when rows are relabelled.", 1, 4)
    averaging: float = option(0.6, "The weight of a row's earlier predictions.", 0, 1)
    strong_views: bool | None = option(
        None, "Relabel on weak views but train mostly on strong ones; by default, on a GPU."
    )
    muon_rate: float = option(0.04, "Of hidden layers that train from scratch; 0 for none.", 0, 1)

    def recipe(self, usual: Recipe, rows: int, device: torch.device) -> Recipe:
        """Noisy validation rows say little near 50% noise, so the last epoch is kept."""
        usual = replace(usual, validation=0.0)
        fine_tuning = usual.learning_rate < Recipe.learning_rate
        if fine_tuning or not AUGMENTATIONS[usual.augmentation].needs_images:
            return usual
        if device.type != "cpu":  # a step costs a GPU about the same at either size of batch
            epochs = min(100, max(usual.epochs, round(4_500_000 / rows)))
            batch_size = 500 if rows >= 40_000 else usual.batch_size
            return replace(usual, epochs=epochs, batch_size=batch_size)
        epochs = min(60, max(usual.epochs, round(2_400_000 / rows)))
        return replace(usual, epochs=epochs, batch_size=128 if rows >= 5000 else usual.batch_size)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=1, classes_by_classes=4)

    def fit(self, run: Run) -> Stage:
        return run.train(Relabelling(run, self))


class Relabelling(Stage):
    """Each step trains on the posterior of the true class, given the label and the predictions.

    The chance of an error depends on the class alone; which wrong label results may depend on the
    input. If both could, the noise model could explain any label and the network would be idle.
    """

    compilable = True
    confusion: Tensor  # running counts of predicted class × given class
    sizes: Tensor  # running shares of the true classes
    tilt: Tensor  # added to the logits, to hold those shares where they are expected
    earlier: Tensor  # each row's averaged predictions
    errors: Tensor  # each row's latest chance of a wrong label

    def __init__(self, run: Run, options: Auto) -> None:
        super().__init__(run)
        self.options, classes, shares = options, run.classes, run.rows.shares + 1e-6
        self.strong = options.strong_views
        if self.strong is None:
            self.strong = suits_strong_views(run.rows.source.shape, run.device)
        self.first = first_guess(run, options.equal_classes)
        self.expected = torch.full_like(shares, 1 / classes) if options.equal_classes else shares
        emissions = 0.6 * torch.eye(classes, device=run.device) + 0.4 * shares
        self.register_buffer("confusion", self.expected[:, None] * emissions)
        self.register_buffer("sizes", self.expected.clone())
        self.register_buffer("tilt", torch.zeros(classes))
        self.register_buffer("earlier", torch.zeros(len(run.rows), classes))
        self.register_buffer("errors", torch.zeros(len(run.rows)))
        self.destinations: nn.Linear | None = None
        if 2 < classes <= MAX_CLASSES_FOR_DESTINATIONS and not run.rows.are_tokens:
            clues = _clues(run.batch(torch.arange(1, device=run.device)))
            self.destinations = nn.Linear(clues.shape[1], classes**2, bias=False)
            nn.init.zeros_(self.destinations.weight)

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        rate = self.options.muon_rate * (not self.run.factory.pretrained)
        *optimisers, rest = with_muon([self.net], self.net.parameters(), rate, recipe)
        if self.destinations is not None:
            own = self.destinations.parameters()
            optimisers.append(Adam(own, 1e-2, weight_decay=1e-2, decoupled_weight_decay=True))
        return [*optimisers, rest]

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(_mostly_strong(batch) if self.strong else batch.x)
        clock = self.clock
        # Given longer, the network would learn the first guess's mistakes, and keep them.
        brief = clock.epoch * clock.steps + clock.step < _WARM_UP_STEPS_PER_CLASS * self.run.classes
        if brief and clock.progress < self.options.warm_up:
            return cross_entropy(logits, self.first[batch.index])
        emission = self._log_emission(batch)
        with torch.no_grad():
            posterior = self._relabel(batch, self.net(batch.x) if self.strong else logits, emission)
        return cross_entropy(logits, posterior) - (posterior * emission).sum(dim=1).mean()

    def _log_emission(self, batch: Batch) -> Tensor:
        """log P(given label | true class, input), for each row and true class."""
        counts = self.confusion + 1e-3 * self.expected[:, None] * self.expected
        transition = counts / counts.sum(dim=1, keepdim=True)
        if self.destinations is None:
            return transition.log().T[batch.y]
        classes, kept = self.run.classes, transition.diagonal()
        scores = self.destinations(_clues(batch)).view(-1, classes, classes)
        own = torch.eye(classes, dtype=torch.bool, device=scores.device)
        wrong = (scores + transition.log()).masked_fill(own, -1e4).log_softmax(dim=2)
        given = wrong.gather(2, batch.y.view(-1, 1, 1).expand(-1, classes, 1))[:, :, 0]
        return torch.where(batch.onehot > 0, kept.log(), given + (1 - kept + 1e-6).log())

    def _relabel(self, batch: Batch, logits: Tensor, emission: Tensor) -> Tensor:
        earlier = self.earlier[batch.index]
        weight = self.options.averaging * earlier.sum(dim=1, keepdim=True)  # 0 on a first visit
        belief = weight * earlier + (1 - weight) * logits.softmax(dim=1)
        self.earlier[batch.index] = belief
        logs = (belief + 1e-12).log()
        scores = self.options.sharpness * logs + self.tilt + emission
        posterior = batch.keep_trusted(scores.softmax(dim=1))
        self.errors[batch.index] = 1 - (posterior * batch.onehot).sum(dim=1)

        # T comes from confident predictions. From the posterior, it would count the network's own
        # mistakes as noise, trust the labels less, and so feed on itself.
        sure, likeliest = (logs + self.tilt).softmax(dim=1).max(dim=1, keepdim=True)
        anchors = torch.zeros_like(belief).scatter_(1, likeliest, sure**_SURENESS)
        # With many classes a batch fills few cells, so the counts must remember longer.
        pace = 1 - _MEMORY ** min(1, 10 / self.run.classes)
        self.confusion.lerp_(anchors.T @ batch.onehot / len(batch), pace)
        self.sizes.lerp_(posterior.mean(dim=0), pace)
        excess = (self.sizes / self.expected + 1e-6).log()
        slack = 0.0 if self.options.equal_classes else math.log(SHARE_DOUBT)
        self.tilt.mul_(1 - pace / 4).sub_(2 * pace * (excess - excess.clamp(-slack, slack)))
        return posterior

    def judge(self) -> Verdict:
        return Verdict(self.errors, self.errors > 0.5)


def suits_strong_views(shape: tuple[int, ...], device: torch.device) -> bool:
    """They pay only in a long run, and they leave nothing of a tiny image."""
    return device.type != "cpu" and len(shape) == 3 and min(shape[1:]) >= _MIN_SIDE_TO_DISTORT


def _mostly_strong(batch: Batch) -> Tensor:
    """A network that never trained on weak views may fail on them, and then relabel wrongly."""
    weak = round(_WEAK_SHARE * len(batch))
    return torch.cat([batch.x[:weak], batch.strong()[weak:]])


def _clues(batch: Batch) -> Tensor:
    if not batch.rows.are_images:
        return batch.plain / batch.plain.shape[1] ** 0.5 * _GLIMPSE
    return 4 * (shrunk(batch.plain, _GLIMPSE).flatten(1) - 0.4)
