"""What several models say about each row's true class, out of sample. None of them decides."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import expit, softmax

from labelsieve.features import Features
from labelsieve.learners import Ensemble, Stacker
from labelsieve.learners.base import Fitted, Scored
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.ridge import Ridge
from labelsieve.learners.self_training import (
    MIN_ROWS_PER_CLASS,
    is_worth_purifying,
    purify,
    self_train,
)
from labelsieve.learners.top_probabilities import ByClass, own_and_rival
from labelsieve.tasks.classification.scoring.cluster_views import cluster_views
from labelsieve.tasks.classification.scoring.clusters import (
    find_clusters,
    group_predictions,
    settle_clusters,
)

EMBEDDING_WIDTH = 256  # vectors this wide are taken for an embedding; narrower ones for a table
SHARPENING = 3.0  # of logits, to read them as if the inputs settled the class
_ROWS_PER_VALUE = 10
_DOUBTERS: tuple[str, ...] = ("kernel", "words")

InputKind = Literal["table", "text", "embedding", "probabilities"]


@dataclass(frozen=True)
class ModelScores:
    """One model's reading of the labelled rows."""

    probabilities: ByClass  # of the true class, for all rows, from the inputs alone
    odds: np.ndarray  # the log-odds that each labelled row's label is wrong
    errors: np.ndarray  # the same as chances, by which it counts wrong labels

    @classmethod
    def of(cls, logits: np.ndarray, labels: GivenLabels, tempering: float = 1) -> ModelScores:
        """`tempering` softens the probabilities and the odds, but not the count."""
        belief = softmax(logits, axis=1).astype(np.float32, copy=False)
        transition = labels.fit_by_em(belief)
        odds = labels.error_odds(belief, transition)
        errors = expit(odds)
        if tempering != 1:
            belief = softmax(np.float32(tempering) * logits, axis=1).astype(np.float32, copy=False)
            odds = labels.error_odds(belief, transition)
        return cls(belief, odds, errors)

    @property
    def rate(self) -> float:
        return float(self.errors.mean())

    @cached_property
    def likeliest(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)


@dataclass(frozen=True)
class Scores:
    kind: InputKind
    # The noise-aware model blames noise only for what overlap between classes cannot explain.
    # The others hold that the inputs settle the class: clusters, a refit, settled clusters, and
    # the first one's predictions in groups. Where one does not apply, its nearest kin stands in.
    models: tuple[ModelScores, ...]
    doubts: dict[str, np.ndarray] = field(default_factory=dict)  # by learner, of labelled rows
    rule: float = 0.0  # below 0 where words or trees predict the labels best, as for a rule's
    coarse: bool = False  # rows take few values, so classes would seem apart even if they overlap


def from_features(
    ensemble: Ensemble, fits: dict[str, Fitted], labels: GivenLabels, rng: np.random.Generator
) -> Scores:
    kind, stacker = input_kind(ensemble.features), Stacker(labels.codes, rng)
    logits = stacker.through_noise(fits, labels, 2 if kind == "table" else 0).held_out()
    kernel = ensemble.learners.get("kernel")
    if not isinstance(kernel, Ridge):
        return _alone(logits, labels, rng)
    linear = ensemble.learners.get("linear", kernel)
    assert isinstance(linear, Ridge)
    noise_aware = ModelScores.of(logits, labels)
    grouped = settled = _grouped(noise_aware, labels, rng)
    if kind == "embedding" and labels.counts.min() >= MIN_ROWS_PER_CLASS:
        clusters = refit = ModelScores.of(self_train(kernel, labels), labels)  # it beats them
    else:
        clusters = ModelScores.of(find_clusters(linear, labels, rng), labels, 0.5)
        if kind == "table" and is_worth_purifying(kernel, labels, noise_aware.rate):
            purified = stacker.through_noise({"purified": purify(kernel, labels)}, labels)
            refit = ModelScores.of(purified.held_out(), labels)
        else:
            refit = ModelScores.of(SHARPENING * logits, labels, 0.5)
    if kind == "text":
        views = cluster_views(ensemble, linear, rng)
        settled = ModelScores.of(settle_clusters(views, labels, rng), labels, 0.5)
    doubts = {k: _doubts(fit, labels) for k, fit in fits.items() if k in _DOUBTERS}
    models = noise_aware, clusters, refit, settled, grouped
    coarse = kind == "table" and _is_coarse(ensemble.features.table)
    return Scores(kind, models, doubts, _rule_evidence(stacker, fits, labels), coarse)


def from_probabilities(
    probabilities: np.ndarray, labels: GivenLabels, rng: np.random.Generator
) -> Scores:
    """From another model's out-of-sample probabilities of the given labels."""
    floor = min(0.1 / labels.classes**2, 2e-3)  # rounding leaves zeros
    views = np.array([np.log(probabilities + floor), probabilities], np.float32)
    stacked = Stacker(labels.codes, rng).through_noise({"given": Scored(views)}, labels)
    return _alone(stacked.held_out(), labels, rng)


def input_kind(features: Features) -> InputKind:
    widths = {key: block.shape[1] for key, block in features.dense.items()}
    if any(key.startswith("text") for key in widths):
        return "text"
    embedded = any(
        key.startswith(("image", "sound"))
        or (key.startswith("vector") and width >= EMBEDDING_WIDTH)
        for key, width in widths.items()
    )
    return "embedding" if embedded else "table" if widths else "probabilities"


def _alone(logits: np.ndarray, labels: GivenLabels, rng: np.random.Generator) -> Scores:
    """With no features to cluster, the one model is also read more sharply."""
    noise_aware = ModelScores.of(logits, labels)
    clustered = ModelScores.of(SHARPENING * logits, labels, 0.5)
    grouped = _grouped(noise_aware, labels, rng)
    return Scores("probabilities", (noise_aware, clustered, clustered, grouped, grouped))


def _grouped(model: ModelScores, labels: GivenLabels, rng: np.random.Generator) -> ModelScores:
    groups = group_predictions(np.asarray(model.probabilities), labels, rng)
    return ModelScores.of(groups, labels, 0.5)


def _is_coarse(table: np.ndarray | None) -> bool:
    if table is None:
        return False
    sample = np.nan_to_num(table[:: len(table) // 2000 + 1])
    return len(np.unique(sample, axis=0)) * _ROWS_PER_VALUE < len(sample)


def _doubts(fit: Fitted, labels: GivenLabels) -> np.ndarray:
    """How far another class leads the given one, in the learner's smoothest view."""
    rows = labels.labelled
    smoothest = np.zeros((len(fit.views(rows[:1])), labels.classes))
    smoothest[0] = 1
    own, rival = own_and_rival(fit.held_out(smoothest), labels.codes)
    return (rival - own)[rows]


def _rule_evidence(stacker: Stacker, fits: dict[str, Fitted], labels: GivenLabels) -> float:
    literal = {name: fit for name, fit in fits.items() if name in ("words", "trees")}
    if not literal:
        return 0.0
    smooth = {name: fit for name, fit in fits.items() if name not in literal}
    losses = [stacker.log_loss(some, labels.onehot()) + 0.01 for some in (literal, smooth)]
    return float(np.log(losses[0] / losses[1]))
