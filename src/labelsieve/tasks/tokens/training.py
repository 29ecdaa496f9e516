"""The better of a tagger of the given tags and a tagger of the corrected ones."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from labelsieve.features.words import WordFeatures
from labelsieve.tasks.common import HeldOut
from labelsieve.tasks.tokens.scheme import Scheme
from labelsieve.tasks.tokens.sentences import Sentences
from labelsieve.tasks.tokens.tagger import Tagger, drawing_chances


@dataclass(frozen=True)
class Model:
    features: WordFeatures
    taggers: dict[int, Tagger]

    def log_probabilities(self, sentences: Sentences) -> np.ndarray:
        return self.logs_of(self.features.transform([one.words for one in sentences.all]))

    def logs_of(self, features: np.ndarray) -> np.ndarray:
        logits = [one.logits(features, np.arange(len(features))) for one in self.taggers.values()]
        return log_softmax(np.mean(logits, axis=0), axis=1)


def train(
    features: np.ndarray,
    given: np.ndarray,
    corrected: np.ndarray,
    sentences: Sentences,
    held_out: np.ndarray,
    scheme: Scheme,
    rng: np.random.Generator,
    count: int,
) -> tuple[dict[int, Tagger], HeldOut]:
    """`given` and `corrected` are words × tags, all 0 where there is no label.

    The model is the mean of `count` taggers.
    """
    known, inside = given.sum(axis=1) > 0, scheme.type_codes > 0
    chances = drawing_chances(features, corrected @ inside > 0.2, known)
    words = np.flatnonzero(known & held_out)
    lengths, truths = np.bincount(sentences.rows[words]), corrected.argmax(axis=1)
    candidates, f1 = {"plain": given, "robust": corrected}, {}
    for name, targets in candidates.items():
        logits = Tagger.fit(features, targets, chances * ~held_out, scheme, rng).logits(
            features, words
        )
        f1[name] = _f1(scheme.best_paths(logits, lengths), truths[words], inside)
    constant = _f1(np.full(len(words), corrected.sum(axis=0).argmax()), truths[words], inside)
    # Corrected labels flatter the robust model, so it needs some correction to its name.
    robust = (truths != given.argmax(axis=1)).any() and f1["robust"] >= f1["plain"]
    chosen = "robust" if robust else "plain"
    fits = (Tagger.fit(features, candidates[chosen], chances, scheme, rng) for _ in range(count))
    about = "F1 by word", "labels corrected for the estimated noise"
    return dict(enumerate(fits)), HeldOut(chosen, f1["plain"], f1["robust"], constant, *about)


def _f1(guesses: np.ndarray, truths: np.ndarray, inside: np.ndarray) -> float:
    hits = (inside[truths] & (guesses == truths)).sum()
    return float(2 * hits / max(inside[truths].sum() + inside[guesses].sum(), 1))
