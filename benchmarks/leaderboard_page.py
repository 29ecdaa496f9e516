"""The leaderboard's settings, and its results as a summary and as docs/leaderboard.md and .csv."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.docs import ABSENT, share, table
from benchmarks.leaderboard_remarks import BY_METHOD
from benchmarks.sets import CHECKOUT
from labelsieve._utils.errors import InputError
from labelsieve.bench.store import Stored
from labelsieve.io.storage import atomic_file
from labelsieve.methods import records

EPOCHS = 20
TRUSTED_ROWS = 260


@dataclass(frozen=True)
class Setting:
    data: str
    noise: str
    rows: int
    kind: str  # of its noise, as in a record's `designed_for`


SETTINGS = {
    "letter_symmetric": Setting("clean_letter", "symmetric:0.4", 10_000, "symmetric"),
    "letter_idn": Setting("clean_letter", "idn:0.4", 10_000, "instance-dependent"),
    "cifar10n_worst": Setting("cifar10n_worst", "given", 4000, "real"),
    "trec_weak": Setting("trec_weak", "given", 4000, "real"),
    "noisyag_med": Setting("noisyag_med", "given", 4000, "real"),
}
LONG, LONG_EPOCHS = Setting("clean_letter", "symmetric:0.4", 2000, "symmetric"), 150
LONG_METHODS = ["ce", "elr", "gce", "mixup", "sop"]
SHOWN = 10
PAGE = CHECKOUT / "docs" / "leaderboard.md"
_NUMBERS = ["accuracy", "accuracy_last", "detection_f1", "seconds", "cpu_seconds"]
_FACTS = ["data", "noise", "method", "seed", "rows", "realised_noise", "trusted_rows"]
_FACTS += ["confidences", "true_mask", "hardware"]

METHOD = """\
# Leaderboard

One of the generated [method pages](methods.md): `python -m benchmarks.leaderboard --methods all \
--write` makes it and [leaderboard.csv](leaderboard.csv), which has every run, with remarks on why \
a method trails. A cause called likely there is untested. To rerun only some \
methods, name them; their times are then set against a fresh run of `ce`.

Every applicable method trains the default MLP on frozen features for {epochs} epochs, with one \
seed and default options, on {sets}. Some defaults were chosen on the letters and CIFAR-10N. \
Named methods are told the noise rate; those marked † also get {trusted} trusted rows, \
confidences or a mask. `auto` is told nothing, and has its own features and models.

These are the best {shown} and `ce`, by mean test accuracy at the chosen epoch. Gaps of .01 are \
chance. Time is a multiple of `ce`'s {seconds:.1f} CPU seconds ({hardware}).{elsewhere}"""

SHORT_RUNS = """\
Runs this short leave little memorising to prevent. On {rows:,} noisy letters for {epochs} \
epochs, accuracy is: {figures}."""


def results(runs: Sequence[Stored]) -> pd.DataFrame:
    """A line for each run, with its `cost` and whether it `trails`, both against `ce`."""
    names = {(setting.data, setting.noise): name for name, setting in SETTINGS.items()}
    frame = pd.DataFrame([run["row"] for run in runs], columns=[*_FACTS, *_NUMBERS])
    frame = frame.astype(dict.fromkeys(_NUMBERS, float))
    frame.insert(0, "set", [names[run["row"]["data"], run["row"]["noise"]] for run in runs])
    plain = frame[frame["method"] == "ce"].set_index("set")
    frame["cost"] = frame["cpu_seconds"] / frame["set"].map(plain["cpu_seconds"])
    frame["trails"] = frame["accuracy"] < frame["set"].map(plain["accuracy"])
    return frame


def added_to_page(results: pd.DataFrame) -> pd.DataFrame:
    """With the published runs of all other methods. Each cost stays that against its own `ce`."""
    published = pd.read_csv(PAGE.with_suffix(".csv")).drop(columns="remark")
    results = results[results["method"] != "ce"]
    kept = published[~published["method"].isin(results["method"])]
    return pd.concat([kept, results], ignore_index=True)


def summary(results: pd.DataFrame, names: Sequence[str]) -> str:
    rows = []
    for method, runs in results.groupby("method"):
        cells = {run.set: f"{_cell(run)} {run.cost:.1f}×" for run in runs.itertuples()}
        rows.append([str(method), *(cells.get(name, ABSENT) for name in names)])
    legend = "Chosen epoch / last epoch / detection F1, CPU time over ce's; ↓ trails ce's chosen."
    suspects = ", ".join(unexplained(results)) or "none"
    return (
        f"{table(['Method', *names], rows)}\n{legend}\n"
        f"Trailing on their own noise, with no remark in their record: {suspects}."
    )


def unexplained(results: pd.DataFrame) -> list[str]:
    known = {name: r for name, r in records().items() if name != "ce" and name not in BY_METHOD}
    return sorted(
        {
            run.method
            for run in results[results["trails"]].itertuples()
            if run.method in known and SETTINGS[run.set].kind in known[run.method].designed_for
        }
    )


def write(results: pd.DataFrame, long_runs: Sequence[Stored], page: Path = PAGE) -> None:
    if results.empty:
        raise InputError("No run has finished. Add --methods all.")
    with atomic_file(page) as draft:
        draft.write_text(render(results, long_runs), encoding="utf-8")
    with atomic_file(page.with_suffix(".csv")) as draft:
        remarks = results["method"].drop_duplicates().map(lambda m: " ".join(BY_METHOD.get(m, ())))
        results.round(4).assign(remark=remarks).to_csv(draft, index=False)


def render(results: pd.DataFrame, long_runs: Sequence[Stored]) -> str:
    plain = results[results["method"] == "ce"]
    others = sorted(set(results["method"][~results["hardware"].isin(plain["hardware"])]))
    method = METHOD.format(
        epochs=EPOCHS,
        trusted=TRUSTED_ROWS,
        sets=", ".join(f"`{name}`" for name in plain["set"]),
        shown=SHOWN,
        seconds=plain["cpu_seconds"].median(),
        hardware=plain["hardware"].iloc[0],
        elsewhere=f" Run on other hardware than the rest: {', '.join(others)}." * bool(others),
    )
    # Against each set's mean, so that a missing run neither lifts nor sinks a method.
    leads = results["accuracy"] - results.groupby("set")["accuracy"].transform("mean")
    order = leads.groupby(results["method"]).mean().sort_values(ascending=False, kind="stable")
    shown = dict.fromkeys([*order.index[:SHOWN], "ce"])
    rows = [_line(name, results[results["method"] == name]) for name in shown]
    parts = [method, table(["Method", "Accuracy", "Time"], rows)]
    if long_runs:
        figures = (f"`{run['row']['method']}` {share(run['row']['accuracy'])}" for run in long_runs)
        parts.append(
            SHORT_RUNS.format(rows=LONG.rows, epochs=LONG_EPOCHS, figures=", ".join(figures))
        )
    return "\n\n".join(parts) + "\n"


def _line(name: str, runs: pd.DataFrame) -> list[str]:
    helped = bool(runs[["trusted_rows", "confidences", "true_mask"]].any(axis=None))
    return [name + "†" * helped, share(runs["accuracy"].mean()), f"{runs['cost'].median():.1f}×"]


def _cell(run: Any) -> str:
    f1 = ABSENT if pd.isna(run.detection_f1) else share(run.detection_f1)
    return f"{'↓ ' * run.trails}{share(run.accuracy)} / {share(run.accuracy_last)} / {f1}"
