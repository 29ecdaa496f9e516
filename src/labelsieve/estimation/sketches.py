"""A few numbers for each row, by which similar rows are found once the inputs are gone."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from labelsieve.features import Features, neighbours
from labelsieve.learners.ensemble import balanced_basis
from labelsieve.learners.terms import ROWS_AT_ONCE

_WIDTH = 64  # of each of the two sketches
_MIN_WIDTH = 16
_MAX_NUMBERS = 2**25  # in one sketch, unless that leaves less than the least width
_FITTED_ROWS = 2000
_VOCABULARY = 4000


def sketch_dense(features: Features, rng: np.random.Generator) -> np.ndarray:
    """The principal components of embeddings and table columns, each block with equal weight."""
    if not features.dense:
        return np.empty((len(features), 0), np.float16)
    scales = balanced_basis(features, list(features.dense))
    seen = scales.joined(features, _some_rows(features, rng))
    centre, axes = _principal_axes(seen, _width(features), rng)
    sketch = np.tile(-centre @ axes, (len(features), 1))
    ends = np.cumsum([block.shape[1] for block in features.dense.values()])
    for (key, block), part in zip(features.dense.items(), np.split(axes, ends[:-1]), strict=True):
        sketch += block @ (part * np.float32(scales.scales[key]))
    return _compact(sketch)


def sketch_words(features: Features, rng: np.random.Generator) -> np.ndarray:
    """The principal components of the commonest words, which are what a labelling rule reads."""
    blocks = [block for key, block in features.sparse.items() if not key.startswith("chars:")]
    if not blocks:
        return np.empty((len(features), 0), np.float16)
    words = blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
    seen = words[_some_rows(features, rng)]
    common = np.argsort(-seen.getnnz(axis=0), kind="stable")[:_VOCABULARY]
    centre, axes = _principal_axes(seen[:, common], _width(features), rng)
    return _compact(words[:, common] @ axes - centre @ axes)


def nearest(sketches: Sequence[np.ndarray], row: int, count: int) -> list[int]:
    """The other rows, nearest first, and in input order among equals."""
    query, distances, rows = np.hstack([sketch[[row]] for sketch in sketches]), [], []
    for part in chunks(len(sketches[0])):  # the search would copy a whole sketch to float32
        points = np.hstack([sketch[part] for sketch in sketches])
        squares, places = neighbours.nearest(points, count + 1, query)
        distances.append(squares[0])
        rows.append(part.start + places[0])
    near = np.concatenate(rows)[np.argsort(np.concatenate(distances), kind="stable")]
    return near[near != row][:count].tolist()


def chunks(rows: int) -> Iterator[slice]:
    return (slice(start, start + ROWS_AT_ONCE) for start in range(0, rows, ROWS_AT_ONCE))


def _width(features: Features) -> int:
    return int(np.clip(_MAX_NUMBERS // len(features), _MIN_WIDTH, _WIDTH))


def _some_rows(features: Features, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.permutation(len(features))[:_FITTED_ROWS])


def _principal_axes(
    points: Any, width: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The centre, and axes that span about the leading components, scaled to a variance of 1."""
    centre = np.asarray(points.mean(axis=0), np.float32).ravel()
    axes = rng.standard_normal((len(centre), min(width, len(centre))), np.float32)
    for _ in range(2):
        scores = points @ axes - centre @ axes
        axes = np.linalg.qr(points.T @ scores)[0]
    spread = np.sqrt((points @ axes).var(axis=0).sum())
    return centre, axes / (spread if spread > 1e-6 else np.float32(1))


def _compact(sketch: np.ndarray) -> np.ndarray:
    return sketch.clip(-1000, 1000, out=sketch).astype(np.float16)
