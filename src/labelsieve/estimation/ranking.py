"""Which labels are wrong: a Gaussian process fitted to the answers, on top of the audit's odds.

Its log-odds are the audit's, plus a linear term in what is known of each row, plus a term that
similar rows share. The posterior is Laplace's approximation.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import expit, logit

from labelsieve.estimation.sketches import chunks

# Prior variances, in log-odds.
_INTERCEPT = 3.0
_SLOPE = 0.2
_MODEL_SCORE = 0.2
_SAME_LABEL = 0.1
_DENSE_CONTRAST = 2.0
_WORD_CONTRAST = 1.0
_WORD_SAME_LABEL = 2.0
_NEIGHBOUR = 1.0
_NEARNESS = 1.5  # γ in exp(−γ‖x − x′‖²), on sketches with a variance of 1

_TRUSTED_ODDS = 1.5  # beyond about this, the audit's log-odds count only by their logarithm
_TEMPER = 0.7
_ANSWERS_FOR_HALF_WEIGHT = 15
_UNJUDGED = 0.02  # the least chance of error assumed for a row that the audit could not judge
_SUREST = 1e-3
_CERTAIN, _FAINT = 100.0, 0.2  # in log-odds: an answer, and a vote that is not worth learning from
_LANDMARKS = (200, 1000)
_MAX_SIMILARITIES = 15_000_000
_MAX_STEPS = 30


@dataclass(frozen=True)
class Suspects:
    """What the first audit knew about each label that may be wrong."""

    errors: np.ndarray
    model_scores: np.ndarray  # rows × other models' doubts about the label
    given: np.ndarray
    rival: np.ndarray  # the likeliest class, should the label be wrong
    dense: np.ndarray
    words: np.ndarray

    def odds(self) -> np.ndarray:
        errors = np.where(self.errors > 0, self.errors, max(self.errors.mean(), _UNJUDGED))
        return logit(errors.clip(1e-12, 1 - 1e-12))


def tempered(odds: np.ndarray) -> np.ndarray:
    return _TEMPER * _TRUSTED_ODDS * np.arcsinh(odds / _TRUSTED_ODDS)


def refit(
    suspects: Suspects, answered: np.ndarray, wrong: np.ndarray, votes: np.ndarray | None = None
) -> np.ndarray:
    """Each row's log-odds of being wrong, from all answers and votes but its own.

    `votes` holds, for each row, what a judge's vote adds to its log-odds.
    """
    odds = suspects.odds()
    if not len(answered):
        return odds
    evidence = _as_evidence(wrong)
    if votes is not None:
        voted = np.setdiff1d(np.flatnonzero(np.abs(votes) > _FAINT), answered)
        answered, evidence = np.append(answered, voted), np.append(evidence, votes[voted])
    # Extreme odds would outweigh any answers, so they give way as answers come in.
    milder, worth = tempered(odds), (np.tanh(evidence / 2) ** 2).sum()
    prior = odds + worth / (worth + _ANSWERS_FOR_HALF_WEIGHT) * (milder - odds)
    linear = np.column_stack(
        [
            np.full(len(odds), _INTERCEPT**0.5),
            _SLOPE**0.5 * _standardised(np.column_stack([milder, odds])),
            _MODEL_SCORE**0.5 * _standardised(suspects.model_scores.astype(float)),
        ]
    )

    most = int(np.clip(_MAX_SIMILARITIES // len(odds), *_LANDMARKS))
    chosen = np.linspace(0, len(answered) - 1, min(most, len(answered))).astype(int)
    kernel = _Kernel(suspects, answered[chosen])
    similarities = kernel(answered).astype(float)
    root = linalg.cholesky(similarities[chosen] + 1e-3 * np.eye(len(chosen)), lower=True)
    shared = linalg.solve_triangular(root, similarities.T, lower=True).T
    weights, left_out = _fit(np.hstack([linear[answered], shared]), prior[answered], evidence)

    slopes, pulls = np.split(weights, [linear.shape[1]])
    pulls = linalg.solve_triangular(root.T, pulls).astype(np.float32)
    fitted = prior + linear @ slopes
    for part in chunks(len(odds)):
        fitted[part] += kernel(part) @ pulls
    fitted[answered] = left_out
    return fitted


def recalibrate(
    probabilities: np.ndarray, marks: np.ndarray, answered: np.ndarray, outcomes: np.ndarray
) -> np.ndarray:
    """Shifted in log-odds for each column of `marks`, by all outcomes but a row's own."""
    odds, design = logit(probabilities.clip(_SUREST, 1 - _SUREST)), _INTERCEPT**0.5 * marks
    weights, left_out = _fit(design[answered], odds[answered], _as_evidence(outcomes))
    odds += design @ weights
    odds[answered] = left_out
    return expit(odds)


class _Kernel:
    """The prior covariance of the shared term, between any rows and some landmarks.

    An answer says which class rows like this one belong to. So it counts for rows that pose the
    same choice between given and rival class, and against those that pose the reverse one.
    """

    def __init__(self, suspects: Suspects, landmarks: np.ndarray) -> None:
        self.suspects = suspects
        self.dense = suspects.dense[landmarks].astype(np.float32)
        self.words = _unit(suspects.words[landmarks].astype(np.float32))
        classes = np.arange(max(suspects.given.max(), suspects.rival.max()) + 1)[:, None]
        self.is_given = (classes == suspects.given[landmarks]).astype(np.float32)
        self.sides = ((classes == suspects.rival[landmarks]) - self.is_given) / 2

    def __call__(self, rows: np.ndarray | slice) -> np.ndarray:
        suspects = self.suspects
        dense, given = suspects.dense[rows].astype(np.float32), suspects.given[rows]
        near = dense @ (2 * _NEARNESS * self.dense.T)
        near -= _NEARNESS * (dense**2).sum(axis=1)[:, None]
        near -= _NEARNESS * (self.dense**2).sum(axis=1)
        np.exp(near.clip(-20, 0, out=near), out=near)
        near *= _NEIGHBOUR * bool(dense.shape[1])
        near += _unit(dense) @ (_DENSE_CONTRAST * _unit(self.dense).T)
        same_label: np.ndarray | float = _SAME_LABEL
        if self.words.shape[1]:
            words = _unit(suspects.words[rows].astype(np.float32)) @ self.words.T
            near += _WORD_CONTRAST * words
            same_label = _WORD_SAME_LABEL * words + _SAME_LABEL
        near *= self.sides[suspects.rival[rows]] - self.sides[given]
        near += same_label * self.is_given[given]
        return near


def _as_evidence(wrong: np.ndarray) -> np.ndarray:
    return np.where(wrong, _CERTAIN, -_CERTAIN)


def _fit(
    design: np.ndarray, prior: np.ndarray, evidence: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression under a standard normal prior, and each row's leave-one-out log-odds.

    Of each outcome, only the log-likelihood ratio `evidence` is known.
    """

    def loss(weights: np.ndarray) -> float:
        odds = prior + design @ weights
        surprise = np.logaddexp(0, odds) - np.logaddexp(0, odds + evidence)
        return float(surprise.sum() + weights @ weights / 2)

    weights = np.zeros(design.shape[1])
    for _ in range(_MAX_STEPS):
        odds = prior + design @ weights
        residuals = expit(odds + evidence) - expit(odds)
        # A vote's own curvature may be negative, so its Fisher information stands in.
        curvatures = np.where(np.abs(evidence) < _CERTAIN, residuals**2, expit(odds) * expit(-odds))
        scaled = design * np.sqrt(curvatures)[:, None]
        root = linalg.cholesky(scaled.T @ scaled + np.eye(len(weights)), lower=True)
        gradient = design.T @ residuals - weights
        step, before = linalg.cho_solve((root, True), gradient), loss(weights)
        if step @ gradient < 1e-3:
            break
        while loss(weights + step) > before:
            step /= 2
        weights += step
    variances = (linalg.solve_triangular(root, design.T, lower=True) ** 2).sum(axis=0)
    return weights, odds - residuals * variances / (1 - curvatures * variances)


def _standardised(columns: np.ndarray) -> np.ndarray:
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-6)


def _unit(points: np.ndarray) -> np.ndarray:
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-6)
