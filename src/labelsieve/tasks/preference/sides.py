"""Which columns are the two answers, and which of them a label names."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from labelsieve._utils.names import canonical, fold, match_column
from labelsieve.io.cells import spread

FIRST, SECOND, TIE = 0, 1, 2
Twins = tuple[str, str]

# The words that tell the two sides apart. The last ones also say which side won.
_RANKED = (("chosen", "rejected"), ("preferred", "dispreferred"), ("preferred", "non_preferred"))
_IN_ORDER = (("a", "b"), ("1", "2"), ("left", "right"), ("first", "second"))
_MARKS = (*_IN_ORDER, ("0", "1"), *_RANKED)
_TIES = {"tie", "tied", "draw", "equal", "same", "both", "neither", "bothbad"}


def _words(name: Any) -> list[str]:
    """`responseA`, `Response A` and `response_a` have the same ones."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", canonical(name))
    return re.findall(r"non_preferred|[^\W\d_]+|\d+", fold(spaced))


def is_tie(label: Any) -> bool:
    return bool(_TIES.intersection(_words(label))) or canonical(label) == "="


def twins(names: Iterable[str], marks: Sequence[Twins] = _MARKS) -> list[Twins]:
    """The columns whose names differ in just the side, such as `model_a` and `model_b`."""
    by_words = {tuple(_words(name)): name for name in names}
    found = (
        (name, by_words.get((*words[:i], second, *words[i + 1 :])))
        for words, name in by_words.items()
        for first, second in marks
        for i, word in enumerate(words)
        if word == first
    )
    return sorted((name, other) for name, other in found if other is not None)


def ranked_twins(names: Iterable[Any]) -> list[Twins]:
    """Such as `chosen` and `rejected`, the shortest first."""
    return sorted(twins(map(str, names), _RANKED), key=lambda pair: len(pair[0]))


def marks_of(pair: Twins) -> Twins | None:
    return next((marks for marks in _MARKS if twins(pair, [marks]) == [pair]), None)


def side_of(label: Any, answers: Twins) -> int | None:
    """By a column's name, or by the side's word: "model_a" and "A" both name `response_a`."""
    if (name := match_column(canonical(label), answers)) is not None:
        return answers.index(name)
    if is_tie(label):
        return TIE
    words, own = _words(label), marks_of(answers)
    words = [] if re.search(r"^-|\d[.,]\d", canonical(label)) else words  # -1 and 1.5 name no side
    # 0 and 1 are not among these: sets differ in whether 1 is the first or the second answer.
    for marks in [own, *(_IN_ORDER if own in _IN_ORDER else ())] if own else ():
        named = [side for side in (FIRST, SECOND) if marks[side] in words]
        if len(named) == 1 and len(words) <= 4:
            return named[0]
    return None


def opposite(label: Any, answers: Twins, side: int) -> Any:
    """A label for the other side, in the manner of this one."""
    for marks in _MARKS:
        parts = re.split(rf"(?i)(?<![a-z])({marks[side]})(?![a-z])", canonical(label))
        parts[1::2] = [_cased_like(word, marks[1 - side]) for word in parts[1::2]]
        text = "".join(parts)
        if side_of(text, answers) == 1 - side:
            return text if isinstance(label, str) else type(label)(text)
    return answers[1 - side]


def _cased_like(model: str, word: str) -> str:
    return word.upper() if model.isupper() else word.title() if model.istitle() else word


def find_answers(frame: pd.DataFrame, labels: Sequence[Any]) -> Twins | None:
    """The two columns that all `labels` can name. Of several, those with the most in them."""
    names = list(frame.columns)
    named = {match_column(canonical(label), names) for label in labels} - {None}
    pairs = twins(names)
    if not names:  # the labels stand for the columns
        pairs = [*twins(map(canonical, labels)), *_MARKS[4:5], *_MARKS]
        named = {canonical(label) for label in labels if not is_tie(label)}
    if len(named) == 2 and not twins(map(str, named)):
        first, second = sorted(map(str, named))
        pairs = [(first, second)]
    pairs = [pair for pair in pairs if all(side_of(one, pair) is not None for one in labels)]
    return max(pairs, key=lambda pair: _bulk(frame, pair), default=None)


def _bulk(frame: pd.DataFrame, pair: Twins) -> float:
    """Answers are longer and more varied than the names of the models that gave them."""
    samples = (spread(frame[name].dropna(), 50) for name in pair if name in frame)
    return sum(len(text) for cells in samples for text in {str(cell)[:2000] for cell in cells})
