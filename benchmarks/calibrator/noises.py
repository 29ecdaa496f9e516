"""Ways to spoil true labels, after the ways in which people, rules and models err."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

from labelsieve.features import Features
from labelsieve.learners.ensemble import balanced_basis


@dataclass(frozen=True)
class Truth:
    features: Features
    gold: np.ndarray
    logits: np.ndarray  # of a model of `gold`, out of sample: which rows and classes are alike

    @property
    def classes(self) -> int:
        return self.logits.shape[1]


def at_random(truth: Truth, rate: float, rng: np.random.Generator) -> np.ndarray:
    """To any class alike, or to each in proportion to its size."""
    sizes = np.bincount(truth.gold, minlength=truth.classes) + 0.5
    landing = np.tile(rng.integers(2) * np.log(sizes), (len(truth.gold), 1))
    if rng.random() < 0.12:  # up to nearly no signal at all
        rate = rng.uniform(0.4, 0.95) * (1 - 1 / truth.classes)
    return _flipped(truth, np.ones(len(landing)), landing, rate, rng)


def pairwise(truth: Truth, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Each class, or some, to one other: the most alike, or the next."""
    classes = np.arange(truth.classes)
    alike = np.eye(truth.classes)[truth.gold].T @ softmax(truth.logits / 2, axis=1)
    np.fill_diagonal(alike, -1)
    partners = alike.argmax(axis=1) if rng.random() < 0.6 else np.roll(classes, -1)
    proneness = rng.gamma(2, size=len(classes)) ** rng.integers(2)
    landing = 30.0 * (partners[truth.gold, None] == classes)
    return _flipped(truth, proneness[truth.gold], landing, rate, rng, most=0.45)


def to_the_next(truth: Truth, rate: float, rng: np.random.Generator) -> np.ndarray:
    return (truth.gold + (rng.random(len(truth.gold)) < rate)) % truth.classes


def hard_cases(truth: Truth, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Rows near a boundary, to the classes across it, with a liking for some."""
    own = np.eye(truth.classes, dtype=bool)[truth.gold]
    liked = truth.logits + rng.uniform(0, 1) * rng.normal(size=truth.classes)
    margins = liked[own] - np.where(own, -np.inf, liked).max(axis=1)
    proneness = np.exp(-rng.uniform(0.4, 1.6) * margins / (margins.std() + 1e-9))
    return _flipped(truth, proneness, rng.uniform(0.3, 1) * liked, rate, rng, most=0.7)


def by_region(truth: Truth, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Any row, to a class that follows its inputs: the instance-dependent noise of papers."""
    points = _points(truth.features)
    directions = rng.normal(size=(truth.classes, min(points.shape[1], 30), truth.classes))
    points = points @ rng.normal(size=(points.shape[1], directions.shape[1]))
    landing = np.einsum("nd,ndk->nk", points, directions[truth.gold])
    return _flipped(truth, np.ones(len(points)), 3 * landing / landing.std(), rate, rng)


def by_a_model(truth: Truth, rate: float, rng: np.random.Generator) -> np.ndarray:
    """A model that half knows the truth, and has habits that follow the inputs."""
    points = _points(truth.features)
    habits = points @ rng.normal(size=(points.shape[1], truth.classes))
    habits = rng.uniform(0.3, 1) * habits / habits.std() + rng.normal(size=truth.classes) / 2
    habits += rng.uniform(0.2, 0.8) * rng.gumbel(size=habits.shape)
    known = np.eye(truth.classes)[truth.gold] * rng.uniform(0.5, 3)
    known += truth.logits / truth.logits.std()
    labellings = np.array([(known + h * habits).argmax(axis=1) for h in np.geomspace(0.05, 5, 30)])
    return labellings[np.abs((labellings != truth.gold).mean(axis=1) - rate).argmin()]


def by_a_rule(truth: Truth, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Keywords vote, or a small tree decides. Where no keyword is found, a default may stand."""
    gold, words = truth.gold, [m for k, m in truth.features.sparse.items() if k.startswith("words")]
    if not words:
        points = _points(truth.features)
        leaves = int(truth.classes * rng.uniform(1, 3))
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, max_features=0.5, random_state=0)
        ruled = tree.fit(points, gold).predict(points)
        return np.where(rng.random(len(gold)) < rng.uniform(0.2, 1.1), ruled, gold)
    present = (words[-1] > 0).astype(np.float32)
    counts = present.T @ np.eye(truth.classes, dtype=np.float32)[gold]
    expected = counts.sum(axis=1, keepdims=True) * np.bincount(gold, minlength=truth.classes)
    expected /= len(gold)
    telling = (counts - expected) / np.sqrt(expected + 1) * rng.uniform(0.3, 1, counts.shape)
    keywords = np.argsort(-telling, axis=0)[: int(np.exp(rng.uniform(0.7, 3.2)))]
    votes = np.column_stack([np.ravel(present[:, chosen].sum(axis=1)) for chosen in keywords.T])
    silent, ties = ~votes.any(axis=1), rng.random(votes.shape) * rng.integers(2)
    ruled = (votes + ties / 2 + rng.random(truth.classes) / 4).argmax(axis=1)
    default = np.where(silent, np.bincount(gold).argmax(), ruled)
    # A negative label leaves the row out, as where rules abstain.
    return [default, np.where(silent, -1, ruled), np.where(silent, gold, ruled)][rng.integers(3)]


def of_no_class(truth: Truth, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Some classes are taken away, and their rows filed under the others."""
    if truth.classes < 4:
        return at_random(truth, rate, rng)
    gone = rng.permutation(truth.classes)[: max(1, round(rate * truth.classes / 1.5))]
    landing = rng.integers(2) * truth.logits / 2 + rng.gumbel(size=truth.logits.shape)
    landing[:, gone] = -np.inf
    return np.where(np.isin(truth.gold, gone), landing.argmax(axis=1), truth.gold)


SHARES = {
    at_random: 0.22,
    pairwise: 0.16,
    hard_cases: 0.18,
    by_region: 0.06,
    by_a_model: 0.16,
    by_a_rule: 0.16,
    of_no_class: 0.06,
}


def _flipped(
    truth: Truth,
    proneness: np.ndarray,
    landing: np.ndarray,
    rate: float,
    rng: np.random.Generator,
    most: float = 1.0,
) -> np.ndarray:
    chances = proneness
    for _ in range(5):
        chances = (chances * rate / chances.mean()).clip(max=most)
    landing = landing + rng.gumbel(size=landing.shape)
    landing[np.arange(len(landing)), truth.gold] = -np.inf
    return np.where(rng.random(len(chances)) < chances, landing.argmax(axis=1), truth.gold)


def _points(features: Features) -> np.ndarray:
    return balanced_basis(features, list(features.dense)).joined(features, slice(None))
