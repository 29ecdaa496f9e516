"""Centring and scaling of wide blocks, a slice of rows at a time so that no copy is made."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_CELLS_AT_ONCE = 1 << 18
FARTHEST = 1e6  # in standard deviations; keeps the squares of new rows within float32


@dataclass
class Scaling:
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, *, per_dimension: bool) -> Scaling:
        """Scale to variance 1 in each dimension, or else on average. NaN is left out."""
        # StandardScaler.partial_fit ends with NaN in a dimension that its first slice lacks.
        count, total, squares = np.zeros((3, values.shape[1]))
        for rows in _slices(values):
            known = np.isfinite(values[rows])
            count += known.sum(axis=0)
            total += np.where(known, values[rows], 0).sum(axis=0, dtype=np.float64)
        count = np.maximum(count, 1)
        mean = total / count
        for rows in _slices(values):
            offsets = values[rows] - mean
            offsets[~np.isfinite(offsets)] = 0
            squares += np.einsum("ij,ij->j", offsets, offsets)
        variance = squares / count
        if not per_dimension:
            variance[:] = variance.mean()
        spread = np.sqrt(variance)
        return cls(mean, np.where(spread > 1e-10 * np.abs(mean), spread, 1.0))

    def apply(self, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Scaled float32 values, with 0 for NaN. `out` may be `values` itself."""
        out = np.empty(values.shape, np.float32) if out is None else out
        for rows in _slices(values):
            scaled = values[rows] - self.mean
            scaled /= self.spread
            scaled[~np.isfinite(scaled)] = 0
            out[rows] = scaled.clip(-FARTHEST, FARTHEST, out=scaled)
        return out


def _slices(values: np.ndarray) -> Iterator[slice]:
    step = max(1, _CELLS_AT_ONCE // max(1, values.shape[1]))
    return (slice(start, start + step) for start in range(0, len(values), step))
