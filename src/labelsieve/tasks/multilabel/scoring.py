"""Which marks are missing or surplus, and how many rows may be wrong."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from labelsieve._utils.effort import Effort
from labelsieve.data.labels import RARE
from labelsieve.estimation.rates import RATES, ErrorModel, rate_weights
from labelsieve.features import Features
from labelsieve.learners.base import Fitted, Scored
from labelsieve.tasks.multilabel.context import context_views
from labelsieve.tasks.multilabel.learning import as_parts
from labelsieve.tasks.multilabel.stacking import Stack, Stacker
from labelsieve.tasks.multilabel.views import folds_for, make_ensemble

_CONTEXT_WEIGHT = 0.4  # more would let the two halves of a swap excuse each other
_UNSEEN_NOISE = 0.01  # assumed on top of the fitted rates, which may be zero
_LUCK, _LUCK_PER_CLASS, _MIN_ENTROPY_EXPLAINED = 10.0, 3.0, 0.015  # of the log-likelihood
# Noise is believed where its gain in log-likelihood, times the share of rows that it spoils, passes
# this. Luck can feign much noise with a small gain, and a misfit little noise with a large one.
_PROOF = 0.75
_BLATANT = 4.0  # log-odds
_CLASS_Z, _UNJUDGED = 3.0, 0.05  # a class is recognised, or its marks are doubted no more than this


@dataclass(frozen=True)
class Scores:
    error_model: ErrorModel
    disputed: np.ndarray  # the rows that may be flagged
    conclusive: bool
    part_odds: np.ndarray  # rows × classes: log-odds of being wrong; -inf where not doubted
    probabilities: np.ndarray  # rows × classes: of each true class, from the inputs alone


def score(
    features: Features,
    marks: np.ndarray,
    labelled: np.ndarray,
    trusted: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
    effort: Effort,
    probabilities: np.ndarray | None = None,
) -> Scores:
    """A user's own out-of-sample `probabilities` take the place of the learners."""
    folds, doubted = folds_for(marks, labelled, groups, rng), labelled & ~trusted
    fits: dict[str, Fitted]
    if probabilities is None:
        fits = make_ensemble(features, folds, marks, rng, effort).fit(marks.astype(np.float32))
    else:
        fits = {"user": Scored(logit(probabilities.clip(1e-5, 1 - 1e-5)).astype(np.float32)[None])}
    stacker = Stacker(marks, labelled, trusted, rng)
    plain, alone = stacker.fit(fits, noisy=False), stacker.fit(fits, noisy=True)
    by_luck = _LUCK + np.minimum(stacker.marks.sum(axis=0) / 3, _LUCK_PER_CLASS).sum()
    conclusive = bool(plain.gain > by_luck + _MIN_ENTROPY_EXPLAINED * stacker.entropy)
    logits, blatant = alone.held_out(fits), _blatant(expit(plain.held_out(fits)), marks, labelled)

    def odds_of(logits: np.ndarray, stack: Stack, unseen: float) -> np.ndarray:
        missed = np.float32(stack.missed + unseen)
        added = stack.added + unseen * np.minimum(1, 4 * stacker.shares)
        surplus, missing = np.log(added / (1 - missed)), np.log(missed / (1 - added))
        odds = np.where(marks, surplus - logits, missing + logits)
        return np.where(doubted[:, None], odds, -np.inf)

    believed = np.abs(marks - expit(odds_of(logits, alone, 3 * _UNSEEN_NOISE)))
    fits = {"inputs": Scored(logits[None]), "others": context_views(believed, expit(logits), folds)}
    together = stacker.fit(fits, noisy=True)
    gain = (alone.gain - plain.gain + together.gain - stacker.fit(fits, noisy=False).gain) / 2
    blended = logits + _CONTEXT_WEIGHT * (together.held_out(fits) - logits)

    odds, count = odds_of(blended, together, _UNSEEN_NOISE), max(int(doubted.sum()), 1)
    unjudged = marks & ~_recognised(blended[labelled], marks[labelled])
    odds[unjudged] = np.minimum(odds[unjudged], logit(_UNJUDGED))
    disputed = doubted & (((blended > 0) != marks) & ~unjudged).any(axis=1)
    seen = expit(as_parts(odds_of(blended, together, 1e-6)).row_odds()).sum() / count
    proof = conclusive * gain * seen / _PROOF
    hard = (disputed.sum() + 3) / (count + 3)  # a small set may have errors and no dispute
    if (blatant := blatant & doubted[:, None]).any():
        odds = np.where(blatant, np.maximum(odds, _BLATANT), np.minimum(odds, -_BLATANT))
        disputed = blatant.any(axis=1)
        seen, proof = disputed.sum() / count, conclusive * _BLATANT
    model = ErrorModel.of(as_parts(odds).row_odds(), rate_weights(seen, proof, hard), central=True)
    model = model if conclusive else model.widened()
    odds += np.interp(model.weights @ RATES, RATES, model.shifts)
    return Scores(model, disputed & (proof > 1), conclusive, odds.astype(np.float32), expit(logits))


def _blatant(scores: np.ndarray, marks: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The marks on the wrong side of an empty gap between two clusters of scores.

    There a flatter slope fits as well as noise does, so the likelihood proves nothing.
    """
    known = labelled[:, None] & _recognised(scores[labelled], marks[labelled])
    low, high = (
        np.ma.median(np.ma.array(scores, mask=~(known & side)), axis=0).filled(0)
        for side in (~marks, marks)
    )
    depth = ((scores - low) / (high - low + 1e-9) - 0.5) * np.where(marks, 1, -1)
    wrong, between = known & (depth < -0.25), known & (np.abs(depth) <= 0.25)
    apart = 2 * between.sum() + 1 < wrong.sum() < (known & marks).sum() / 2
    return wrong & apart


def _recognised(logits: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The classes whose own rows score above chance. The others are hard, not wrong."""
    counts, lifts = marks.sum(axis=0), ((logits - logits.mean(axis=0)) * marks).sum(axis=0)
    chance = logits.std(axis=0) * np.sqrt(counts * (1 - counts / len(marks)))
    return (counts >= RARE) & (counts < len(marks)) & (lifts > _CLASS_Z * chance)
