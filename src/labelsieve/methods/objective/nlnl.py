"""NLNL: learn what each row is not, then trust the labels that the network has come to believe."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.losses import NegativeLearningLoss
from labelsieve.losses.base import log_confidence
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.methods.parts.confident import confidences, confident
from labelsieve.methods.parts.selection import judged_as_chosen, masked_mean
from labelsieve.training import Batch, Recipe, Run, Stage, Verdict


@dataclass(frozen=True)
class NLNL(Method):
    threshold: float = option(0.5, "γ: the confidence above which a label is believed.", 0, 1)
    relative: bool = option(True, "Take γ as a share of the highest confidence in the class.")
    draws: int | None = option(None, "Complementary labels per row and step; unset, 4K.", 1)
    phase: float = option(0.5, "The length of each of the three phases, in runs.", positive=True)
    memory: float = option(1 / 72, "The share of a phase that confidence is averaged over.", 0, 1)
    finish: float = option(
        0.75, "The length of each of two final trainings, in runs; 0 for none.", 0
    )

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=int(self.finish > 0))

    def fit(self, run: Run) -> Stage:
        epochs = 3 * run.epochs(self.phase)
        phases = judged_as_chosen(run.train(NLNLStage(run, self), epochs=epochs))
        verdict = phases.verdict
        if not self.finish or verdict is None:
            return phases
        believed = ~verdict.flagged
        teacher = run.train(Stage(run), self.finish, rows=believed.nonzero()[:, 0])
        guesses = run.probabilities(teacher)
        final = run.train(RelabelledStage(run, believed, guesses), self.finish)
        final.verdict = verdict
        return final


class NLNLStage(Stage):
    """A third each of negative learning, selective negative and selective positive learning."""

    compilable = True
    recent: Tensor  # each row's p_ỹ at its visits in the last few epochs
    chosen: Tensor

    def __init__(self, run: Run, method: NLNL) -> None:
        super().__init__(run)
        self.method = method
        self.negative = NegativeLearningLoss(method.draws or 4 * run.classes, reduction="none")
        window = run.epochs(method.memory * method.phase)
        self.register_buffer("recent", torch.zeros(window, len(run.rows)))
        self.register_buffer("chosen", torch.ones_like(run.rows.trusted))

    @property
    def phase(self) -> int:
        return 3 * self.clock.epoch // self.clock.epochs

    def above(self, threshold: float) -> Tensor:
        return confident(self.recent.mean(dim=0), threshold, self.run.rows, self.method.relative)

    def start_epoch(self) -> None:
        if self.phase > 0:
            chance = 1 / self.run.classes
            self.chosen.copy_(self.above(chance if self.phase == 1 else self.method.threshold))

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        log_p = log_confidence(logits, batch.y)
        self.recent[self.clock.epoch % len(self.recent), batch.index] = log_p.detach().exp()
        # Scaled so that the first gradients of both kinds of learning are alike in size.
        scale = (self.run.classes - 1) / self.negative.draws
        losses = scale * self.negative(logits, batch.y) if self.phase < 2 else -log_p
        return masked_mean(losses, self.chosen[batch.index] / self.run.rows.shares[batch.y])

    def judge(self) -> Verdict:
        p, method = confidences(self), self.method
        return Verdict(1 - p, ~confident(p, method.threshold, self.run.rows, method.relative))


class RelabelledStage(Stage):
    compilable = True

    def __init__(self, run: Run, believed: Tensor, guesses: Tensor) -> None:
        super().__init__(run)
        self.believed, self.guesses = believed, guesses

    def loss(self, batch: Batch) -> Tensor:
        targets = batch.onehot.where(self.believed[batch.index, None], self.guesses[batch.index])
        return cross_entropy(self.net(batch.x), targets)


RECORD = MethodRecord(
    name="nlnl",
    method=NLNL,
    family=Family.LOSSES,
    paper="Kim, Yim, Yun and Kim, NLNL: Negative Learning for Noisy Labels, ICCV 2019",
    idea="First teach only that a row is not some random other class, which is nearly "
    "always true. Then keep the labels that the network believes, and relabel the "
    "rest.",
    departures=(
        "The three phases take half a run each, under one schedule of learning rates, and "
        "the two final trainings three quarters each; the paper has 720 epochs a phase.",
        "Each row gets 4K complementary labels a step, with their loss scaled to the size "
        "of cross entropy's gradient; the paper has 1 for CIFAR-10 and 110 for CIFAR-100.",
        "Both thresholds are shares of the highest confidence in the row's class, so that "
        "no class is left without rows; relative=false is the paper's rule.",
        "The labels to believe are chosen by the network of the epoch that validates best, in "
        "whichever phase, since even negative learning memorises wide features; the paper takes "
        "the mean of the last 10 epochs.",
        "The soft labels are made once, by the network trained on the believed rows.",
    ),
    source="Checked against a description of the authors' code, "
    "ydkim1293/NLNL-Negative-Learning-for-Noisy-Labels.",
    passes=2.7,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe={"epochs": 720, "optimiser": "sgd", "learning_rate": 0.02},
    paper_options={"relative": False, "draws": 1, "phase": 1.0},
)
