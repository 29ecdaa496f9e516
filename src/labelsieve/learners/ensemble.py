"""The learners that suit some features, fitted together and summed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from labelsieve._utils.effort import NORMAL, Effort
from labelsieve._utils.progress import progress
from labelsieve.features import Features
from labelsieve.learners.base import Fitted, Learner, Weights, top_margins, weighted
from labelsieve.learners.folds import sample_by_class
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.ridge import Ridge, RidgeFit, fit_logistic
from labelsieve.learners.stacking import fit_stack
from labelsieve.learners.terms import Basis, Predictor, in_chunks
from labelsieve.learners.threads import in_parallel
from labelsieve.learners.trees import Trees, trees_are_worthwhile
from labelsieve.learners.words import SparseRidge

LINEAR_DOF = (5, 30, 150, 400)
KERNEL_DOF = (10, 60, 250)  # and three quarters of the landmarks
_KERNEL_SHARPNESS = 1.0  # on features with a total variance of 1
_STACK_ROWS = 8000
_MAX_LOGISTIC_WORK = 1e10  # rows × features × classes
_HARD_SHARE, _MAX_POOL = 0.4, 16_000  # of the rows from which landmarks are made
_WIDE_LANDMARKS = 2400
_ROWS_FOR_WIDE_KERNEL = (30_000, 100_000)  # enough to pay for it, and few enough to fit memory


@dataclass(frozen=True)
class Stacked:
    fits: dict[str, Fitted]
    mixes: dict[str, np.ndarray]
    bias: np.ndarray
    transition: np.ndarray
    rows: int

    def held_out(self) -> np.ndarray:
        """Every row's logits, from models that did not train on its fold."""
        logits = np.tile(self.bias.astype(np.float32), (self.rows, 1))
        for name, mix in self.mixes.items():
            logits += self.fits[name].held_out(mix)
        return logits

    def predictor(self) -> Predictor:
        terms = {name: self.fits[name].term(mix) for name, mix in self.mixes.items()}
        return Predictor(terms, self.bias)


class Stacker:
    """Weighs fitted learners on one fixed sample of the labelled rows."""

    def __init__(
        self, codes: np.ndarray, rng: np.random.Generator, weights: Weights = None
    ) -> None:
        self.codes = codes
        self.sample, untilting = sample_by_class(
            codes, np.flatnonzero(codes >= 0), _STACK_ROWS, rng
        )
        self.row_weights = weighted(untilting, weights, self.sample)

    def plain(self, fits: dict[str, Fitted], targets: np.ndarray) -> Stacked:
        return self._stack(fits, targets[self.sample])

    def through_noise(
        self, fits: dict[str, Fitted], labels: GivenLabels, unmixings: int = 0
    ) -> Stacked:
        """Logits of the true class, by the likelihood of the given labels through T.

        A model of the given labels has T mixed into its scores, which moves its boundaries where T
        is lopsided. Each unmixing adds the ridge views times T⁻¹, and weighs all views again.
        """
        sampled, classes = labels.take(self.sample), labels.classes
        stacked = self._stack(fits, sampled)
        ridges = {name: fit for name, fit in fits.items() if isinstance(fit, RidgeFit)}
        for _ in range(unmixings):
            if classes == 2 or not ridges or stacked.transition.diagonal().min() > 0.9:
                break
            inverse = np.linalg.pinv(0.8 * stacked.transition + 0.2 * np.eye(classes), rcond=0.05)
            roots = np.sqrt(labels.counts + 1)
            unmixer = roots[:, None] * inverse / roots  # in the scale of the regression targets
            unmixed = {f"{name} unmixed": fit.times(unmixer) for name, fit in ridges.items()}
            stacked = self._stack(fits | unmixed, sampled)
        return stacked

    def log_loss(self, fits: dict[str, Fitted], targets: np.ndarray) -> float:
        """Of the best plain stack of `fits`."""
        logs = log_softmax(self.plain(fits, targets).held_out()[self.sample], axis=1)
        return float(-self.row_weights @ (logs * targets[self.sample]).sum(axis=1)) / len(logs)

    def _stack(self, fits: dict[str, Fitted], labels: np.ndarray | GivenLabels) -> Stacked:
        views = [fit.views(self.sample) for fit in fits.values()]
        weights, bias, transition = fit_stack(np.concatenate(views), labels, self.row_weights)
        parts = np.split(weights, np.cumsum([len(view) for view in views])[:-1])
        mixes = {name: mix for name, mix in zip(fits, parts, strict=True) if mix.any()}
        return Stacked(fits, mixes, bias, transition, len(self.codes))


class Ensemble:
    """Linear and kernel ridge on dense blocks, ridge on sparse ones, and trees on a table."""

    def __init__(
        self,
        features: Features,
        folds: np.ndarray,
        targets: np.ndarray,
        rng: np.random.Generator,
        effort: Effort = NORMAL,
        weights: Weights = None,
    ) -> None:
        """`targets` only guide the choice of landmarks; `fit` takes any others."""
        self.learners: dict[str, Learner] = {}
        self.features, self.folds, self.effort, self._rng = features, folds, effort, rng
        self.weights = weights
        self._scores: np.ndarray | None = None
        if features.dense:
            self._basis = balanced_basis(features, list(features.dense))
            if sum(block.shape[1] for block in features.dense.values()) <= effort.linear_width:
                ridge = Ridge(features, self._basis, folds, LINEAR_DOF, weights)
                self.learners["linear"] = ridge
                self._scores = ridge.scores(targets, ridge.strengths[-1])
            self.learners["kernel"] = self._kernel(effort.landmarks)
        if features.sparse:
            self.learners["words"] = SparseRidge(features, list(features.sparse), folds, weights)
        if trees_are_worthwhile(features, int((folds >= 0).sum()), targets.shape[1]):
            self.learners["trees"] = Trees(
                features, folds, effort.tree_rounds, int(rng.integers(2**31)), weights
            )

    def fit(self, targets: np.ndarray, hurried: bool = False) -> dict[str, Fitted]:
        """`hurried` may cut trees short, which costs an audit nothing but a model its sharpness."""
        fits: dict[str, Fitted] = {}
        with progress("Fitting models", len(self.learners)) as advance:
            for name, learner in self.learners.items():
                if hurried and isinstance(learner, Trees) and "kernel" in fits:
                    fits[name] = learner.fit_beside(fits["kernel"], targets)
                else:
                    fits[name] = learner.fit(targets)
                advance()
        return fits

    def finish(self, targets: np.ndarray) -> dict[str, Fitted]:
        """A slower, more accurate learner, which a final model is worth."""
        kernel = self.learners.get("kernel")
        if not isinstance(kernel, Ridge):
            return {}
        if kernel.count * len(kernel.centre) * targets.shape[1] > _MAX_LOGISTIC_WORK:
            return {}
        fewest, most = _ROWS_FOR_WIDE_KERNEL
        if len(kernel.centre) < 0.9 * _WIDE_LANDMARKS and fewest <= kernel.count <= most:
            kernel = self._wide_kernel
        return {"logistic": fit_logistic(kernel, targets)}

    @cached_property
    def _wide_kernel(self) -> Ridge:
        return self._kernel(_WIDE_LANDMARKS)

    def _kernel(self, count: int) -> Ridge:
        basis = Basis(self._basis.scales, self._landmarks(count), _KERNEL_SHARPNESS)
        return Ridge(self.features, basis, self.folds, (*KERNEL_DOF, 0.75 * count), self.weights)

    def _landmarks(self, count: int) -> np.ndarray:
        """Centres of small cells of rows, among those that the linear model leaves unsure.

        Near the boundaries between classes, they do the work of several times as many random ones.
        """
        pool = np.flatnonzero(self.folds >= 0)
        if self._scores is not None and len(pool) >= 6 * count:
            margins = top_margins(self._scores[pool])
            pool = pool[margins <= np.quantile(margins, _HARD_SHARE)]
        points = self._basis.joined(self.features, self._rng.permutation(pool)[:_MAX_POOL])
        seeds = points[:count]
        if len(points) == len(seeds):
            return seeds
        halves = np.einsum("ij,ij->i", seeds, seeds) / 2
        nearest = in_parallel(
            lambda part: (points[part] @ seeds.T - halves).argmax(axis=1),
            list(in_chunks(len(points), count)),
        )
        cells = np.unique(np.concatenate(nearest), return_inverse=True)[1]
        shares = (1 / np.bincount(cells)[cells]).astype(np.float32)
        return sparse.csr_matrix((shares, (cells, np.arange(len(cells))))) @ points


def balanced_basis(features: Features, blocks: list[str]) -> Basis:
    """The blocks with an equal share each of a total variance of 1."""
    step = len(features) // 5000 + 1
    variances = {key: float(features.dense[key][::step].var(axis=0).sum()) for key in blocks}
    return Basis({key: (len(blocks) * (v or 1.0)) ** -0.5 for key, v in variances.items()})
