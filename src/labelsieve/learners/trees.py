"""Boosted trees on a table, trained on soft labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from labelsieve._utils.hardware import openmp_library
from labelsieve.features import Features
from labelsieve.learners.base import Scored, Weights, cross_validate, weighted
from labelsieve.learners.mixing import to_probabilities
from labelsieve.learners.terms import TreeTerm, tree_scores
from labelsieve.learners.threads import in_parallel_with_openmp

if TYPE_CHECKING:
    from lightgbm import Booster

MIN_ROWS = 100
MAX_WORK = 2e7  # rows × columns × trees per round; beyond it the kernel view serves alone


def trees_are_worthwhile(features: Features, rows: int, classes: int) -> bool:
    if features.table is None or rows < MIN_ROWS or classes > 50:
        return False
    if rows * features.table.shape[1] * (classes if classes > 2 else 1) <= MAX_WORK:
        return True
    return "table" in features.dense and classes <= 10  # real columns gain enough to wait for


class Trees:
    exclusive = True  # whether a row has just one class

    def __init__(
        self, features: Features, folds: np.ndarray, rounds: int, seed: int, weights: Weights = None
    ) -> None:
        assert features.table is not None
        self.table, self.categorical = features.table, list(features.categorical)
        self.folds, self.rounds, self.seed, self.weights = folds, rounds, seed, weights

    def fit(self, targets: np.ndarray) -> Scored:
        def predict(used: np.ndarray, left_out: np.ndarray) -> np.ndarray:
            raw = self._train(used, targets).predict(self.table[left_out], raw_score=True)
            return tree_scores(np.asarray(raw))

        def refit(mix: np.ndarray) -> TreeTerm:
            with openmp_library("lightgbm"):
                return TreeTerm(self._train(self.folds >= 0, targets).model_to_string(), mix[0])

        with openmp_library("lightgbm"):
            scores = cross_validate(predict, self.folds, targets.shape[1], in_parallel_with_openmp)
        return Scored(scores, refit)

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
