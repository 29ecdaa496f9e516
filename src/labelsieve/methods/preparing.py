"""Features as the one dense matrix that a network reads."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from labelsieve.features import Features
from labelsieve.features.matrices import side_by_side
from labelsieve.features.scaling import Scaling

PROJECTED_WIDTH = 256
MAX_PROJECTED_COLUMNS = 30_000  # bounds the stored projection at 30 MB
MAX_FITTED_ROWS = 20_000


@dataclass
class Projection:
    """A sparse block as a dense one: whole if it is narrow, or else its leading directions."""

    columns: np.ndarray
    directions: np.ndarray | None
    scaling: Scaling

    @classmethod
    def fit(cls, block: csr_matrix, seed: int, whole: bool) -> Projection:
        from sklearn.utils.extmath import randomized_svd

        sample = block[np.random.default_rng(seed).permutation(block.shape[0])[:MAX_FITTED_ROWS]]
        columns, directions = np.arange(block.shape[1]), None
        if whole or len(columns) <= 2 * PROJECTED_WIDTH:
            dense = sample.toarray()
        else:
            commonest = np.argsort(-sample.getnnz(axis=0), kind="stable")
            columns = np.sort(commonest[:MAX_PROJECTED_COLUMNS])
            sample = sample[:, columns]
            leading = randomized_svd(sample, PROJECTED_WIDTH, n_iter=2, random_state=seed)[2]
            directions = np.ascontiguousarray(leading.T, np.float32)
            dense = sample @ directions
        return cls(columns, directions, Scaling.fit(dense, per_dimension=False))

    def apply(self, block: csr_matrix) -> np.ndarray:
        block = block[:, self.columns]
        dense = block.toarray() if self.directions is None else block @ self.directions
        return self.scaling.apply(dense)


@dataclass
class Layout:
    """Which blocks stand side by side, and how large each is made."""

    scales: dict[str, float]
    projections: dict[str, Projection]

    @classmethod
    def fit(cls, features: Features, seed: int = 0, whole: bool = False) -> Layout:
        """`whole` keeps every column of a sparse block. Word counts yield to a text's embedding."""
        embedded = {
            key.removeprefix("text:").rpartition(":")[0]
            for key in features.dense
            if key.startswith("text:")
        }
        projections = {
            key: Projection.fit(block, seed, whole)
            for key, block in features.sparse.items()
            if key.partition(":")[2] not in embedded
        }
        widths = {key: block.shape[1] for key, block in features.dense.items()}
        widths |= {key: len(step.scaling.mean) for key, step in projections.items()}
        # A block's share of the variance goes as the root of its width, so that an embedding does
        # not drown a few columns, nor one column an embedding. The mean variance stays as it was.
        level = sum(widths.values()) / max(1, sum(width**0.5 for width in widths.values()))
        return cls({key: (level / width**0.5) ** 0.5 for key, width in widths.items()}, projections)

    def matrix(self, features: Features) -> np.ndarray:
        blocks = features.dense | {
            key: step.apply(features.sparse[key]) for key, step in self.projections.items()
        }
        if len(self.scales) > 1:
            blocks = {key: blocks[key] * np.float32(scale) for key, scale in self.scales.items()}
        return side_by_side([blocks[key] for key in self.scales], len(features))
