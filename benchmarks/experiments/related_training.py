"""The related systems that change how a classifier is trained, on small sets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from torch.nn.functional import avg_pool2d

from benchmarks.experiments import Experiment
from labelsieve import methods
from labelsieve.bench.official import load_official
from labelsieve.methods.feeding import probabilities
from labelsieve.methods.fitting import Outcome, fit_method
from labelsieve.methods.optimisation.cross_entropy import CrossEntropy
from labelsieve.methods.parts.feature_clusters import row_features
from labelsieve.methods.parts.selection import ranks_in_classes
from labelsieve.networks import NetworkFactory, default_architecture
from labelsieve.training import Recipe, Rows, Run, Stage, Verdict
from labelsieve.training.sources import InMemory

CPU = torch.device("cpu")
Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # X, y, X_test, y_test


@dataclass(frozen=True)
class Problem:
    X: np.ndarray
    truth: np.ndarray  # −1 for a row of no class
    X_test: np.ndarray
    y_test: np.ndarray
    given: np.ndarray
    trusted: np.ndarray

    def trusting(self, count: int, classes: int | None = None) -> "Problem":
        """The first rows of each class, or of each of the first `classes`, are verified."""
        truth = torch.tensor(self.truth)
        trusted = (ranks_in_classes(truth, truth) < count).numpy()
        trusted &= self.truth < (classes or np.inf)
        return replace(self, given=np.where(trusted, self.truth, self.given), trusted=trusted)

    def fit(self, method: methods.Method, seed: int, **changes: Any) -> Outcome:
        source, classes = source_of(self.X), int(self.given.max()) + 1
        rows = Rows.of(source, torch.tensor(self.given), classes, torch.tensor(self.trusted))
        recipe = Recipe.for_features(len(rows))
        if rows.are_images:
            recipe = replace(Recipe.for_images(len(rows), CPU), epochs=8)
        factory = NetworkFactory(default_architecture(source.shape, CPU), source.shape, CPU)
        rate = float(np.mean(self.given != self.truth))
        return fit_method(method, rows, factory, recipe.updated(changes), rate, seed)

    def accuracy(self, method: methods.Method, seed: int, **changes: Any) -> float:
        networks, classes = self.fit(method, seed, **changes).networks, int(self.given.max()) + 1
        predicted = probabilities(networks, source_of(self.X_test), classes).argmax(1)
        return float(np.mean(predicted == self.y_test))


def source_of(X: np.ndarray) -> InMemory:
    return InMemory(torch.tensor(X if X.dtype == np.uint8 else X.astype(np.float32)), CPU)


def digits(rng: np.random.Generator) -> Split:
    X, y = load_digits(return_X_y=True)
    X, (train, test) = scale(X), np.split(rng.permutation(len(y)), [1350])
    return X[train], y[train], X[test], y[test]


@cache
def small_fashion() -> tuple[np.ndarray, np.ndarray]:
    """20,000 images, halved to 14 × 14."""
    whole = load_official("fashion-mnist", Path())
    pixels = torch.tensor(whole.train.columns[0].values.array[:20_000, :, :, 0])
    return avg_pool2d(pixels.float(), 2).byte().numpy()[..., None], whole.given[:20_000]


def flipped(split: Split, rate: float, rng: np.random.Generator, pair: bool = False) -> Problem:
    y, classes = split[1], split[1].max() + 1
    steps = (rng.random(len(y)) < rate) * (1 if pair else rng.integers(1, classes, len(y)))
    return Problem(*split, (y + steps) % classes, np.zeros(len(y), bool))


def noisy_digits(rate: float, rng: np.random.Generator, pair: bool = False) -> Problem:
    return flipped(digits(rng), rate, rng, pair)


def long_tailed_digits(rng: np.random.Generator) -> Problem:
    X, y, *test = digits(rng)
    kept = rng.random(len(y)) < 0.1 ** (y / 9)
    return flipped((X[kept], y[kept], *test), 0.3, rng)


def open_set_fashion(rng: np.random.Generator, flat: bool) -> Problem:
    X, y = small_fashion()
    X = scale(X.reshape(len(X), -1).astype(float)) if flat else X
    train, test, _ = np.split(rng.permutation(np.flatnonzero(y < 5)), [2000, 5000])
    replaced = rng.random(len(train)) < 0.4
    shown = np.where(replaced, rng.choice(np.flatnonzero(y >= 5), len(train), False), train)
    truth = np.where(replaced, -1, y[train])
    return Problem(X[shown], truth, X[test], y[test], y[train], np.zeros(len(train), bool))


def merged_fashion(rng: np.random.Generator) -> Problem:
    X, y = small_fashion()
    X, y = scale(X.reshape(len(X), -1).astype(float)), y % 5
    train, test, _ = np.split(rng.permutation(len(y)), [2000, 5000])
    return flipped((X[train], y[train], X[test], y[test]), 0.4, rng)


@dataclass(frozen=True)
class FineTuned(methods.Method):
    def fit(self, run: Run) -> Stage:
        stage = Stage(run, run.train(Stage(run)).net)
        return run.train(stage, rows=run.rows.trusted.nonzero()[:, 0], select=False)


@dataclass(frozen=True)
class ClassMeanCosine(methods.Method):
    """Judges by the features that CleanNet is given."""

    def fit(self, run: Run) -> Stage:
        stage = run.train(Stage(run), methods.CleanNet().first_stage)
        features, labels = row_features(run, stage.net), run.rows.labels
        features = features - features.mean(0)
        sums = features.new_zeros(run.classes, stage.net.width).index_add_(0, labels, features)
        cosines = torch.cosine_similarity(features, sums[labels])
        stage.verdict = Verdict(-cosines, cosines < 0)
        return stage


def detection_in_unverified_classes(seed: int) -> tuple[float, float]:
    rng, truth = np.random.default_rng(seed), np.arange(2000) % 40
    X = scale(0.6 * rng.normal(size=(40, 32))[truth] + rng.normal(size=(2000, 32)))
    problem = flipped((X, truth, X, truth), 0.2, rng).trusting(15, classes=20)

    def area(method: methods.Method) -> float:
        outcome = problem.fit(method, seed)
        given = problem.given[outcome.positions]
        wrong, unverified = given != truth[outcome.positions], given >= 20
        return float(roc_auc_score(wrong[unverified], outcome.suspicion[unverified]))

    return area(methods.CleanNet()), area(ClassMeanCosine())


def accuracies(
    make: Callable[[np.random.Generator], Problem],
    method: methods.Method,
    baseline: methods.Method | None = None,
    **changes: Any,
) -> Callable[[int], tuple[float, float]]:
    def run(seed: int) -> tuple[float, float]:
        score = partial(make(np.random.default_rng(seed)).accuracy, seed=seed, **changes)
        return score(method), score(baseline or CrossEntropy())

    return run


ACCURACY, LAST = "test accuracy", "test accuracy at the last of 40 epochs"
OPEN_SET = "2,000 small Fashion-MNIST images of five classes, 40% replaced from the other five"
SYMMETRIC = "Digits with 40% symmetric noise."

EXPERIMENTS = {
    "iterative-open-set": Experiment(
        f"{OPEN_SET}; an MLP.",
        ACCURACY,
        "cross entropy",
        accuracies(partial(open_set_fashion, flat=True), methods.IterativeOpenSet()),
        remark="It finds the outsiders, with an AUC near 0.87, but here they do little harm: cross "
        "entropy is about as accurate with them as without them.",
    ),
    "deep-bilevel": Experiment(
        SYMMETRIC,
        LAST,
        "cross entropy",
        accuracies(partial(noisy_digits, 0.4), methods.DeepBilevel(), epochs=40, validation=0),
    ),
    "urnet-style": Experiment(
        "Digits whose class sizes fall tenfold, with 30% symmetric noise; the test set is even.",
        ACCURACY,
        "cross entropy",
        accuracies(long_tailed_digits, methods.URNetStyle()),
        remark="The difference is smaller than that between seeds.",
    ),
    "label-cleaning": Experiment(
        "Digits with 45% pair noise and 27 trusted rows of each class, a fifth of all.",
        ACCURACY,
        "cross entropy, fine-tuned on the trusted rows",
        accuracies(
            lambda rng: noisy_digits(0.45, rng, pair=True).trusting(27),
            methods.LabelCleaning(),
            FineTuned(),
        ),
        remark="The cleaner changes 99% of the wrong labels but also 4% of the right ones. Likely "
        "270 clean rows are enough to learn digits by themselves, which favours fine-tuning.",
    ),
    "attend-in-groups": Experiment(
        f"{OPEN_SET}; the small cnn for 8 epochs.",
        ACCURACY,
        "single images with average pooling",
        accuracies(partial(open_set_fashion, flat=False), methods.AttendInGroups()),
    ),
    "cleannet": Experiment(
        "40 Gaussian classes of 50 rows with 20% symmetric noise; 20 have 15 trusted rows each.",
        "AUC for the wrong labels in the other 20 classes",
        "the cosine to the class's mean features",
        detection_in_unverified_classes,
        remark="In the verified classes its AUC is about 0.95. Neither longer training, the "
        "paper's widths nor five times the classes carry much more of that over. Likely the two "
        "encoders learn the verified classes by heart, while a mean suits a Gaussian class.",
    ),
    "curriculumnet": Experiment(
        SYMMETRIC,
        ACCURACY,
        "cross entropy",
        accuracies(partial(noisy_digits, 0.4), methods.CurriculumNet()),
        remark="The subsets are in the right order, with about 18%, 53% and 95% wrong labels. But "
        "nothing is dropped for good, and the baseline stops at its best epoch; with no validation "
        "rows to stop either, the curriculum was ahead on the two seeds tried.",
    ),
    "co-mining": Experiment(
        SYMMETRIC,
        ACCURACY,
        "ArcFace alone",
        accuracies(
            partial(noisy_digits, 0.4),
            methods.CoMining(),
            methods.CoMining(noise_rate=0.0, emphasis=0.0),
        ),
    ),
    "smp": Experiment(
        "2,000 small Fashion-MNIST images, with classes merged in pairs and 40% symmetric noise.",
        ACCURACY,
        "cross entropy",
        accuracies(merged_fashion, methods.SMP()),
    ),
    "limit": Experiment(
        "Digits with 50% symmetric noise.",
        LAST,
        "cross entropy",
        accuracies(partial(noisy_digits, 0.5), methods.LIMIT(), epochs=40, validation=0),
    ),
    "ieg": Experiment(
        "Digits with 80% symmetric noise and 10 trusted rows of each class.",
        ACCURACY,
        "learning to reweight",
        accuracies(
            lambda rng: noisy_digits(0.8, rng).trusting(10),
            methods.IEG(),
            methods.LearningToReweight(),
        ),
    ),
}
