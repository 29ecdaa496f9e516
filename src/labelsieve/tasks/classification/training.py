"""The default method: train on corrected labels, and keep that model if it beats plain training."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import softmax

from labelsieve.data import Inputs
from labelsieve.estimation.rates import CLEAN
from labelsieve.features import Features
from labelsieve.learners import Predictor, Stacked, Stacker
from labelsieve.learners.base import weighted
from labelsieve.learners.folds import scoring_folds
from labelsieve.learners.mixing import fit_mix
from labelsieve.learners.terms import in_chunks
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities
from labelsieve.learners.trees import Trees
from labelsieve.tasks.classification.comparing import Comparison, Credits, credit, lead
from labelsieve.tasks.classification.predicting import Chunks, Predicting
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation
from labelsieve.tasks.classification.scoring.scores import input_kind

MIN_TRUSTED_ROWS = 30
_MIN_NOISE = {True: 0.002, False: 0.02}  # worth correcting, by whether the audit was sharp
_MIN_GROUPS_TO_HALVE = 40
_ROWS_FOR_ONE_TRIAL = 5000
_BEYOND_CHANCE = 1.64  # standard errors
_TRIAL_MARGIN = 1.0


@dataclass
class StackedModel(Predicting):
    predictor: Predictor
    order: np.ndarray  # for each class, its column among the predictor's
    doubt: float = 0.0  # shared among the classes: n rows cannot rule out what happens once in n

    @property
    def width(self) -> int:
        return len(self.order)

    def chunks_of(self, inputs: Inputs, features: Features) -> Chunks:
        for rows in in_chunks(len(features), len(self.order)):
            logits = self.predictor.logits(features.take(rows))
            probabilities = softmax(logits, axis=1)[:, self.order]
            yield rows, probabilities + self.doubt * (1 / len(self.order) - probabilities)


class _Means:
    """A candidate for a set with many classes."""

    def __init__(self, cv: CrossValidation, targets: sparse.csr_array) -> None:
        members = targets if cv.weights is None else sparse.diags_array(cv.weights) @ targets
        self.fit, sample = cv.class_means.fit(members), cv.mixing_sample
        self.mix = fit_mix(self.fit.views(sample), self.fit.bias, targets[sample].toarray())

    def predictor(self) -> Predictor:
        return self.fit.predictor(self.mix)


def train(
    cv: CrossValidation, posterior: ByClass, clustered: bool, robust: bool, least_noise: float
) -> tuple[StackedModel, Comparison]:
    """`posterior` holds each row's probabilities of its true class, given inputs and label.

    `clustered` says that the audit took the input to settle the class. `least_noise` is the low end
    of its interval: where that is zero, a table's overlap could pass for noise, and is left alone.
    """
    labels, posterior = cv.labels, posterior[:, cv.outer_of]
    rows = labels.labelled
    noise = 1 - posterior[rows, labels.codes[rows]].mean()
    warranted = least_noise > CLEAN or (clustered and input_kind(cv.features) != "table")
    robust = (
        robust
        and (warranted or labels.trusted.sum() >= MIN_TRUSTED_ROWS)
        and noise > _MIN_NOISE[clustered]
        and len(np.unique(cv.groups[rows])) >= _MIN_GROUPS_TO_HALVE
    )

    @cache  # fitted only when asked for, since a trial needs neither and leaves only one
    def candidate(name: str) -> Stacked | _Means:
        return _plain(cv) if name == "plain" else _robust(cv, posterior)

    largest = int(np.bincount(posterior[rows].argmax(axis=1)).argmax())

    @cache
    def credits() -> Credits:
        names = ["plain", "robust"] if robust else ["plain"]
        return {name: _credit(candidate(name), posterior, largest) for name in names}

    on_trusted = {}
    if labels.trusted.sum() >= MIN_TRUSTED_ROWS:
        on_trusted = {
            name: _among(cv, labels.trusted, by_row[labels.trusted])
            for name, by_row in credits().items()
        }
    if on_trusted and (abs(lead(on_trusted)) > _BEYOND_CHANCE or not warranted):
        comparison = Comparison.of(on_trusted, "the trusted rows", _BEYOND_CHANCE)
    elif clustered or cv.many_classes or not robust:
        # Where errors follow the input, any measure on the given labels favours their copier.
        # With many classes, a trial would need the inverse of a huge T.
        on_corrected = {name: _among(cv, rows, by_row[rows]) for name, by_row in credits().items()}
        comparison = Comparison.of(on_corrected, "labels corrected for the estimated noise")
    else:
        trial = _trial(cv, labels.transition(np.asarray(posterior)), largest)
        comparison = Comparison.of(trial, "hidden labels, allowing for their noise", _TRIAL_MARGIN)
    predictor = candidate(comparison.winner).predictor()
    return StackedModel(predictor, cv.inner_of, 1 / len(rows)), comparison


def _among(cv: CrossValidation, rows: np.ndarray, credits: np.ndarray) -> np.ndarray:
    """The credits of `rows`, so that their mean is the weighted one."""
    return (
        credits
        if cv.weights is None
        else weighted(credits, cv.weights, rows) / cv.weights[rows].mean()
    )


def _credit(candidate: Stacked | _Means, posterior: ByClass, largest: int) -> np.ndarray:
    if isinstance(candidate, Stacked):
        return credit(candidate.held_out(), np.asarray(posterior), largest)
    by_row = np.empty((len(posterior), 3))
    for rows, logits in candidate.fit.held_out(candidate.mix):
        by_row[rows] = credit(logits, np.asarray(posterior[rows]), largest)
    return by_row


def _plain(cv: CrossValidation) -> Stacked | _Means:
    if cv.many_classes:
        return _Means(cv, cv.labels.sparse_onehot())
    given = cv.labels.onehot()
    fits = cv.fits | cv.ensemble.finish(given)
    if isinstance(trees := cv.ensemble.learners.get("trees"), Trees) and trees.cut_short:
        fits["trees"] = trees.fit(given)
    return Stacker(cv.labels.codes, cv.rng("model"), cv.weights).plain(fits, given)


def _robust(cv: CrossValidation, posterior: ByClass) -> Stacked | _Means:
    if cv.many_classes:
        members = (
            posterior.tocsr()
            if isinstance(posterior, TopProbabilities)
            else sparse.csr_array(posterior)
        )
        labelled = (cv.labels.codes >= 0).astype(np.float32)
        return _Means(cv, sparse.csr_array(members * labelled[:, None], dtype=np.float32))
    targets = np.asarray(posterior)
    if not cv.labels.counts.all():  # corrections must not bring back a class that was dropped
        targets = (targets + np.float32(1e-9)) * (cv.labels.counts > 0)
        targets /= targets.sum(axis=1, keepdims=True)
    # Soft targets would teach the model the audit's doubts, not the classes. A table's classes
    # often do overlap, so more of its doubt is real.
    targets = targets ** (1.4 if input_kind(cv.features) == "table" else 2)
    targets /= targets.sum(axis=1, keepdims=True)
    fits = cv.ensemble.fit(targets) | cv.ensemble.finish(targets)
    return Stacker(cv.labels.codes, cv.rng("model"), cv.weights).plain(fits, targets)


def _trial(cv: CrossValidation, transition: np.ndarray, largest: int) -> Credits:
    """Audit and train on half of the rows, and score on the others.

    Folds alone would flatter robust training: a row's label shapes its neighbours' corrections.
    """
    labels, rng = cv.labels, cv.rng("trial")
    rows = labels.labelled
    # Unbiased for the true class, if errors depend on the class alone and T is theirs.
    undone = np.linalg.pinv(transition, rcond=0.05)[labels.codes]
    truths = np.where(labels.trusted[:, None], labels.onehot(), undone)
    first = scoring_folds(cv.folds)[rows] % 2 == 0
    credits: dict[str, list[np.ndarray]] = {"plain": [], "robust": []}
    for shown in [first] if len(rows) > _ROWS_FOR_ONE_TRIAL else [first, ~first]:
        known = rng.permutation(rows[shown])[: 2 * _ROWS_FOR_ONE_TRIAL]
        hidden = rng.permutation(rows[~shown])[: 4 * _ROWS_FOR_ONE_TRIAL]
        half = CrossValidation(
            cv.features.take(known), labels.take(known), cv.groups[known], cv.seed
        )
        half.many_classes = False  # it stands for the whole, however small its classes
        posterior = half.findings().posterior[:, half.outer_of]
        features = cv.features.take(hidden)
        half = half.weighted(None if cv.weights is None else cv.weights[known])
        for name, stacked in (("plain", _plain(half)), ("robust", _robust(half, posterior))):
            logits = stacked.predictor().logits(features)[:, half.inner_of]
            credits[name].append(_among(cv, hidden, credit(logits, truths[hidden], largest)))
    return {name: np.concatenate(parts) for name, parts in credits.items()}
