"""Each row's text, and where its words are."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # in these scripts, each letter is a word
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # which \w lacks
_WORD = re.compile(rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])+|\S")


@dataclass(frozen=True)
class Sentence:
    text: str
    bounds: np.ndarray  # each word's start and end

    @classmethod
    def of_words(cls, words: Sequence[str]) -> Self:
        sizes = np.array([*map(len, words)], np.int64)
        ends = np.cumsum(sizes + 1) - 1
        return cls(" ".join(words), np.column_stack([ends - sizes, ends]))

    @classmethod
    def of_text(cls, text: str, cuts: Iterable[int] = ()) -> Self:
        """No word runs across one of the `cuts`."""
        pieces = pairwise(sorted({0, len(text), *(c for c in cuts if 0 < c < len(text))}))
        bounds = [word.span() for piece in pieces for word in _WORD.finditer(text, *piece)]
        return cls(text, np.array(bounds, np.int64).reshape(-1, 2))

    def __len__(self) -> int:
        return len(self.bounds)

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.bounds.tolist()]

    def phrase(self, start: int, end: int) -> str:
        return self.text[self.bounds[start, 0] : self.bounds[end - 1, 1]]


@dataclass(frozen=True, eq=False)
class Sentences:
    """Those of all rows. Arrays about words follow their order."""

    all: list[Sentence]

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.array([*map(len, self.all)], np.int64)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.all)), self.lengths)

    @cached_property
    def word_codes(self) -> np.ndarray:
        """The same for the same word, whatever its case. A blank one is like no other."""
        words = [word.lower() for one in self.all for word in one.words]
        return pd.factorize(np.array([word or i for i, word in enumerate(words)], object))[0]

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.lengths)[:-1])
