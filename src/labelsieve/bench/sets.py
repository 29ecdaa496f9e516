"""Naming a set, and loading it: an official one, or the user's own."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, find_column, fold, listing, match_column, name_words
from labelsieve.api.datasets import dataset_from_table
from labelsieve.bench.benchmark import Benchmark
from labelsieve.bench.official import SET_NAMES, SETS, load_official
from labelsieve.data import MISSING, Labels, inputs_from_table
from labelsieve.io.reading import read_table
from labelsieve.io.tables import Table

HELD_OUT = 0.2  # of the rows, for testing, where there are no test rows
_CELLS_SAMPLED = 200


@dataclass(frozen=True)
class DataSpec:
    """Enough to load a set on any machine that has its files."""

    name: str  # of an official set, or the path of the user's data
    data_dir: Path = Path("data")
    rows: int | None = None
    label: str | None = None
    gold: str | None = None
    test: Path | None = None
    group: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()  # names that, where they are columns, hold more labels

    def load(self) -> Benchmark:
        if self.name in SETS:
            return load_official(self.name, self.data_dir).sample(self.rows)
        if not Path(self.name).exists():
            raise InputError(
                f"There is no data set or file {self.name!r}. Give a path, or one of {SET_NAMES}."
            )
        return _load_own(self).sample(self.rows)


class _Coder:
    """Gives a class the same code in every column, however it is spelled."""

    def __init__(self, labels: Labels, missing: Iterable[str]) -> None:
        self.classes: list[Hashable] = list(labels.classes)
        spellings = pd.DataFrame({"given": labels.given, "code": labels.codes}).dropna()
        self._codes = {canonical(v): int(k) for v, k in spellings.drop_duplicates().to_numpy()}
        self._codes |= {canonical(text): MISSING for text in ("", *missing)}

    def knows(self, cells: pd.Series) -> bool:
        """Whether nearly all of a sample of the cells are classes."""
        sample = cells.dropna().head(_CELLS_SAMPLED).map(lambda cell: fold(canonical(cell)))
        return bool(sample.isin(set(map(fold, self._codes))).mean() >= 0.9)

    def encode(self, cells: pd.Series) -> np.ndarray:
        try:
            spelled, distinct = pd.factorize(cells)
        except TypeError as error:
            raise InputError(f"Column {cells.name!r} holds lists. Give one label a row.") from error
        return np.array([*map(self._code, distinct), MISSING], dtype=np.int64)[spelled]

    def _code(self, value: Hashable) -> int:
        name = canonical(value)
        if name not in self._codes:
            alike = [k for other, k in self._codes.items() if k >= 0 and fold(other) == fold(name)]
            self._codes[name] = alike[0] if alike else len(self.classes)
            self.classes += [] if alike else [value]
        return self._codes[name]


def _load_own(spec: DataSpec) -> Benchmark:
    table = read_table(spec.name)
    frame = table.frame
    labels = dataset_from_table(table, label=spec.label, missing=spec.missing, inputs=False).labels
    coder = _Coder(labels, spec.missing)
    label = find_column(spec.label or "label", frame.columns, "--label")
    gold = None if spec.gold is None else find_column(spec.gold, frame.columns, "--gold")
    named = [c for name in spec.label_columns if (c := match_column(name, list(frame.columns)))]
    alike = _label_columns(frame, coder, ["label", "gold", label, gold or label])
    never = {*named, *filter(None, [gold])} - {label}
    if kept := never & {match_column(name, list(frame.columns)) for name in spec.keep}:
        raise InputError(f"{listing(kept)} holds labels, so it is no input. Remove it from --keep.")
    unnamed = sorted(set(alike) - never - {label, spec.group, *spec.keep, *spec.ignore})
    dataset = dataset_from_table(
        table,
        label=label,
        ignore=[*spec.ignore, *sorted(never), *unnamed],
        keep=spec.keep,
        group=spec.group,
        missing=spec.missing,
    )
    warnings = list(dataset.warnings)
    if unnamed:
        warnings.append(f"Left out, as they hold labels too: {listing(unnamed)}. See --keep.")
    truth = None if gold is None else coder.encode(frame[gold])
    if truth is not None and not ((truth >= 0) & (truth < len(labels.classes))).any():
        raise InputError(f"--gold {gold!r} shares no class with {label!r}. Name the true labels.")
    real = {label: labels.codes} | {name: coder.encode(frame[name]) for name in named}
    whole = Benchmark(
        train=dataset.inputs,
        test=dataset.inputs,
        classes=tuple(coder.classes),
        gold=truth,
        test_labels=labels.codes if truth is None else truth,
        real_labels=real,
        copies=dataset.copies,
        groups=dataset.groups,
    )
    tested = np.zeros(len(frame), bool) if dataset.splits is None else dataset.splits.test_rows
    if tested.all():
        raise InputError(f"{table.path} holds only test rows. Add those for training.")
    if spec.test is None:
        # A published test split often has no labels.
        scored = tested if (whole.test_labels[tested] >= 0).any() else _held_out(whole, ~tested)
        benchmark, answers = _divided(whole, ~tested & ~scored, scored), gold or label
    else:
        test = read_table(spec.test)
        answers = _answer_column(test, gold, label)
        inputs = inputs_from_table(test, dataset.schema)
        rest = whole.take(np.flatnonzero(~tested))
        benchmark = replace(rest, test=inputs, test_labels=coder.encode(test.frame[answers]))
    if answers != gold and table.format != "folder":
        warnings.append(f"Test rows are scored on {answers!r} as given, with any errors in it.")
    scored = benchmark.test_labels[benchmark.test_labels >= 0]
    if not (scored < len(benchmark.classes)).any():
        raise InputError(
            f"No test row has a known class in {answers!r}. Give labelled --test rows."
        )
    return replace(benchmark, warnings=tuple(warnings))


def _label_columns(frame: pd.DataFrame, coder: _Coder, prefixes: list[str]) -> list[str]:
    """Those that hold classes. Inputs hold numbers and yes or no too, so there the name decides."""
    words = sum(bool(name_words(str(name))) for name in coder.classes)
    return [
        name
        for name, cells in frame.items()
        if (words > 2 or fold(name).startswith(tuple(map(fold, prefixes))))
        and not cells.dropna().head(1).map(pd.api.types.is_list_like).any()
        and coder.knows(cells)
    ]


def _answer_column(test: Table, gold: str | None, label: str) -> str:
    found = gold and match_column(gold, list(test.frame.columns))
    return found or find_column(label, test.frame.columns, f"the test labels of {test.path}")


def _held_out(whole: Benchmark, among: np.ndarray) -> np.ndarray:
    """Copies and groups stay on one side."""
    count = int(whole.groups.max()) + 1
    held = among & (np.random.default_rng(1).permutation(count)[whole.groups] < HELD_OUT * count)
    if held[among].all():
        raise InputError("Too few distinct rows to hold some out for testing. Give --test.")
    return held


def _divided(whole: Benchmark, training: np.ndarray, testing: np.ndarray) -> Benchmark:
    test, rest = np.flatnonzero(testing), whole.take(np.flatnonzero(training))
    return replace(rest, test=whole.test.take(test), test_labels=whole.test_labels[test])
