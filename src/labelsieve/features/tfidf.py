"""Texts as TF-IDF weights of their words and of their runs of characters."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, hstack, vstack

VIEWS = ("words", "chars")
MAX_TERMS = 100_000
CHARACTERS_READ = {"words": 20_000, "chars": 1000}
_VOCABULARY_ROWS = 50_000  # terms are chosen from at most this many rows, to bound memory
_MANY_ROWS = 100  # from here on, a term must occur in two rows
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Chinese characters: a token each
TOKEN = rf"[^\W{UNSPACED}]+|\S"


@dataclass
class Tfidf:
    view: str
    terms: list[str]
    idf: np.ndarray

    @classmethod
    def fit_transform(cls, view: str, texts: np.ndarray) -> tuple[Tfidf, csr_matrix] | None:
        """None when the texts have no term to go by."""
        sample = texts
        if len(texts) > _VOCABULARY_ROWS:
            sample = np.random.default_rng(0).choice(texts, _VOCABULARY_ROWS, replace=False)
        if not any(text[: CHARACTERS_READ[view]].strip() for text in sample):
            return None
        terms, counts = _count_terms(view, sample)
        rows_with = np.bincount(counts.indices, minlength=len(terms))
        common = np.flatnonzero(rows_with >= (2 if len(sample) >= _MANY_ROWS else 1))
        if not len(common):
            return None
        kept = np.array(sorted(common.tolist(), key=terms.__getitem__))
        kept = kept[np.sort(np.argsort(-rows_with[kept], kind="stable")[:MAX_TERMS])]
        idf = 1 + np.log((1 + len(sample)) / (1 + rows_with[kept]))
        fitted = cls(view, [terms[i] for i in kept], idf.astype(np.float32))
        if sample is texts:
            return fitted, fitted._weigh(counts[:, kept])
        return fitted, fitted.transform(texts)

    def transform(self, texts: np.ndarray) -> csr_matrix:
        parts = []
        for start in range(0, max(1, len(texts)), _VOCABULARY_ROWS):
            terms, counts = _count_terms(self.view, texts[start : start + _VOCABULARY_ROWS])
            columns = np.array([self._columns.get(term, -1) for term in terms], np.int32)
            known = counts[:, columns >= 0]
            cells = known.data, columns[columns >= 0][known.indices], known.indptr
            parts.append(self._weigh(csr_matrix(cells, shape=(known.shape[0], len(self.terms)))))
        return vstack(parts, format="csr")

    @cached_property
    def _columns(self) -> dict[str, int]:
        return dict(zip(self.terms, count()))

    def _weigh(self, counts: csr_matrix) -> csr_matrix:
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return unit_rows(counts)


def unit_rows(matrix: csr_matrix) -> csr_matrix:
    """A float32 copy whose rows have length 1. Entries that are not finite count as zero."""
    matrix = csr_matrix(matrix, dtype=float, copy=True)  # in float32, squares could overflow
    matrix.sum_duplicates()
    matrix.data[~np.isfinite(matrix.data)] = 0
    matrix.eliminate_zeros()
    sizes = np.diff(matrix.indptr)
    squares = np.add.reduceat(np.square(matrix.data), matrix.indptr[:-1][sizes > 0])
    matrix.data /= np.repeat(np.sqrt(np.where(squares, squares, 1)), sizes[sizes > 0])
    matrix.data = matrix.data.astype(np.float32)
    return matrix


def _count_terms(view: str, texts: np.ndarray) -> tuple[list[str], csr_matrix]:
    """The terms that occur, and how often each does in each text."""
    lowered = (text[: CHARACTERS_READ[view]].lower() for text in texts)
    if view == "words":
        tokens = map(re.compile(TOKEN).findall, lowered)
        return _tally([*words, *map(" ".join, pairwise(words))] for words in tokens)
    # Runs stay within a word, so each distinct word is cut up only once.
    words, in_texts = _tally(map(str.split, lowered))
    runs, in_words = _tally_runs([f" {word} " for word in words])
    return runs, in_texts @ in_words


def _tally_runs(words: list[str]) -> tuple[list[str], csr_matrix]:
    """Of 2 to 5 characters. Each is numbered by the run that it extends and its last character."""
    text, sizes = "".join(words), np.fromiter(map(len, words), int)
    characters = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(int)
    owners, ends = np.repeat(np.arange(len(words)), sizes), sizes.cumsum()
    starts, numbers = np.arange(len(text)), characters
    runs: list[str] = []
    blocks = []
    for length in range(2, 6):
        fits = starts + length <= ends[owners[starts]]
        starts = starts[fits]
        numbers, distinct = pd.factorize(numbers[fits] << 21 | characters[starts + length - 1])
        cells = np.ones(len(starts), np.float32), (owners[starts], numbers)
        blocks.append(csr_matrix(cells, (len(words), len(distinct))))
        examples = np.empty(len(distinct), int)
        examples[numbers] = starts
        runs += [text[start : start + length] for start in examples.tolist()]
    return runs, hstack(blocks, format="csr")


def _tally(rows: Iterable[list[str]]) -> tuple[list[str], csr_matrix]:
    numbers = defaultdict[str, int](count().__next__)
    columns, ends = array("i"), [0]
    for row in rows:
        columns.extend(map(numbers.__getitem__, row))
        ends.append(len(columns))
    cells = np.ones(len(columns), np.float32), np.asarray(columns), ends
    counts = csr_matrix(cells, shape=(len(ends) - 1, len(numbers)))
    counts.sum_duplicates()
    return list(numbers), counts
