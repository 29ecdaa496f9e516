"""Accuracy by epoch, as a table and as a picture for each set and noise."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from labelsieve.bench.jobs import digest
from labelsieve.bench.store import Store, Stored
from labelsieve.bench.tables import SAME_TABLE, method_names, noise_names, results_frame, title
from labelsieve.io.storage import atomic_file
from labelsieve.io.writing import write_results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANELS = {
    "training_accuracy": "Training accuracy, against the given labels",
    "memorised": "Wrong labels memorised",
    "test_accuracy": "Test accuracy",
}
_MEASURES = ["epoch", "stage", *PANELS, "validation_accuracy", "loss", "chosen"]
_LEGEND_COLUMNS = 4


def curves_frame(runs: Sequence[Stored]) -> pd.DataFrame:
    """Epochs are counted across a method's stages."""
    records = [
        {"chosen": 0} | record | {"epoch": epoch, "run": run["row"]["run"]}
        for run in runs
        for epoch, record in enumerate(run["history"], 1)
    ]
    return pd.DataFrame(records, columns=[*_MEASURES, "run"])


def write_curves(store: Store, runs_to_draw: Collection[str]) -> None:
    """All of curves.csv, and the pictures that hold any of these runs."""
    with store.lock("curves"):
        runs = store.runs()
        curves = results_frame(runs).merge(curves_frame(runs), on="run")
        with atomic_file(store.folder / "curves.csv") as draft:
            columns = ["data", "noise", "method", "seed", *_MEASURES, "run"]
            write_results(curves[columns].round(6), draft)
        if curves.empty:
            return
        for key, group in curves.groupby([*SAME_TABLE, noise_names(curves)]):
            if group["run"].isin(runs_to_draw).any():
                words = re.sub(r"[^a-z0-9.]+", "-", f"{Path(key[0]).stem}-{key[-1]}".lower())
                name = f"{words[:60].strip('.-')}-{digest(list(map(str, key)))[:6]}.png"
                _draw(group, f"{title(group)}; {key[-1]}", store.folder / "curves" / name)


@contextmanager
def drawing(path: Path, inches: tuple[float, float]) -> Iterator[Figure]:
    """A figure that is saved when the block ends. Names in it stay plain text."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a set's name in another script
        yield (figure := Figure(figsize=inches, layout="constrained"))
        with atomic_file(path) as draft:
            figure.savefig(draft, dpi=100)


def _draw(curves: pd.DataFrame, heading: str, path: Path) -> None:
    from matplotlib import colormaps
    from matplotlib.rcsetup import cycler
    from matplotlib.ticker import MaxNLocator

    methods = curves.groupby(method_names(curves))
    colours = [colormaps["tab10"](i) for i in range(10)]
    styles = cycler(marker=list(".^s")) * cycler(linestyle=["-", "--", ":"]) * cycler(color=colours)
    with drawing(path, (13, 4 + 0.25 * (methods.ngroups // _LEGEND_COLUMNS + 1))) as figure:
        figure.suptitle(heading)
        for axes, (column, name) in zip(figure.subplots(1, 3), PANELS.items(), strict=True):
            axes.set_prop_cycle(styles)
            for method, epochs in methods:
                means = epochs.groupby("epoch")[column].mean()
                axes.plot(means.index, 100 * means.astype(float), label=method, markersize=3)
            axes.set(title=name, xlabel="Epoch", ylabel="%")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)
        figure.legend(handles=axes.get_lines(), loc="outside lower center", ncols=_LEGEND_COLUMNS)
