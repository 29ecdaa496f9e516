"""Ridge regression on dense features, for every fold and strength from one pass over the rows."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import scipy
from scipy import linalg
from scipy.special import log_softmax, softmax

from labelsieve.features import Features
from labelsieve.learners.base import Weights, regression_targets, weighted
from labelsieve.learners.folds import FOLDS, scoring_folds
from labelsieve.learners.terms import ROWS_AT_ONCE, Basis, DenseTerm
from labelsieve.learners.threads import in_parallel, one_thread

_NARROW, _WIDE = 800, 2048
_ROUNDING_GUARD = 3e-6  # of the mean variance; outweighs the error of float32 products
_WIDE_GUARD = 2e-5  # of the matrix's norm; a last resort, as it would blunt the finest models
# A strength of this many mean variances leaves a system that float32 solves to about 3 digits.
_WELL_CONDITIONED = 0.03
_ROWS_TO_REFINE, _WIDTH_TO_REFINE = 20, 40  # for each degree of freedom, and for each class
_MOST_STEP = 0.1  # of the scores; it leaves an error of a few percent at most
_LOGISTIC_STEPS = 5
_LOGITS_PER_UNIT = 10.0  # of a ridge score; sets the logistic penalty, and the longest step


class Ridge:
    """A fold's model comes from the total Gram matrix less the fold's own, so folds are cheap.

    Strengths are given as effective degrees of freedom, which mean the same on any features.
    """

    def __init__(
        self,
        features: Features,
        basis: Basis,
        folds: np.ndarray,
        degrees_of_freedom: Sequence[float],
        row_weights: Weights = None,
    ) -> None:
        self.features, self.basis, self.folds = features, basis, folds
        self.row_weights = row_weights
        self.members = [np.flatnonzero(folds == fold) for fold in range(FOLDS)]
        self.blocks = in_parallel(lambda rows: basis.expand(features, rows), self.members)
        self.count = sum(map(len, self.members))
        sums = in_parallel(lambda f: self.weigh(self.blocks[f], f).sum(0, float), range(FOLDS))
        mass = weighted(folds >= 0, row_weights).sum()
        self.centre = np.asarray(sum(sums) / mass, np.float32)

        def centred_gram(fold: int) -> np.ndarray:
            self.blocks[fold] -= self.centre
            return self.blocks[fold].T @ self.weigh(self.blocks[fold], fold)

        self.grams = in_parallel(centred_gram, range(FOLDS))
        self.total = np.zeros(self.grams[0].shape)
        for gram in self.grams:
            self.total += gram
        width = len(self.total)
        self.total.flat[:: width + 1] += _ROUNDING_GUARD * np.trace(self.total) / width + 1e-9
        with one_thread() if width <= _WIDE else nullcontext():
            self.penalty = np.eye(width)
            if basis.landmarks is not None:
                self.penalty = basis.similarities(basis.landmarks) + 1e-2 * self.penalty
            # The products were taken in float32, so more digits would add nothing.
            pair = self.total.astype(np.float32), self.penalty.astype(np.float32)
            spectrum = linalg.eigh(*pair, eigvals_only=True, check_finite=False, driver="gv")
        self.spectrum = spectrum.astype(float).clip(1e-12)
        self.strengths = self.strengths_for(degrees_of_freedom)
        self._factors: dict[tuple[int, float], tuple[np.ndarray, bool]] = {}
        self._whole: tuple[float, np.ndarray] | None = None

    def weigh(self, values: np.ndarray, fold: int) -> np.ndarray:
        return weighted(values, self.row_weights, self.members[fold])

    def freedom_at(self, strength: float) -> float:
        """The effective degrees of freedom."""
        return float((self.spectrum / (self.spectrum + strength)).sum())

    def strengths_for(self, degrees_of_freedom: Sequence[float]) -> list[float]:
        # brentq leaves `excess` in a cycle of references, which must not keep `self` alive.
        spectrum, top = self.spectrum, self.spectrum.max()
        floor = 1e-6 * top

        def excess(log_strength: float, wanted: float) -> float:
            return (spectrum / (spectrum + np.exp(log_strength))).sum() - wanted

        most = min(0.95 * excess(np.log(floor), 0), 0.6 * self.count)
        wanted = sorted({min(dof, most) for dof in degrees_of_freedom})
        bounds = np.log(floor), np.log(1e9 * top)
        return [float(np.exp(scipy.optimize.brentq(excess, *bounds, args=(w,)))) for w in wanted]

    def scores(self, targets: np.ndarray, strength: float) -> np.ndarray:
        """Every row's held-out scores at one strength."""
        return self.fit(targets, [strength]).held_out(np.ones((1, targets.shape[1])))

    def fit(self, targets: np.ndarray, strengths: Sequence[float] = ()) -> RidgeFit:
        # Only the strengths that get refitted are worth the memory of their factors.
        likely = self.strengths[-1:] if len(self.total) <= _WIDE else []
        kept, strengths = strengths or likely, strengths or self.strengths
        scaled = regression_targets(targets, self.folds >= 0, self.row_weights)
        scaled = weighted(scaled, self.row_weights)
        moments = in_parallel(lambda f: self.blocks[f].T @ scaled[self.members[f]], range(FOLDS))
        total = np.asarray(np.sum(moments, axis=0, dtype=np.float64))
        rests = np.array([*(total - moment for moment in moments), total])
        weights = [
            self._refined(s, rests, s in kept) or self._exact(s, rests, s in kept)
            for s in strengths
        ]
        self._whole = None
        return RidgeFit(self, np.array(list(zip(*weights, strict=True)), np.float32))

    def solve(
        self, fold: int, strength: float, moment: np.ndarray, keep: bool = True
    ) -> np.ndarray:
        """The weights without `fold`. The one after the last fold leaves nothing out."""
        factor = self._factors.get((fold, strength))
        if factor is None:
            try:
                factor = self._factor(fold, strength, 0.0)
            except linalg.LinAlgError:  # nearly equal features add up their rounding errors
                factor = self._factor(fold, strength, _WIDE_GUARD * linalg.norm(self.total))
            if keep:
                self._factors[fold, strength] = factor
        return linalg.cho_solve(factor, moment.astype(factor[0].dtype), check_finite=False)

    def _exact(self, strength: float, moments: np.ndarray, keep: bool) -> list[np.ndarray]:
        # SciPy's factorisation holds the interpreter's lock, so only its own threads can share it.
        # On a narrow system, waking them costs more than they save.
        with one_thread() if len(self.total) <= _NARROW else nullcontext():
            return [self.solve(fold, strength, moment, keep) for fold, moment in enumerate(moments)]

    def _refined(self, strength: float, moments: np.ndarray, keep: bool) -> list[np.ndarray] | None:
        """Every model from the factor of all rows, or None where that is not both quick and close.

        With many rows to a degree of freedom, a fold's system is nearly a multiple of the whole
        one. A step of iterative refinement removes most of the difference.
        """
        width, classes = moments.shape[1:]
        dof = self.freedom_at(strength)
        if self.count < _ROWS_TO_REFINE * dof or width < _WIDTH_TO_REFINE * classes:
            return None

        def solve(sides: np.ndarray) -> np.ndarray:
            solved = self.solve(FOLDS, strength, np.hstack(list(sides)))
            return np.array(np.hsplit(solved, len(sides)))

        with one_thread():
            first = solve(moments)
            weights = first[:FOLDS] * FOLDS / (FOLDS - 1)
            own = np.array(list(map(np.matmul, self.grams, weights.astype(np.float32))))
            residuals = own - np.hsplit(self.total @ np.hstack(list(weights)) / FOLDS, FOLDS)
            steps = solve(residuals) * FOLDS / (FOLDS - 1)
        if not keep:
            del self._factors[FOLDS, strength]
        moved, size = np.sum([steps * residuals, weights * moments[:FOLDS]], axis=(2, 3))
        if (moved > _MOST_STEP**2 * size).any():  # a fold is unlike the others, as groups can be
            return None
        return [*(weights + steps), first[FOLDS]]

    def _factor(self, fold: int, strength: float, guard: float) -> tuple[np.ndarray, bool]:
        if fold < FOLDS:
            system = self._system(strength) - self.grams[fold]
        else:  # scaled with the number of rows, so that scores shrink as the folds' do
            system = self._system(strength * FOLDS / (FOLDS - 1)).copy()
        system.flat[:: len(system) + 1] += guard
        return linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)

    def _system(self, strength: float) -> np.ndarray:
        """Of all rows. The last one is kept, since each fold starts from it."""
        whole = self._whole
        if whole is None or whole[0] != strength:
            system = strength * self.penalty
            system += self.total
            easy = strength > _WELL_CONDITIONED * self.total.diagonal().mean()
            whole = self._whole = strength, system.astype(np.float32) if easy else system
        return whole[1]

    def apply(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Scores of `rows`, each under its own fold's `weights` (folds × width × outputs)."""
        scores = np.empty((len(rows), weights.shape[2]), np.float32)
        folds = self.folds[rows]
        untrained = np.flatnonzero(folds < 0)
        scored_by = scoring_folds(folds[untrained])

        def score(fold: int) -> None:
            block, members = self.blocks[fold], self.members[fold]
            here = np.flatnonzero(folds == fold)
            whole = len(here) == len(members)
            part = block if whole else block[np.searchsorted(members, rows[here])]
            scores[here] = part @ weights[fold]
            others = untrained[scored_by == fold]
            for start in range(0, len(others), ROWS_AT_ONCE):
                chunk = others[start : start + ROWS_AT_ONCE]
                expanded = self.basis.expand(self.features, rows[chunk])
                scores[chunk] = expanded @ weights[fold] - self.centre @ weights[fold]

        in_parallel(score, range(FOLDS))
        return scores


@dataclass
class RidgeFit:
    ridge: Ridge
    weights: np.ndarray  # (each left-out fold, then none) × views × width × classes

    def views(self, rows: np.ndarray) -> np.ndarray:
        models, views, width, classes = self.weights.shape
        side_by_side = self.weights.transpose(0, 2, 1, 3).reshape(models, width, views * classes)
        scores = self.ridge.apply(side_by_side, rows)
        return scores.reshape(len(rows), views, classes).transpose(1, 0, 2)

    def times(self, matrix: np.ndarray) -> RidgeFit:
        return RidgeFit(self.ridge, self.weights @ matrix.astype(np.float32))

    def held_out(self, mix: np.ndarray) -> np.ndarray:
        weights = np.einsum("fvmk,vk->fmk", self.weights, mix.astype(np.float32))
        return self.ridge.apply(weights, np.arange(len(self.ridge.folds)))

    def term(self, mix: np.ndarray) -> DenseTerm:
        weights = np.einsum("vmk,vk->mk", self.weights[FOLDS], mix)
        return DenseTerm(self.ridge.basis, weights.astype(np.float32), -self.ridge.centre @ weights)


def fit_logistic(ridge: Ridge, targets: np.ndarray) -> RidgeFit:
    """Logistic regression on the ridge's features, preconditioned by its factorisations.

    Least squares wastes capacity on rows that are already right; this loss does not.
    """
    strength, classes = ridge.strengths[-1], targets.shape[1]
    wanted = [targets[rows] for rows in ridge.members]
    counted = [ridge.weigh(want, fold) for fold, want in enumerate(wanted)]
    shares = np.concatenate(counted).mean(axis=0) + 1 / ridge.count
    start = np.log(shares).astype(np.float32)
    # A model for each left-out fold, and a last one for all rows, side by side.
    weights = np.zeros((len(ridge.penalty), FOLDS + 1, classes), np.float32)
    penalty = strength / _LOGITS_PER_UNIT * ridge.penalty.astype(np.float32)
    logits = [np.tile(start, (len(rows), FOLDS + 1, 1)) for rows in ridge.members]
    for _ in range(_LOGISTIC_STEPS):
        descent = -product(penalty, weights)
        for fold, block in enumerate(ridge.blocks):
            residuals = wanted[fold][:, None] - softmax(logits[fold], axis=2)
            residuals[:, fold] = 0
            descent += product(block.T, ridge.weigh(residuals, fold))
        solved = [ridge.solve(f, strength, descent[:, f]) for f in range(FOLDS + 1)]
        direction = np.stack(solved, axis=1).astype(np.float32)
        moves = [product(block, direction) for block in ridge.blocks]
        lengths = _LOGITS_PER_UNIT * np.array([0.1, 0.25, 0.5, 1, 1.5], np.float32)
        costs = np.zeros(len(lengths))
        for i, length in enumerate(lengths):  # judged on the model for all rows
            moved = weights[:, FOLDS] + length * direction[:, FOLDS]
            costs[i] = (moved * (penalty @ moved)).sum() / 2
            for want, now, move in zip(counted, logits, moves, strict=True):
                logs = log_softmax(now[:, FOLDS] + length * move[:, FOLDS], axis=1)
                costs[i] -= (want * logs).sum()
        step = lengths[costs.argmin()]
        weights += step * direction
        for now, move in zip(logits, moves, strict=True):
            now += step * move
    return RidgeFit(ridge, weights.transpose(1, 0, 2)[:, None])


def product(matrix: np.ndarray, models: np.ndarray) -> np.ndarray:
    """`matrix` times every model at once."""
    flat = matrix @ models.reshape(len(models), models.shape[1] * models.shape[2])
    return flat.reshape(len(matrix), *models.shape[1:])
