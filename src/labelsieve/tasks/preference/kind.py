"""A label that names the better of two input columns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError, use_task
from labelsieve._utils.names import canonical, listing, name_words
from labelsieve.data import MISSING, Column, Kind, LabelKind, Labels
from labelsieve.data.choices import SEVERAL, single_choices, wrapped_like
from labelsieve.data.dataset import MEDIA, LabelColumn, Question
from labelsieve.data.labels import TRUTH, one_per_row
from labelsieve.data.leaks import NEARLY, RESTATES, restating
from labelsieve.tasks.preference import sides
from labelsieve.tasks.preference.sides import FIRST, SECOND, TIE, Twins

_MOST_SPELLINGS = 30
_PROMPTS = {"prompt", "question", "query", "instruction", "input", "context", "topic", "task"}
_FEWEST_ROWS = 20  # with fewer, a column may agree with the labels by chance


@dataclass(frozen=True)
class Preferences(LabelKind):
    task, control = "preference", "choice"
    classes: tuple[Hashable, ...] = ()  # the first side, the second, and any kinds of tie
    compared: Sequence[str] = ()

    @property
    def answers(self) -> Twins:
        return self.compared[FIRST], self.compared[SECOND]

    def cells(self, y: Any, name: str, count: int | None = None, exact: bool = False) -> np.ndarray:
        if isinstance(y, pd.DataFrame) and y.shape[1] > 1:  # a 0/1 column for each outcome
            marks = y.map(lambda cell: TRUTH.get(canonical(cell).lower())).where(y.notna(), False)
            if marks.isna().any(axis=None) or (marks.sum(axis=1) > 1).any():
                raise InputError(
                    "Several label columns must hold 0 or 1, with one winner in a row. For several "
                    f"classes, {use_task('multilabel')}."
                )
            y = marks.astype(bool).idxmax(axis=1).astype(object).where(marks.any(axis=1), None)
        return single_choices(one_per_row(y, name, count), self.classes, exact)

    def implied(self, frame: pd.DataFrame) -> np.ndarray | None:
        ranked = sides.ranked_twins(frame.columns)
        marks = sides.marks_of(ranked[0]) if ranked else None
        return None if marks is None else np.full(len(frame), marks[FIRST], object)

    def beside(self, frame: pd.DataFrame, column: LabelColumn) -> Self:
        if not all(map(pd.api.types.is_hashable, column.cells)):
            raise InputError(SEVERAL.format(what="the labels hold lists"))
        absent = {"", *map(canonical, column.missing)}
        counts = pd.Series(column.cells, dtype=object).value_counts()
        labels = [label for label in counts.index if canonical(label) not in absent]
        if not labels:
            raise InputError("No row has a label. Check that this is the label column.")
        answers = sides.find_answers(frame, labels) if len(labels) <= _MOST_SPELLINGS else None
        if answers is None:
            raise InputError(_unfit(frame, labels))
        usual = {sides.side_of(label, answers): label for label in reversed(labels)}
        for side in (FIRST, SECOND):
            other = usual.get(1 - side, answers[1 - side])
            usual.setdefault(side, sides.opposite(other, answers, 1 - side))
        ties = sorted((one for one in labels if sides.side_of(one, answers) == TIE), key=str)
        return replace(self, classes=(usual[FIRST], usual[SECOND], *ties), compared=answers)

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        spelled, distinct = pd.factorize(column.cells)
        absent = {"", *map(canonical, column.missing)}
        known = [MISSING if canonical(cell) in absent else self.code(cell) for cell in distinct]
        codes = np.array([*known, MISSING], np.int64)[spelled]
        return Labels(codes, np.where(codes == MISSING, np.array(None), column.cells), self)

    def read_later(self, column: LabelColumn) -> Labels:
        """Of new rows, which may have ties where these had none."""
        if not all(map(pd.api.types.is_hashable, column.cells)):
            raise InputError(SEVERAL.format(what="the labels hold lists"))
        absent, cells = {"", *map(canonical, column.missing)}, pd.factorize(column.cells)[1]
        new = [one for one in cells if canonical(one) not in absent and self.code(one) == MISSING]
        if strays := [one for one in new if sides.side_of(one, self.answers) != TIE]:
            raise InputError(
                f"Some labels name neither {self.answers[FIRST]!r} nor {self.answers[SECOND]!r}: "
                f'{listing(strays, 3)}. Write the better column\'s name or "tie".'
            )
        return replace(self, classes=(*self.classes, *new)).read(column, [], [])

    def unused(self, inputs: list[Column]) -> dict[str, str]:
        paired = {name for pair in self.pairs(inputs) for name in pair}
        return {
            column.name: "says nothing of one answer against the other"
            for column in inputs
            if column.name not in paired and not _is_context(column)
        }

    def pairs(self, inputs: Sequence[Column]) -> list[Twins]:
        """The answers, and the columns that describe each, such as `model_a` and `model_b`."""
        kinds, marks = {c.name: c.kind for c in inputs}, sides.marks_of(self.answers)
        others = sides.twins(kinds.keys() - set(self.answers), [marks] if marks else [])
        return [self.answers, *(pair for pair in others if kinds[pair[0]] == kinds[pair[1]])]

    def leaks(self, inputs: list[Column], labels: Labels) -> dict[str, str]:
        decided = np.flatnonzero(np.isin(labels.codes, (FIRST, SECOND)))
        columns, won = {column.name: column for column in inputs}, labels.codes[decided]
        found = restating(inputs, labels) if len(set(won)) > 1 else {}
        for pair in self.pairs(inputs)[1:]:
            if columns[pair[0]].kind in (Kind.NUMBER, Kind.CATEGORY):
                both = np.stack([columns[name].values[decided] for name in pair])
                if _ranks(*np.where(won == FIRST, both, both[::-1])):
                    found |= dict.fromkeys(pair, RESTATES)
        texts = {column.name: column.values for column in inputs if column.kind == Kind.TEXT}
        if texts.keys() >= set(self.answers):
            answers = [texts.pop(name) for name in self.answers]
            for name, cells in texts.items():
                if np.mean([*map(_repeats_one, cells, *answers)]) > 0.5:
                    found[name] = "repeats one of the two answers"
        return found

    def code(self, cell: Any) -> int:
        """MISSING for what is no label of this set."""
        if cell is None or not pd.api.types.is_hashable(cell):
            return MISSING
        if (text := canonical(cell)) in (texts := [*map(canonical, self.classes)]):
            return texts.index(text)
        side = sides.side_of(cell, self.answers) if self.compared else None
        return MISSING if side is None or side >= len(self.classes) else side

    def parse(self, cell: Any) -> Hashable:
        if (code := self.code(cell)) == MISSING:
            raise InputError(
                f"{cell!r} is no label of this set. Use one of {listing(self.classes)}, or "
                "labelsieve.DROP for a pair that has no better answer."
            )
        return self.classes[code]

    def classes_in(self, label: Any) -> tuple[int, ...]:
        return (self.classes.index(label),) if label in self.classes else ()

    def show(self, cell: Any) -> str:
        return str(cell)

    def keys(self, cells: np.ndarray) -> Iterable[str]:
        return ("" if pd.isna(cell) is True else canonical(cell) for cell in cells)

    def write(self, labels: Mapping[int, Any], frame: pd.DataFrame) -> dict[str, dict[int, Any]]:
        if ranked := sides.ranked_twins(frame.columns):  # what describes an answer moves with it
            rows = [row for row, label in labels.items() if self.code(label) == SECOND]
            return {
                name: {row: frame[other].iloc[row] for row in rows}
                for pair in ranked
                for name, other in (pair, pair[::-1])
            }
        if frame.shape[1] > 1:
            marks = {
                TRUTH.get(canonical(one).lower()): one for one in frame.stack().dropna().unique()
            }
            return {
                name: {row: marks.get(name == label) for row, label in labels.items()}
                for name in frame
            }
        cells = frame.iloc[:, 0].astype(object).where(frame.iloc[:, 0].notna(), None)
        choices = single_choices(cells, self.classes)
        used = {canonical(c): cell for c, cell in zip(choices, cells, strict=True) if c is not None}
        new = {row: self._graded_like(choices[row], label) for row, label in labels.items()}
        for label in set(new.values()):
            used.setdefault(canonical(label), wrapped_like(cells, choices, label))
        return {cells.name: {row: used[canonical(label)] for row, label in new.items()}}

    def _graded_like(self, own: Any, label: Any) -> Any:
        """The reverse of "B is slightly better" is "A is slightly better"."""
        side, wanted = self.code(own), self.code(label)
        if side == wanted != MISSING:
            return own
        if {side, wanted} != {FIRST, SECOND}:
            return label
        mirrored = sides.opposite(own, self.answers, side)
        return label if mirrored == self.answers[wanted] else mirrored

    def to_page(self, label: Any) -> int:
        return self.classes.index(label)

    def from_page(self, choice: int | str) -> Any:
        if isinstance(choice, int) and 0 <= choice < len(self.classes):
            return self.classes[choice]
        raise InputError(f"There is no label {choice!r}. Reload the page.")

    def from_tool(self, answer: Any, text: str) -> Hashable:
        (name,) = answer
        return self.parse(name)

    def question(self, columns: Sequence[str], turned: bool) -> Question:
        """Names such as "chosen" tell the label, and so would a fixed order."""
        marks = sides.marks_of(self.answers)
        paired = {name for pair in sides.twins(columns, [marks] if marks else []) for name in pair}
        order = dict(zip("AB", (SECOND, FIRST) if turned else (FIRST, SECOND), strict=True))
        fields = {name: name for name in columns if name not in {*paired, *self.answers}}
        fields |= {f"answer {letter}": self.answers[side] for letter, side in order.items()}
        choices = {letter: self.classes[side] for letter, side in order.items()}
        choices |= {str(tie): tie for tie in self.classes[TIE:]}
        return Question("Choose the better of the item's two answers, A or B.", fields, choices)

    def form(self) -> dict[str, Any]:
        return {"compared": list(self.compared)}


def _is_context(column: Column) -> bool:
    """Short prompts that recur are read as categories, as are the names of annotators."""
    if column.kind != Kind.CATEGORY:
        return column.kind in (Kind.TEXT, Kind.VECTOR, *MEDIA)
    worded = np.mean([str(value).count(" ") > 1 for value in set(column.values)]) > 0.5
    return bool(worded or _PROMPTS.intersection(name_words(column.name)))


def _repeats_one(cell: str, first: str, second: str) -> bool:
    """As a copy of the winner does, kept for supervised training. A prompt may list both."""
    orders = (first, second), (second, first)
    return any(
        one and (cell == one or (cell.endswith(one) and other not in cell)) for one, other in orders
    )


def _ranks(winners: np.ndarray, losers: np.ndarray) -> bool:
    """Whether the values, such as ratings, all but always order the two answers as labels do."""
    differ = pd.notna(winners) & pd.notna(losers) & (winners != losers)
    winners, losers = winners[differ], losers[differ]
    if len(winners) < _FEWEST_ROWS:
        return False
    if winners.dtype == object:
        outcomes = pd.Series(np.repeat([1, 0], len(winners)))
        by_value = outcomes.groupby(np.append(winners, losers))
        if by_value.ngroups > len(winners) / 10:
            return False
        winners, losers = by_value.transform("mean").to_numpy().reshape(2, -1)
    return bool(abs(np.sign(winners - losers).mean()) >= NEARLY)


def _unfit(frame: pd.DataFrame, labels: list[Any]) -> str:
    if len(labels) > _MOST_SPELLINGS and {"chosen", "rejected"} & set(frame.columns):
        return "The columns 'chosen' and 'rejected' say which answer won. Leave out --label."
    for pair in sides.twins(frame.columns):
        strays = [label for label in labels if sides.side_of(label, pair) is None]
        if len(strays) + 1 < len(labels) <= _MOST_SPELLINGS:
            return (
                f"Some labels name neither {pair[0]!r} nor {pair[1]!r}: {listing(strays, 3)}. "
                'Write the better column\'s name or "tie", or name those that mean no label with '
                "--missing."
            )
    return (
        'A preference is the name of the better of two input columns, such as "a" or "b". The '
        f"labels are {listing(labels, 3)}, and the inputs {listing(frame.columns) or 'none'}. For "
        f"classes, {use_task('classification')}; for numbers, {use_task('regression')}."
    )
