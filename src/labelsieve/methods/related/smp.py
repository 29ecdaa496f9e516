"""Deep self-learning: several prototypes for each class give every row a second label."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from labelsieve._utils.options import option
from labelsieve.losses.base import margins
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.by_class import class_parts
from labelsieve.methods.parts.feature_clusters import row_features
from labelsieve.methods.parts.neighbours import ROWS_AT_ONCE
from labelsieve.methods.parts.selection import AS_CHOSEN_DEPARTURE, judged_as_chosen
from labelsieve.training import Batch, Run, Stage, Verdict

CLOSE_SHARE = 0.4  # of the cosines within a class
MAX_LIKENESS = 0.95  # η, the cosine of a prototype to any denser row


@dataclass(frozen=True)
class SMP(Method):
    prototypes: int = option(8, "The most that a class has.", 1)
    sample: int = option(1280, "m, the rows of a class among which prototypes are sought.", 1)
    alpha: float = option(0.5, "α, the weight of the corrected label.", 0, 1)
    warm_up: float = option(1 / 3, "The share of training spent first on cross entropy.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return judged_as_chosen(run.train(SMPStage(run, self)))


def choose_prototypes(units: Tensor, count: int) -> Tensor:
    """The densest of these rows of unit length, but for those that are much like a denser one."""
    points = units.cpu().numpy().astype(np.float64)
    cosines = points @ points.T
    signs = np.sign(cosines - np.quantile(cosines, 1 - CLOSE_SHARE))
    order = np.argsort(signs.diagonal() - signs.sum(1), kind="stable")
    likeness = np.tril(cosines[order][:, order], -1).max(1)  # 0 for the densest
    return units[order[likeness < MAX_LIKENESS][:count].tolist()]


class SMPStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: SMP) -> None:
        super().__init__(run)
        self.method = method

    def by_cosines(self, measure: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """Of each row's mean cosines to the classes' prototypes (−1 for none), and its label."""
        labels, units = self.run.rows.labels, normalize(row_features(self.run, self.net))
        means = units.new_zeros(self.run.classes, units.shape[1])
        for rows in class_parts(labels):
            sample = rows[torch.randperm(len(rows), device=rows.device)[: self.method.sample]]
            chosen = choose_prototypes(units[sample.sort().values], self.method.prototypes)
            means[labels[rows[0]]] = chosen.mean(0)
        empty = self.run.rows.shares == 0
        blocks = zip(units.split(ROWS_AT_ONCE), labels.split(ROWS_AT_ONCE), strict=True)
        return torch.cat([measure((x @ means.T).masked_fill_(empty, -1), y) for x, y in blocks])

    def start_epoch(self) -> None:
        rows = self.run.rows
        self.corrected = rows.labels
        if self.clock.after(self.method.warm_up):
            nearest = self.by_cosines(lambda cosines, _: cosines.argmax(1))
            self.corrected = torch.where(rows.trusted, rows.labels, nearest)

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        corrected = cross_entropy(logits, self.corrected[batch.index])
        return cross_entropy(logits, batch.y).lerp(corrected, self.method.alpha)

    def judge(self) -> Verdict:
        lead = -self.by_cosines(margins)
        return Verdict(lead, lead > 0)


RECORD = MethodRecord(
    name="smp",
    method=SMP,
    family=Family.OPTIMISATION,
    paper="Han, Luo and Wang, Deep Self-Learning From Noisy Labels, ICCV 2019",
    idea="Each class is described by a few dense but unlike rows. Every row also learns the label "
    "of the class whose prototypes are most like it.",
    departures=(
        "The densest row of a class is always a prototype, so that no class is left without one.",
        "Trusted rows keep their label.",
        AS_CHOSEN_DEPARTURE,
    ),
    source="Checked against a description of a reimplementation, sarsbug/SMP. The choice of "
    "prototypes follows the paper as recalled, where that code differs.",
    passes=1.2,
    judges_rows=True,
    designed_for=("symmetric", "real"),
)
