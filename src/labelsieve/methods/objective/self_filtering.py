"""SELF: rounds of a mean teacher, each on the labels that the averaged predictions support."""

from __future__ import annotations

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, Tables
from labelsieve.methods.objective.mean_teacher import MeanTeacher, MeanTeacherStage
from labelsieve.methods.parts.averaging import PredictionAverage
from labelsieve.methods.parts.confident import own_and_lead
from labelsieve.methods.parts.selection import judged_as_chosen, masked_mean
from labelsieve.training import Batch, Recipe, Run, Stage, Verdict


@dataclass(frozen=True)
class SELF(MeanTeacher):
    rounds: int = option(3, "The most rounds of training, with a filtering between two.", 2)
    round_length: float = option(0.7, "A round, as a share of a full training.", positive=True)
    decay: float = option(0.6, "α, the part of a row's average that an epoch keeps.", 0, 0.999)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=2)

    def fit(self, run: Run) -> Stage:
        best, to_beat = None, -1.0
        for _ in range(self.rounds):
            stage = run.train(FilteredStage(run, self, best), self.round_length)
            judged_as_chosen(stage)
            accuracy = run.validation_accuracy(stage) if len(run.validation) else 0.0
            if best is not None and accuracy < to_beat:
                return best
            best, to_beat = stage, accuracy
        return stage


class FilteredStage(MeanTeacherStage):
    """One round. It goes on from the teacher and the averages of the round before."""

    kept: Tensor

    def __init__(self, run: Run, method: SELF, before: FilteredStage | None = None) -> None:
        start = [] if before is None else [copy.deepcopy(before.net)]
        super().__init__(run, method, *start)
        self.ensemble = PredictionAverage(len(run.rows), run.classes, method.decay)
        self.register_buffer("kept", torch.ones_like(run.rows.trusted))
        if before is not None:
            self.net.load_state_dict(before.teacher.network.state_dict())
            self.ensemble.load_state_dict(before.ensemble.state_dict())
            self.kept.copy_(~before.judge().flagged)

    def supervised(self, batch: Batch, logits: Tensor) -> Tensor:
        losses = cross_entropy(logits, batch.y, reduction="none")
        return masked_mean(losses, self.kept[batch.index])

    def end_epoch(self) -> None:
        for batch, logits in self.run.logit_batches(self):
            self.ensemble.add(batch.index, logits.softmax(1))

    def selected(self) -> list[nn.Module]:
        return [self.teacher, self.ensemble]

    def judge(self) -> Verdict:
        rows, index = self.run.rows, torch.arange(len(self.run.rows), device=self.run.device)
        parts = index.split(self.run.recipe.batch_size)
        standings = [own_and_lead(self.ensemble.corrected(i), rows.labels[i]) for i in parts]
        support, lead = torch.cat(standings).T
        return Verdict(1 - support, (lead < 0) & ~rows.trusted)


RECORD = MethodRecord(
    name="self",
    method=SELF,
    family=Family.LABEL_ENSEMBLES,
    paper="Nguyen, Mummadi, Ngo, Nguyen, Beggel and Brox, SELF: Learning to Filter Noisy Labels "
    "with Self-Ensembling, ICLR 2020",
    idea="Train a mean teacher, set aside the labels that its averaged predictions contradict, and "
    "train again, until validation accuracy falls. A label set aside can return.",
    departures=(
        "There are at most three rounds, each 70% of a full training, and each goes on from the "
        "teacher of the round before. Without validation rows, all are run.",
        "The mean teacher's settings are those of `mean-teacher`, and α is 0.6, since runs are "
        "short; the paper's values are not reliably known.",
    ),
    source="The outline was checked against the paper's abstract and the caption of its Figure 2; "
    "the rest is recalled, not checked.",
    passes=3.5,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe={"validation": 0.1},
)
