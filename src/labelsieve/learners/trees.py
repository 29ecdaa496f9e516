"""Boosted trees on a table, trained on soft labels."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from labelsieve._utils.hardware import openmp_library
from labelsieve.features import Features
from labelsieve.learners.base import SPLITS, Fitted, Scored, Weights, cross_validate, weighted
from labelsieve.learners.folds import scoring_folds
from labelsieve.learners.mixing import to_probabilities
from labelsieve.learners.terms import TreeTerm, tree_scores
from labelsieve.learners.threads import in_parallel_with_openmp

if TYPE_CHECKING:
    from lightgbm import Booster

MIN_ROWS = 100
MAX_WORK = 2e7  # rows × columns × trees per round; beyond it the kernel view serves alone
_PILOT_ROWS = 5000  # fewer neither pay for a pilot nor tell two learners apart
_BRIEF_SHARE, _FEWEST_ROUNDS = 0.2, 8
_CLEAR_LEAD = 3.0  # in standard errors


def trees_are_worthwhile(features: Features, rows: int, classes: int) -> bool:
    if features.table is None or rows < MIN_ROWS or classes > 50:
        return False
    if rows * features.table.shape[1] * (classes if classes > 2 else 1) <= MAX_WORK:
        return True
    return "table" in features.dense and classes <= 10  # real columns gain enough to wait for


class Trees:
    exclusive = True  # whether a row has just one class
    cut_short = False  # by `fit_beside`

    def __init__(
        self, features: Features, folds: np.ndarray, rounds: int, seed: int, weights: Weights = None
    ) -> None:
        assert features.table is not None
        self.table, self.categorical = features.table, list(features.categorical)
        self.folds, self.rounds, self.seed, self.weights = folds, rounds, seed, weights

    def fit_beside(self, rival: Fitted, targets: np.ndarray) -> Scored:
        """In a few large steps, if a pilot of those falls clearly behind `rival`.

        With a tree for each class in every round, more would take most of the time and add little.
        """
        trained = self.folds >= 0
        if not self.exclusive or targets.shape[1] <= 2 or trained.sum() < _PILOT_ROWS:
            return self.fit(targets)
        brief = copy(self)
        brief.rounds = min(self.rounds, max(round(_BRIEF_SHARE * self.rounds), _FEWEST_ROUNDS))
        left_out = scoring_folds(self.folds) % SPLITS == 0
        rows = np.flatnonzero(left_out)
        with openmp_library("lightgbm"):
            pilot = brief._predict(targets, trained & ~left_out, left_out)
        own = pilot + np.log(targets[trained].mean(axis=0) + 1 / trained.sum())
        leads = targets[rows, rival.views(rows)[-1].argmax(axis=1)] - targets[rows, own.argmax(1)]
        self.cut_short = leads.sum() > _CLEAR_LEAD * np.linalg.norm(leads)
        return brief.fit(targets, pilot) if self.cut_short else self.fit(targets)

    def fit(self, targets: np.ndarray, pilot: np.ndarray | None = None) -> Scored:
        """`pilot` holds the scores of the first split, if they are known."""

        def predict(used: np.ndarray, left_out: np.ndarray) -> np.ndarray:
            if pilot is not None and left_out[self.folds == 0].any():
                return pilot
            return self._predict(targets, used, left_out)

        def refit(mix: np.ndarray) -> TreeTerm:
            with openmp_library("lightgbm"):
                return TreeTerm(self._train(self.folds >= 0, targets).model_to_string(), mix[0])

        with openmp_library("lightgbm"):
            scores = cross_validate(predict, self.folds, targets.shape[1], in_parallel_with_openmp)
        return Scored(scores, refit)

    def _predict(self, targets: np.ndarray, used: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        raw = self._train(used, targets).predict(self.table[left_out], raw_score=True)
        return tree_scores(np.asarray(raw))

    def _train(self, used: np.ndarray, targets: np.ndarray) -> Booster:
        wanted = targets[used]
        rows, classes = wanted.shape
        counted, mass = weighted(wanted, self.weights, used), weighted(used, self.weights).sum()
        start, binary = np.log(counted.mean(axis=0) + 1 / rows), self.exclusive and classes == 2
        odds = logit((counted.sum(axis=0) + 0.5) / (mass + 1))
        if binary:
            odds, wanted = start[1] - start[0], wanted[:, 1]
        wanted = np.asfortranarray(wanted)  # as LightGBM lays out its scores

        def objective(raw: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            if binary:
                predicted = expit((raw + odds).astype(np.float32))
            elif self.exclusive:
                predicted = to_probabilities((raw + start).astype(np.float32))
            else:
                predicted = expit(raw + odds)
            slope, curvature = predicted - wanted, predicted * (1 - predicted) + 1e-6
            return weighted(slope, self.weights, used), weighted(curvature, self.weights, used)

        settings = {
            "objective": objective,
            "num_class": 1 if binary else classes,
            "learning_rate": 0.15 * (60 / self.rounds) ** 0.75,
            "num_leaves": int(np.clip(np.sqrt(rows) / 4, 4, 31)),
            "min_data_in_leaf": int(np.clip(rows / (4 * classes), 2, 20)),
            "feature_fraction": max(0.4, min(1.0, 4 / self.table.shape[1])),
            "lambda_l2": 5.0,
            "max_bin": 127,
            "feature_pre_filter": False,
            "force_col_wise": True,
            "deterministic": True,
            "seed": self.seed,
            "verbosity": -1,
        }
        with openmp_library("lightgbm") as lightgbm:
            data = lightgbm.Dataset(
                self.table[used], np.zeros(rows), categorical_feature=self.categorical
            )
            return lightgbm.train(settings, data, self.rounds)
