"""Which tags are wrong, and how many rows may be."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, log_softmax, logit, softmax

from labelsieve.estimation.parts import Parts
from labelsieve.estimation.rates import RATES, ErrorModel, rate_weights
from labelsieve.features.words import shifted
from labelsieve.tasks.tokens.noise_model import NoiseModel, elsewhere
from labelsieve.tasks.tokens.scheme import Scheme
from labelsieve.tasks.tokens.sentences import Sentences

_FITTED_CELLS = 400_000  # words × tags
_LUCK, _MIN_ENTROPY_EXPLAINED = 10.0, 0.03  # of the log-likelihood
# Hard words feign some noise: up to this share of rows, and a gain in likelihood of up to this
# many standard errors, by the share of rows in which the tagger disputes a tag.
_FEIGNED, _Z = 0.04, ((0.1, 0.3), (2.5, 4.6))
# Where tags come from a list or a rule, a word's odds of being in a span are this many times what
# a tagger learns from them, and a tag in a span multiplies the odds of its own truth by only this.
_UNDERTAGGED, _VOUCHING = 3.5, 2.0
_MISSED, _ALIKE = (0.035, 0.07), (0.15, 0.27)  # from no sign of such tags to a sure one
_ALIKE_BESIDE_SLIPS = 0.15  # more is asked where random noise is proved
_CLOSE, _FAR = 2.0, 3.0  # differences of two tags' log-probabilities
_BLATANT, _DISPUTED = 0.97, 0.7  # a word's chance of error, where no scores lie in between


@dataclass(frozen=True)
class Found:
    error_model: ErrorModel
    disputed: np.ndarray  # the rows that may be flagged
    conclusive: bool
    odds: np.ndarray  # by word: the log-odds that its tag is wrong; -inf where not doubted
    rivals: np.ndarray  # words × tags: each one's probability, if the given tag is wrong
    systematic: bool


def score(
    logits: np.ndarray,
    given: np.ndarray,
    sentences: Sentences,
    scheme: Scheme,
    trusted: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
) -> Found:
    """From out-of-sample `logits`. `given` is each word's tag, or -1."""
    rows, known, words = sentences.rows, given >= 0, sentences.word_codes
    logs, marks = log_softmax(logits, axis=1), given[:, None] == np.arange(len(scheme.tags))
    doubted = known & ~trusted[rows]
    count, disagrees = max(len(np.unique(rows[doubted])), 1), doubted & (logs.argmax(1) != given)

    def parts(errors: np.ndarray) -> Parts:
        odds = np.where(doubted, logit(errors.astype(float).clip(1e-7, 1 - 1e-4)), -np.inf)
        return Parts(len(trusted), rows, odds, given.clip(0))

    def share(errors: np.ndarray) -> float:
        return float(expit(parts(errors).row_odds()).sum() / count)

    tallies = elsewhere(marks, words, groups[rows])[0]
    remembered = np.log(tallies + 2 * np.exp(logs) + 1e-9) - logs  # the same word's other tags
    remembered -= np.log(tallies.sum(axis=1, keepdims=True) + 2)
    views = [logs, remembered]
    models, conclusive = _fitted(views, given, scheme, rng)
    without, truths = (softmax(m.logits(views), axis=1) * m.transition.T[given] for m in models)
    gains = np.log((truths.sum(axis=1) + 1e-30) / (without.sum(axis=1) + 1e-30))
    gains = np.bincount(rows, gains * doubted)  # by row, as a span's words are wrong together
    truths /= truths.sum(axis=1, keepdims=True) + 1e-30
    hard = (len(np.unique(rows[disagrees])) + 3) / (count + 3)
    seen = share(1 - (truths * marks).sum(axis=1))
    seen = max(seen - min(hard / 10, _FEIGNED), seen / 3)
    proof = float((max(gains.sum(), 0) / np.interp(hard, *_Z)) ** 2 / (gains @ gains + 1))

    inside = scheme.type_codes > 0
    if weight := _systematic(logs, given, words, groups[rows], inside, proof):
        favoured = np.where(inside, _VOUCHING, 1 / _UNDERTAGGED) ** marks
        listed = softmax(logs + remembered.clip(0) * inside / 2 + np.log(favoured), axis=1)
        truths = weight * listed + (1 - weight) * truths
        seen += weight * (share(1 - (listed * marks).sum(axis=1)) - seen)
        proof += 3 * weight
    errors = _with_broken_sequences(1 - (truths * marks).sum(axis=1), given, rows, scheme)
    if (blatant := _blatant(logs, given) & doubted).any():
        certain = np.exp(logs.max(axis=1)).min() > 0.99  # bare tags say nothing of their doubt
        errors = np.where(blatant, _DISPUTED if certain else _BLATANT, errors.clip(0, 1e-3))
        truths, seen, proof, weight = np.exp(logs), share(errors), 3, 0

    found, weights = parts(errors), rate_weights(seen, conclusive * proof, (hard + seen) / 2)
    model = ErrorModel.of(found.row_odds(), weights, central=True)
    model = model if conclusive else model.widened()
    rivals = np.where(known[:, None], truths + 1e-30, np.exp(logs)) * ~marks
    disputed = np.bincount(rows, doubted & (disagrees | (errors > 0.3)), len(trusted)) > 0
    return Found(
        model,
        disputed & (conclusive * proof > 1),
        conclusive,
        (found.odds + np.interp(model.weights @ RATES, RATES, model.shifts)).astype(np.float32),
        (rivals / rivals.sum(axis=1, keepdims=True)).astype(np.float16),
        weight > 0.5,
    )


def _fitted(
    views: list[np.ndarray], given: np.ndarray, scheme: Scheme, rng: np.random.Generator
) -> tuple[list[NoiseModel], bool]:
    """Without and with noise, and whether the tagger knows anything. Easy words are sampled."""
    known = np.flatnonzero(given >= 0)
    doubts = -np.expm1(views[0][known, given[known]])
    chances = (10 * doubts + 0.3 * (scheme.type_codes[given[known]] > 0)).clip(0.03, 1)
    chances *= min(1, _FITTED_CELLS / len(scheme.tags) / chances.sum())
    drawn = rng.random(len(known)) < chances
    words, weights = known[drawn], chances.max() / chances[drawn].astype(float)
    some, tags = [view[words] for view in views], given[words]
    plain, noisy = (NoiseModel.fit(some, tags, weights, scheme, noise) for noise in (False, True))
    entropy = -weights @ np.log(np.bincount(tags, weights)[tags] / weights.sum())
    explained = max(plain.likelihood, noisy.likelihood) + entropy
    return [plain, noisy], bool(explained > _LUCK + _MIN_ENTROPY_EXPLAINED * entropy)


def _systematic(
    logs: np.ndarray,
    given: np.ndarray,
    words: np.ndarray,
    groups: np.ndarray,
    inside: np.ndarray,
    proof: float,
) -> float:
    """From 0 to 1, how surely spans are missed by rule, as with a list that lacks some names.

    A tagger learns such errors, so they hardly show as noise. But many of the words that are
    most plainly names are then untagged, and untagged wherever they occur.
    """
    known = np.flatnonzero(given >= 0)
    ranked = known[np.argsort(logs[known][:, ~inside].sum(axis=1), kind="stable")]
    words, groups, missed = words[ranked], groups[ranked], ~inside[given[ranked]]
    weights = 1 / np.bincount(words)[words]  # or the common names, learnt by heart, would hide it
    reach = np.cumsum(weights) / max(weights @ ~missed, 1)
    surest, likely = reach < 0.25, reach < 1
    if not surest.any() or not missed[likely].any():
        return 0.0
    rate = np.average(missed[surest], weights=weights[surest])
    rate -= np.sqrt(rate * (1 - rate) / weights[surest].sum())
    others, counts = elsewhere(missed[likely], words[likely], groups[likely])
    repeated = counts[:, 0] > 0
    own, others, counts = missed[likely][repeated], others[repeated, 0], counts[repeated, 0]
    if not 0 < own.sum() < len(own):
        return 0.0
    mean = np.average(own, weights=1 / (counts + 1))
    both = np.average(own * others / counts, weights=1 / (counts + 1))
    alike = (both - mean**2) / (mean - mean**2)  # the correlation of one word's occurrences
    alike -= _ALIKE_BESIDE_SLIPS * np.clip(proof - 0.5, 0, 1)
    return float(np.interp(rate, _MISSED, (0, 1)) * np.interp(alike, _ALIKE, (0, 1)))


def _with_broken_sequences(
    errors: np.ndarray, given: np.ndarray, rows: np.ndarray, scheme: Scheme
) -> np.ndarray:
    """Of two tags that may not follow each other, one is wrong."""
    for by, allowed in ((1, scheme.allowed), (-1, scheme.allowed.T)):
        broken = ~allowed[shifted(given, rows, by, edge=-1), given] & (given >= 0)
        either = 1 - (1 - errors) * (1 - shifted(errors, rows, by))
        errors = np.where(broken, ((errors + 1e-6) / (either + 1e-6)).clip(0, 1), errors)
    return errors


def _blatant(logs: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The tags on the wrong side of an empty gap between two clusters of scores.

    There a flatter slope fits as well as noise does, so the likelihood proves nothing.
    """
    best, (second, first) = logs.argmax(axis=1), np.sort(logs, axis=1)[:, -2:].T
    usual = pd.Series(first - second).groupby(best).transform("median").to_numpy()
    known, margins = given >= 0, first - second
    losses = known * (first - logs[np.arange(len(given)), given])
    inside = given != np.bincount(given[known]).argmax()
    most = 3 * (known & inside & (best == given)).sum()
    wrong = (losses > 0) & (margins > usual / 2)
    if 2 * (known & (margins <= usual / 2)).sum() + 1 < wrong.sum() < most:
        return wrong
    # Where the tagger is sure of some words and surer of others, only close calls fill the gap.
    wrong = losses > _FAR
    close = known & ~wrong & ((losses > 0) | (margins < _CLOSE))
    return wrong & (4 * (close.sum() + 1) < wrong.sum() < most)
