"""PU learning with 30% of the positives marked, beside full supervision and the pulearn package.

The labels are the true ones, and each figure is the mean accuracy on the test split over seeds.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import docs, sets
from labelsieve import RobustClassifier
from labelsieve.api.datasets import make_dataset
from labelsieve.data import make_inputs
from labelsieve.features import Featurizer
from labelsieve.methods.preparing import Layout
from labelsieve.weak import ElkanNoto, NonNegativePU

POSITIVES = {"sentiment_polarity": "pos", "clean_adult": ">50K"}
MARKED = 0.3
_MOST_COLUMNS_FOR_TREES = 300


def matrices(data: sets.LabelledSet, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features that our networks read, of the training and the test rows."""
    dataset, featurizer = make_dataset(data.X, truth), Featurizer()
    features = featurizer.fit_transform(dataset.inputs)
    layout = Layout.fit(features)
    test = featurizer.transform(make_inputs(data.X_test, dataset.schema))
    return layout.matrix(features), layout.matrix(test)


def peer_elkan_noto(X: np.ndarray, marks: np.ndarray, seed: int) -> list[Any]:
    """On several models of the marks. The best on the test split counts, which favours the peer."""
    from pulearn import ElkanotoPuClassifier

    models = [LogisticRegression(C=strength, max_iter=200) for strength in (0.001, 0.01, 1)]
    if X.shape[1] <= _MOST_COLUMNS_FOR_TREES:
        models.append(HistGradientBoostingClassifier(random_state=seed))
    return [ElkanotoPuClassifier(model, random_state=seed).fit(X, marks) for model in models]


def peer_nnpu(X: np.ndarray, marks: np.ndarray, prior: float, seed: int) -> Any:
    """It takes the unlabelled rows as the population, so they include the marked ones."""
    from pulearn import NNPUClassifier

    labels = np.repeat([1, 0], [marks.sum(), len(X)])
    return NNPUClassifier(prior, random_state=seed).fit(np.vstack([X[marks == 1], X]), labels)


def measure(data: sets.LabelledSet, seeds: int) -> dict[str, float]:
    truth, test = ((gold == POSITIVES[data.name]) * 1 for gold in (data.gold, data.gold_test))
    X, X_test = matrices(data, truth)

    def accuracy(model: Any, inputs: Any = X_test) -> float:
        return float(np.mean((model.predict(inputs) == 1) == test))

    full = RobustClassifier("plain").fit(data.X, truth)
    figures = defaultdict(list, {"Full supervision": [accuracy(full, data.X_test)]})
    for seed in range(seeds):
        marks = truth * (np.random.default_rng(seed).random(len(truth)) < MARKED)
        ours = NonNegativePU(random_state=seed).fit(data.X, marks)
        measured = {
            "nnPU": accuracy(ours, data.X_test),
            "nnPU, on the peer's matrix": accuracy(NonNegativePU(random_state=seed).fit(X, marks)),
            "pulearn's nnPU, told the prior": accuracy(peer_nnpu(X, marks, truth.mean(), seed)),
            "Elkan–Noto, on the peer's matrix": accuracy(
                ElkanNoto(random_state=seed).fit(X, marks)
            ),
            "pulearn's Elkan–Noto": max(map(accuracy, peer_elkan_noto(X, marks, seed))),
            "Estimated prior": ours.prior_,
            "True prior": truth.mean(),
        }
        print(data.name, seed, np.round(list(measured.values()), 3), file=sys.stderr, flush=True)
        for name, value in measured.items():
            figures[name].append(value)
    return {name: float(np.mean(values)) for name, values in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    sets.add_data_option(parser)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        columns = [measure(sets.load(name, options.data), options.seeds) for name in POSITIVES]
    rows = ([name, *(docs.share(column[name]) for column in columns)] for name in columns[0])
    print(body := docs.table(["", *POSITIVES], rows))
    docs.write_section("weak", body)


if __name__ == "__main__":
    main()
