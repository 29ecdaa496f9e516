"""The suite's results as sections of Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from benchmarks.docs import share, table
from benchmarks.sets import CIFAR10N, CLEAN, NOISY, SUITE

Results = Mapping[str, Mapping[str, Any]]  # by set, then figure

GATE, SURELY_NOISY = 0.05, 0.1
NEAR = 0.005  # an interval covers the truth if it comes this near
_CIFAR_F1 = dict(zip(CIFAR10N, (0.823, 0.89, 0.937), strict=True))
_NOISY = {"AP": "ap", "F1": "f1", "ECE": "ece", "F1, answered": "answered f1"}
_MODEL = {"Accuracy": "accuracy", "Plain": "plain", "Log loss": "log loss", "LightGBM": "lightgbm"}


def sections(results: Results) -> dict[str, str]:
    sets = by_set(results)
    rate = {"Estimate": "estimate", "Low": "low", "High": "high"}
    return {
        "summary": summary(results),
        "noisy": _table(sets, (*NOISY, *CIFAR10N), {"Noise": "noise", **rate, **_NOISY, **_MODEL}),
        "clean": _table(sets, CLEAN, {**rate, "Flagged": "flagged", **_MODEL}),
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
    everything = by_set(results)
    sets = everything.loc[[*NOISY, *CLEAN]]
    noisy, clean, first = (sets.loc[list(names)] for names in (NOISY, CLEAN, SUITE))
    mean, total, errors = sets.mean(), sets.sum(), sets["noise"] @ sets["rows"]
    figures = [
        ("Noisy sets: AP", noisy["ap"].mean(), "≥", 0.63),
        ("Noisy sets: F1", noisy["f1"].mean(), "≥", 0.52),
        ("Clean sets: share flagged", clean["flagged"].mean(), "≤", 0.04),
        ("Rows above 0.8 that are wrong", total["sure and wrong"] / total["sure"], "≥", 0.88),
        ("Errors that are above 0.8", total["sure and wrong"] / errors, "≥", 0.25),
        ("Intervals that cover", mean["covered"], "≥", 0.87),
        ("Their width", mean["width"], "≤", 0.18),
        ("The gate: wrong verdicts", total["wrong"], "≤", 1),
        ("The gate: share of right ones", mean["right"], "≥", 0.45),
        ("Clean sets that pass it", clean["right"].sum(), "≥", 6),
        ("After 40 answers: F1", noisy["answered f1"].mean(), "≥", 0.58),
        ("After 40 answers: rate error", mean["answered rate_error"], "≤", 0.02),
        ("After 40 answers: intervals that cover", mean["answered covered"], "≥", 0.88),
        ("After 40 answers: their width", mean["answered width"], "≤", 0.12),
        ("After 40 answers: right verdicts", mean["answered right"], "≥", 0.65),
        ("Accepting above 0.9: errors removed", total["mended"] / errors, "≥", 0.1),
        (
            "Accepting above 0.9: worst harm",
            max(0, (-sets["mended"] / sets["rows"]).max()),
            "≤",
            0.002,
        ),
        (
            "Tables: worst log loss over LightGBM's",
            (sets["log loss"] / sets["lightgbm"]).max(),
            "≤",
            1.02,
        ),
        (
            "Worst loss of accuracy to plain training",
            (sets["plain"] - sets["accuracy"]).max(),
            "≤",
            0.01,
        ),
        ("First eleven sets: AP", first["ap"].mean(), "≥", 0.76),
        ("First eleven sets: F1", first["f1"].mean(), "≥", 0.6),
        ("First eleven sets: accuracy", first["accuracy"][first["tested"] > 0].mean(), "≥", 0.81),
        *((f"{name}: F1", everything["f1"][name], "≥", f1) for name, f1 in _CIFAR_F1.items()),
    ]
    lines = []
    for title, value, side, target in figures:
        shown = share if isinstance(target, float) else "{:.0f}".format
        met = value >= target if side == "≥" else value <= target
        lines.append([title, shown(value), f"{side} {shown(target)}", "yes" if met else "**no**"])
    return table(["Figure", "Measured", "Target", "Met"], lines)


def _table(sets: pd.DataFrame, names: Sequence[str], columns: Mapping[str, str]) -> str:
    cells = sets.loc[list(names)].reindex(columns=list(columns.values()))
    lines = [[name, *(share(v if v == v else None) for v in row)] for name, row in cells.iterrows()]
    return table(["Set", *columns], lines)
