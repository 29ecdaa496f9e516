"""The systems that the survey names beside its data methods, and those for crowds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler

from benchmarks import sets
from benchmarks.experiments import Experiment
from labelsieve import methods
from labelsieve.data.dataset import Votes
from labelsieve.methods import Method, find_record
from labelsieve.methods.fitting import fit_method
from labelsieve.networks import NetworkFactory
from labelsieve.noise import flip, pair_matrix
from labelsieve.training import Recipe, Rows
from labelsieve.training.sources import InMemory
from labelsieve.training.stage import mean_logits

CPU = torch.device("cpu")
ACCURACY = "test accuracy"


@dataclass(frozen=True)
class Split:
    X: np.ndarray
    truth: np.ndarray
    X_test: np.ndarray
    truth_test: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, rows: int, rng: np.random.Generator) -> "Split":
        train, test = np.split(rng.permutation(len(y)), [rows])
        return cls(X[train], y[train], X[test], y[test])


def digits(rng: np.random.Generator) -> Split:
    return Split.of(*load_digits(return_X_y=True), 1350, rng)


def beside_ce(
    method: Method,
    data: Split,
    labels: np.ndarray,
    seed: int,
    *,
    trusted: int = 0,
    groups: np.ndarray | None = None,
    votes: Votes | None = None,
) -> tuple[float, float]:
    """Both train an MLP by the usual recipe, and end at the epoch that validates best."""
    scaler, classes = StandardScaler().fit(data.X), int(data.truth.max()) + 1
    X, X_test = (torch.tensor(scaler.transform(part)).float() for part in (data.X, data.X_test))
    known = np.arange(len(labels)) < trusted
    labels = np.where(known, data.truth, labels)
    joined = None if groups is None else torch.tensor(groups)
    rows = Rows.of(InMemory(X, CPU), torch.tensor(labels), classes, torch.tensor(known), joined)
    factory, recipe = NetworkFactory("mlp", rows.source.shape, CPU), Recipe.for_features(len(X))
    rate = float((labels != data.truth).mean())

    def accuracy(trained: Method) -> float:
        outcome = fit_method(trained, replace(rows, votes=votes), factory, recipe, rate, seed)
        predicted = mean_logits(outcome.networks, X_test, classes).argmax(dim=1).numpy()
        return float((predicted == data.truth_test).mean())

    return accuracy(method), accuracy(find_record("ce").method())


def reporting_bias(seed: int) -> tuple[float, float]:
    rng = np.random.default_rng(seed)
    data = digits(rng)

    def scenes(X: np.ndarray, y: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        chosen, faint = rng.integers(len(y), size=(count, 2)), rng.random((count, 2)) < 0.5
        pixels = (X[chosen] * np.where(faint, 0.5, 1)[..., None]).reshape(count, -1)
        shown, told = np.eye(10)[y[chosen]], ~faint | (rng.random((count, 2)) < 0.3)
        return pixels, shown.max(axis=1), (shown * told[..., None]).max(axis=1)

    X, _, tags = scenes(data.X, data.truth, 4000)
    X_test, present, _ = scenes(data.X_test, data.truth_test, 2000)

    def score(method: methods.ReportingBias) -> float:
        found = method.fit_tags(X, tags, random_state=seed).presence(X_test) > 0.5
        return f1_score(present, found, average="micro")

    return score(methods.ReportingBias()), score(methods.ReportingBias(warm_up=1))


def noisy_fine_grained(seed: int) -> tuple[float, float]:
    data = digits(np.random.default_rng(seed))
    images = np.concatenate([np.arange(1350), np.arange(675)])
    results = replace(data, X=data.X[images], truth=data.truth[images])
    labels = (results.truth + (np.arange(len(images)) >= 1350)) % 10
    return beside_ce(methods.NoisyFineGrained(), results, labels, seed, groups=images)


def on_paired_digits(method: Method, trusted: int) -> Callable[[int], tuple[float, float]]:
    def run(seed: int) -> tuple[float, float]:
        rng = np.random.default_rng(seed)
        data = digits(rng)
        labels = flip(data.truth, pair_matrix(10, 0.4), rng)
        return beside_ce(method, data, labels, seed, trusted=trusted)

    return run


def lccn(seed: int) -> tuple[float, float]:
    rng, letters = np.random.default_rng(seed), sets.load("clean_letter")
    codes = pd.factorize(letters.gold, sort=True)[0]
    data = Split.of(letters.X.to_numpy(float), codes, 6000, rng)
    return beside_ce(methods.LCCN(), data, flip(data.truth, pair_matrix(26, 0.3), rng), seed)


def combinatorial_inference(seed: int) -> tuple[float, float]:
    rng, truth = np.random.default_rng(seed), np.arange(6000) % 50
    centres = 0.7 * rng.normal(size=(10, 32)).repeat(5, axis=0) + 0.5 * rng.normal(size=(50, 32))
    data = Split.of(centres[truth] + rng.normal(size=(6000, 32)), truth, 3000, rng)
    transition = 0.5 * np.eye(50) + np.kron(np.eye(10), np.full((5, 5), 0.1))
    labels = flip(data.truth, transition, rng)
    return beside_ce(methods.CombinatorialInference(), data, labels, seed)


def robust_gan(seed: int) -> tuple[float, float]:
    rng, truth = np.random.default_rng(seed), np.arange(2000) % 4
    centres, transition = np.array([[3, 3], [3, -3], [-3, -3], [-3, 3]]), pair_matrix(4, 0.3)
    X, labels = centres[truth] + 0.7 * rng.normal(size=(2000, 2)), flip(truth, transition, rng)

    def score(assumed: np.ndarray) -> float:
        gan = methods.RobustGAN(transition=assumed, random_state=seed).fit(X, labels)
        nearest = [(gan.sample(k, 1000, seed) @ centres.T).argmax(axis=1) == k for k in range(4)]
        return float(np.mean(nearest))

    return score(transition), score(np.eye(4))


def noise_tolerant_fairness(seed: int) -> tuple[float, float]:
    adult = sets.load("clean_adult")
    table = pd.concat([adult.X, adult.X_test])
    men = (table.pop("sex") == "Male").to_numpy()
    X, rows = pd.get_dummies(table).to_numpy(float), len(adult.gold)
    recorded = men[:rows] ^ (np.random.default_rng(seed).random(rows) < 0.2)

    def gap(rate: float) -> float:
        fair = methods.NoiseTolerantFairness(tolerance=0.05, flip_rates=(rate, rate))
        positive = fair.fit(X[:rows], adult.gold, sensitive=recorded).predict_proba(X[rows:])[:, 1]
        return abs(positive[men[rows:]].mean() - positive[~men[rows:]].mean())

    return gap(0.2), gap(0.0)


def lean_crowdsourcing(seed: int) -> tuple[float, float]:
    rng = np.random.default_rng(seed)
    data, skills = digits(rng), rng.uniform(0.5, 0.95, 30)
    right = rng.random((1350, 30)) < skills
    answers = (data.truth[:, None] + ~right * rng.integers(1, 10, right.shape)) % 10
    turns = rng.random(right.shape).argsort(axis=1)
    waiting = [iter(row) for row in turns.tolist()]

    def ask(row: int) -> tuple[int, int]:
        return (annotator := next(waiting[row])), int(answers[row, annotator])

    crowd = methods.LeanCrowdsourcing(random_state=seed).collect(data.X, ask, range(10))
    votes = np.take_along_axis(answers, turns[:, : math.ceil(len(crowd.annotations_) / 1350)], 1)
    majority = (np.eye(10)[votes].sum(axis=1) + rng.random((1350, 10))).argmax(axis=1)
    return (crowd.labels_ != data.truth).mean(), (majority != data.truth).mean()


def mbem(seed: int) -> tuple[float, float]:
    rng = np.random.default_rng(seed)
    data, annotators = digits(rng), rng.integers(10, size=1350)
    labels = np.where(annotators < 2, data.truth, rng.integers(10, size=1350))
    votes = Votes(np.arange(1350), annotators, labels, tuple(range(10)))
    return beside_ce(methods.MBEM(), data, labels, seed, votes=votes)


EXPERIMENTS = {
    "reporting-bias": Experiment(
        "Two 8 × 8 digits side by side; half are faint, and those are tagged 30% of the time.",
        "F1 of the digits found present",
        "plain sigmoids",
        reporting_bias,
        remark="It is level with the baseline. The tags fix only the mixture, and the presence "
        "head has fitted them before the relevance head starts: with warm_up=0 the first seed "
        "gives 0.74.",
    ),
    "noisy-fine-grained": Experiment(
        "8 × 8 digits, of which half are also filed under the next class.",
        ACCURACY,
        "ce on all rows",
        noisy_fine_grained,
    ),
    "distillation": Experiment(
        "8 × 8 digits with 40% pair noise and 10% trusted rows, without a graph.",
        ACCURACY,
        "ce",
        on_paired_digits(methods.Distillation(), trusted=135),
    ),
    "combinatorial-inference": Experiment(
        "50 Gaussian classes in 10 superclasses, with 40% of labels flipped within a superclass.",
        ACCURACY,
        "ce",
        combinatorial_inference,
        remark="Clustering hides most of the noise from the heads, 5% of whose labels are wrong, "
        "but only 13 partitions in 100 split two classes of a superclass, and so those are learnt "
        "slowly. On the first seed it rises to 60% with four times the epochs, to 63% with 25 "
        "groups, and to 65% with random partitions.",
    ),
    "robust-gan": Experiment(
        "rcGAN on four clusters in the plane, with 30% pair noise and T known.",
        "share of samples in the class asked for",
        "a conditional GAN (T = I)",
        robust_gan,
    ),
    "noise-tolerant-fairness": Experiment(
        "Adult, with sex left out of the inputs and flipped at a known 20%; the tolerance is 0.05.",
        "gap between the true groups' positive rates on the test rows",
        "the same learner with its tolerance unscaled",
        noise_tolerant_fairness,
        higher_is_better=False,
    ),
    "lccn": Experiment(
        "6,000 rows of letter recognition with 30% pair noise.",
        ACCURACY,
        "ce",
        lccn,
        remark="It is level with `ce` in these 20 epochs, and needs a longer run: with 80, the "
        "first seed gives 91% against 77%.",
    ),
    "lean-crowdsourcing": Experiment(
        "8 × 8 digits, and 30 simulated annotators who are right 50% to 95% of the time.",
        "share of wrong labels",
        "a majority of at least as many votes",
        lean_crowdsourcing,
        higher_is_better=False,
    ),
    "cnn-crf": Experiment(
        "8 × 8 digits with 40% pair noise and 10% trusted rows.",
        ACCURACY,
        "ce",
        on_paired_digits(methods.CNNCRF(), trusted=135),
    ),
    "mbem": Experiment(
        "8 × 8 digits with one vote each, from two perfect annotators and eight random ones.",
        ACCURACY,
        "ce on the votes",
        mbem,
        remark="With the paper's prior, prior=predictions, it is level with `ce` here.",
    ),
}
