"""Audit the suite at each effort."""

import argparse
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import docs, scores, sets
from benchmarks.calibrator.folds import leaving_out
from labelsieve._utils.effort import EFFORTS, Effort
from labelsieve.api.datasets import make_dataset
from labelsieve.data import make_inputs
from labelsieve.features import Featurizer
from labelsieve.tasks.classification import training as auto
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation
from labelsieve.tasks.classification.scoring.findings import Findings

FIGURES = {"AP": "ap", "F1": "f1", "Rate error": "rate_error", "ECE": "ece"}
# Whole, the suite would take `thorough` over two hours of one core to embed.
SAMPLED_ROWS = {
    "noisyag_med": 2000,
    "agnews_weak": 2000,
    "yelp_weak": 700,
    "sentiment_polarity": 2500,
}
TEST_ROWS = 500


def sampled(data: sets.LabelledSet) -> sets.LabelledSet:
    """The same random rows every time, of the longest sets of texts and of every test split."""

    def some(most: int, X: Any, *labels: Any) -> list[Any]:
        rows = np.sort(np.random.default_rng(0).permutation(len(X))[:most])
        return [X.iloc[rows].reset_index(drop=True), *(column[rows] for column in labels)]

    X, y, gold = some(SAMPLED_ROWS.get(data.name, len(data.y)), data.X, data.y, data.gold)
    test = [] if data.X_test is None else some(TEST_ROWS, data.X_test, data.gold_test)
    return sets.LabelledSet(data.name, X, y, gold, *test)


def _audit(cv: CrossValidation, data: sets.LabelledSet) -> tuple[Findings, dict[str, float | None]]:
    started = perf_counter()
    with leaving_out(data.name):
        found = cv.findings()
    figures = scores.audit_scores(data.wrong, found.errors, found.flagged, found.errors.mean())
    return found, figures | {"seconds": perf_counter() - started}


def _study(data: sets.LabelledSet, effort: Effort) -> CrossValidation:
    dataset = make_dataset(data.X, data.y)
    features = Featurizer(effort=effort.for_classes()).fit_transform(dataset.inputs)
    return CrossValidation.of(dataset, features, 0, effort)


def _means(runs: Sequence[dict[str, float | None]]) -> list[str]:
    return [docs.share(pd.DataFrame(runs)[key].mean()) for key in FIGURES.values()]


def at_effort(data: sets.LabelledSet, effort: Effort) -> dict[str, float | None]:
    """The audit's figures, and the accuracy of the model that is trained on it."""
    dataset, featurizer = make_dataset(data.X, data.y), Featurizer(effort=effort.for_classes())
    cv = CrossValidation.of(dataset, featurizer.fit_transform(dataset.inputs), 0, effort)
    found, figures = _audit(cv, data)
    if data.X_test is None or data.gold_test is None:
        return figures | {"accuracy": None}
    least_noise = found.noise_rate(dataset.labels.codes >= 0).low
    model, _ = auto.train(cv, found.posterior, found.clustered, True, least_noise)
    predicted = model.likeliest(make_inputs(data.X_test, dataset.schema), featurizer)
    classes = np.asarray(dataset.labels.classes)
    return figures | {"accuracy": scores.accuracy(data.gold_test, classes[predicted])}


def efforts(loaded: Sequence[sets.LabelledSet], large: sets.LabelledSet) -> str:
    """The table of means. The rest goes to CSV files."""
    rows, runs = [], {}
    for name, effort in EFFORTS.items():
        runs[name] = [at_effort(sampled(data), effort) for data in loaded]
        overall = pd.DataFrame(runs[name], dtype=float)
        suite = [docs.share(overall["accuracy"].mean()), f"{overall['seconds'].sum():.0f}"]
        _, on_large = _audit(_study(large, effort), large)
        shown = [docs.share(on_large["ap"]), docs.share(on_large["f1"])]
        rows.append([name, *_means(runs[name]), *suite, *shown, f"{on_large['seconds']:.0f}"])
    header = ["Effort", *FIGURES, "Accuracy", "Seconds", "CIFAR-10N AP", "Its F1", "Its seconds"]
    by_set = [
        [data.name, *(docs.share(run[key]) for key in ("ap", "f1", "accuracy") for run in pair)]
        for data, *pair in zip(loaded, runs["normal"], runs["thorough"], strict=True)
    ]
    pairs = [f"{name}, {at}" for name in ("AP", "F1", "Accuracy") for at in ("normal", "thorough")]
    docs.write_csv("effort", [header, *rows])
    docs.write_csv("effort-by-set", [["Set", *pairs], *by_set])
    brief = [[line[i] for i in (0, 1, 2, 5, 6)] for line in (header, *rows)]
    return f"{docs.table(brief[0], brief[1:])}\n\n{docs.machine()}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_data_option(parser)
    data = parser.parse_args().data
    body = efforts(
        [sets.load(name, data) for name in sets.SUITE], sets.load("cifar10n_random1", data)
    )
    print(body)
    docs.write_section("effort", body)


if __name__ == "__main__":
    main()
