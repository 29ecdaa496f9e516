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
PAGE = CHECKOUT / "docs" / "leaderboard.md"
_NUMBERS = ["accuracy", "accuracy_last", "detection_f1", "seconds", "cpu_seconds"]
_FACTS = ["data", "noise", "method", "seed", "rows", "realised_noise", "trusted_rows"]
_FACTS += ["confidences", "true_mask", "hardware"]

METHOD = """\
# Leaderboard

Every applicable [method](methods.md) under [`bench`](bench.md), on frozen features with the \
default MLP: {epochs} epochs, one seed, and default options. Some of those defaults were \
chosen on the letter sets and on CIFAR-10N, so those three columns flatter the methods that were \
tuned. The sets are described and credited \
in [benchmarks](benchmarks.md#data-and-credit).

```sh
python -m benchmarks.leaderboard --methods all --write
python -m benchmarks.leaderboard --methods ce,mixup --sets letter --redo
```

The first makes the missing runs, and writes this page and [leaderboard.csv](leaderboard.csv); \
then `python -m benchmarks.methods_page` updates the methods' entries. A run is made again when a \
default has changed; after any other change to the code, add `--redo`.

{sets}

Named methods are told the share of wrong labels. Those that need more are marked †, and get \
{trusted} trusted rows, simulated confidences or the true mask on T. `auto` is told nothing; it \
has the same rows and labels, but its own features and models, and its time includes them. \
Methods that need images, a pretrained network or two classes are absent.

## Results

Each cell has the test accuracy at the chosen epoch / at the last epoch / detection F1. ↓ marks a \
chosen epoch below that of `ce`. With one seed, gaps of about .01 are chance, and more \
on the 500 test rows of `trec_weak`. Methods are ordered by their mean accuracy.

Time is process CPU time over that of `ce`, which takes {seconds:.1f} s; both are medians over \
the sets ({hardware}). Passes is the record's count of network work. Steps this small cost \
mostly overhead, so whatever else a step does also shows in the time.{elsewhere}"""

SHORT_RUNS = """\
## Short runs

On `letter_symmetric`, `ce` is still improving at its last epoch. A method that guards against \
memorising then has little to prevent, and pays for holding back on right labels that are not yet \
learnt. The same command therefore also runs `ce` and some methods that trail it there on {rows:,} \
of those rows for {epochs} epochs, which is long enough to memorise:"""

REMARKS = """\
## Remarks

Figures are measured. A cause that is called likely is reasoning, and has not been tested."""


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
        results.round(4).to_csv(draft, index=False)


def render(results: pd.DataFrame, long_runs: Sequence[Stored]) -> str:
    plain = results[results["method"] == "ce"]
    sets = [
        [run.set, run.data, run.noise, f"{run.rows:,}", share(run.realised_noise)]
        for run in plain.itertuples()
    ]
    others = sorted(set(results["method"][~results["hardware"].isin(plain["hardware"])]))
    method = METHOD.format(
        epochs=EPOCHS,
        trusted=TRUSTED_ROWS,
        sets=table(["Set", "Data", "Labels", "Training rows", "Wrong"], sets),
        seconds=plain["cpu_seconds"].median(),
        hardware=plain["hardware"].iloc[0],
        elsewhere=f" Run on other hardware than the rest: {', '.join(others)}." * bool(others),
    )
    # Against each set's mean, so that a missing run neither lifts nor sinks a method.
    leads = results["accuracy"] - results.groupby("set")["accuracy"].transform("mean")
    order = leads.groupby(results["method"]).mean().sort_values(ascending=False, kind="stable")
    rows = [_line(name, results[results["method"] == name]) for name in order.index]
    about: dict[str, list[str]] = {}
    for name in sorted(set(records()) & set(order.index)):
        for remark in BY_METHOD.get(name, ()):
            about.setdefault(remark, []).append(name)
    remarks = [f"- **{', '.join(names)}:** {remark}" for remark, names in about.items()]
    parts = [method, table(["Method", *SETTINGS, "Time", "Passes"], rows)]
    if long_runs:
        keys = ("accuracy", "accuracy_last")
        lines = [[r["row"]["method"], *(share(r["row"][key]) for key in keys)] for r in long_runs]
        parts.append(SHORT_RUNS.format(rows=LONG.rows, epochs=LONG_EPOCHS))
        parts.append(table(["Method", "Chosen epoch", "Last epoch"], lines))
    parts += [REMARKS, "\n".join(remarks)] if remarks else []
    return "\n\n".join(parts) + "\n"


def _line(name: str, runs: pd.DataFrame) -> list[str]:
    record, cells = records().get(name), {run.set: _cell(run) for run in runs.itertuples()}
    helped = bool(runs[["trusted_rows", "confidences", "true_mask"]].any(axis=None))
    return [
        name + " †" * helped,
        *(cells.get(setting, ABSENT) for setting in SETTINGS),
        f"{runs['cost'].median():.1f}×",
        f"{record.passes:.2g}" if record else ABSENT,
    ]


def _cell(run: Any) -> str:
    f1 = ABSENT if pd.isna(run.detection_f1) else share(run.detection_f1)
    return f"{'↓ ' * run.trails}{share(run.accuracy)} / {share(run.accuracy_last)} / {f1}"
