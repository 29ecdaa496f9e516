"""Audits of known sets, as they are and in simulated variants, with the right answers."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache as once
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy.special import softmax

from benchmarks.calibrator import noises, sources
from benchmarks.calibrator.sources import Source
from labelsieve._utils.effort import EFFORTS
from labelsieve.features import Features
from labelsieve.io.storage import atomic_file
from labelsieve.learners import Stacker
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation
from labelsieve.tasks.classification.scoring.scores import Scores

T = TypeVar("T")

_CLEAN, _REAL = 0.3, 0.35  # shares of the variants; the rest have simulated noise
_MOST_ROWS = 3000
_MORE = {
    "blobs": 12,
    "plain_blobs": 14,
    "rare_blobs": 4,
    "many_blobs": 3,
    "chances": 4,
    "segments": 4,
    "clean_clinc": 3,
    "grades": 10,
    "real_grades": 6,
    "cifar10n": 3,
}  # variants
_BROUGHT = 0.3  # the share of variants that are also audited from one learner's probabilities


@dataclass(frozen=True)
class Example:
    source: str
    noise: str  # "clean", "real", or the name of a simulated kind
    whole: bool  # the source as it is
    scores: Scores
    labels: GivenLabels
    gold: np.ndarray  # negative for a row of no class


def examples(name: str, count: int, data: Path, cache: Path) -> list[Example]:
    """The source as it is, and variants of it. What `cache` holds is not worked out again."""
    source = once(lambda: _kept(cache / name, lambda: sources.load(name, data)))
    logits = once(lambda: _true_logits(source()))

    def draw(number: int) -> list[Example]:
        rng = np.random.default_rng([number, *name.encode()])
        if name in sources.GENERATED:
            made = sources.generate(name, rng)
            noise, variant, given = _variant(name, made, _true_logits(made), rng)
        elif number:
            noise, variant, given = _variant(name, source(), logits(), rng)
        else:
            noise, labellings = "real" if source().real else "clean", source().real
            whole = [_audited(name, noise, source(), y) for y in labellings or [source().gold]]
            return [replace(example, whole=True) for (example,) in whole]
        enough = (np.bincount(given) >= 5).sum() > 1 and len(given) >= 60
        return _audited(name, noise, variant, given, rng) if enough else []

    numbers = range(count * _MORE.get(name, 1))
    return [one for n in numbers for one in _kept(cache / f"{name}.{n}", partial(draw, n))]


def _kept(file: Path, make: Callable[[], T]) -> T:
    if not file.exists():
        with atomic_file(file) as draft:
            draft.write_bytes(pickle.dumps(make()))
    return pickle.loads(file.read_bytes())


def _study(source: Source, given: np.ndarray, effort: str = "normal") -> CrossValidation:
    labels = GivenLabels(given, np.zeros(len(given), bool), given.max() + 1)
    return CrossValidation(source.features, labels, source.groups, 0, EFFORTS[effort])


def _true_logits(source: Source) -> np.ndarray:
    cv = _study(source, source.gold, "fast")
    fits = {name: cv.ensemble.learners[name].fit(cv.labels.onehot()) for name in ["kernel"]}
    stacked = Stacker(cv.labels.codes, cv.rng("truth")).plain(fits, cv.labels.onehot())
    return stacked.held_out()[:, cv.inner_of]


def _variant(
    name: str, source: Source, logits: np.ndarray, rng: np.random.Generator
) -> tuple[str, Source, np.ndarray]:
    """Some rows of some classes, seen through some of the features, with some kind of noise."""
    draw, gold, classes = rng.random(), source.gold, logits.shape[1]
    noise = (
        "clean"
        if draw < _CLEAN
        or (name in ("chances", "segments", "grades", "real_grades") and draw < 0.8)
        else "simulated"
    )
    given = gold
    if source.real and draw > 1 - _REAL:
        noise, given = "real", source.real[rng.integers(len(source.real))]
        given = np.where(rng.random(len(gold)) < rng.uniform(-2, 0.7), gold, given)  # part mended
    generated, chances = name in sources.GENERATED, np.ones(max(classes, given.max() + 1))
    if classes > 2 and not generated and rng.random() < (0.6 if classes > 20 else 0.3):
        chances[rng.permutation(classes)[round(2 * (classes / 2) ** rng.random()) :]] = 0
    if rng.random() < 0.25:
        chances *= rng.permutation(np.geomspace(1, rng.uniform(0.04, 0.4), len(chances)))
    rows = rng.permutation(
        np.flatnonzero(rng.random(len(gold)) < chances[gold] * (chances[given] > 0))
    )
    most = _MOST_ROWS * (8 if name == "cifar10n" else 2 if rng.random() < 0.15 else 1)
    least = max(300, 12 * np.count_nonzero(chances))
    rows = rows if generated else rows[: int(least * (most / least) ** rng.random() ** 0.7)]
    present, gold = np.unique(gold[rows], return_inverse=True)
    features = source.features.take(rows)
    given = np.where(np.isin(given[rows], present), np.searchsorted(present, given[rows]), -1)
    if noise == "simulated" and len(present) > 1:
        spoil = rng.choice(list(noises.SHARES), p=list(noises.SHARES.values()))
        rate = 0.005 + 0.44 * rng.random() ** 1.6
        rate *= 0.3 if name == "rare_blobs" else 1
        # Two kinds that are seldom drawn, and easily taken for overlap.
        if name == "plain_blobs" and rng.random() < 0.5:
            spoil, rate = noises.to_the_next, rng.uniform(0.3, 0.46)
        if len(present) >= 30 and rng.random() < 0.4:
            spoil = noises.pairwise
        noise = spoil.__name__
        given = spoil(noises.Truth(features, gold, logits[rows][:, present]), rate, rng)
    kept = np.flatnonzero(given >= 0)
    used, given = np.unique(given[kept], return_inverse=True)
    gold = np.where(np.isin(gold[kept], used), np.searchsorted(used, gold[kept]), -1)
    return noise, Source(_view(features.take(kept), rng), gold, source.groups[rows][kept]), given


def _view(features: Features, rng: np.random.Generator) -> Features:
    """Texts also as one encoder sees them, as bare vectors, and as words alone."""
    first = {key: block for key, block in features.dense.items() if not key.endswith(":1")}
    draw = rng.random()
    if not features.sparse or draw < 0.6:
        return features
    if draw < 0.8:
        return replace(features, dense=first)
    if draw < 0.97:
        return Features(
            len(features),
            {"vector": rng.choice([features, replace(features, dense=first)]).matrix()},
        )
    return replace(features, dense={})


def _audited(
    name: str, noise: str, source: Source, given: np.ndarray, rng: np.random.Generator | None = None
) -> list[Example]:
    cv = _study(source, given)
    found = [cv.scores()]
    if rng is not None and rng.random() < _BROUGHT:
        found.append(cv.scores(_brought(cv, found[0], rng)[:, cv.inner_of]))
    known = (source.gold >= 0) & (source.gold < cv.labels.classes)
    gold = np.where(known, cv.inner_of[source.gold * known], -1)
    return [Example(name, noise, False, scores, cv.labels, gold) for scores in found]


def _brought(cv: CrossValidation, scores: Scores, rng: np.random.Generator) -> np.ndarray:
    """As a user's own model might give them: from one learner, and too sure or not sure enough."""
    if cv.many_classes:
        logits = np.log(np.asarray(scores.models[2].probabilities) + 1e-6)
    else:
        name = rng.choice(list(cv.fits))
        stacker = Stacker(cv.labels.codes, rng)
        logits = stacker.plain({name: cv.fits[name]}, cv.labels.onehot()).held_out()
    return softmax(logits * np.exp(rng.normal(scale=0.4)), axis=1)
