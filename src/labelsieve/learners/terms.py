"""A fitted model as a sum of terms, each made of plain arrays or text."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from labelsieve._utils.hardware import openmp_library
from labelsieve.features import Features

ROWS_AT_ONCE = 8192
_CELLS_AT_ONCE = 2**21
HASH_BITS = 10
_HASHES = np.array(
    [0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93], np.uint64
)


class Term(Protocol):
    def scores(self, features: Features) -> np.ndarray: ...


@dataclass
class Basis:
    """Dense blocks side by side with equal weight, or their similarity to some landmark rows."""

    scales: dict[str, float]
    landmarks: np.ndarray | None = None
    sharpness: float = 0.0  # γ in exp(−γ‖x − landmark‖²)

    def joined(self, features: Features, rows: np.ndarray | slice) -> np.ndarray:
        blocks = [features.dense[k][rows] * np.float32(s) for k, s in self.scales.items()]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def expand(self, features: Features, rows: np.ndarray | slice) -> np.ndarray:
        points = self.joined(features, rows)
        return points if self.landmarks is None else self.similarities(points)

    def similarities(self, points: np.ndarray) -> np.ndarray:
        gamma, (slopes, offsets) = np.float32(self.sharpness), self._exponent
        exponent = points @ slopes
        exponent -= gamma * np.einsum("ij,ij->i", points, points)[:, None]
        exponent -= offsets
        # The floor keeps products clear of subnormal numbers, which are very slow.
        return np.exp(exponent.clip(-20, 0, out=exponent), out=exponent)

    @cached_property
    def _exponent(self) -> tuple[np.ndarray, np.ndarray]:
        """Its parts that depend on the landmarks alone."""
        assert self.landmarks is not None
        gamma, landmarks = np.float32(self.sharpness), self.landmarks
        return (2 * gamma * landmarks).T, gamma * np.einsum("ij,ij->i", landmarks, landmarks)


@dataclass
class Hashed:
    """Sparse blocks as 1,024 numbers with about the same inner products.

    Each column is added to four of them with a sign, so that no two words are taken for one.
    """

    blocks: list[str]

    def expand(self, features: Features, rows: np.ndarray | slice) -> np.ndarray:
        joined = sparse.hstack([features.sparse[key][rows] for key in self.blocks], format="csr")
        columns, entries = np.unique(joined.indices, return_inverse=True)
        places, signs = hashed_places(columns)
        spread = sparse.csr_matrix(
            (signs.ravel(), places.ravel(), np.arange(0, places.size + 1, len(_HASHES))),
            (len(columns), 2**HASH_BITS),
        )
        used = sparse.csr_matrix(
            (joined.data, entries, joined.indptr), (joined.shape[0], len(columns))
        )
        return (used @ spread).toarray()


@dataclass
class DenseTerm:
    basis: Basis | Hashed
    weights: np.ndarray
    bias: np.ndarray

    def scores(self, features: Features) -> np.ndarray:
        scores = np.empty((len(features), len(self.bias)))
        for start in range(0, len(features), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            # In float64, so that a row's scores do not depend on the rows beside it.
            scores[rows] = self.basis.expand(features, rows) @ self.weights.astype(float)
        return scores + self.bias


@dataclass
class SparseTerm:
    blocks: list[str]
    weights: np.ndarray

    def scores(self, features: Features) -> np.ndarray:
        return joined_sparse(features, self.blocks) @ self.weights


@dataclass
class TreeTerm:
    model: str  # LightGBM's text format
    scale: np.ndarray

    def scores(self, features: Features) -> np.ndarray:
        assert features.table is not None
        with openmp_library("lightgbm"):
            raw = _booster(self.model).predict(features.table, raw_score=True)
        return tree_scores(np.asarray(raw)) * self.scale


@lru_cache(maxsize=32)  # outside the term, which thus stays plain data
def _booster(model: str) -> Any:
    with openmp_library("lightgbm") as lightgbm:
        return lightgbm.Booster(model_str=model)


@dataclass
class Predictor:
    terms: dict[str, Term]
    bias: np.ndarray

    def logits(self, features: Features) -> np.ndarray:
        start = np.tile(self.bias, (len(features), 1))
        return sum((term.scores(features) for term in self.terms.values()), start)


STORED_TYPES = {
    "basis": Basis,
    "hashed": Hashed,
    "dense": DenseTerm,
    "sparse": SparseTerm,
    "trees": TreeTerm,
    "predictor": Predictor,
}


def hashed_places(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the places that it is added to, and its weight at each."""
    hashes = (columns.astype(np.uint64)[:, None] + np.uint64(1)) * _HASHES
    hashes = (hashes ^ (hashes >> np.uint64(32))) * _HASHES >> np.uint64(63 - HASH_BITS)
    places, signs = np.divmod(hashes.astype(np.int64), 2)
    return places, signs.astype(np.float32) - 0.5


def in_chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices of rows that are few enough to hold `width` numbers for each."""
    step = min(max(_CELLS_AT_ONCE // width, 64), ROWS_AT_ONCE)
    return (slice(start, start + step) for start in range(0, rows, step))


def joined_sparse(features: Features, blocks: list[str]) -> sparse.csr_matrix:
    joined = sparse.hstack([features.sparse[key] for key in blocks], format="csr")
    return joined * np.float32(len(blocks) ** -0.5)


def tree_scores(raw: np.ndarray) -> np.ndarray:
    """A score per class. Two classes share one tree per round."""
    return np.column_stack([-raw / 2, raw / 2]) if raw.ndim == 1 else raw
