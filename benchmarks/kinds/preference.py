"""Preferences: `python -m benchmarks.kinds.preference [real once held-out training time]`."""

import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import labelsieve
from benchmarks.kinds.timing import cold_cpu_seconds
from benchmarks.scores import accuracy, audit_scores
from benchmarks.sets import DATA, find_folder

TARGETS = "AP .88, F1 .80, and at most 5% flagged with gold as labels"
INPUTS = ["prompt", "a", "b"]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def read(name: str, split: str = "train") -> pd.DataFrame:
    return pd.read_parquet(find_folder(name, DATA) / f"{split}.parquet")


def report(name: str, X: pd.DataFrame, y: np.ndarray, gold: np.ndarray, groups: Any = None) -> None:
    result = labelsieve.audit(X, y, groups, task="preference")
    rows, (low, high) = result.rows, result.noise_rate_interval
    wrong = np.asarray(y) != np.asarray(gold)
    scores = audit_scores(wrong, rows["error_probability"], rows["flagged"], result.noise_rate)
    figures = " ".join(f"{key} {value:.3f}" for key, value in scores.items() if value is not None)
    print(f"{name:32}{figures} interval {low:.3f}-{high:.3f}", flush=True)


def real() -> None:
    frame = read("preference_arguments")
    print(f"Targets: {TARGETS}")
    for labels in ("label", "gold"):
        report(f"arguments, {labels}", frame[INPUTS], frame[labels], frame["gold"])


def once() -> None:
    """As if no answer recurred: the rows of a debate do not vouch for each other."""
    frame = read("preference_arguments")
    for labels in ("label", "gold"):
        report(f"by debate, {labels}", frame[INPUTS], frame[labels], frame["gold"], frame["prompt"])


def other_sets(rng: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    """With the first answer's true lead, in standard deviations."""
    test = read("preference_arguments", "test")
    yield "unseen debates", test[INPUTS], np.where(test["gold"] == "a", 1, -1)
    tweets = read("regression_tweets").drop_duplicates("text").head(1600)
    wine = read("clean_wine").drop(columns=["label", "gold"], errors="ignore").head(4000)
    wine = wine.select_dtypes("number").dropna()
    for name, answers, worths in (
        ("tweets", tweets["text"].tolist(), tweets["gold"].to_numpy()),
        ("wines", list(wine.drop(columns="alcohol").to_numpy()), wine["alcohol"].to_numpy()),
    ):
        once = rng.permutation(len(worths) // 2 * 2).reshape(2, -1)
        for how, (a, b) in {"once": once, "recurring": rng.integers(300, size=(2, 1500))}.items():
            a, b = a[worths[a] != worths[b]], b[worths[a] != worths[b]]
            X = pd.DataFrame({"a": [answers[i] for i in a], "b": [answers[i] for i in b]})
            yield f"{name}, {how}", X, (worths[a] - worths[b]) / worths.std()


def held_out() -> None:
    rng = np.random.default_rng(0)
    for name, X, leads in other_sets(rng):
        first = leads > 0
        versions = {f"{rate:.0%}": first ^ (rng.random(len(X)) < rate) for rate in (0, 0.1, 0.25)}
        versions["wavering"] = leads + rng.normal(0, 0.6, len(X)) > 0
        versions["position"] = first | (rng.random(len(X)) < 0.2)
        for noise, given in versions.items():
            report(f"{name}, {noise}", X, *np.where([given, first], "a", "b"))


def training() -> None:
    train, test = read("preference_arguments"), read("preference_arguments", "test")
    for method in ("auto", "plain"):
        model = labelsieve.RobustClassifier(method, task="preference")
        predicted = model.fit(train[INPUTS], train["label"]).predict(test[INPUTS])
        print(f"{method}: {accuracy(test['gold'], predicted):.3f}. {model.comparison_.verdict}")


def timing() -> None:
    """In CPU seconds, with an empty cache and the libraries imported."""
    from sentence_transformers import SentenceTransformer

    frame = read("preference_arguments")
    ours = cold_cpu_seconds(labelsieve.audit, frame[INPUTS], frame["label"], task="preference")
    cells = frame[INPUTS].to_numpy().ravel()
    start = time.process_time()
    SentenceTransformer(MINILM, device="cpu").float().encode(distinct := sorted(set(cells)))
    theirs = time.process_time() - start
    print(
        f"Audit {ours:.1f} s; MiniLM on the {len(distinct):,} distinct texts of {len(cells):,} "
        f"{theirs:.1f} s; ratio {ours / theirs:.2f}, against a target of 3"
    )


if __name__ == "__main__":
    parts = {"real": real, "once": once, "held-out": held_out, "training": training, "time": timing}
    for part in sys.argv[1:] or ["real", "once", "held-out", "training"]:
        parts[part]()
