"""Audit the suite at each effort, and with one part of `auto` taken away at a time."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import docs, scores, sets
from labelsieve.classifier import auto
from labelsieve.data import make_dataset, make_inputs
from labelsieve.detection import Study, beliefs, clusters, counting
from labelsieve.detection.findings import Findings
from labelsieve.effort import EFFORTS, NORMAL, Effort
from labelsieve.features import Features, Featurizer

HOW_IT_WORKS = sets.CHECKOUT / "docs" / "how-it-works.md"
FIGURES = {"AP": "ap", "F1": "f1", "Rate error": "rate_error", "ECE": "ece"}
Change = Callable[[], AbstractContextManager[object]]
# Whole, the suite would take `thorough` over two hours of one core to embed.
SAMPLED_ROWS = {
    "noisyag_med": 2000,
    "agnews_weak": 2000,
    "yelp_weak": 700,
    "sentiment_polarity": 2500,
}
TEST_ROWS = 500


ABLATIONS: dict[str, Change] = {
    "Nothing": nullcontext,
    "The sharp belief": lambda: patch.multiple(
        beliefs, _embedding_blocks=lambda _: [], _WORTH_PURIFYING=2
    ),
    "Noticing rules": lambda: patch.object(beliefs, "_WORDS_WIN", (-2, -1)),
    "The refitting of clusters": lambda: patch.multiple(clusters, ROUNDS=1, SETTLING_ROUNDS=1),
    "The two views of texts": lambda: patch.object(
        beliefs, "cluster_views", lambda _, __, whole, ___: [whole]
    ),
    "The limit on the sharp count": lambda: patch.object(counting, "_MOST_OVER_CAUTIOUS", 1e9),
}


def sampled(data: sets.LabelledSet) -> sets.LabelledSet:
    """The same random rows every time, of the longest sets of texts and of every test split."""

    def some(most: int, X: Any, *labels: Any) -> list[Any]:
        rows = np.sort(np.random.default_rng(0).permutation(len(X))[:most])
        return [X.iloc[rows].reset_index(drop=True), *(column[rows] for column in labels)]

    X, y, gold = some(SAMPLED_ROWS.get(data.name, len(data.y)), data.X, data.y, data.gold)
    test = [] if data.X_test is None else some(TEST_ROWS, data.X_test, data.gold_test)
    return sets.LabelledSet(data.name, X, y, gold, *test)


def _audit(study: Study, data: sets.LabelledSet) -> tuple[Findings, dict[str, float | None]]:
    started = perf_counter()
    found = study.findings()
    figures = scores.audit_scores(data.wrong, found.errors, found.flagged, found.errors.mean())
    return found, figures | {"seconds": perf_counter() - started}


def _study(data: sets.LabelledSet, effort: Effort, features: Features | None = None) -> Study:
    dataset = make_dataset(data.X, data.y)
    features = features or Featurizer(effort=effort).fit_transform(dataset.inputs)
    return Study.of(dataset, features, 0, effort)


def _means(runs: Sequence[dict[str, float | None]]) -> list[str]:
    return [docs.share(pd.DataFrame(runs)[key].mean()) for key in FIGURES.values()]


def ablation(loaded: Sequence[sets.LabelledSet]) -> str:
    runs: dict[str, list[dict[str, float | None]]] = {name: [] for name in ABLATIONS}
    false_alarms: dict[str, list[float]] = {name: [] for name in ABLATIONS}
    for data in loaded:
        noisy = _study(data, NORMAL)
        clean = _study(replace(data, y=data.gold), NORMAL, noisy.features)
        for name, change in ABLATIONS.items():
            with change():
                runs[name].append(_audit(noisy, data)[1])
                false_alarms[name].append(clean.findings().flagged.mean())
    rows = [
        [name, *_means(runs[name]), docs.share(pd.Series(false_alarms[name]).mean())]
        for name in ABLATIONS
    ]
    return docs.table(["Taken away", *FIGURES, "Flagged if given true labels"], rows)


def at_effort(data: sets.LabelledSet, effort: Effort) -> dict[str, float | None]:
    """The audit's figures, and the accuracy of the model that is trained on it."""
    dataset, featurizer = make_dataset(data.X, data.y), Featurizer(effort=effort)
    study = Study.of(dataset, featurizer.fit_transform(dataset.inputs), 0, effort)
    found, figures = _audit(study, data)
    if data.X_test is None or data.gold_test is None:
        return figures | {"accuracy": None}
    model, _ = auto.train(study, found.chances, found.sharp, robust=True)
    predicted = model.likeliest(featurizer.transform(make_inputs(data.X_test, dataset.schema)))
    classes = np.asarray(dataset.labels.classes)
    return figures | {"accuracy": scores.accuracy(data.gold_test, classes[predicted])}


def efforts(loaded: Sequence[sets.LabelledSet], large: sets.LabelledSet) -> str:
    rows, runs = [], {}
    for name, effort in EFFORTS.items():
        runs[name] = [at_effort(sampled(data), effort) for data in loaded]
        overall = pd.DataFrame(runs[name], dtype=float)
        suite = [docs.share(overall["accuracy"].mean()), f"{overall['seconds'].sum():.0f}"]
        _, on_large = _audit(_study(large, effort), large)
        shown = [docs.share(on_large["ap"]), docs.share(on_large["f1"])]
        rows.append([name, *_means(runs[name]), *suite, *shown, f"{on_large['seconds']:.0f}"])
    header = ["Effort", *FIGURES, "Accuracy", "Suite s", "CIFAR-10N AP", "F1", "s"]
    by_set = [
        [data.name, *(docs.share(run[key]) for key in ("ap", "f1", "accuracy") for run in pair)]
        for data, *pair in zip(loaded, runs["normal"], runs["thorough"], strict=True)
    ]
    pairs = ["Set", "AP, normal", "thorough", "F1, normal", "thorough", "Accuracy, normal"]
    tables = [docs.table(header, rows), docs.table([*pairs, "thorough"], by_set)]
    return "\n\n".join([*tables, f"Hardware: {docs.machine()}."])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["ablation", "effort"])
    sets.add_data_option(parser)
    options = parser.parse_args()
    loaded = [sets.load(name, options.data) for name in sets.SUITE]
    if options.table == "ablation":
        body, page = ablation(loaded), HOW_IT_WORKS
    else:
        body, page = efforts(loaded, sets.load("cifar10n_random1", options.data)), docs.PAGE
    print(body)
    docs.write_section(options.table, body, page)


if __name__ == "__main__":
    main()
