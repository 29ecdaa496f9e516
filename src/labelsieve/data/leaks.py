"""Finding columns that give the label away, as opposed to predicting it well."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.names import canonical, fold
from labelsieve.data.copies import value_codes
from labelsieve.data.dataset import MEDIA, MISSING, Column, Kind, Labels

RESTATES = "restates the label"
_FEWEST_ROWS = 10  # with fewer, a match is too easily chance
NEARLY = 0.95  # the share of guessing errors that a restatement removes, in both directions
_SAMPLE = 2000
# What sets a tag apart from the prose around it: "[cat] …", "… | cat", "label: cat …", "#cat".
_KEY = re.compile(r"(?:[:=#] ?[\"']?|__)$")
_OPENS = re.compile(r"(?:^|[\[({<>|;\"*/\\]|\. | [-–—]) ?$")
_CLOSES = re.compile(r" ?(?:$|[\])}<>|;:\"*/\\]|\.(?: |$)|[-–—] )")


def find_leaks(columns: list[Column], labels: Labels) -> dict[str, str]:
    """The columns that give the label away, each with how it does."""
    labelled = labels.codes != MISSING
    classes = labels.codes[labelled]
    leaks, indicators = {}, {}
    for column in columns:
        if column.kind in (*MEDIA, Kind.VECTOR) or len(classes) < _FEWEST_ROWS:
            continue
        codes = value_codes(column)[labelled]
        if restates(codes, classes):
            leaks[column.name] = RESTATES
        elif column.values.dtype == object and (how := _written_in(column.values, labels)):
            leaks[column.name] = how
        elif (codes < 0).any() and restates((codes < 0).astype(np.int64), classes, NEARLY):
            leaks[column.name] = "is filled in for one class only"
        elif column.kind == Kind.CATEGORY and len(columns) > 1 and _determines(codes, classes):
            leaks[column.name] = "fixes the label without exception"
        else:
            indicators[column.name] = _indicated_class(codes, classes)
    return leaks | dict.fromkeys(_one_hot(indicators, len(labels.classes)), RESTATES)


def restating(columns: list[Column], labels: Labels) -> dict[str, str]:
    """For labels of any kind: the columns whose values pair off with them one to one."""
    labelled = labels.codes != MISSING
    plain = (c for c in columns if c.kind not in (*MEDIA, Kind.VECTOR))
    codes = labels.codes[labelled]
    return {c.name: RESTATES for c in plain if restates(value_codes(c)[labelled], codes)}


def indicating(columns: list[Column], marks: np.ndarray, labelled: np.ndarray) -> dict[str, str]:
    """The two-valued columns that each mark a class of `marks`, if most classes have one."""
    marks, found = marks[labelled], {}
    classes = {(own ^ own[0]).tobytes(): k for k, own in enumerate(marks.T) if np.ptp(own * 1)}
    for column in (c for c in columns if c.kind in (Kind.NUMBER, Kind.CATEGORY)):
        codes = value_codes(column)[labelled]
        if len(np.unique(codes)) == 2 and (key := (codes != codes[0]).tobytes()) in classes:
            found[column.name] = classes[key]
    most = len(set(found.values())) > max(1, len(classes) / 2) and len(marks) >= _FEWEST_ROWS
    return dict.fromkeys(found, RESTATES) if most else {}


def find_leaking_features(matrix: Any, labels: Labels) -> list[int]:
    """The positions in a vector that restate the label."""
    rows = np.flatnonzero(labels.codes != MISSING)
    if len(rows) < _FEWEST_ROWS:
        return []
    classes = labels.codes[rows]
    leaks, indicators = [], {}
    for position, values in few_valued_features(matrix, labels):
        codes = pd.factorize(values[rows])[0]
        if restates(codes, classes):
            leaks.append(position)
        else:
            indicators[position] = _indicated_class(codes, classes)
    return sorted(leaks + _one_hot(indicators, len(labels.classes)))


def few_valued_features(matrix: Any, labels: Labels) -> Iterator[tuple[int, np.ndarray]]:
    """The positions in a vector that might restate the label, each with its values."""
    rows = np.flatnonzero(labels.codes != MISSING)
    sample = matrix[np.random.default_rng(0).choice(rows, min(len(rows), 500), replace=False)]
    if sparse.issparse(matrix):
        rarest = np.bincount(labels.codes[rows]).min() / len(rows)
        candidates = np.flatnonzero(sample.getnnz(axis=0) >= sample.shape[0] * rarest / 2)
        if len(candidates) > 200:  # a restatement is among the fullest features
            candidates = candidates[np.argsort(-sample.getnnz(axis=0)[candidates])[:200]]
        matrix = matrix[:, candidates].tocsc()
        return ((int(j), matrix[:, [i]].toarray()[:, 0]) for i, j in enumerate(candidates))
    steps = (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(axis=0)
    few = (steps <= len(labels.classes) + 2) & (steps < 0.99 * len(sample))
    return ((int(j), matrix[:, j]) for j in np.flatnonzero(few & (steps > 0)))


def _explained(known: np.ndarray, target: np.ndarray) -> float:
    """The share of errors in guessing `target` that is removed by knowing `known`."""
    width, blind = target.max() + 1, np.bincount(target).max()
    places, pairs = pd.factorize(known * width + target)
    most = np.zeros(known.max() + 1, np.int64)
    np.maximum.at(most, pairs // width, np.bincount(places))
    return float((most.sum() - blind) / max(len(target) - blind, 1))


def restates(codes: np.ndarray, classes: np.ndarray, least: float = 1) -> bool:
    """Whether values and classes pair off one to one; with `least` under 1, nearly."""
    present = codes >= 0
    codes, classes = codes[present], classes[present]
    if len(codes) < max(_FEWEST_ROWS, 0.2 * len(present)):
        return False
    if np.count_nonzero(np.bincount(codes)) > len(codes) / 2:
        return False
    return _explained(codes, classes) >= least and _explained(classes, codes) >= least


def _determines(codes: np.ndarray, classes: np.ndarray) -> bool:
    """Whether each value has one class, as a subclass does, over too many rows for chance."""
    codes = codes + 1
    repeats = len(codes) - np.count_nonzero(np.bincount(codes))
    surprise = -repeats * np.log(np.bincount(classes).max() / len(classes))
    return bool(repeats >= len(codes) / 2 and surprise >= 30 and _explained(codes, classes) == 1)


def _indicated_class(codes: np.ndarray, classes: np.ndarray) -> int | None:
    """The class that a two-valued column marks exactly, if there is one."""
    values = np.flatnonzero(np.bincount(codes + 1)) - 1
    for value in values if len(values) == 2 else ():
        marked = codes == value
        candidate = classes[marked.argmax()]
        if np.array_equal(marked, classes == candidate):
            return int(candidate)
    return None


def _one_hot(indicators: Mapping[Any, int | None], class_count: int) -> list[Any]:
    """One marker of a class may be an honest trait; a marker for every class is the label."""
    marking = {key: code for key, code in indicators.items() if code is not None}
    return list(marking) if len(set(marking.values())) >= max(2, class_count - 1) else []


def _words(value: Hashable) -> str:
    return " " + " ".join(re.findall(r"[^\W\d_]+|\d+", fold(canonical(value)))) + " "


def _has_tag(text: str, name: str) -> bool:
    """Whether the name is a field of the text, rather than all of it or a word in a sentence."""
    start = text.find(name) if text != name else -1
    while start >= 0:
        before, after = text[max(0, start - 4) : start], text[start + len(name) :][:3]
        if _KEY.search(before) and not after[:1].isalnum():
            return True
        if _OPENS.search(before) and _CLOSES.match(after):
            return True
        start = text.find(name, start + 1)
    return False


def _written_in(values: np.ndarray, labels: Labels) -> str | None:
    """How nearly every cell holds the name of its own class, if it does."""
    rows = np.flatnonzero((labels.codes != MISSING) & values.astype(bool))
    rows = np.random.default_rng(0).permutation(rows)[:_SAMPLE]
    if len(rows) < _FEWEST_ROWS:
        return None
    cells, codes = values[rows].tolist(), labels.codes[rows]
    if "".join(cells).count(" ") < len(cells):  # not prose, but such as file names
        names, words = list(map(_words, labels.classes)), list(map(cache(_words), cells))
        # A yes/no input shares its spelling with a yes/no label without containing it.
        longer = sum(map({*names}.__contains__, words)) < len(words) / 2
        if longer and _hold_own_class(words, codes, names, str.__contains__):
            return "contains the label"
    names = [fold(canonical(name)) for name in labels.classes]
    texts = [*map(cache(lambda cell: fold(re.sub(r"[\t\n]", "|", cell))), cells[: _SAMPLE // 4])]
    tagged = _hold_own_class(texts, codes[: len(texts)], names, _has_tag)
    return "has the label written into it as a tag" if tagged else None


def _hold_own_class(
    texts: list[str], codes: np.ndarray, names: list[str], holds: Callable[[str, str], bool]
) -> bool:
    by_code = np.array(names, object)
    own, other = (map(holds, texts, by_code[codes - shift]) for shift in (0, 1))
    classes = pd.factorize(codes)[0]
    shares = np.bincount(classes, np.fromiter(own, bool)) / np.bincount(classes)
    return bool(shares.mean() >= 0.9 and sum(other) < len(texts) / 2)
