"""Every applicable method on five sets of frozen features: `python -m benchmarks.leaderboard`.

Any number of these commands may add to the one folder, also at the same time.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from benchmarks import leaderboard_page, sets
from benchmarks.leaderboard_page import (
    EPOCHS,
    LONG,
    LONG_EPOCHS,
    LONG_METHODS,
    SETTINGS,
    TRUSTED_ROWS,
)
from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.bench.benchmark import Benchmark
from labelsieve.bench.jobs import AUTO, Settings, View, parse_variant, split_list
from labelsieve.bench.planning import Grid, plan_grid
from labelsieve.bench.preparing import Prepared, Shelf
from labelsieve.bench.running import run_grid
from labelsieve.bench.sets import DataSpec
from labelsieve.bench.store import Store, Stored
from labelsieve.data import Column, Inputs, Kind, make_inputs
from labelsieve.io.storage import atomic_file
from labelsieve.methods import records

FOLDER = sets.CHECKOUT / "benchmarks" / "results" / "leaderboard"
FEATURES_VERSION = 1  # raise it when the same rows would give other features
PROTOCOL = Settings(
    epochs=EPOCHS, trusted_rows=TRUSTED_ROWS, confidences=True, true_mask=True, scores_curves=False
)


def load_set(spec: DataSpec) -> Benchmark:
    """A fixed sample of the training rows, with the inputs that a user would bring."""
    whole = sets.load(spec.name, spec.data_dir)
    kept = np.sort(np.random.default_rng(0).permutation(len(whole.y))[: spec.rows])
    X = whole.X.iloc[kept] if isinstance(whole.X, pd.DataFrame) else whole.X[kept]
    dataset = make_dataset(X, whole.y[kept])
    classes = pd.Index(pd.unique(np.concatenate([dataset.labels.classes, whole.gold], dtype="O")))
    return Benchmark(
        train=dataset.inputs,
        test=make_inputs(whole.X_test, dataset.schema),
        classes=tuple(classes),
        gold=classes.get_indexer(whole.gold[kept]),
        test_labels=classes.get_indexer(whole.gold_test),
        real_labels={"given": dataset.labels.codes},
        copies=dataset.copies,
        groups=dataset.groups,
    )


class FrozenShelf(Shelf):
    """Serves each set's feature matrix from a file, so that its encoder is loaded only once.

    With `whole_inputs`, which `auto` needs, the matrix serves only to draw the same noise.
    """

    def __init__(self, folder: Path, whole_inputs: bool) -> None:
        super().__init__()
        self.folder, self.whole_inputs = folder, whole_inputs

    def load(self, spec: DataSpec) -> Prepared:
        path = self.folder / f"{spec.name}-{spec.rows}-v{FEATURES_VERSION}.npz"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _freeze(load_set(spec), path)
        with np.load(path) as file:
            held = dict(file)
        benchmark = load_set(spec) if self.whole_inputs else _thawed(held)
        return Prepared(benchmark, {View(): (held["train"], held["test"])})


def _freeze(benchmark: Benchmark, path: Path) -> None:
    train, test = Prepared(benchmark).matrices(View())
    names = ("gold", "test_labels", "given", "copies", "groups")
    arrays = {name: getattr(benchmark, name) for name in names}
    with atomic_file(path) as draft, draft.open("wb") as file:
        np.savez(file, train=train, test=test, classes=np.array(benchmark.classes, str), **arrays)


def _thawed(held: dict[str, np.ndarray]) -> Benchmark:
    return Benchmark(
        train=_vectors(held["train"]),
        test=_vectors(held["test"]),
        classes=tuple(held["classes"].tolist()),
        real_labels={"given": held["given"]},
        gold=held["gold"],
        test_labels=held["test_labels"],
        copies=held["copies"],
        groups=held["groups"],
    )


def _vectors(matrix: np.ndarray) -> Inputs:
    count = len(matrix)
    ids, unreadable = np.arange(count).astype(object), np.zeros(count, dtype=bool)
    return Inputs((Column("features", Kind.VECTOR, matrix),), pd.RangeIndex(count), ids, unreadable)


def grids(methods: Sequence[str], names: Sequence[str], data: Path, folder: Path) -> Iterator[Grid]:
    """With `ce`, which the rest is set against, and without methods whose needs are unmet."""
    automatic = [method for method in methods if parse_variant(method)[0] == AUTO]
    named = ["ce", *(method for method in methods if method not in automatic)]
    for setting in (SETTINGS[name] for name in names):
        spec = DataSpec(setting.data, data, setting.rows)
        for chosen in filter(None, (named, automatic)):
            shelf = FrozenShelf(folder / "features", whole_inputs=chosen is automatic)
            yield plan_grid([spec], [setting.noise], chosen, 1, PROTOCOL, shelf, skip_unmet=True)


def long_grid(data: Path, folder: Path) -> Grid:
    """A few methods on few rows, for long enough that `ce` memorises."""
    spec, shelf = DataSpec(LONG.data, data, LONG.rows), FrozenShelf(folder / "features", False)
    protocol = replace(PROTOCOL, epochs=LONG_EPOCHS)
    return plan_grid([spec], [LONG.noise], LONG_METHODS, 1, protocol, shelf)


def run(grid: Grid, store: Store, redo: bool, again_ce: bool) -> None:
    for job in grid.jobs:
        if redo and (again_ce or job.typed != "ce"):
            store.forget(job)
    for job, stored in run_grid(grid, store):
        outcome = stored.get("traceback") or stored.get("error") or "done"
        print(f"{job}: {outcome}", file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run methods on the leaderboard's sets.")
    parser.add_argument("--methods", default="", help="NAME[,...] or all, as for bench; else none")
    parser.add_argument("--sets", nargs="+", default=list(SETTINGS), help=", ".join(SETTINGS))
    parser.add_argument("--redo", action="store_true", help="repeat these methods' runs")
    parser.add_argument("--write", action="store_true", help="write docs/leaderboard.md and .csv")
    parser.add_argument("--out", type=Path, default=FOLDER, help="the folder of runs")
    sets.add_data_option(parser)
    options = parser.parse_args()
    asked = split_list(",".join(options.sets))
    for text in asked:
        if not any(text in name for name in SETTINGS):
            parser.error(f"There is no set {text!r}. Choose from: {', '.join(SETTINGS)}.")
    if options.write and asked != list(SETTINGS):
        parser.error("--write covers every set. Leave out --sets.")
    names = [name for name in SETTINGS if any(text in name for text in asked)]
    everything, store = [*records(), AUTO], Store(options.out)
    methods = everything if options.methods == "all" else split_list(options.methods)
    try:
        # Only runs made with today's defaults count as finished, so no stale figure is shown.
        runs: dict[str, Stored | None] = {}
        for grid in grids(methods or everything, names, options.data, options.out):
            if methods:
                run(grid, store, options.redo, again_ce="ce" in methods)
            runs |= {str(job): store.finished(job) for job in grid.jobs}
        results = leaderboard_page.results(list(filter(None, runs.values())))
        print(leaderboard_page.summary(results, names))
        if options.write:
            grid = long_grid(options.data, options.out)
            if methods:
                run(grid, store, options.redo, again_ce=True)
            long_runs = {f"{job}, long": store.finished(job) for job in grid.jobs}
            if options.methods not in ("", "all"):
                results = leaderboard_page.added_to_page(results)
            leaderboard_page.write(results, list(filter(None, long_runs.values())))
            runs |= long_runs
    except InputError as error:
        parser.error(str(error))
    if absent := [job for job, stored in runs.items() if not stored]:
        print(f"Not finished: {'; '.join(absent)}", file=sys.stderr)
    sys.exit(1 if absent and methods else 0)


if __name__ == "__main__":
    main()
