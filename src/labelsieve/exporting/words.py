"""One text's words and runs of characters in a graph, as `features.tfidf` and `pairs` take them."""

import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np

from labelsieve.exporting.graph import Graph
from labelsieve.exporting.strings import (
    CHARACTERS,
    changed_by,
    concatenated,
    equals,
    joined,
    split,
    translated,
)
from labelsieve.features.tfidf import CHARACTERS_READ, UNSPACED, Tfidf

_TOKEN = rf"(?:[^\PL{UNSPACED}]|[^\PN{UNSPACED}]|_)+|[^ ]"  # `tfidf.TOKEN`, in RE2's dialect
_MOST_ACCENTS = 2  # on one letter


@dataclass(frozen=True)
class Sparse:
    """One row of a sparse block. A column of −1 has the value 0."""

    columns: str
    values: str
    width: int


class Text:
    def __init__(self, graph: Graph, text: str) -> None:
        self.graph, op = graph, graph.op
        letters = _letters(graph, text)
        letters = graph.part(letters, 0, (1 + _MOST_ACCENTS) * max(CHARACTERS_READ.values()))
        for _ in range(_MOST_ACCENTS):
            letters = self._composed(letters)
        around = concatenated(graph, self._before(letters), letters, self._after(letters))
        ends_word = op("RegexFullMatch", around, pattern=r"\pLΣ\PL")
        letters = op("Where", ends_word, graph.text("ς"), letters)
        letters = translated(graph, letters, changed_by(_lower))
        begun = op("CumSum", graph.cast(op("Not", equals(graph, letters, " ")), "int64"), 0)
        self._letters = op("Compress", letters, op("Greater", begun, 0))

    def words(self, limit: int) -> str:
        return self.graph.op("Squeeze", split(self.graph, self._lowered(limit), _TOKEN), [0])

    def tfidf(self, step: Tfidf) -> Sparse:
        graph, limit = self.graph, CHARACTERS_READ[step.view]
        if step.view == "words":
            return tfidf_of_words(graph, self.words(limit), step)
        # Runs that cross from one word to the next are in no vocabulary.
        runs = [letters := _letters(graph, self._lowered(limit))]
        for length in range(2, 6):
            shorter = graph.part(runs[-1], 0, -1)
            runs.append(concatenated(graph, shorter, graph.part(letters, length - 1)))
        return _weighed(graph, graph.join(*runs[1:]), step)

    def _lowered(self, limit: int) -> str:
        """The start of the text in small letters, after a space."""
        graph = self.graph
        letters = graph.join(graph.text([" "]), graph.part(self._letters, 0, limit))
        return joined(graph, letters, limit + 1)

    def _composed(self, letters: str) -> str:
        """With an accent that stands apart joined to its letter, as in Unicode's form NFC."""
        graph, op = self.graph, self.graph.op
        new = graph.look_up(concatenated(graph, letters, self._after(letters)), _compositions(), "")
        same = equals(graph, new, "")
        kept = graph.join([True], graph.part(same, 0, -1))
        return op("Compress", op("Where", same, letters, new), kept)

    def _before(self, letters: str) -> str:
        return self.graph.join(self.graph.text([" "]), self.graph.part(letters, 0, -1))

    def _after(self, letters: str) -> str:
        return self.graph.join(self.graph.part(letters, 1), self.graph.text([" "]))


def tfidf_of_words(graph: Graph, words: str, step: Tfidf) -> Sparse:
    return _weighed(graph, graph.join(words, _doubles(graph, words)), step)


def compared(graph: Graph, first: str, second: str) -> tuple[str, str, str]:
    """How two lists of words overlap, and the words of each that the other lacks."""
    op = graph.op

    def among(items: str, others: str) -> str:
        same = op("Equal", op("Unsqueeze", items, [1]), graph.join(others, graph.text([""])))
        return op("ReduceMax", graph.cast(same, "float32"), [1], keepdims=0)

    def size(items: str) -> str:
        return graph.cast(op("Shape", items), "float32")

    def contained(*sides: str) -> list[str]:
        sets = [op("Unique", graph.join(side, graph.text([""]))) for side in sides]
        shared = op("Sub", op("ReduceSum", among(*sets)), 1.0)
        return [op("Div", shared, size(one)) for one in sets]

    def without(words: str, others: str) -> str:
        return op("Compress", words, op("Equal", among(words, others), 0.0))

    doubles = contained(_doubles(graph, first), _doubles(graph, second))
    measures = graph.join(*contained(first, second), *doubles, size(first), size(second))
    overlap = op("Unsqueeze", op("Log", op("Add", measures, 1.0)), [0])
    return overlap, without(first, second), without(second, first)


def _letters(graph: Graph, text: str) -> str:
    """And a space after them."""
    return graph.op("Reshape", split(graph, concatenated(graph, text, graph.text(" "))), [-1])


def _doubles(graph: Graph, words: str) -> str:
    return concatenated(graph, graph.part(words, 0, -1), graph.text(" "), graph.part(words, 1))


def _weighed(graph: Graph, terms: str, step: Tfidf) -> Sparse:
    op = graph.op
    found = graph.look_up(terms, {term: i for i, term in enumerate(step.terms)}, -1)
    columns, _, _, counts = graph.ops(4, "Unique", graph.join(found, [-1]))
    damped = op("Add", op("Log", graph.cast(counts, "float32")), 1.0)
    values = op("Mul", damped, op("Gather", np.append(step.idf, 0), columns))
    return Sparse(columns, op("LpNormalization", values), len(step.terms))


def _lower(letter: str) -> str:
    return unicodedata.normalize("NFC", letter).lower()


@cache
def _compositions() -> dict[str, str]:
    table = {}
    for whole in map(chr, CHARACTERS):
        parts = unicodedata.normalize("NFD", whole)
        if len(parts) > 1 and unicodedata.is_normalized("NFC", whole):
            table[unicodedata.normalize("NFC", parts[:-1]) + parts[-1]] = whole
    return table
