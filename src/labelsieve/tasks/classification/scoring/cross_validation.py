"""One labelled set, with the folds and learners that its audit and its model share."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from labelsieve._utils.effort import NORMAL, Effort
from labelsieve._utils.errors import InputError
from labelsieve._utils.seeds import stream
from labelsieve.data import MISSING, Dataset
from labelsieve.features import Features
from labelsieve.learners import Ensemble, assign_folds
from labelsieve.learners.base import Fitted, Weights
from labelsieve.learners.class_means import ClassMeans
from labelsieve.learners.folds import scoring_folds
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.mixing import mixing_sample
from labelsieve.learners.trees import trees_are_worthwhile
from labelsieve.tasks.classification.scoring.findings import Findings, judge
from labelsieve.tasks.classification.scoring.many_classes import (
    Brought,
    UserProbabilities,
    are_many,
    score_many,
)
from labelsieve.tasks.classification.scoring.neighbours import neighbour_doubts
from labelsieve.tasks.classification.scoring.scores import (
    Scores,
    from_features,
    from_probabilities,
    input_kind,
)

_FEWEST_CLASSES = 4  # fewer get as many landmarks
_ROWS_PER_LANDMARK = 8


class CrossValidation:
    """Inside, classes are numbered as they first appear, so that their names change nothing."""

    def __init__(
        self,
        features: Features,
        labels: GivenLabels,
        groups: np.ndarray,
        seed: int,
        effort: Effort = NORMAL,
    ) -> None:
        self.features, self.groups, self.seed, self.effort = features, groups, seed, effort
        appearing = np.concatenate([labels.codes[labels.labelled], np.arange(labels.classes)])
        self.outer_of = pd.unique(appearing)
        self.inner_of = np.argsort(self.outer_of)
        codes = np.where(labels.codes >= 0, self.inner_of[labels.codes], MISSING)
        self.labels = GivenLabels(codes, labels.trusted, labels.classes)
        self.many_classes = are_many(labels)  # class means then stand in for the ensemble
        self.representatives: np.ndarray | None = None  # for each row, the copy that stands for it
        self.weights: Weights = None

    @classmethod
    def of(
        cls, dataset: Dataset, features: Features, seed: int, effort: Effort = NORMAL
    ) -> CrossValidation:
        """Copies with one label count once."""
        codes = np.where(dataset.usable, dataset.labels.codes, MISSING)
        classes = len(dataset.labels.classes)
        keys = (dataset.copies * (classes + 1) + codes + 1) * 2 + dataset.trusted
        _, firsts, group_of = np.unique(keys, return_index=True, return_inverse=True)
        representatives = firsts[group_of]
        codes = np.where(representatives == np.arange(len(codes)), codes, MISSING)
        labels = GivenLabels(codes, dataset.trusted & (codes >= 0), classes)
        cv = cls(features, labels, dataset.groups, seed, effort)
        cv.representatives = representatives if len(firsts) < len(codes) else None
        return cv

    def weighted(self, weights: Weights) -> CrossValidation:
        """The same rows and folds, for learners that weigh them. Copies take their mean weight."""
        if weights is None:
            return self
        if (firsts := self.representatives) is not None:
            weights = pd.Series(weights).groupby(firsts).transform("mean").to_numpy(np.float32)
        other = CrossValidation(self.features, self.labels, self.groups, self.seed, self.effort)
        other.outer_of, other.inner_of = self.outer_of, self.inner_of
        other.weights = weights / weights[self.labels.labelled].mean()
        other.many_classes = self.many_classes
        return other

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, purpose)

    @cached_property
    def folds(self) -> np.ndarray:
        return assign_folds(self.labels.codes, self.groups, self.rng("folds"))

    @cached_property
    def ensemble(self) -> Ensemble:
        effort, classes, rows = self.effort, self.labels.classes, len(self.labels.labelled)
        # Time grows with the cube of their number. Beside trees, few classes need few of them;
        # in an embedding, only many rows can show the detail that more would draw.
        has_trees = trees_are_worthwhile(self.features, rows, classes)
        wanted = effort.class_landmarks * classes if has_trees else rows // _ROWS_PER_LANDMARK
        enough = max(wanted, effort.class_landmarks * _FEWEST_CLASSES)
        effort = replace(effort, landmarks=min(effort.landmarks, enough))
        return Ensemble(
            self._inputs(),
            self.folds,
            self.labels.onehot(),
            self.rng("learners"),
            effort,
            self.weights,
        )

    @cached_property
    def class_means(self) -> ClassMeans:
        return ClassMeans(self._inputs(), self.folds, self.rng("learners"))

    @cached_property
    def mixing_sample(self) -> np.ndarray:
        rows, folds = self.labels.labelled, scoring_folds(self.folds)
        return mixing_sample(rows, folds, self.labels.classes, self.rng("mixing"))

    def _inputs(self) -> Features:
        if not (self.features.dense or self.features.sparse):
            raise InputError(
                "There is nothing to learn from. Give inputs (X), or bring pred_probs."
            )
        return self.features

    @cached_property
    def fits(self) -> dict[str, Fitted]:
        """The learners, fitted to the labels as given."""
        return self.ensemble.fit(self.labels.onehot(), hurried=True)

    def findings(self, probabilities: Brought | None = None, outcome: bool = False) -> Findings:
        """From our own models, or from out-of-sample `probabilities` of the given labels."""
        repeated = probabilities is None and not self.many_classes
        seeds = self.rng("repeats").integers(2**32, size=(self.effort.repeats - 1) * repeated)
        # The repeats come first, so that only one set of learners is in memory at a time.
        repeats = [
            CrossValidation(
                self.features, self.labels, self.groups, int(seed), self.effort
            ).scores()
            for seed in seeds
        ]
        found = judge([*repeats, self.scores(probabilities)], self.labels, outcome)
        found = found.reordered(self.inner_of)
        return found if self.representatives is None else found.take(self.representatives)

    def scores(self, probabilities: Brought | None = None) -> Scores:
        labels, rng = self.labels, self.rng("beliefs")
        if probabilities is None:
            if self.many_classes:
                kind = input_kind(self.features)
                scores = score_many(kind, self.class_means.fit, labels, self.mixing_sample)
            else:
                scores = from_features(self.ensemble, self.fits, labels, rng)
            nearby = neighbour_doubts(self.features, labels, self.groups, self.rng("neighbours"))
            return replace(scores, doubts=scores.doubts | nearby)
        if not self.many_classes:
            return from_probabilities(np.asarray(probabilities)[:, self.outer_of], labels, rng)
        sample = mixing_sample(labels.labelled, 0 * self.groups, labels.classes, self.rng("mixing"))
        brought = UserProbabilities(probabilities, self.outer_of)
        return score_many("probabilities", lambda _: brought, labels, sample)
