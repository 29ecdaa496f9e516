"""Sets whose labels are numbers or sets of classes: real ones, and clean tables with noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.sets import DATA, find_folder

TOLERANCES = {"regression_tweets": 1.5, "regression_air": 1.0}
# Columns of the clean tables that stand in for labels.
NUMBERS = {"credit": "Income", "adult": "age", "wine": "residual_sugar", "letter": "onpix"}
CLASSES = {
    "wine": ["alcohol", "density", "ph"],
    "credit": ["Home", "Job", "Price"],
    "letter": ["onpix", "width", "high"],
}
_NOT_INPUTS = ["label", "gold", "gold_wrong", "annotator"]
_ROWS, _RATE = 1200, 0.1


@dataclass(frozen=True, eq=False)
class TaskSet:
    """Labels are a number for each row, or a matrix of rows × classes."""

    X: pd.DataFrame
    y: np.ndarray
    gold: np.ndarray
    tolerance: float | None = None
    X_test: pd.DataFrame | None = None
    gold_test: np.ndarray | None = None

    @property
    def task(self) -> str:
        return "regression" if self.y.ndim == 1 else "multilabel"

    @property
    def wrong(self) -> np.ndarray:
        if self.task == "regression":
            return np.abs(self.y - self.gold) > self.tolerance
        return (self.y != self.gold).any(axis=1)


def load(name: str, data: Path = DATA) -> TaskSet:
    folder = find_folder(name, data)
    train, test = (pd.read_parquet(folder / f"{split}.parquet") for split in ("train", "test"))
    labels = train["label"], train["gold"], test["gold"]
    if name in TOLERANCES:
        y, gold, gold_test = (column.to_numpy(float) for column in labels)
    else:
        y, gold, gold_test = map(MultiLabelBinarizer().fit(pd.concat(labels)).transform, labels)
    return TaskSet(_inputs(train), y, gold, TOLERANCES.get(name), _inputs(test), gold_test)


def held_out(data: Path = DATA) -> Iterator[tuple[str, TaskSet]]:
    """Each kind of noise on each table. The tolerance is one standard deviation."""
    rng = np.random.default_rng(0)
    for name, column in NUMBERS.items():
        X, labels = _table(name, [column], data)
        gold = labels[column].to_numpy(float)
        hit = rng.random(len(gold)) < _RATE
        versions = {
            "none": gold,
            "slips": np.where(hit, gold * rng.choice([1000, 0.01, -1], len(gold)), gold),
            "placeholders": np.where(hit, rng.choice([-999, 9999], len(gold)), gold),
            "swaps": np.where(hit, rng.permutation(gold), gold),
            "scatter": gold + gold.std() / 2 * rng.standard_t(6, len(gold)),
        }
        for noise, y in versions.items():
            yield f"Numbers: {noise}", TaskSet(X, y, gold, float(gold.std()))
    for name, columns in CLASSES.items():
        X, labels = _table(name, columns, data)
        numbers = labels.select_dtypes("number")
        labels[numbers.columns] = numbers > numbers.quantile(2 / 3)
        gold = pd.get_dummies(labels, drop_first=True).to_numpy(int)
        hit = rng.random(gold.shape) < _RATE
        versions = {"none": gold, "missing": gold & ~hit, "flips": gold ^ hit}
        for noise, y in versions.items():
            yield f"Classes: {noise}", TaskSet(X, y, gold)


def _table(name: str, columns: list[str], data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    frame = pd.read_parquet(find_folder(f"clean_{name}", data) / "train.parquet")
    frame = frame.dropna(subset=columns).sample(_ROWS, random_state=0, ignore_index=True)
    return _inputs(frame.drop(columns=columns)), frame[columns].copy()


def _inputs(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.drop(columns=_NOT_INPUTS, errors="ignore")
