"""One estimator's training on one dataset."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from labelsieve.data import MISSING, Dataset
from labelsieve.features import Features, Featurizer
from labelsieve.methods.base import Method
from labelsieve.methods.feeding import reads_pixels
from labelsieve.methods.plan import Plan
from labelsieve.tasks.classification.by_method import encoder_at_hand, train_method
from labelsieve.tasks.classification.kind import Classes
from labelsieve.tasks.classification.network_model import NetworkModel
from labelsieve.training import Recipe, Run, Stage
from labelsieve.training.context import augmentation_for

_WIDE = 384  # as the narrowest embeddings are
_ROWS_TO_SPARE = 500  # of each kind; a tenth of fewer would choose an epoch by chance


@dataclass(frozen=True)
class Fit:
    model: Any
    classes: tuple[Hashable, ...]
    learned: dict[str, Any] = field(default_factory=dict)  # attributes, without the underscore
    chances: np.ndarray | None = None  # of each unlabelled row being positive; NaN for the others


@dataclass(frozen=True)
class Job:
    name: str
    plan: Plan
    dataset: Dataset
    featurizer: Featurizer  # the model's own
    seed: int

    @property
    def codes(self) -> np.ndarray:
        """The labels; MISSING for a row that cannot be trained on."""
        return np.where(self.dataset.usable, self.dataset.labels.codes, MISSING)

    @property
    def reads_pixels(self) -> bool:
        return reads_pixels(self.plan, self.dataset.inputs)

    @cached_property
    def features(self) -> Features:
        """If the network reads pixels, these serve only to score the rows."""
        featurizer = self.featurizer
        if self.reads_pixels:
            featurizer = Featurizer(None, featurizer.image_encoder or encoder_at_hand(self.plan))
        return featurizer.fit_transform(self.dataset.inputs)

    def train(
        self, stages: Callable[[Run], Stage], outputs: int, scarcest: int | None = None
    ) -> NetworkModel:
        """`scarcest` counts the rarest kind of row that choosing an epoch needs; None for all."""
        # These codes only keep each class from being held out whole. Sets of classes are too many.
        are_classes = isinstance(self.dataset.labels.kind, Classes)
        codes = np.minimum(self.codes, outputs - 1 if are_classes else 0)
        labels = replace(self.dataset.labels, codes=codes, kind=Classes(tuple(range(outputs))))
        spares = ((codes >= 0).sum() if scarcest is None else scarcest) >= _ROWS_TO_SPARE
        features = None if self.reads_pixels else self.features
        has_table = features is not None and "table" in features.dense
        method = _Stages(stages, bool(spares), has_table, self.plan.recipe_changes)
        training = train_method(
            replace(self.plan, method=method),
            replace(self.dataset, labels=labels),
            self.featurizer,
            self.seed,
            noise_rate=0.0,
            features=features,
        )
        training = replace(training, plan=self.plan)  # whose options hold no code
        model = NetworkModel.of(training, outputs)
        model.method = self.name
        return model


@dataclass(frozen=True)
class _Stages(Method):
    stages: Callable[[Run], Stage]
    holds_out: bool
    has_table: bool
    changes: dict[str, Any]  # the user's

    def recipe(self, usual: Recipe, rows: int, device: torch.device) -> Recipe:
        return usual if self.holds_out else replace(usual, validation=0.0)

    def fit(self, run: Run) -> Stage:
        if run.rows.are_features:
            run.recipe = run.recipe.updated(_for_features(run, self.has_table) | self.changes)
            run.augmentation = augmentation_for(run.recipe, run.rows)
        return self.stages(run)


def _for_features(run: Run, has_table: bool) -> dict[str, Any]:
    """These risks are differences of means, which need large batches and overfit quickly.

    The wider the features, the sooner they do, so the fewer and smaller the steps. Embeddings
    also bear much noise, which would drown a table's categories.
    """
    (width,), rows = run.rows.source.shape, len(run.rows)
    batch_size = min(256, max(64, rows // 4))
    steps = min(600, max(100 if run.classes == 2 else 200, 75_000 / width))
    rate = min(3e-3, max(3e-4, 0.25 / width))
    return {
        "augmentation": "heavy-jitter" if width >= _WIDE and not has_table else "jitter",
        "batch_size": batch_size,
        "epochs": min(150, max(5, round(steps / math.ceil(rows / batch_size)))),
        "learning_rate": rate * (10 if run.factory.architecture == "linear" else 1),
    }
