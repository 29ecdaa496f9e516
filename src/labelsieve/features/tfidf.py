"""Texts as TF-IDF weights of their words and of their runs of characters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_matrix

if TYPE_CHECKING:
    from sklearn.feature_extraction.text import CountVectorizer

VIEWS = ("words", "chars")
MAX_TERMS = 100_000
_CHARACTERS = {"words": 20_000, "chars": 1000}
_VOCABULARY_ROWS = 50_000  # terms are chosen from at most this many rows, to bound memory
_MANY_ROWS = 100  # from here on, a term must occur in two rows
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Chinese characters: a token each
TOKEN = rf"[^\W{_UNSPACED}]+|\S"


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
        if not any(text[: _CHARACTERS[view]].strip() for text in sample):
            return None
        counter = _counter(view)
        counts = counter.fit_transform(sample)
        rows_with = np.bincount(counts.indices, minlength=counts.shape[1])
        kept = np.sort(np.argsort(-rows_with, kind="stable")[:MAX_TERMS])
        if len(sample) >= _MANY_ROWS:
            kept = kept[rows_with[kept] >= 2]
        if not len(kept):
            return None
        idf = 1 + np.log((1 + len(sample)) / (1 + rows_with[kept]))
        fitted = cls(view, counter.get_feature_names_out()[kept].tolist(), idf.astype(np.float32))
        if sample is texts:
            return fitted, fitted._weigh(counts[:, kept])
        return fitted, fitted.transform(texts)

    def transform(self, texts: np.ndarray) -> csr_matrix:
        return self._weigh(_counter(self.view, self.terms).transform(texts))

    def _weigh(self, counts: csr_matrix) -> csr_matrix:
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return unit_rows(counts)


def unit_rows(matrix: csr_matrix) -> csr_matrix:
    """A float32 copy whose rows have length 1. Entries that are not finite count as zero."""
    from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

    matrix = csr_matrix(matrix, dtype=float, copy=True)  # in float32, squares could overflow
    matrix.sum_duplicates()
    matrix.data[~np.isfinite(matrix.data)] = 0
    matrix.eliminate_zeros()
    inplace_csr_row_normalize_l2(matrix)
    matrix.data = matrix.data.astype(np.float32)
    return matrix


def _counter(view: str, terms: list[str] | None = None) -> CountVectorizer:
    from sklearn.feature_extraction.text import CountVectorizer

    limit = _CHARACTERS[view]
    return CountVectorizer(
        preprocessor=lambda text: text[:limit].lower(),
        analyzer="word" if view == "words" else "char_wb",
        token_pattern=TOKEN if view == "words" else None,
        ngram_range=(1, 2) if view == "words" else (2, 5),
        vocabulary=terms,
        dtype=np.float32,
    )
