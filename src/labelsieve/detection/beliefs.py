"""Stage 1: what the inputs alone say about each row's true class, out of sample."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from labelsieve.detection import purifying
from labelsieve.detection.cluster_views import cluster_views
from labelsieve.detection.clusters import find_clusters, overlap, settle_clusters
from labelsieve.detection.posterior import GivenLabels
from labelsieve.detection.self_training import MIN_ROWS_PER_CLASS, self_train
from labelsieve.features import Features
from labelsieve.learners import Ensemble, Stacker
from labelsieve.learners.base import Fitted, Scored
from labelsieve.learners.ensemble import LINEAR_FREEDOMS, balanced_basis
from labelsieve.learners.ridge import Ridge

EMBEDDING_WIDTH = 256  # vectors this wide are taken for an embedding; narrower ones for a table
TEMPERING = 0.5  # clusters rank well, but are about twice too sure of themselves
_SHARPENING = 3.0
_ROWS_TO_SEE_A_CEILING = 2000
_MOSTLY_RANDOM = 0.72  # the cautious count as a share of the clusters' count
_COUNTING_SHARPNESS = 1.7
_WORTH_SETTLING = 0.075  # the share that clusters dispute: well above that of clean labels
_WORTH_PURIFYING = 0.02  # the cautious noise rate
_CAUTIOUS_IN_RANKING = 0.25  # the trees and the other views still know what one kernel does not
_WORDS_HANDICAP = 0.15  # taken off the ratio of log losses in a small set
# Each pair is a ramp, from where something holds in full to where it does not hold at all.
_SEPARATE = (0.3, 0.4)  # overlap at which the input is taken to settle the class
_CLEARLY_SEPARATE = (0.2, 0.28)  # overlap at which clusters may overrule consistent labels
_AS_ACCURATE = (0.04, 0.08)  # the agreement with labels that clusters lose to the other models
_NO_LESS_ACCURATE = (0.0, 0.02)  # the agreement that a purified model loses to them
_SPARED = (0.2, 0.4)  # the share of the noise rate that is missing from the surer half of rows
_FEW_ROWS = (700, 2500)  # labelled rows that are too few for words to show what they can do
_WORDS_WIN = (0.85, 1.0)  # log loss of the words over that of the meaning


@dataclass(frozen=True)
class Belief:
    probabilities: np.ndarray  # rows × classes
    transition: np.ndarray

    @classmethod
    def of(cls, logits: np.ndarray, labels: GivenLabels) -> Belief:
        probabilities = softmax(logits, axis=1).astype(np.float32, copy=False)
        return cls(probabilities, labels.settle(probabilities))


@dataclass(frozen=True)
class Sharp:
    """The reading that the input settles the class, as it mostly does for texts and images."""

    ranking: Belief
    counting: Belief
    share: float  # of the say, against the cautious belief
    rule: float = 0.0  # the evidence, from 0 to 1, that a rule on words wrote the labels
    least: float = 0.0  # a noise rate that the count does not go below


@dataclass(frozen=True)
class Beliefs:
    cautious: Belief  # blames noise only for what overlap between classes cannot explain
    sharp: Sharp | None = None


def from_features(
    features: Features,
    ensemble: Ensemble,
    fits: dict[str, Fitted],
    labels: GivenLabels,
    folds: np.ndarray,
    rng: np.random.Generator,
) -> Beliefs:
    stacker = Stacker(labels.codes, rng)
    blocks = _embedding_blocks(features)
    stacked = stacker.through_noise(fits, labels.trusted, unmixings=0 if blocks else 2)
    logits = stacked.held_out()
    cautious = Belief.of(logits, labels)
    if not blocks:
        purified = _purified(ensemble, stacker, labels, cautious, logits)
        least = _noise_above_a_ceiling(cautious, labels)
        if least and (purified is None or purified.share <= 0.5):
            return Beliefs(cautious, replace(_sharpened(logits, labels, 1.0), least=least))
        return Beliefs(cautious, purified)

    alone = len(blocks) == len(features.dense)
    kernel = ensemble.learners["kernel"]
    linear = ensemble.learners.get("linear", kernel)
    if not alone:
        linear = Ridge(features, balanced_basis(features, blocks), folds, LINEAR_FREEDOMS)
    assert isinstance(kernel, Ridge) and isinstance(linear, Ridge)
    texts = any(key.startswith("text") for key in blocks)
    if alone and not texts and labels.counts.min() >= MIN_ROWS_PER_CLASS:
        return Beliefs(cautious, _self_trained(kernel, labels, cautious))

    clusters = find_clusters(linear, labels, rng)
    counting = Belief.of(clusters.log_belief, labels)
    if not alone and _agreement(counting, labels) < _agreement(cautious, labels) - 0.1:
        return Beliefs(cautious)  # the other columns decide the class, not the embedding
    rule, clear = 0.0, _ramp(clusters.overlap, _CLEARLY_SEPARATE)
    if texts and "words" in fits:
        words = stacker.log_loss({"words": fits["words"]}, labels.onehot())
        meaning = stacker.log_loss({k: v for k, v in fits.items() if k != "words"}, labels.onehot())
        # Words take more rows to learn than meaning does, so in a small set a draw is a win.
        handicap = _WORDS_HANDICAP * clear * _ramp(len(labels.labelled), _FEW_ROWS)
        rule = _ramp(words / meaning - handicap, _WORDS_WIN)
    if rule > 0.5 and not clear:
        # Words also win where the encoder does not know the language. Its clusters are no guide.
        return Beliefs(cautious, _sharpened(logits, labels, rule))
    ranking = _tempered(clusters.log_belief, counting)
    lost = _agreement(cautious, labels) - _agreement(counting, labels)
    unruled = _ramp(clusters.overlap, _SEPARATE) * _ramp(lost, _AS_ACCURATE)
    if _error_count(cautious, labels) > _MOSTLY_RANDOM * _error_count(counting, labels):
        # Errors that do not follow the input are all plain to the more flexible models.
        return Beliefs(cautious, Sharp(ranking, cautious, unruled / 2))
    share = rule * clear + (1 - rule) * unruled
    noisy = _error_count(counting, labels) > _WORTH_SETTLING * len(labels.labelled)
    if texts and share > 0.5 and (noisy or rule > 0.5):  # images gain as often as they lose
        settled = settle_clusters(cluster_views(ensemble, blocks, linear, rng), labels, rng)
        counting = Belief.of(settled, labels)
        ranking = _tempered(settled, counting)
    return Beliefs(cautious, Sharp(ranking, counting, share, rule * clear))


def from_probabilities(
    probabilities: np.ndarray, labels: GivenLabels, rng: np.random.Generator
) -> Beliefs:
    """From another model's out-of-sample probabilities of the given labels."""
    floor = min(0.1 / labels.classes**2, 2e-3)  # rounding leaves zeros
    views = np.array([np.log(probabilities + floor), probabilities], np.float32)
    stacked = Stacker(labels.codes, rng).through_noise({"given": Scored(views)}, labels.trusted)
    logits = stacked.held_out()
    cautious = Belief.of(logits, labels)
    share = _ramp(overlap(cautious.probabilities), _CLEARLY_SEPARATE)
    return Beliefs(cautious, _sharpened(logits, labels, share))


def _sharpened(logits: np.ndarray, labels: GivenLabels, share: float) -> Sharp:
    counting = Belief.of(_SHARPENING * logits, labels)
    return Sharp(_tempered(_SHARPENING * logits, counting), counting, share)


def _tempered(logits: np.ndarray, counting: Belief) -> Belief:
    return Belief(softmax(TEMPERING * logits, axis=1), counting.transition)


def _self_trained(ridge: Ridge, labels: GivenLabels, cautious: Belief) -> Sharp:
    logits = self_train(ridge, labels)
    counting = Belief.of(_COUNTING_SHARPNESS * logits, labels)
    share = _ramp(overlap(cautious.probabilities), _SEPARATE)
    return Sharp(Belief.of(logits, labels), counting, share)


def _purified(
    ensemble: Ensemble, stacker: Stacker, labels: GivenLabels, cautious: Belief, logits: np.ndarray
) -> Sharp | None:
    """For a noisy table. With two classes, there is only one wrong label for a row to get."""
    kernel, count = ensemble.learners.get("kernel"), _error_count(cautious, labels)
    if not isinstance(kernel, Ridge) or labels.classes == 2:
        return None
    work = kernel.count * len(kernel.centre) * labels.classes
    if count < _WORTH_PURIFYING * len(labels.labelled) or work > purifying.MAX_WORK:
        return None
    fits: dict[str, Fitted] = {"purified": purifying.purify(kernel, labels)}
    purified = stacker.through_noise(fits, labels.trusted).held_out()
    belief = Belief.of(purified, labels)
    lost = _agreement(cautious, labels) - _agreement(belief, labels)
    share = _ramp(overlap(belief.probabilities), _SEPARATE) * _ramp(lost, _NO_LESS_ACCURATE)
    # Overlap spares the surest rows, and noise does not. Refits make even overlapping rows sure.
    surer_half = np.array_split(_agreements_by_sureness(belief, cautious, labels), 2)[0]
    rate = _error_count(belief, labels) / len(labels.labelled)
    share *= _ramp(1 - (1 - surer_half.mean()) / max(rate, 1e-9), _SPARED)
    if not share:
        return None
    blend = purified + np.float32(_CAUTIOUS_IN_RANKING) * (logits - purified)
    return Sharp(Belief(softmax(blend, axis=1), belief.transition), belief, share)


def _noise_above_a_ceiling(cautious: Belief, labels: GivenLabels) -> float:
    """The disagreement that no sureness removes, if the count cannot explain it; otherwise 0.

    Where classes overlap, surer rows agree more often. A flat ceiling is noise whose wrong label
    follows the input, which the learners have fitted as if it were overlap.
    """
    rows = labels.labelled
    if len(rows) < _ROWS_TO_SEE_A_CEILING:
        return 0.0
    agrees = _agreements_by_sureness(cautious, cautious, labels)
    first, second, third, _ = (quarter.mean() for quarter in np.array_split(agrees, 4))
    ceiling = (first + second) / 2
    flat = first - third < 0.07 and labels.counts.max() / len(rows) + 0.25 < ceiling < 0.9
    unexplained = _error_count(cautious, labels) < 0.9 * (1 - ceiling) * len(rows)
    return float(1 - ceiling) if flat and unexplained else 0.0


def _embedding_blocks(features: Features) -> list[str]:
    return [
        key
        for key, block in features.dense.items()
        if key != "table" and (not key.startswith("vector") or block.shape[1] >= EMBEDDING_WIDTH)
    ]


def _agreement(belief: Belief, labels: GivenLabels) -> float:
    return float((belief.probabilities.argmax(axis=1) == labels.codes)[labels.labelled].mean())


def _agreements_by_sureness(belief: Belief, judge: Belief, labels: GivenLabels) -> np.ndarray:
    """Whether each label is the likeliest class, with the rows that `judge` is surest of first."""
    rows = labels.labelled
    rows = rows[np.argsort(-judge.probabilities.max(axis=1)[rows])]
    return belief.probabilities.argmax(axis=1)[rows] == labels.codes[rows]


def _error_count(belief: Belief, labels: GivenLabels) -> float:
    return float(expit(labels.error_odds(belief.probabilities, belief.transition)).sum())


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, [1, 0]))
