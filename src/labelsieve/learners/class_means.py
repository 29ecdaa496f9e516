"""Each class as its mean: a linear model whose cost grows only linearly with the classes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from labelsieve._utils.effort import NORMAL
from labelsieve.features import Features
from labelsieve.learners.ensemble import balanced_basis
from labelsieve.learners.folds import FOLDS, scoring_folds
from labelsieve.learners.terms import Basis, DenseTerm, Hashed, Predictor, Term, in_chunks

SPLITS = 3  # sets of folds that share a whitening, which is the costly part
_LANDMARKS = 512
_MAX_WIDTH_FOR_KERNEL = 64  # in more dimensions than this, planes separate classes well enough
_SHRINKAGE = 0.5  # towards a sphere, with as many dimensions as there are rows to spare


class ClassMeans:
    """Spaces in which to take means: dense blocks, their similarity to landmarks, hashed words."""

    def __init__(self, features: Features, folds: np.ndarray, rng: np.random.Generator) -> None:
        self.features, self.fold_of = features, scoring_folds(folds)
        self.spaces: dict[str, Basis | Hashed] = {}
        if features.dense:
            self.spaces["linear"] = linear = balanced_basis(features, list(features.dense))
            landmarks = linear.joined(features, rng.permutation(len(features))[:_LANDMARKS])
            if "table" in features.dense or landmarks.shape[1] <= _MAX_WIDTH_FOR_KERNEL:
                self.spaces["kernel"] = Basis(linear.scales, landmarks, 1.0)
        if features.sparse:
            self.spaces["words"] = Hashed(list(features.sparse))

    def fit(self, members: sparse.csr_array) -> MeansFit:
        """`members` holds each row's weight in each class."""
        spaces = {name: _Sums(self, space, members) for name, space in self.spaces.items()}
        return MeansFit(self, spaces, np.log(members.sum(axis=0) + 0.5).astype(np.float32))


@dataclass(frozen=True)
class MeansFit:
    """Views of the rows, each from the means of the other folds. A `mix` weighs the views."""

    learner: ClassMeans
    spaces: dict[str, _Sums]
    bias: np.ndarray

    def views(self, rows: np.ndarray) -> np.ndarray:
        count = sum(sums.views for sums in self.spaces.values())
        views = np.empty((count, len(rows), len(self.bias)), np.float32)
        folds, features = self.learner.fold_of[rows], self.learner.features
        for fold in np.unique(folds):
            here = np.flatnonzero(folds == fold)
            terms = (
                sums.term(fold, mix)
                for sums in self.spaces.values()
                for mix in np.eye(sums.views, dtype=np.float32)
            )
            for view, term in zip(views, terms, strict=True):
                view[here] = term.basis.expand(features, rows[here]) @ term.weights + term.bias
        return views

    def held_out(self, mix: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """All rows and their logits, a chunk at a time."""
        for fold in np.unique(self.learner.fold_of):
            terms = list(self._terms(fold, mix).values())
            bias = sum((term.bias for term in terms), self.bias)
            rows = np.flatnonzero(self.learner.fold_of == fold)
            for part in in_chunks(len(rows), len(bias)):
                logits = np.tile(bias, (len(rows[part]), 1))
                for term in terms:
                    logits += term.basis.expand(self.learner.features, rows[part]) @ term.weights
                yield rows[part], logits

    def predictor(self, mix: np.ndarray) -> Predictor:
        terms: dict[str, Term] = dict(self._terms(FOLDS, mix))
        return Predictor(terms, self.bias.astype(float))

    def _terms(self, fold: int, mix: np.ndarray) -> dict[str, DenseTerm]:
        ends = np.cumsum([sums.views for sums in self.spaces.values()])
        parts = zip(self.spaces.items(), np.split(mix.astype(np.float32), ends[:-1]), strict=True)
        return {name: sums.term(fold, part) for (name, sums), part in parts if part.any()}


class _Sums:
    """The classes' sums in one space, by fold. The fold after the last leaves nothing out."""

    def __init__(
        self, learner: ClassMeans, space: Basis | Hashed, members: sparse.csr_array
    ) -> None:
        features, (rows, classes) = learner.features, members.shape
        self.space = space
        self.centre = space.expand(features, slice(0, rows, rows // 2000 + 1)).mean(axis=0)
        width = len(self.centre)
        whitened = isinstance(space, Basis) and width <= NORMAL.linear_width
        self.views = 3 if whitened else 1
        self.sums = np.zeros((FOLDS + 1, classes, width), np.float32)
        self.sizes = np.zeros((FOLDS + 1, classes), np.float32)
        self.grams = np.zeros((SPLITS, width, width) if whitened else 0)
        for fold in range(FOLDS):
            inside = np.flatnonzero(learner.fold_of == fold)
            for part in in_chunks(len(inside), width):
                points = space.expand(features, inside[part]) - self.centre
                weights = members[inside[part]]
                self.sums[fold] += weights.T @ points
                self.sizes[fold] += weights.sum(axis=0)
                if whitened:
                    points *= np.sqrt(weights.sum(axis=1))[:, None]
                    self.grams[fold % SPLITS] += points.T @ points
        self.sum, self.size = self.sums.sum(axis=0), self.sizes.sum(axis=0)
        self._whitenings: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def term(self, fold: int, mix: np.ndarray) -> DenseTerm:
        """The mix of the direction of each mean and, if whitened, two Gaussians around it."""
        means, bias = self.sum - self.sums[fold], np.zeros_like(self.size)
        if self.views == 1:
            weights = (mix[0] * _unit(means)).T
        else:
            split = fold % SPLITS if fold < FOLDS else SPLITS
            if split not in self._whitenings:
                self._whitenings[split] = self._whitening(split)
            between, axes = self._whitenings[split]
            sizes = (self.size - self.sizes[fold]).clip(0)[:, None]
            means = means @ axes
            # A small class's mean is shrunk, most along the axes on which classes differ least.
            broad, narrow = (means * (spread / (sizes * spread + 1)) for spread in between)
            weights = axes @ (mix[0] * _unit(broad) + mix[1] * broad + mix[2] * narrow).T
            bias = -(mix[1] * broad**2 + mix[2] * narrow**2).sum(axis=1) / 2
        return DenseTerm(self.space, np.ascontiguousarray(weights), bias - self.centre @ weights)

    def _whitening(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        """A broad and a narrow guess at the variance between classes, and the axes for it.

        On those axes the variance within classes is 1.
        """
        folds = [fold for fold in range(FOLDS) if fold % SPLITS != split]
        sums, sizes = sum(self.sums[f] for f in folds), self.sizes[folds].sum(axis=0)
        scaled = sums / np.sqrt(sizes + 1e-6)[:, None]
        explained = (scaled.T @ scaled).astype(float)
        total = self.grams[np.arange(SPLITS) != split].sum(axis=0)
        rows, classes, width = sizes.sum() + 1.0, sizes.clip(max=1).sum(), len(total)
        spare = max(rows - classes, 1.0)
        within = (total - explained) / spare
        between = (explained - classes * within) / rows
        floor = (_SHRINKAGE * width * max(np.trace(within), 0) + 1e-4 * np.trace(total)) / spare
        within.flat[:: width + 1] += max(floor / width, 1e-12)
        variances, axes = linalg.eigh(between, within, check_finite=False)
        variances = variances.clip(0)
        doubt = width / (width + classes)  # few classes show only some of the ways to differ
        broad = (1 - doubt) * variances + doubt * variances.mean() + 1e-6
        by_chance = (2 * np.sqrt(classes * width) + width) / rows  # Marchenko and Pastur's edge
        narrow = (variances - by_chance).clip(0)
        return np.array([broad, narrow], np.float32), axes.astype(np.float32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-6))
