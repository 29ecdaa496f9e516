"""Distillation with side information: labels are blended with a teacher's of the trusted rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, Need, RateMethod, Tables
from labelsieve.methods.parts.filtering import MIN_BATCH_SIZE
from labelsieve.methods.parts.soft_labels import SoftLabelStage
from labelsieve.methods.supplied import read_parents
from labelsieve.training import Recipe, Run, Stage

FOLDS = 3
MIN_ROWS_TO_ESTIMATE = 20


@dataclass(frozen=True)
class Distillation(RateMethod):
    label_weight: float | None = option(
        None, "λ, the given label's share of the target; estimated if not given.", 0, 1
    )
    parents: Mapping[Hashable, Hashable] | Sequence[Hashable] | None = option(
        None, "A map from each class to its parent, or the parents in the classes' order."
    )
    sibling_weight: float = option(0.4, "β: what a class shares out among its siblings.", 0)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=4, classes_by_classes=1)

    def fit(self, run: Run) -> Stage:
        labels, trusted = run.rows.labels, run.rows.trusted.nonzero()[:, 0]
        if len(trusted) < 2:
            raise InputError(f"Distillation needs at least 2 trusted rows; got {len(trusted)}.")
        graph = self.graph(run)
        soft = teach(run, trusted) @ graph
        weight = (
            self.estimate(run, trusted, graph) if self.label_weight is None else self.label_weight
        )
        given = one_hot(labels, run.classes).float()
        # The teacher would vote a class that it has never met out of existence.
        unmet = (run.rows.take(trusted).shares == 0)[labels]
        targets = torch.where(unmet[:, None], given, soft.lerp(given, weight))
        return run.train(SoftLabelStage(run, targets))

    def graph(self, run: Run) -> Tensor:
        """G. Without parents it is the identity."""
        identity = torch.eye(run.classes, device=run.device)
        if self.parents is None:
            return identity
        parents = read_parents("parents", self.parents, range(run.classes))
        parent = torch.tensor(parents, device=run.device)
        siblings = (parent[:, None] == parent).float() - identity
        graph = identity + self.sibling_weight * siblings / siblings.sum(1, True).clamp(min=1)
        return graph / graph.sum(dim=1, keepdim=True)

    def estimate(self, run: Run, trusted: Tensor, graph: Tensor) -> float:
        """λ = R_s / (R_s + R_y), where R_y = 2τ, and R_s is taken out of fold."""
        groups, group_of = run.rows.groups[trusted].unique(return_inverse=True)
        if len(groups) < MIN_ROWS_TO_ESTIMATE:
            return 0.5
        fold_of = (torch.randperm(len(groups)) % FOLDS).to(run.device)[group_of]
        errors = []
        for fold in range(FOLDS):
            unseen = trusted[fold_of == fold]
            soft = teach(run, trusted[fold_of != fold], unseen) @ graph
            errors.append((soft - one_hot(run.rows.labels[unseen], run.classes)).square().sum(1))
        risk = max(torch.cat(errors).mean().item(), 1e-12)
        return risk / (risk + 2 * self.rate(run))


def teach(run: Run, rows: Tensor, asked: Tensor | None = None) -> Tensor:
    """The probabilities of a teacher that knows only `rows`: no noisy label chooses its epoch."""
    size = min(MIN_BATCH_SIZE, run.recipe.batch_size)
    size = max(size, run.recipe.batch_size * len(rows) // len(run.rows))
    teacher = run.train(Stage(run), rows=rows, select=False, batch_size=size)
    return run.probabilities(teacher, None if asked is None else run.rows.take(asked))


RECORD = MethodRecord(
    name="distillation",
    method=Distillation,
    family=Family.DATA,
    paper="Li, Yang, Song, Cao, Luo and Li, Learning from Noisy Labels with Distillation, "
    "ICCV 2017",
    idea="A teacher learns from the trusted rows alone, and may share its beliefs among sibling "
    "classes. A student learns from a blend of the teacher and the given labels.",
    departures=(
        "A softmax takes the place of a sigmoid for each tag.",
        "λ is the paper's optimum, with the label's error taken as 2τ and the teacher's measured "
        f"on {FOLDS} folds of the trusted rows. With fewer than {MIN_ROWS_TO_ESTIMATE} it is 0.5.",
        "Trusted rows keep their label, and so do the rows of a class that has no trusted row.",
        "The graph is a map from class to parent, which the user gives.",
        "The teacher's batches shrink with the share of trusted rows, to give it steps enough.",
    ),
    source="From the paper as recalled, not checked; the form of the graph is the least certain.",
    passes=1.3,
    needs=(Need.TRUSTED,),
    designed_for=("real",),
)
