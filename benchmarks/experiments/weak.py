"""Weak supervision, on scikit-learn's 1,797 digits unless a setting says otherwise."""

from functools import cache
from typing import Any

import numpy as np
from scipy.stats import multivariate_normal
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from benchmarks.experiments import Experiment
from labelsieve import RobustClassifier, weak

_TRAINING_ROWS = 1300


class Digits:
    def __init__(self, seed: int) -> None:
        X, digits = load_digits(return_X_y=True)
        self.seed, self.rng = seed, np.random.default_rng(seed)
        train, test = np.split(self.rng.permutation(len(X)), [_TRAINING_ROWS])
        self.X, self.digits, self.X_test, self.test = X[train], digits[train], X[test], digits[test]
        self.even = 1 - self.digits % 2

    def accuracy(self, model: Any, y: Any, rows: Any = slice(None), **more: Any) -> float:
        model.set_params(random_state=self.seed).fit(self.X[rows], y, **more)
        return model.score(self.X_test, self.test if len(model.classes_) > 2 else 1 - self.test % 2)

    def marks(self, share: float = 0.3) -> np.ndarray:
        return self.even * (self.rng.random(len(self.X)) < share)

    def wrong(self, count: int) -> np.ndarray:
        """For each row, this many of its wrong classes."""
        steps = self.rng.permuted(np.tile(np.arange(1, 10), (len(self.X), 1)), axis=1)
        return (self.digits[:, None] + steps[:, :count]) % 10

    def two_sets(self, shares: dict[str, float], size: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and the name of each one's set."""
        evens = [round(size * share) for share in shares.values()]
        even, odd = np.flatnonzero(self.even), np.flatnonzero(1 - self.even)
        first = [even[: evens[0]], odd[: size - evens[0]]]
        second = [even[-evens[1] :], odd[evens[1] - size :]]
        return np.concatenate(first + second), np.repeat(list(shares), size)


def _cross_entropy(**settings: Any) -> RobustClassifier:
    return RobustClassifier("ce", **settings)


def elkan_noto(seed: int) -> tuple[float, float]:
    marks = (data := Digits(seed)).marks()
    return data.accuracy(weak.ElkanNoto(), marks), data.accuracy(_cross_entropy(), marks)


def upu(seed: int) -> tuple[float, float]:
    marks = (data := Digits(seed)).marks()
    models = weak.UnbiasedPU(prior=0.5, network="linear"), _cross_entropy(network="linear")
    return data.accuracy(models[0], marks), data.accuracy(models[1], marks)


def nnpu(seed: int) -> tuple[float, float]:
    marks = (data := Digits(seed)).marks(0.15)
    models = weak.NonNegativePU(prior=0.5), weak.UnbiasedPU(prior=0.5)
    return data.accuracy(models[0], marks), data.accuracy(models[1], marks)


def pubn(seed: int) -> tuple[float, float]:
    marks = (data := Digits(seed)).marks(0.15)
    negatives = np.isin(data.digits, (1, 3, 5)) * (data.rng.random(len(marks)) < 0.25)
    score = data.accuracy(weak.PUbN(prior=0.5, rho=0.3), marks - negatives)
    return score, data.accuracy(weak.NonNegativePU(prior=0.5), marks)


def bbe(seed: int) -> tuple[float, float]:
    data, errors = Digits(seed), []
    for count in (3, 5, 7):
        truth = data.digits < count
        marks = truth * (data.rng.random(len(truth)) < 0.3)
        estimate = weak.estimate_prior(data.X, marks, method="bbe", random_state=seed)
        model = weak.ElkanNoto(weighted=False, estimate="mean", random_state=seed)
        other = model.fit(data.X, marks).prior_
        errors.append(np.abs(np.array([estimate, other]) - truth.mean()))
    return tuple(np.mean(errors, axis=0))


def pconf(seed: int) -> tuple[float, float]:
    rng = np.random.default_rng(seed)
    positives = multivariate_normal([0, 0], [[7, -6], [-6, 7]], seed=rng)
    negatives = multivariate_normal([2, 2], [[2, 0], [0, 2]], seed=rng)
    X = positives.rvs(500)
    r = positives.pdf(X) / (positives.pdf(X) + negatives.pdf(X))
    test, truth = np.vstack([positives.rvs(5000), negatives.rvs(5000)]), np.repeat([1, 0], 5000)
    model = weak.Pconf(network="linear", random_state=seed).fit(X, r)
    both = np.vstack([X, X]), np.repeat([1, 0], len(X)), np.concatenate([r, 1 - r])
    return model.score(test, truth), LogisticRegression(C=1e4).fit(*both).score(test, truth)


@cache
def _pairwise(seed: int) -> float:
    return (data := Digits(seed)).accuracy(weak.PairwiseComplementary(), data.wrong(1)[:, 0])


def pairwise(seed: int) -> tuple[float, float]:
    wrong = (data := Digits(seed)).wrong(1)[:, 0]
    model = _cross_entropy(random_state=seed, options={"validation": 0}).fit(data.X, wrong)
    return _pairwise(seed), np.mean(model.predict_proba(data.X_test).argmin(axis=1) == data.test)


def any_loss(seed: int) -> tuple[float, float]:
    data = Digits(seed)
    return data.accuracy(weak.AnyLossComplementary(), data.wrong(1)[:, 0]), _pairwise(seed)


def forward(seed: int) -> tuple[float, float]:
    data = Digits(seed)
    wrong = (data.digits + data.rng.choice([1, 2, 3], len(data.X), p=[0.6, 0.3, 0.1])) % 10
    trusted = np.isin(
        np.arange(len(wrong)), [np.flatnonzero(data.digits == k)[:10] for k in range(10)]
    )
    y = np.where(trusted, data.digits, wrong)
    score = data.accuracy(weak.BiasedComplementary(), y, trusted=trusted)
    return score, data.accuracy(weak.PairwiseComplementary(), wrong)


def several(seed: int) -> tuple[float, float]:
    sets = (data := Digits(seed)).wrong(3)
    score, rows = data.accuracy(weak.SeveralComplementary(), sets.tolist()), np.arange(len(sets))
    return score, data.accuracy(weak.AnyLossComplementary(), sets.ravel(), rows.repeat(3))


def uu(seed: int) -> tuple[float, float]:
    shares = {"a": 0.9, "b": 0.6}
    rows, names = (data := Digits(seed)).two_sets(shares, 400)
    score = data.accuracy(weak.UnbiasedUU(shares=shares, prior=0.5, network="linear"), names, rows)
    return score, data.accuracy(_cross_entropy(network="linear"), (names == "a") * 1, rows)


def corrected_uu(seed: int) -> tuple[float, float]:
    shares = {"a": 0.7, "b": 0.3}
    rows, names = (data := Digits(seed)).two_sets(shares, 450)
    score = data.accuracy(weak.CorrectedUU(shares=shares), names, rows)
    return score, data.accuracy(weak.UnbiasedUU(shares=shares, loss="logistic"), names, rows)


_EVEN = "Even against odd digits, from 1,300 small images"
_WRONG = "1,300 small images of digits, each with"
_ACCURACY = "test accuracy"
EXPERIMENTS = {
    "elkan-noto": Experiment(
        f"{_EVEN}, with 30% of the even ones marked.",
        _ACCURACY,
        "every unmarked row taken as negative",
        elkan_noto,
    ),
    "upu": Experiment(
        f"{_EVEN}, with 30% of the even ones marked, the prior known and a linear network.",
        _ACCURACY,
        "every unmarked row taken as negative",
        upu,
    ),
    "nnpu": Experiment(
        f"{_EVEN}, with 15% of the even ones marked, the prior known and an MLP.",
        _ACCURACY,
        "uPU",
        nnpu,
    ),
    "pubn": Experiment(
        f"{_EVEN}, with 15% of the even ones marked, and a quarter of the 1s, 3s and 5s.",
        _ACCURACY,
        "nnPU, without the negatives",
        pubn,
    ),
    "bbe": Experiment(
        "1,300 small images of digits. The first 3, 5 or 7 classes are positive, and 30% marked.",
        "mean error of the prior",
        "Elkan and Noto's mean estimate, from the same scores",
        bbe,
        higher_is_better=False,
    ),
    "pconf": Experiment(
        "Two Gaussians with different covariances: 500 positives with exact confidences, and a "
        "linear model.",
        _ACCURACY,
        "the confidences as soft labels",
        pconf,
    ),
    "complementary-pairwise": Experiment(
        f"{_WRONG} one wrong class.",
        _ACCURACY,
        "cross entropy on those labels, predicting the least likely",
        pairwise,
        remark="The likely reason is that 1,300 such labels say too little for the loss to matter: "
        "the seeds differ by more than the methods.",
    ),
    "complementary-any-loss": Experiment(
        f"{_WRONG} one wrong class.",
        _ACCURACY,
        "the pairwise loss",
        any_loss,
        remark="The likely reason is the variance of the unbiased cross entropy on so few rows; "
        "the paper has 60,000. On one seed, a lower learning rate, one batch of all rows and the "
        "other correction each left it under 45%.",
    ),
    "complementary-forward": Experiment(
        f"{_WRONG} one of only three wrong classes. T is estimated from ten trusted rows a class.",
        _ACCURACY,
        "the pairwise loss, which takes T as even",
        forward,
    ),
    "complementary-several": Experiment(
        f"{_WRONG} three wrong classes.",
        _ACCURACY,
        "each set split into three rows, under the corrected cross entropy",
        several,
    ),
    "uu": Experiment(
        "Two sets of 400 small images of digits, 90% and 60% even, and a linear network.",
        _ACCURACY,
        "one set taken as positive and the other as negative",
        uu,
    ),
    "uu-corrected": Experiment(
        "Two sets of 450 small images of digits, 70% and 30% even, and an MLP.",
        _ACCURACY,
        "UU with the same loss and no correction",
        corrected_uu,
    ),
}
