"""Accuracy by epoch: a table, a picture for each set and noise, and the survey's figures.

Those are Figures 1 and 4 of Han et al., A Survey of Label-noise Representation Learning.
"""

import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from labelsieve.bench.jobs import Job, Settings, digest
from labelsieve.bench.store import Store, Stored
from labelsieve.bench.tables import SAME_TABLE, method_names, noise_names, results_frame, title
from labelsieve.io.storage import atomic_file

PANELS = {
    "training_accuracy": "Training accuracy, against the given labels",
    "memorised": "Wrong labels memorised",
    "test_accuracy": "Test accuracy",
}
_MEASURES = ["epoch", "stage", *PANELS, "validation_accuracy", "loss", "chosen"]
_LEGEND_COLUMNS = 4
DEFAULT_DATA = "digits"
NO_NOISE = "symmetric:0"
# Decay and augmentation hold off the memorising that both figures are about.
_PLAIN = {"augmentation": "none", "schedule": "constant"}
_DIGITS_EPOCHS = 40


def _curves(runs: Sequence[Stored]) -> pd.DataFrame:
    """Epochs are counted across a method's stages."""
    records = [
        {"chosen": 0} | record | {"epoch": epoch, "run": run["row"]["run"]}
        for run in runs
        for epoch, record in enumerate(run["history"], 1)
    ]
    return results_frame(runs).merge(pd.DataFrame(records, columns=[*_MEASURES, "run"]), on="run")


def write_curves(store: Store, runs_to_draw: Collection[str]) -> None:
    """All of curves.csv, and the pictures that hold any of these runs."""
    with store.lock("curves"):
        curves = _curves(store.runs())
        columns = ["data", "noise", "method", "seed", *_MEASURES, "run"]
        store.write_csv("curves.csv", curves[columns])
        if curves.empty:
            return
        for key, group in curves.groupby([*SAME_TABLE, noise_names(curves)]):
            if group["run"].isin(runs_to_draw).any():
                words = re.sub(r"[^a-z0-9.]+", "-", f"{Path(key[0]).stem}-{key[-1]}".lower())
                name = f"{words[:60].strip('.-')}-{digest(list(map(str, key)))[:6]}.png"
                _draw(group, f"{title(group)}; {key[-1]}", store.folder / "curves" / name)


@contextmanager
def _drawing(path: Path, inches: tuple[float, float]) -> Iterator[Figure]:
    """A figure that is saved when the block ends. Names in it stay plain text."""
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a set's name in another script
        yield (figure := Figure(figsize=inches, layout="constrained"))
        with atomic_file(path) as draft:
            figure.savefig(draft, dpi=100)


def _draw(curves: pd.DataFrame, heading: str, path: Path) -> None:
    methods = curves.groupby(method_names(curves))
    colours = [colormaps["tab10"](i) for i in range(10)]
    styles = cycler(marker=list(".^s")) * cycler(linestyle=["-", "--", ":"]) * cycler(color=colours)
    with _drawing(path, (13, 4 + 0.25 * (methods.ngroups // _LEGEND_COLUMNS + 1))) as figure:
        figure.suptitle(heading)
        for axes, (column, name) in zip(figure.subplots(1, 3), PANELS.items(), strict=True):
            axes.set_prop_cycle(styles)
            for method, epochs in methods:
                axes.plot(_mean(epochs, column), label=method, markersize=3)
            axes.set(title=name, xlabel="Epoch", ylabel="%")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)
        figure.legend(handles=axes.get_lines(), loc="outside lower center", ncols=_LEGEND_COLUMNS)


@dataclass(frozen=True)
class SurveyFigure:
    title: str
    noises: tuple[str, ...]
    methods: tuple[str, ...]
    plot: Callable[[Axes, pd.DataFrame], None]


def figure_settings(asked: Settings, default_data: bool) -> Settings:
    """The figures' defaults, under whatever was asked."""
    changes = {key.removeprefix("recipe."): value for key, value in asked.changes.items()}
    settings = replace(asked, changes=_PLAIN | changes)
    if not default_data:
        return settings
    epochs = asked.epochs or (None if "epochs" in changes else _DIGITS_EPOCHS)
    network = asked.network or (None if asked.pretrained else "mlp")
    return replace(settings, epochs=epochs, network=network)


def figure_jobs(jobs: Sequence[Job]) -> list[Job]:
    """Beside `ce`, no other method is needed on labels without added noise."""
    plain = any(job.method == "ce" for job in jobs)
    return [job for job in jobs if not plain or job.method == "ce" or job.noise.name != NO_NOISE]


def draw_figure(number: int, runs: Sequence[Stored], folder: Path) -> Path:
    """A panel for each set; lines are means over seeds."""
    curves = _curves(runs)
    curves["method"] = method_names(curves)
    sets, path = curves.groupby("data"), folder / f"figure-{number}.png"
    with _drawing(path, (7, 4 * sets.ngroups)) as figure:
        panels = figure.subplots(sets.ngroups, squeeze=False)[:, 0]
        for axes, (name, among) in zip(panels, sets, strict=True):
            FIGURES[number].plot(axes, among)
            axes.set(title=f"{FIGURES[number].title}: {Path(str(name)).name}", xlabel="Epoch")
            axes.grid(alpha=0.3)
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)
    return path


def _gap(axes: Axes, curves: pd.DataFrame) -> None:
    for (noise, method), epochs in curves.groupby(["noise", "method"]):
        style: dict[str, Any] = {"color": "grey", "linestyle": "--"} if noise == NO_NOISE else {}
        label = f"{method},\n{_noise_name(noise)}"
        axes.plot(_mean(epochs, "test_accuracy"), label=label, **style)
    axes.set(ylabel="Test accuracy, %")


def _memorisation(axes: Axes, curves: pd.DataFrame) -> None:
    several = curves["method"].nunique() > 1
    for (noise, method), epochs in curves.groupby(["noise", "method"]):
        label = f"{method}, " * several + _noise_name(noise)
        (line,) = axes.plot(_mean(epochs, "training_accuracy"), label=label)
        axes.plot(_mean(epochs, "test_accuracy"), color=line.get_color(), linestyle=":")
    axes.plot([], color="black", label="training, given labels")
    axes.plot([], color="black", linestyle=":", label="test")
    axes.set(ylabel="Accuracy, %", ylim=(0, 102))


def _mean(epochs: pd.DataFrame, column: str) -> pd.Series:
    return 100 * epochs.groupby("epoch")[column].mean().astype(float)


def _noise_name(noise: str) -> str:
    return "no added noise" if noise == NO_NOISE else noise


FIGURES = {
    1: SurveyFigure(
        "The gap that loss correction closes",
        (NO_NOISE, "symmetric:0.35"),
        ("ce", "forward[transition=true]", "backward[transition=true]"),
        _gap,
    ),
    4: SurveyFigure(
        "Right labels are learned first",
        (NO_NOISE, *(f"symmetric:{rate}" for rate in (0.2, 0.4, 0.6, 0.8))),
        ("ce",),
        _memorisation,
    ),
}
