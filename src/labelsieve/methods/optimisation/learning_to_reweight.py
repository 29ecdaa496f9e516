"""Learning to reweight: a row counts as far as its gradient agrees with the trusted rows'."""

from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve.methods.base import Family, Method, MethodRecord, Need
from labelsieve.methods.parts.look_ahead import (
    TrustedBatches,
    alignments,
    twice_differentiable_losses,
)
from labelsieve.methods.parts.selection import flag_highest
from labelsieve.training import Batch, Run, Stage, Verdict


@dataclass(frozen=True)
class LearningToReweight(Method):
    def fit(self, run: Run) -> Stage:
        return run.train(ReweightingStage(run))


def rectified_weights(agreement: Tensor, trusted: Tensor) -> Tensor:
    """max(0, ·), scaled to sum to 1 unless all are 0. A trusted row has at least the mean."""
    weights = agreement.clamp(min=0)
    weights = weights.maximum(weights.mean() * trusted)
    return weights / weights.sum().clamp(min=1e-30)


class ReweightingStage(Stage):
    agreement: Tensor  # each row's inner products, relative to its batches', summed over epochs

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.trusted = TrustedBatches(run)
        self.register_buffer("agreement", torch.zeros(len(run.rows), device=run.device))

    def loss(self, batch: Batch) -> Tensor:
        losses = twice_differentiable_losses(self.net, batch)
        agreement = alignments(self.net, losses, self.trusted.draw())
        self.agreement[batch.index] += agreement / agreement.abs().mean().clamp(min=1e-30)
        return (rectified_weights(agreement, batch.trusted) * losses).sum()

    def judge(self) -> Verdict:
        return flag_highest(-self.agreement, self.run.noise_rate)


RECORD = MethodRecord(
    name="learning-to-reweight",
    method=LearningToReweight,
    family=Family.OPTIMISATION,
    paper="Ren, Zeng, Yang and Urtasun, Learning to Reweight Examples for Robust Deep Learning, "
    "ICML 2018",
    idea="At every step, weight each row by how well its gradient agrees with that of a batch of "
    "trusted rows. Rows that disagree get no weight.",
    departures=(
        "A trusted row in a training batch has at least the batch's mean weight.",
        "The paper keeps no weights between steps. Here their sum before clipping is a row's "
        "score, and the lowest share τ is flagged.",
        "No paper recipe is given: the authors' schedules were not checked.",
    ),
    source="Checked against a description of the authors' code, "
    "uber-research/learning-to-reweight-examples.",
    passes=3.3,
    needs=(Need.TRUSTED,),
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
)
