"""The suite's results as a summary in Markdown, and as tables with a line for each set."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from benchmarks.docs import share, table
from benchmarks.sets import CIFAR10N, CLEAN, NOISY, SUITE

Results = Mapping[str, Mapping[str, Any]]  # by set, then figure

GATE, SURELY_NOISY = 0.05, 0.1
NEAR = 0.005  # an interval covers the truth if it comes this near
_NOISY = {"AP": "ap", "F1": "f1", "ECE": "ece", "F1, answered": "answered f1"}
_MODEL = {"Accuracy": "accuracy", "Plain": "plain", "Log loss": "log loss", "LightGBM": "lightgbm"}


def long_tables(results: Results) -> dict[str, list[list[str]]]:
    sets = by_set(results)
    rate = {"Estimate": "estimate", "Low": "low", "High": "high"}
    return {
        "noisy": _lines(sets, (*NOISY, *CIFAR10N), {"Noise": "noise", **rate, **_NOISY, **_MODEL}),
        "clean": _lines(sets, CLEAN, {**rate, "Flagged": "flagged", **_MODEL}),
    }


def by_set(results: Results) -> pd.DataFrame:
    """Figures of answered audits are means over the seeds."""
    lines = {}
    for name, run in results.items():
        after = pd.DataFrame([_judged(one, run["noise"]) for one in run["answered"]], dtype=float)
        lines[name] = {key.removeprefix("folded "): run[key] for key in run if key != "answered"}
        lines[name] = _judged(lines[name], run["noise"]) | {"tested": "accuracy" in run}
        lines[name] |= after.mean().add_prefix("answered ").to_dict()
    return pd.DataFrame.from_dict(lines, "index", float).reindex(list(results))


def _judged(run: Mapping[str, Any], noise: float) -> dict[str, Any]:
    low, high = run["interval"]
    passes, fails = high <= GATE, low > GATE
    verdicts = {"right": fails, "wrong": passes} if noise else {"right": passes, "wrong": fails}
    return {
        **{key: value for key, value in run.items() if key != "interval"},
        **(verdicts if noise == 0 or noise >= SURELY_NOISY else {}),
        "low": low,
        "high": high,
        "width": high - low,
        "covered": low - NEAR <= noise <= high + NEAR,
        "rate_error": abs(run["estimate"] - noise),
    }


def summary(results: Results) -> str:
    sets = by_set(results).loc[[*NOISY, *CLEAN]]
    noisy, clean, first = (sets.loc[list(names)] for names in (NOISY, CLEAN, SUITE))
    mean, total, errors = sets.mean(), sets.sum(), sets["noise"] @ sets["rows"]
    figures = {
        "Noisy sets: AP": [noisy["ap"].mean()],
        "Noisy sets: F1": [noisy["f1"].mean(), noisy["answered f1"].mean()],
        "Clean sets: share flagged": [clean["flagged"].mean()],
        "Rows above 0.8 that are wrong": [total["sure and wrong"] / total["sure"]],
        "Errors that are above 0.8": [total["sure and wrong"] / errors],
        "Intervals that cover": [mean["covered"], mean["answered covered"]],
        "Their width": [mean["width"], mean["answered width"]],
        "The gate: right verdicts": [mean["right"], mean["answered right"]],
        "The gate: wrong verdicts": [mean["wrong"]],
        "Accepting above 0.9: errors removed": [total["mended"] / errors],
        "Accepting above 0.9: worst harm": [max(0, (-sets["mended"] / sets["rows"]).max())],
        "First eleven sets: accuracy": [first["accuracy"][first["tested"] > 0].mean()],
        "Worst loss of accuracy to plain training": [(sets["plain"] - sets["accuracy"]).max()],
        "Tables: worst log loss over LightGBM's": [(sets["log loss"] / sets["lightgbm"]).max()],
    }
    lines = [[title, *map(share, values), ""][:3] for title, values in figures.items()]
    return table(["Figure", "At first", "After 40 answers"], lines)


def _lines(sets: pd.DataFrame, names: Sequence[str], columns: Mapping[str, str]) -> list[list[str]]:
    cells = sets.loc[list(names)].reindex(columns=list(columns.values()))
    lines = [[name, *(share(v if v == v else None) for v in row)] for name, row in cells.iterrows()]
    return [["Set", *columns], *lines]
