"""What a task's `case.py` gives to the common tests."""

from dataclasses import dataclass, field
from importlib import import_module

import numpy as np
import pandas as pd

ROWS = 300
NAMES = np.array(["ant", "<b>bee</b>", "=cow"], object)
_RNG = np.random.default_rng(0)
MARKS = _RNG.random((ROWS, 3)) < 0.4
CLASSES = _RNG.integers(3, size=ROWS)
VALUES = _RNG.uniform(20, 80, ROWS).round(1)
JITTER = _RNG.normal(size=ROWS)


def wrong_rows(count=ROWS):
    return np.arange(count) % 10 == 3


WRONG = wrong_rows()


@dataclass
class Case:
    X: pd.DataFrame
    truth: list
    given: list  # wrong in `wrong_rows(len(given))`
    predictions: object  # a user's own; `[:-1]` leaves out a row
    unfit: object  # an answer that is no label
    settings: dict = field(default_factory=dict)  # of `audit`, and as options of the commands
    suffixes: tuple = ("csv", "jsonl", "parquet", "xlsx")  # the first serves where any would
    trains: bool = True
    any_columns: bool = True  # whether a matrix of numbers can be its inputs
    blind: object = None  # inputs that say nothing of the labels; by default X upside down
    beside_predictions: object = None  # the inputs that a user's own predictions still need
    stand_ins: dict = field(default_factory=dict)  # for slow steps with tests of their own

    @property
    def wrong(self):
        return wrong_rows(len(self.given))

    @property
    def options(self):
        return [x for k, v in self.settings.items() for x in (f"--{k.replace('_', '-')}", str(v))]


def case_of(task):
    return import_module(f"tests.tasks.{task}.case").CASE


def blurred(signal):
    blur = np.random.default_rng(1).normal(0, 0.15, signal.shape)
    return pd.DataFrame((signal + blur).round(4)).add_prefix("x")
