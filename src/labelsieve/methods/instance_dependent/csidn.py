"""Instance-level forward correction: each label's confidence sets the diagonal of its T(x)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from labelsieve._utils.options import option
from labelsieve.losses.base import at_label, log_confidence
from labelsieve.methods.base import Family, MethodRecord, Need
from labelsieve.methods.parts.transition import (
    SMALL_CLASS_DEPARTURE,
    TransitionMethod,
    WarmUp,
    split_epochs,
)
from labelsieve.training import Batch, Run, Stage

DENOMINATOR_MARGIN = 0.01


@dataclass(frozen=True)
class CSIDN(TransitionMethod):
    hold: float = option(0.25, "The share of the corrected stage in which β is 1.", 0, 1)
    cap: float = option(0.99, "The largest diagonal entry.", high=1, positive=True)

    def fit(self, run: Run) -> Stage:
        first, rest = split_epochs(run, self.warm_up)
        return run.train(ConfidenceStage(run, self.warmed_up(run, first), self), epochs=rest)


def destinations(transition: Tensor) -> Tensor:
    """A: where each class's wrong labels go. A class with none spreads them evenly."""
    wrong = (transition + 1e-8).fill_diagonal_(0)
    return wrong / wrong.sum(dim=1, keepdim=True)


def label_columns(diagonals: Tensor, spread: Tensor, labels: Tensor) -> Tensor:
    """Column ỹ of each row's T(x), which is all of it that the loss reads."""
    return spread.T[labels] * (1 - diagonals) + one_hot(labels, len(spread)) * diagonals


def own_diagonal(confidence: Tensor, noisy: Tensor, clean: Tensor, margin: float) -> Tensor:
    """r·β, from the chances of the given label with and without the noise."""
    return confidence * noisy / (clean + margin)


class ConfidenceStage(Stage):
    compilable = True
    diagonal: Tensor  # T(x)[ỹ, ỹ] of each row, as last seen
    means: Tensor  # μ

    def __init__(self, run: Run, warm: WarmUp, method: CSIDN) -> None:
        super().__init__(run, warm.network)
        assert run.rows.confidences is not None
        self.method, self.spread = method, destinations(warm.transition)
        self.confidences = run.rows.confidences.float()
        self.noisy = run.by_row(warm.network, log_confidence).exp()
        self.register_buffer("diagonal", self.confidences.clamp(max=method.cap))
        self.register_buffer("means", self.spread.new_zeros(run.classes))
        self.end_epoch()

    def loss(self, batch: Batch) -> Tensor:
        log_p, index = self.net(batch.x).log_softmax(dim=1), batch.index
        if self.clock.after(self.method.hold):
            clean = at_label(log_p.detach(), batch.y).exp()
            own = own_diagonal(
                self.confidences[index], self.noisy[index], clean, DENOMINATOR_MARGIN
            )
            self.diagonal[index] = own.clamp(max=self.method.cap)
        diagonals = torch.where(batch.onehot > 0, self.diagonal[index, None], self.means)
        columns = batch.keep_trusted(label_columns(diagonals, self.spread, batch.y))
        return -(log_p + columns.clamp(min=1e-30).log()).logsumexp(dim=1).mean()

    def end_epoch(self) -> None:
        labels, classes = self.run.rows.labels.cpu(), self.run.classes  # a GPU's sums would vary
        sums = labels.bincount(self.diagonal.cpu(), classes)
        self.means.copy_(sums / labels.bincount(minlength=classes).clamp(min=1))

    def validation_scores(self, x: Tensor) -> Tensor:
        mean_matrix = self.spread * (1 - self.means[:, None]) + self.means.diag()
        return self.logits(x).softmax(dim=1) @ mean_matrix


RECORD = MethodRecord(
    name="csidn",
    method=CSIDN,
    family=Family.INSTANCE_DEPENDENT,
    paper="Berthon, Han, Niu, Liu and Sugiyama, Confidence Scores Make Instance-dependent "
    "Label-noise Learning Possible, ICML 2021",
    idea="Each label comes with its chance of being right, which sets the diagonal of that row's "
    "own transition matrix. The network is trained through that matrix.",
    departures=(
        "The noisy posterior comes from a warm-up of a quarter of the epochs, whose network goes "
        "on training; β is 1 for the first quarter of the rest.",
        "Where wrong labels go is read from the estimated T; the authors' image script counts it "
        "from the true labels.",
        SMALL_CLASS_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, antoninbrthn/CSIDN.",
    passes=1,
    needs=(Need.CONFIDENCES,),
    designed_for=("instance-dependent",),
)
