"""A score for each answer from what it says. Only differences are fitted, so sides are alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.csgraph import connected_components

from labelsieve.features import Features
from labelsieve.learners.folds import assign_folds, scoring_folds
from labelsieve.tasks.preference.pairs import CONTEXT

FOLDS = 5
_PENALTIES = (2.0, 20.0, 200.0)
_MEASURES = ("table", "pair:overlap")
_STEPS = 20

Blocks = dict[str, Any]


@dataclass(frozen=True)
class Content:
    held_out: np.ndarray  # answers × folds: by the model that did not train on that fold
    weights: dict[str, np.ndarray]  # by block, of the model that trained on all

    def gaps(self, ends: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """By how much each row's first answer beats its second, out of sample."""
        return self.held_out[ends[0], folds] - self.held_out[ends[1], folds]


def blocks_of(features: Features) -> Blocks:
    """Each with rows about 1 long. The prompt's own are the same on both sides, and cancel."""
    dense = {k: v / np.float32(v.shape[1] ** 0.5) for k, v in features.dense.items()}
    return {k: v for k, v in (dense | features.sparse).items() if CONTEXT not in k.split(":")}


def contrasts(blocks: Blocks, ends: np.ndarray) -> Features:
    """How each row's answers differ, by which reviews of one pair tell on others."""
    dense = {k: v[ends[0]] - v[ends[1]] for k, v in blocks.items() if not sparse.issparse(v)}
    return Features(ends.shape[1], {k: v * v.shape[1] ** 0.5 for k, v in dense.items()})


def described(blocks: Blocks, ends: np.ndarray) -> Features:
    """How each row's answers differ, and what they have in common."""
    both = {f"{k}:both": v[ends[0]] + v[ends[1]] for k, v in blocks.items()}
    words = {k: v / 2 for k, v in both.items() if sparse.issparse(v)}
    dense = contrasts(blocks, ends).dense | {k: v for k, v in both.items() if k not in words}
    return Features(ends.shape[1], dense, words)


def joined(*labelings: np.ndarray) -> np.ndarray:
    """A number for each row, shared by rows that any of `labelings` (… × rows) link."""
    count = labelings[0].shape[-1]
    links = [
        sparse.coo_array((np.ones(one.size), (np.arange(one.size) % count, one.ravel())))
        for one in labelings
    ]
    linked = sparse.hstack(links)
    return connected_components(sparse.bmat([[None, linked], [linked.T, None]]))[1][:count]


def pair_groups(ends: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The same two answers in either order are copies."""
    keys = ends.min(axis=0) * (ends.max() + 1) + ends.max(axis=0)
    return joined(np.unique(keys, return_inverse=True)[1], groups)


def make_folds(
    ends: np.ndarray, groups: np.ndarray, decided: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Where they can, all rows of an answer share a fold, so that its score is a fair prior."""
    whole = joined(ends, groups)
    small = np.bincount(whole[decided]).max() <= decided.sum() / 3
    units = whole if small else groups
    folds = assign_folds(decided - 1, units, rng, limit=len(units))
    by_unit = np.zeros(units.max() + 1, np.int64)
    by_unit[units[decided]] = scoring_folds(folds)[decided] % FOLDS
    return by_unit[units]


def fit_content(
    blocks: Blocks, ends: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> Content:
    """A blend of ridge regressions. A target is 1 if the first wins, -1 if the second, or 0."""
    measures = [key for key in blocks if key in _MEASURES]
    words = [key for key in blocks if sparse.issparse(blocks[key])]
    dense = [key for key in blocks if key not in words]
    views = [
        view for view in dict.fromkeys(map(tuple, (measures, dense, measures + words))) if view
    ]
    used = np.flatnonzero(targets)
    ends, targets, folds = ends[:, used], targets[used].astype(np.float32), folds[used]
    differences = difference_matrix(ends, next(iter(blocks.values())).shape[0])
    trains = np.tile(folds[:, None] != np.arange(FOLDS + 1), len(_PENALTIES))
    penalties = np.repeat(np.array(_PENALTIES, np.float32), FOLDS + 1)
    fits, scores = [], []
    for view in views:
        parts = [blocks[key] for key in view]
        matrix = sparse.hstack(parts, "csr") if set(view) & set(words) else np.hstack(parts)
        weights = _ridges(matrix, differences, targets, trains, penalties)
        fits.append(weights[:, FOLDS :: FOLDS + 1])
        scores.append((matrix @ weights).reshape(-1, len(_PENALTIES), FOLDS + 1)[..., :FOLDS])
    stacked = np.concatenate(scores, axis=1)
    gaps = stacked[ends[0], :, folds] - stacked[ends[1], :, folds]
    shares = optimize.nnls(gaps, targets, maxiter=1000)[0].astype(np.float32)
    blended = {key: np.zeros(block.shape[1], np.float32) for key, block in blocks.items()}
    for view, fit, own in zip(views, fits, shares.reshape(len(views), -1), strict=True):
        starts = np.cumsum([blocks[key].shape[1] for key in view])[:-1]
        for key, part in zip(view, np.split(fit @ own, starts), strict=True):
            blended[key] += part
    return Content(np.einsum("amf,m->af", stacked, shares), blended)


def difference_matrix(ends: np.ndarray, answers: int) -> sparse.csr_matrix:
    count = ends.shape[1]
    entries = (
        np.repeat(np.array([1, -1], np.float32), count),
        (np.tile(np.arange(count), 2), ends.ravel()),
    )
    return sparse.csr_matrix(entries, (count, answers))


def _ridges(
    matrix: Any, differences: Any, targets: np.ndarray, trains: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Conjugate gradients for all folds and penalties at once, which SciPy's cannot do."""

    def pulled(residuals: np.ndarray) -> np.ndarray:
        return matrix.T @ (differences.T @ (residuals * trains))

    def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", first, second) + 1e-20

    rest = pulled(targets[:, None])
    weights, direction, size = np.zeros_like(rest), rest.copy(), dots(rest, rest)
    for _ in range(_STEPS):
        curved = pulled(differences @ (matrix @ direction)) + penalties * direction
        step = size / dots(direction, curved)
        weights += step * direction
        rest -= step * curved
        size, before = dots(rest, rest), size
        direction = rest + size / before * direction
    return weights
