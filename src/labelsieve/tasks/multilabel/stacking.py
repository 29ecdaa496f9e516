"""Views of rows × classes, weighed into the log-odds of each true class through label noise."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.special import expit, logit

from labelsieve.learners.base import Fitted, Weights, weighted
from labelsieve.learners.terms import Predictor

# Prior spreads of a weight: common to all classes, and of a class's own.
_COMMON, _OWN, _OWN_BIAS = 3.0, 0.15, 1.0
KNEE, _MOST_BEND, _MOST_NOISE, _LEAST_NOISE = -2.0, 2.0, 0.45, 1e-5
_SAMPLE_CELLS, _SAMPLE_ROWS = 500_000, (1000, 6000)


@dataclass(frozen=True)
class Stack:
    mixes: dict[str, np.ndarray]  # for each learner, views × classes
    bias: np.ndarray
    bend: float
    missed: float  # the chance that a true class is left out
    added: np.ndarray  # the chance that each false class is marked
    gain: float  # in log-likelihood, over knowing only the classes' shares

    def held_out(self, fits: dict[str, Fitted]) -> np.ndarray:
        scores = sum(fits[name].held_out(mix) for name, mix in self.mixes.items())
        return bent(scores + self.bias.astype(np.float32), self.bend)

    def predictor(self, fits: dict[str, Fitted]) -> Predictor:
        return Predictor({k: fits[k].term(mix) for k, mix in self.mixes.items()}, self.bias)


def bent(scores: np.ndarray, bend: float) -> np.ndarray:
    """Steeper below the knee, where least squares crowds together all that is surely absent."""
    return scores + bend / 2 * (scores - KNEE - np.sqrt((scores - KNEE) ** 2 + 1))


class Stacker:
    """Weighs fitted learners on one fixed sample of the labelled rows."""

    def __init__(
        self,
        marks: np.ndarray,
        labelled: np.ndarray,
        trusted: np.ndarray,
        rng: np.random.Generator,
        row_weights: Weights = None,
    ) -> None:
        size = int(np.clip(_SAMPLE_CELLS // marks.shape[1], *_SAMPLE_ROWS))
        self.rows = np.sort(rng.permutation(np.flatnonzero(labelled))[:size])
        self.marks, self.doubted = marks[self.rows], ~trusted[self.rows, None]
        self.row_weights = None if row_weights is None else row_weights[self.rows]
        counts = weighted(marks[labelled], row_weights, labelled).sum(axis=0)
        shares = (counts + 0.5) / (weighted(labelled, row_weights).sum() + 1)
        self.shares = shares.astype(np.float32)
        self.entropy = -np.log(np.where(self.marks, shares, 1 - shares)).sum()
        # False marks fall evenly or on common classes, and never explain a rare class away.
        landing = np.minimum((shares / shares.sum() + 1 / len(shares)) / 2, 1.5 * shares)
        self.landing = landing.astype(np.float32)

    def fit(self, fits: dict[str, Fitted], noisy: bool) -> Stack:
        """Noise shows as marks that stay uncertain where the views are sure."""
        blocks = [fit.views(self.rows) for fit in fits.values()]
        views, whitening, centres = _whitened(np.concatenate(blocks))
        base, signs = logit(self.shares), np.where(self.marks, np.float32(-1), np.float32(1))
        doubted = self.doubted.astype(np.float32)
        own = np.append(np.full(len(whitening), _OWN), _OWN_BIAS)[:, None]
        # Rough curvatures, so that a step means the same in every direction.
        sizes = self.marks.sum(axis=0) / 6 + 1
        table = (
            np.hstack([np.full(own.shape, _COMMON**2 * sizes.sum()), own**2 * sizes]).ravel() + 1
        )
        scales = np.r_[np.array([3, 100, 100]) * sizes.sum(), table] ** -0.5

        # The values are the bend, the two noise rates, and for each view a weight common to all
        # classes followed by each class's departure from it.
        def weights(values: np.ndarray) -> np.ndarray:
            table = values[3:].reshape(len(views), -1)
            return _COMMON * table[:, :1] + own * table[:, 1:]

        def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
            """The negative log-posterior of the marks, and its gradient."""
            values = steps * scales
            bend, missed, added = values[:3].tolist()
            missed = missed * doubted + _LEAST_NOISE
            added = (added * doubted + _LEAST_NOISE) * self.landing
            scores = np.einsum("vnk,vk->nk", views, weights(values).astype(np.float32)) + base
            root = np.sqrt((scores - KNEE) ** 2 + 1)
            dip = (scores - KNEE - root) / 2
            true, span = expit((scores + bend * dip).clip(-30, 30)), 1 - added - missed
            probabilities = np.where(self.marks, added + span * true, missed + span * (1 - true))
            pulls = weighted(signs / probabilities, self.row_weights)
            slopes = pulls * span * true * (1 - true)
            by_weight = np.einsum("vnk,nk->vk", views, slopes * (1 - bend * dip / root))
            by_table = np.column_stack([_COMMON * by_weight.sum(axis=1), own * by_weight])
            pulls *= doubted
            by_noise = -(pulls * true).sum(), (pulls * (1 - true) * self.landing).sum()
            logs = weighted(np.log(probabilities), self.row_weights)
            value = values[3:] @ values[3:] / 2 - logs.sum(dtype=float)
            gradient = np.r_[(slopes * dip).sum(), by_noise, by_table.ravel() + values[3:]]
            return value, gradient * scales

        most = np.array([_MOST_BEND, noisy * _MOST_NOISE, noisy * _MOST_NOISE]) / scales[:3]
        found = optimize.minimize(
            cost,
            np.r_[most * [0.5, 0.1, 0.1], np.zeros(len(table))],
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, limit) for limit in most] + [(None, None)] * len(table),
            options={"maxfun": 120, "ftol": 1e-6},
        )
        values = found.x * scales
        bend, missed, added = values[:3].tolist()
        mix = whitening.T @ weights(values)[:-1]
        bias = base + weights(values)[-1] - (mix * centres).sum(axis=0)
        mixes = np.split(mix, np.cumsum([len(block) for block in blocks])[:-1])
        by_name = dict(zip(fits, mixes, strict=True))
        return Stack(by_name, bias, bend, missed, added * self.landing, self.entropy - found.fun)


def _whitened(views: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nearly uncorrelated views and a constant one, the matrix that made them, and the centres."""
    centres = views.mean(axis=1)
    flat = (views - centres[:, None]).reshape(len(views), -1)
    spreads = flat.std(axis=1) + 1e-3
    variances, axes = np.linalg.eigh(flat @ flat.T / flat.shape[1] / np.outer(spreads, spreads))
    whitening = (axes / np.sqrt(variances + 0.05)).T / spreads
    white = np.vstack([whitening @ flat, np.ones(flat.shape[1])], dtype=np.float32)
    return white.reshape(-1, *views.shape[1:]), whitening, centres
