"""The stages put together: from the models' scores to a verdict on every label."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from labelsieve.estimation.flags import choose_flags
from labelsieve.estimation.rates import RATES, ErrorModel, Estimate
from labelsieve.learners.given_labels import TINY, GivenLabels
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities
from labelsieve.tasks.classification.posterior import true_class_posterior
from labelsieve.tasks.classification.scoring import calibrator
from labelsieve.tasks.classification.scoring.calibrator import Reading
from labelsieve.tasks.classification.scoring.diagnostics import describe
from labelsieve.tasks.classification.scoring.scores import Scores
from labelsieve.tasks.classification.scoring.signal import judgeable_classes

_MOST_OVERLAP = 0.25
IMPOSSIBLE = 0.03  # an outcome's chance over its share of the rows, at which it is as likely wrong


@dataclass(frozen=True)
class Findings:
    probabilities: ByClass  # rows × classes: the true class from the inputs alone
    posterior: ByClass  # rows × classes: the true class from the inputs and the label
    errors: np.ndarray  # the chance that each label is wrong
    flagged: np.ndarray
    judgeable: np.ndarray  # by class
    error_model: ErrorModel
    model_scores: np.ndarray  # rows × single models' doubts, which reviews can weigh
    clustered: bool = False  # the input was taken to settle the class

    @classmethod
    def rough(
        cls,
        labels: GivenLabels,
        probabilities: ByClass,
        posterior: ByClass,
        errors: np.ndarray,
        flagged: np.ndarray,
        judgeable: np.ndarray,
    ) -> Findings:
        """A verdict that the calibrator had no part in, with a wide belief around its count."""
        model, model_scores = ErrorModel.around(errors, labels.doubted), np.empty((len(errors), 0))
        model = model if judgeable.any() else model.widened()
        return cls(probabilities, posterior, errors, flagged, judgeable, model, model_scores)

    def noise_rate(self, labelled: np.ndarray) -> Estimate:
        return self.error_model.rate(self.errors, labelled, bool(self.judgeable.any()))

    def reordered(self, order: np.ndarray) -> Findings:
        """With class k taken from class `order[k]`."""
        probabilities, posterior = self.probabilities[:, order], self.posterior[:, order]
        judgeable = self.judgeable[order]
        return replace(self, probabilities=probabilities, posterior=posterior, judgeable=judgeable)

    def take(self, rows: np.ndarray) -> Findings:
        by_row = ("probabilities", "posterior", "errors", "flagged", "model_scores")
        model = replace(self.error_model, odds=self.error_model.odds[rows])
        return replace(self, **{k: getattr(self, k)[rows] for k in by_row}, error_model=model)


def judge(repeats: list[Scores], labels: GivenLabels, outcome: bool = False) -> Findings:
    """`repeats` score the same labels on different folds."""
    codes, scores = labels.codes, repeats[-1]
    judgeable = judgeable_classes(scores.models[0].probabilities, labels)
    judged = labels.doubted & judgeable[codes]
    probabilities, errors, clustered = scores.models[0].probabilities, np.zeros(len(codes)), False
    if not judged.any():
        model = ErrorModel.around(errors, labels.doubted).widened()
    elif outcome:
        errors = judged * _against_all_odds(scores, labels)
        model = ErrorModel.around(errors, labels.doubted)
    else:
        readings = [calibrator.read(describe(one, labels, judged)) for one in repeats]
        model = _error_model(readings, judged, labels.doubted)
        model = model.lowered() if scores.coarse else model
        errors = judged * model.probabilities()
        share = _cluster_share(scores, readings[-1].rate_if_noisy)
        likely_noisy = errors[judged].mean() > readings[-1].rate_if_noisy / 2
        clustered = bool(share > 0.5 and likely_noisy and _lie_apart(scores))
        if not isinstance(probabilities, TopProbabilities):
            probabilities = np.mean([_blended(one, share) for one in repeats], axis=0)
    disputed = np.any([one.likeliest != codes for one in scores.models], axis=0)
    flagged = errors > 0.5 if outcome else choose_flags(errors, disputed, model.noisy)
    posterior = true_class_posterior(
        probabilities, _transition(probabilities, labels), codes, errors
    )
    doubts = [one.odds for one in scores.models[::3]]
    doubts += [doubt for doubt in scores.doubts.values() if not np.isnan(doubt).any()]
    model_scores = np.zeros((len(codes), len(doubts)), np.float32)
    model_scores[labels.labelled] = np.transpose(doubts)
    return Findings(
        probabilities, posterior, errors, flagged, judgeable, model, model_scores, clustered
    )


def _error_model(readings: list[Reading], judged: np.ndarray, doubted: np.ndarray) -> ErrorModel:
    """Labels that could not be judged are taken to be wrong as often as the others."""
    odds = np.full(len(judged), -np.inf)
    odds[judged] = np.mean([reading.odds for reading in readings], axis=0)
    model = ErrorModel.of(odds, np.mean([reading.rate_weights for reading in readings], axis=0))
    rate = model.weights @ RATES
    odds[doubted & ~judged] = logit(rate) - np.interp(rate, RATES, model.shifts)
    return replace(model, odds=odds)


def _cluster_share(scores: Scores, rate: float) -> float:
    """How far the rate lies from the noise-aware model's count towards the others'."""
    noise_aware, *others = (model.rate for model in scores.models)
    return float(np.clip((rate - noise_aware) / max(np.mean(others) - noise_aware, 1e-3), 0, 1))


def _lie_apart(scores: Scores) -> bool:
    """Clusters that overlap much may rank well, but they are no guide to the true classes."""
    belief = scores.models[-1 if scores.kind == "table" else 1].probabilities
    values = belief.values if isinstance(belief, TopProbabilities) else belief
    return bool(values.max(axis=1).mean() > 1 - _MOST_OVERLAP)


def _blended(scores: Scores, share: float) -> np.ndarray:
    parts = zip([1 - share, *[share / 4] * 4], scores.models, strict=True)
    return np.asarray(sum(weight * np.asarray(model.probabilities) for weight, model in parts))


def _transition(probabilities: ByClass, labels: GivenLabels) -> np.ndarray | sparse.csr_array:
    if isinstance(probabilities, TopProbabilities):  # too many pairs of classes to tell apart
        return sparse.csr_array((labels.classes, labels.classes))
    return labels.fit_by_em(probabilities)


def _against_all_odds(scores: Scores, labels: GivenLabels) -> np.ndarray:
    """For outcomes, what passes for noise is chance too: only the label's own odds count."""
    model, codes = scores.models[0], labels.codes
    belief, shares = model.probabilities, (labels.counts[codes] + 1) / len(labels.labelled)
    if isinstance(belief, TopProbabilities):
        likelihoods = (1 - model.rate) * belief.values[:, 0] + model.rate * shares
    else:
        likelihoods = np.einsum("nk,nk->n", belief, labels.fit_by_em(belief).T[codes])
    return expit(2 * np.log(IMPOSSIBLE * shares / (likelihoods + TINY)))
