"""PTD: each row's transition matrix is a blend of the matrices of its parts."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses.correction import forward_losses
from labelsieve.methods.base import Family, MethodRecord, Tables
from labelsieve.methods.parts.anchors import find_anchors, predictions_at
from labelsieve.methods.parts.transition import SMALL_CLASS_DEPARTURE, WarmUp, split_epochs
from labelsieve.methods.parts.transition_parts import (
    blend_matrices,
    blends_of,
    find_parts,
    fit_part_matrices,
)
from labelsieve.methods.parts.transition_stages import (
    REVISION_DEPARTURE,
    CorrectedStage,
    RevisingMethod,
    Transitions,
    revision_losses,
    reweighted_losses,
)
from labelsieve.training import Recipe, Run, Stage

FACTORISED_ROWS = 10_000
TOP_PERCENTILE = 99.0
# The loss before and during the revision.
_CORRECTIONS = {
    "reweight": (reweighted_losses, revision_losses),
    "forward": (forward_losses, forward_losses),
}


@dataclass(frozen=True)
class PTD(RevisingMethod):
    parts: int = option(10, "The number of parts, and of anchors for each class.", 1)
    correction: str = option("reweight", "How T(x) is used.", choices=list(_CORRECTIONS))
    revision: float = option(0.25, "The share of training in which Δ is learned.", 0, 1)

    def tables(self, recipe: Recipe) -> Tables:
        count = self.parts + 4 * recipe.batch_size
        return replace(super().tables(recipe), classes_by_classes=count)

    def fit(self, run: Run) -> Stage:
        first, last, middle = split_epochs(run, self.warm_up, self.revision)
        warm = self.warmed_up(run, first)
        transitions = self.part_transitions(run, warm)
        before, during = _CORRECTIONS[self.correction]
        run.train(CorrectedStage(run, warm.network, transitions, before), epochs=middle)
        return self.revise(run, warm.network, transitions, during, last)

    def part_transitions(self, run: Run, warm: WarmUp) -> Transitions:
        frozen = copy.deepcopy(warm.network).eval().requires_grad_(False)

        def features(x: Tensor) -> Tensor:
            return frozen.features(x).clamp(min=0)

        sample = run.rows.take(torch.randperm(len(run.rows))[:FACTORISED_ROWS].to(run.device))
        parts = find_parts(run.evaluate(frozen, lambda b: features(b.plain), sample), self.parts)
        blends = run.evaluate(frozen, lambda batch: blends_of(features(batch.plain), parts))

        lowest = self.anchor_percentile(run.classes)
        percentiles = np.linspace(lowest, max(lowest, TOP_PERCENTILE), self.parts)
        anchors = find_anchors(run, frozen, percentiles.tolist())
        targets = predictions_at(run, frozen, anchors)
        matrices = fit_part_matrices(blends[anchors], targets, warm.transition)
        return Transitions(
            lambda batch: blend_matrices(blends[batch.index], matrices),
            lambda x: blend_matrices(blends_of(features(x), parts), matrices),
        )


RECORD = MethodRecord(
    name="ptd",
    method=PTD,
    family=Family.INSTANCE_DEPENDENT,
    paper="Xia, Liu, Han, Wang, Gong, Liu, Niu, Tao and Sugiyama, Part-dependent Label Noise, "
    "NeurIPS 2020",
    idea="Features are split into a few parts, each with its own transition matrix. A row's matrix "
    "blends them as its features blend the parts, and corrects its loss.",
    departures=(
        "The warm-up and the revision take a quarter of the epochs each; the paper has about 5, 50 "
        "and 50 epochs. Batches are shuffled and augmented as the recipe says.",
        "The parts are found on at most 10,000 rows, with negative features set to zero.",
        "The part matrices are fitted by projected gradient steps, not Adam. They start from the "
        "given or estimated T, which therefore fills in what the anchors leave open.",
        REVISION_DEPARTURE,
        "A weight is at most 100.",
        SMALL_CLASS_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, "
    "xiaoboxia/Part-dependent-label-noise.",
    passes=1.05,
    designed_for=("instance-dependent",),
    paper_recipe={
        "epochs": 105,
        "optimiser": "sgd",
        "learning_rate": 0.01,
        "weight_decay": 1e-4,
        "schedule": "constant",
        "augmentation": "none",
        "validation": 0.1,
    },
    paper_options={"parts": 20, "warm_up": 0.048, "revision": 0.476, "revision_rate": 5e-7},
)
