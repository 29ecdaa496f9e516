"""A small experiment for each published system, beside its paper's baseline.

Each module here has `EXPERIMENTS`, by the system's name, and keeps its results in a CSV beside it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parent
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Experiment:
    setting: str  # the data and its noise, in one sentence
    measure: str
    baseline: str
    run: Callable[[int], tuple[float, float]]  # from a seed: the system's score, and the baseline's
    higher_is_better: bool = True
    remark: str = ""  # what explains the result, if it needs explaining


def everything() -> dict[str, Experiment]:
    modules = (import_module(f"{__name__}.{file.stem}") for file in sorted(FOLDER.glob("[!_]*.py")))
    return {name: one for module in modules for name, one in module.EXPERIMENTS.items()}


def results() -> pd.DataFrame:
    """A line for each system and seed: name, seed, score, baseline."""
    frames = [pd.read_csv(file) for file in sorted(FOLDER.glob("*.csv"))]
    return pd.concat(frames) if frames else pd.DataFrame(columns=["name"])
