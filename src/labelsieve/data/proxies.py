"""Columns that follow the label closely: made from it, or fair and merely strong.

A fair column follows the true class, so it parts from the label where the label is wrong. One that
was made from the label, or from the order of a file sorted by it, follows the label there too. The
other inputs show where that is.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve.data.copies import find_copies, value_codes
from labelsieve.data.dataset import MEDIA, MISSING, Column, Inputs, Kind, Labels
from labelsieve.data.leaks import NEARLY, few_valued_features, restates
from labelsieve.data.near_copies import find_near_copies
from labelsieve.data.near_points import MOST_COPIES
from labelsieve.data.sources import without
from labelsieve.data.spellings import rough_features

_FEWEST_ROWS, _SAMPLE, _ROWS_PER_CLASS = 10, 2000, 20
_ROWS_PER_BIN = 8
_STRONG, _STRONG_CATEGORY = 0.85, 0.9  # shares of guessing errors that a column removes
_MOST_MEASUREMENTS = 5  # where more numbers each tell the class, the classes are simply distinct
_FEWEST_DISPUTES, _FEWEST_STEPS = 5, 3
_NOISE_LIKE = 1.35  # see `_OtherInputs._errors_look_like_noise`
_FOLDER = r"^(.*)[/\\][^/\\]+\.\w{2,5}$"
_FOLLOWS = "follows the label even where the other inputs contradict it"


class _Proof(Enum):
    """What the other inputs must show for a column to be left out."""

    PREDICTION = auto()  # they predict the label
    DISPUTES = auto()  # also, the column sides with the label where they dispute it
    NOISE = auto()  # also, their disputes look like wrong labels, and it says nothing of them


@dataclass(frozen=True)
class _Suspect:
    name: str
    codes: np.ndarray  # of the sampled rows' values; in their order, for numbers
    agrees: np.ndarray  # for each sampled row, whether the column points to its label
    proof: _Proof
    why: str


def find_proxies(columns: list[Column], labels: Labels, gone: set[str]) -> dict[str, str]:
    """The columns and features to leave out, with reasons. Those in `gone` already are."""
    labelled = np.flatnonzero(labels.codes != MISSING)
    if len(labelled) < _FEWEST_ROWS:
        return {}
    size = max(_SAMPLE, _ROWS_PER_CLASS * len(labels.classes))
    rows = np.random.default_rng(0).permutation(labelled)[:size]
    columns = [column for column in columns if column.name not in gone]
    singles = (one for c in columns for one in _single_features(c, labels, rows))
    suspects = [s for c in singles if c.name not in gone and (s := _suspect(c, labels, rows))]
    if sum(suspect.proof == _Proof.NOISE for suspect in suspects) > _MOST_MEASUREMENTS:
        suspects = [suspect for suspect in suspects if suspect.proof != _Proof.NOISE]
    if not suspects or not (rest := _leave_out(columns, gone | {s.name for s in suspects})):
        return {}
    places = _representatives(rest, rows, labels.codes[rows])
    others = _OtherInputs(rest, rows[places], labels.codes[rows[places]])
    return {suspect.name: suspect.why for suspect in suspects if others.expose(suspect, places)}


def _representatives(columns: list[Column], rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Positions in `rows`: of few enough classes to learn, and none a copy of another."""
    commonest = np.argsort(-np.bincount(classes), kind="stable")[: _SAMPLE // _ROWS_PER_CLASS]
    places = np.flatnonzero(np.isin(classes, commonest))[:_SAMPLE]
    taken = tuple(Column(c.name, c.kind, c.values[rows[places]]) for c in columns)
    inputs = Inputs(taken, pd.Index(places), places, np.zeros(len(places), bool))
    near = find_near_copies(inputs, find_copies(inputs), classes[places])
    return places[~pd.Index(near).duplicated() | (np.bincount(near) > MOST_COPIES)[near]]


def _leave_out(columns: list[Column], names: set[str]) -> list[Column]:
    kept = []
    for column in columns:
        if column.kind == Kind.VECTOR:
            width = column.values.shape[1]
            dropped = tuple(j for j in range(width) if f"{column.name}[{j}]" in names)
            kept += [without(column, dropped)] * (len(dropped) < width)
        elif column.name not in names:
            kept.append(column)
    return kept


def _single_features(column: Column, labels: Labels, rows: np.ndarray) -> Iterator[Column]:
    """The column, or those of a vector's features that may be suspects."""
    if column.kind == Kind.VECTOR and sparse.issparse(column.values):
        for j, values in few_valued_features(column.values, labels):
            yield Column(f"{column.name}[{j}]", Kind.NUMBER, values)
    elif column.kind == Kind.VECTOR:
        classes, few = labels.codes[rows], rows[: len(rows) // 2 + _FEWEST_ROWS]
        in_order = classes[: len(few)][np.argsort(np.ascontiguousarray(column.values[few].T))]
        changes = (in_order[:, 1:] != in_order[:, :-1]).mean(axis=1)
        by_chance = 1 - ((np.bincount(classes) / len(classes)) ** 2).sum()
        for j in np.flatnonzero(changes < 0.6 * by_chance).tolist():
            yield Column(f"{column.name}[{j}]", Kind.NUMBER, column.values[:, j])
    elif column.kind not in MEDIA:
        yield column


def _suspect(column: Column, labels: Labels, rows: np.ndarray) -> _Suspect | None:
    classes, values = labels.codes[rows], column.values[rows]
    codes = value_codes(Column(column.name, column.kind, values))
    nearly_the_label = restates(codes, classes, NEARLY)
    if column.kind == Kind.TEXT:  # the folder of a file may stand for its class
        folders = pd.Series(values, dtype=object).str[-200:].str.extract(_FOLDER)[0]
        codes = pd.factorize(folders)[0] if folders.notna().mean() > 0.9 else codes
    elif values.dtype != object:
        fine = codes.max() > len(rows) / _ROWS_PER_BIN
        codes = np.searchsorted(np.sort(values), values) // (_ROWS_PER_BIN if fine else 1)
    # Each value's commonest class; one row of each is spent on learning it.
    keys, places, counts = np.unique(
        (codes + 1) * len(labels.classes) + classes, return_inverse=True, return_counts=True
    )
    most = np.zeros(codes.max() + 2, np.int64)
    np.maximum.at(most, keys // len(labels.classes), counts)
    agrees, repeats = counts[places] == most[codes + 1], len(rows) - np.count_nonzero(most)
    blind = 1 - np.bincount(classes).max() / len(rows)
    suspect = partial(_Suspect, column.name, codes, agrees)
    if nearly_the_label:
        return suspect(_Proof.PREDICTION, "nearly restates the label")
    if repeats < len(rows) / 2 or not blind:
        return None
    explained = 1 - (len(rows) - most.sum()) / repeats / blind
    if column.kind != Kind.TEXT and _counts_sorted_rows(column, labels, explained >= _STRONG):
        why = "follows the order of a file that is sorted by the label"
        return suspect(_Proof.PREDICTION, why)
    if explained < _STRONG:
        return None
    if column.kind == Kind.DATE and explained >= NEARLY:
        return suspect(_Proof.PREDICTION, "dates the classes one by one")
    coded = column.kind != Kind.NUMBER and explained >= _STRONG_CATEGORY
    return suspect(_Proof.DISPUTES if coded else _Proof.NOISE, _FOLLOWS)


def _counts_sorted_rows(column: Column, labels: Labels, strong: bool) -> bool:
    """Whether the rows come class by class, and the values move on from row to row.

    A weak column must never turn back, as one that is sorted within each class does, and must
    change inside the classes, as a trait of whole classes does not.
    """
    known = (labels.codes != MISSING) & pd.notna(column.values)
    same_class = np.diff(labels.codes[known]) == 0
    if np.count_nonzero(~same_class) >= (3 if strong else 1) * len(labels.classes):
        return False
    values, named = column.values[known], column.values.dtype == object
    steps = np.sign(np.diff(pd.factorize(values)[0] if named else values.astype(float)))
    least = 0.9 if strong else 1
    inside = strong or np.count_nonzero(steps[same_class]) >= _FEWEST_STEPS
    return bool(inside and abs(steps.sum()) >= least * np.count_nonzero(steps))


class _OtherInputs:
    """What a small forest makes of the inputs that are not suspects, out of bag."""

    def __init__(self, columns: list[Column], rows: np.ndarray, classes: np.ndarray) -> None:
        from sklearn.ensemble import RandomForestClassifier

        # Texts and images are what was labelled, and an encoder sees more in them than a forest.
        self.has_content = any(_is_content(column, rows) for column in columns)
        self.features = rough_features(columns, rows)
        self.classes = classes = np.unique(classes, return_inverse=True)[1]
        forest = RandomForestClassifier(50, min_samples_leaf=3, oob_score=True, random_state=0)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of tiny classes
            probabilities = forest.fit(self.features, classes).oob_decision_function_
        gains = (probabilities - probabilities.mean(axis=0))[np.arange(len(rows)), classes]
        self.predict = bool(gains.mean() > 5 * gains.std() / np.sqrt(len(rows)))
        self.guesses = probabilities.argmax(axis=1)
        self.wrong = self.guesses != classes
        ranks = pd.Series(probabilities.max(axis=1)).groupby(self.guesses).rank(pct=True)
        self.sure = ranks.to_numpy() > 0.5

    def expose(self, suspect: _Suspect, places: np.ndarray) -> bool:
        """`places` says where the forest's rows are among the suspect's."""
        if suspect.proof != _Proof.NOISE and self.has_content:
            return True
        if suspect.proof == _Proof.PREDICTION or not self.predict:
            return self.predict
        sides = suspect.agrees[places[self.wrong & self.sure]]
        if len(sides) < max(_FEWEST_DISPUTES, 0.01 * self.sure.sum()) or sides.mean() < 0.75:
            return False
        if suspect.proof == _Proof.DISPUTES:
            return True
        noisy = self.has_content or self._errors_look_like_noise()
        return noisy and not self._related_within_classes(suspect.codes[places])

    def _errors_look_like_noise(self) -> bool:
        """Wrong labels lie as thick where the forest is sure and mostly right as anywhere.

        Where two normal classes overlap instead, the two shares add up to about 1.25 or less.
        """
        disputed = self.wrong & self.sure
        evenness = (disputed.sum() - np.sqrt(disputed.sum())) / self.sure.sum() / self.wrong.mean()
        pairs = pd.DataFrame({"guess": self.guesses, "label": self.classes})
        rivals = pairs[disputed].value_counts().groupby("guess").max()
        right = np.bincount(self.guesses, self.sure & ~self.wrong)[rivals.index]
        lead = np.average((right - rivals) / (right + rivals), weights=rivals)
        return bool(evenness + lead >= _NOISE_LIKE)

    def _related_within_classes(self, codes: np.ndarray) -> bool:
        """Measurements of one thing vary together; one made from the label varies alone."""
        table = pd.DataFrame(np.column_stack([codes, self.features]))
        ranks = table.groupby(self.classes).rank(pct=True)
        ranks = (ranks - ranks.groupby(self.classes).transform("mean")).to_numpy()
        ranks = ranks / (np.linalg.norm(ranks, axis=0) + 1e-9)
        return bool(np.abs(ranks[:, 0] @ ranks[:, 1:]).max() > 4.5 / np.sqrt(len(ranks)))


def _is_content(column: Column, rows: np.ndarray) -> bool:
    if column.kind != Kind.TEXT:
        return column.kind in MEDIA
    return bool(np.median([len(text.encode()) for text in column.values[rows]]) >= 25)
