"""Sets with known true labels, from which the calibrator's examples are drawn."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn import datasets

from benchmarks import sets
from labelsieve._utils.effort import NORMAL
from labelsieve.api.datasets import make_dataset
from labelsieve.features import Features, Featurizer

BUNDLED = ("digits", "breast_cancer", "iris")  # with scikit-learn


@dataclass(frozen=True)
class Source:
    features: Features
    gold: np.ndarray
    groups: np.ndarray
    real: tuple[np.ndarray, ...] = ()  # labels with real noise


def load(name: str, data: Path) -> Source:
    if name in BUNDLED:
        return _source(*getattr(datasets, f"load_{name}")(return_X_y=True))
    parts = [sets.load(part, data) for part in (sets.CIFAR10N if name == "cifar10n" else [name])]
    return _source(parts[0].X, parts[0].gold, [part.y for part in parts if part.wrong.any()])


def generate(name: str, rng: np.random.Generator) -> Source:
    return _source(*GENERATED[name](int(np.exp(rng.uniform(4.3, 8.6))), rng))


def _source(X: Any, gold: np.ndarray, real: Any = ()) -> Source:
    dataset = make_dataset(X, real[0] if real else gold)
    classes = pd.Index(pd.unique(np.concatenate([gold, *real])))
    features = Featurizer(effort=NORMAL.for_classes()).fit_transform(dataset.inputs)
    labels = tuple(map(classes.get_indexer, real))
    return Source(features, classes.get_indexer(gold), dataset.groups, labels)


def _blobs(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """From plain to overlapping; some classes may be far closer than others."""
    classes, width = rng.choice([2, 2, 3, 3, 4, 5, 8]), int(rng.choice([2, 6, 8, 20, 60, 300]))
    gold = rng.integers(classes, size=rows)
    centres = rng.normal(size=(classes, width)) * rng.uniform(1.5, 7) / np.sqrt(width)
    if rng.random() < 0.4 and classes <= width:
        centres = np.eye(classes, width) * rng.uniform(2, 7)
    if rng.random() < 0.25:
        centres[1] += rng.uniform(0.6, 0.9) * (centres[0] - centres[1])
    return centres[gold] + rng.normal(size=(rows, width)), gold


def _plain_blobs(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    classes = rng.choice([2, 3, 3, 3, 4, 5, 7])
    gold, width = rng.integers(classes, size=min(rows, 2500)), classes + rng.choice([0, 3, 10, 40])
    return rng.uniform(4, 8) * np.eye(classes, width)[gold] + rng.normal(
        size=(len(gold), width)
    ), gold


def _rare_blobs(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """With a class of a few dozen rows among thousands."""
    classes, width = rng.choice([2, 2, 3, 4]), rng.choice([5, 20, 300])
    gold = rng.integers(1, classes, size=np.clip(rows, 800, 3000))
    gold[: rng.integers(15, 100)] = 0
    centres = rng.normal(size=(classes, width)) * rng.uniform(1.5, 7) / np.sqrt(width)
    return centres[gold] + rng.normal(size=(len(gold), width)), gold


def _many_blobs(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    size, width = int(rng.integers(6, 30)), int(rng.choice([20, 70, 300]))
    classes = max(rows // size, 40)
    gold = rng.permutation(classes * size) % classes
    centres = rng.normal(size=(classes, width)) * rng.uniform(4, 10) / np.sqrt(width)
    return centres[gold] + rng.normal(size=(len(gold), width)), gold


def _table(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Columns, and a standardised mix of trends and steps in a few of them."""
    X = rng.normal(size=(rows, rng.integers(3, 14)))
    stepped = np.where(
        rng.random(X.shape[1]) < rng.random(), 3 * (rng.normal(size=X.shape[1]) < X), X
    )
    signal = stepped @ (
        rng.normal(size=X.shape[1]) * 0.5 ** (rng.uniform(0, 3) * np.arange(X.shape[1]))
    )
    X = np.where(rng.random(X.shape[1]) < 0.3, stepped, X)
    return X, (signal - signal.mean()) / (signal.std() + 1e-9)


def _chances(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Outcomes that are a matter of chance, and often rare."""
    X, signal = _table(2 * rows, rng)
    logits = np.column_stack([0 * signal, rng.uniform(0.7, 2.5) * signal - rng.uniform(0, 4)])
    return X, (rng.random(len(X)) < softmax(logits, axis=1)[:, 1]).astype(int)


def _segments(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Outcomes whose chance is set by a category or a threshold, and by nothing else."""
    X, count = rng.normal(size=(rows, rng.integers(2, 9))), rng.choice([2, 2, 3, 4])
    segments = np.searchsorted(np.sort(rng.normal(scale=0.7, size=count - 1)), X[:, 0])
    X[:, 0] = segments if rng.random() < 0.7 else X[:, 0]
    chances = rng.dirichlet([0.9] * rng.choice([2, 2, 2, 3]), count)
    return X, (rng.random((rows, 1)) > chances[segments].cumsum(axis=1)[:, :-1]).sum(axis=1)


def _grades(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Cut from a measurement that the columns explain in part, or in full."""
    X, signal = _table(rows, rng)
    value = signal + rng.choice([0, 0.3, 0.6, 0.9, 1.2]) * rng.normal(size=rows)
    value += 1e-3 * X[:, 0]  # breaks ties
    return X, pd.qcut(value, rng.integers(2, 7), labels=False, duplicates="drop")


def _real_grades(_: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Cut from one real measurement, with some others as the inputs."""
    X = (datasets.load_breast_cancer if rng.random() < 0.8 else datasets.load_wine)().data
    value, *columns = rng.permutation(X.T)[: rng.integers(4, 13)]
    value = rankdata(value) / len(X) + rng.uniform(0.01, 0.35) * rng.normal(size=len(X))
    return np.transpose(columns), pd.qcut(value, rng.integers(3, 8), labels=False)


# These are drawn anew for each example.
GENERATED = {
    "blobs": _blobs,
    "plain_blobs": _plain_blobs,
    "rare_blobs": _rare_blobs,
    "many_blobs": _many_blobs,
    "chances": _chances,
    "segments": _segments,
    "grades": _grades,
    "real_grades": _real_grades,
}
ALL = (*sets.NOISY, *sets.CLEAN, "cifar10n", *BUNDLED, *GENERATED)
