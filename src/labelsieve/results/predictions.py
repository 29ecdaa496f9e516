"""A model's predictions, in any of the shapes that people save, as labels of an audit."""

import os
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, fold, listing, match_column, name_words
from labelsieve.data import Kind, LabelKind
from labelsieve.data.aligning import load_rows
from labelsieve.data.columns import infer_reading, read_column
from labelsieve.data.sources import to_frame
from labelsieve.io.cells import parse_numbers
from labelsieve.results.answers import NewClass
from labelsieve.results.placing import Placer
from labelsieve.results.record import Record

_PREDICTED = "predicted"
_NAMES = (_PREDICTED, "prediction", "predictions", "pred", "preds", "y_pred", "predicted_label")
_OF_SCORES = {"p", "prob", "proba", "probs", "probability", "score", "confidence", "logit"}
_OF_TRUTH = {"true", "truth", "gold", "actual", "given"}


def read_predictions(
    record: Record, value: Any, placer: Placer, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are predicted, and a label for each; None where it is no label of this set."""
    frame = _as_frame(value, record)
    if isinstance(value, str | os.PathLike) and _lacks_header(frame, record.kind, placer):
        frame = pd.DataFrame(np.vstack([frame.columns, frame]))
    rows, frame = placer.place(frame.rename(columns=str), notes)
    cells = _cells(record, frame)
    cells = record.kind.cells(cells, "predictions", len(rows))
    blank = np.fromiter((_is_blank(cell) for cell in cells), bool)
    if record.by_split and blank.any():  # as where a column was filled in for the test rows alone
        splits = record.by_split.codes[rows]
        kept = np.isin(splits, splits[~blank])
        rows, cells = rows[kept], cells[kept]
    return rows, _labels(record, cells, notes)


def _as_frame(value: Any, record: Record) -> pd.DataFrame:
    index = record.rows.index
    if isinstance(value, pd.Series | pd.DataFrame) and len(value) < len(index) and index.is_unique:
        places = index.get_indexer(value.index)  # as `train_test_split` leaves it
        if (places >= 0).all() and not value.index.equals(pd.RangeIndex(len(value))):
            value = pd.DataFrame({_PREDICTED: value} if value.ndim == 1 else value)
            return value if "row" in value else value.assign(row=places)
    if isinstance(value := load_rows(value), pd.Series):
        return value.to_frame(_PREDICTED)
    if (frame := to_frame(value)) is not None:
        return frame
    if hasattr(value, "__array__") and np.ndim(value := np.asarray(value)) == 2:
        return pd.DataFrame(value)
    if not np.iterable(value):
        raise InputError("They must be a file, a table, or a label for each row.")
    return pd.DataFrame({_PREDICTED: pd.Series(np.fromiter(value, object), dtype=object)})


def _lacks_header(frame: pd.DataFrame, kind: LabelKind, placer: Placer) -> bool:
    if placer.fitting(len(frame)) or not placer.fitting(len(frame) + 1):
        return False
    names = pd.Series(frame.columns, dtype=object)
    if len(names) == 1:
        with suppress(InputError):
            return kind.parse(names[0]) is not None
    return bool(np.isfinite(parse_numbers(names, ".")).all())


def _cells(record: Record, frame: pd.DataFrame) -> Any:
    kind, names = record.kind, list(frame.columns)
    named = next(filter(None, (match_column(name, names) for name in _NAMES)), None)
    if named is None and (columns := _class_columns(names, kind)):
        return kind.likeliest(_scores(frame[columns]))
    column = frame[named or _only_candidate(record, names)]
    if not kind.classes or kind.holds_images:
        return column
    if (reading := infer_reading(column)).kind in (Kind.NUMBER, Kind.VECTOR):
        values = read_column(column, reading).values
        fractions = np.mean(np.nan_to_num(values) % 1 != 0) > 0.5
        if fractions and not column.map(canonical).isin([*map(canonical, kind.classes)]).any():
            return kind.likeliest(_for_each_class(values, str(column.name), kind))
    return column


def _class_columns(names: list[str], kind: LabelKind) -> list[str]:
    """Named after the classes behind any one prefix, or else numbered in their order."""
    wanted = [fold(canonical(name)) for name in kind.classes]
    by_name = {fold(canonical(name)): name for name in names}
    for suffixes in (wanted, [*map(str, range(len(wanted)))]) if wanted else ():
        starts = (name.removesuffix(suffixes[0]) for name in by_name if name.endswith(suffixes[0]))
        for prefix in sorted(starts, key=lambda start: not _OF_SCORES & {*name_words(start)}):
            columns = [by_name.get(prefix + suffix, "") for suffix in suffixes]
            # Numbers stand for classes only if there are no more of them.
            if all(columns) and (suffixes is wanted or prefix + str(len(wanted)) not in by_name):
                return columns
    return []


def _only_candidate(record: Record, names: list[str]) -> str:
    """The labels that a model was scored against are often saved beside its predictions."""
    rest = [name for name in names if not (_OF_SCORES | _OF_TRUTH) & {*name_words(name)}]
    own = [name for name in rest if name not in record.columns]
    hinted = [name for name in own if re.search("pred|hat", name, re.IGNORECASE)]
    truthless = [name for name in names if not _OF_TRUTH & {*name_words(name)}]
    for candidates in (hinted, own, rest, truthless):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(
        f"It is unclear which of {listing(names, 12) or 'no columns'} holds the predictions. Name "
        "that column 'predicted', or give a column of probabilities for each class."
    )


def _scores(frame: pd.DataFrame) -> np.ndarray:
    read = [(cells, infer_reading(cells)) for _, cells in frame.items()]
    columns = [read_column(c, r).values if r.kind == Kind.NUMBER else _truths(c) for c, r in read]
    return _finite(np.column_stack(columns))


def _truths(cells: pd.Series) -> np.ndarray:
    return cells.map(canonical).map({"true": 1.0, "false": 0.0}).to_numpy(float)


def _finite(scores: np.ndarray) -> np.ndarray:
    if (bad := np.isnan(scores).any(axis=1)).any():
        raise InputError(f"Line {bad.argmax() + 1} lacks a number for some class. Fill it in.")
    return scores


def _for_each_class(values: np.ndarray, name: str, kind: LabelKind) -> np.ndarray:
    """One number is the probability of the class that its column names, or of 1 or true."""
    classes = [fold(canonical(one)) for one in kind.classes]
    if values.ndim == 2 and values.shape[1] == len(classes):
        return _finite(values)
    named = [one for one in classes if re.fullmatch(rf"(.*[\W_])?{re.escape(one)}\W?", fold(name))]
    named = named if name != "0" and len(named) == 1 else [*{"1", "true"} & {*classes}]
    is_share = values.ndim == 1 and not ((values < 0) | (values > 1)).any()
    if not (is_share and len(classes) == 2 and named):
        raise InputError(
            f"The numbers in {name!r} are no classes. Give labels, or name a column of "
            f"probabilities after each of {listing(kind.classes)}."
        )
    return _finite(np.column_stack([values if one == named[0] else 1 - values for one in classes]))


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True


def _labels(record: Record, cells: np.ndarray, notes: list[str]) -> np.ndarray:
    kind, refusals = record.kind, []
    others: dict[str, Any] = {
        fold(canonical(label)): NewClass(label) for label in record.new_classes
    }
    others |= {fold(canonical(label)): label for label in kind.classes}

    def parsed(cell: Any) -> Any:
        try:
            return kind.parse("" if _is_blank(cell) else cell)
        except InputError:
            if kind.codes_are_classes and (key := fold(canonical(cell))) in others:
                return others[key]
            refusals.append(cell)

    labels = np.fromiter(map(parsed, cells), object)
    shown = listing(dict.fromkeys("" if _is_blank(c) else str(c) for c in refusals[:1000]), 3)
    if len(refusals) > len(cells) / 2 or not len(cells):
        classes = f" Its classes are {listing(kind.classes)}." * bool(kind.classes)
        raise InputError(f"Most are empty or no labels of this audit: {shown}.{classes}")
    if refusals:
        notes.append(f"{len(refusals):,} are empty or no label, and count as wrong: {shown}.")
    return labels
