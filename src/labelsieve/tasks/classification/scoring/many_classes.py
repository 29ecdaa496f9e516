"""The audit of a set with many classes, without any rows × classes or classes × classes array.

Class means score the rows, each row keeps a shortlist of classes, and T is one noise rate and the
few pairs of classes between which errors recur. Means and T are refitted to the corrections.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from labelsieve._utils.progress import progress
from labelsieve.data.probabilities import Probabilities
from labelsieve.learners.class_means import MeansFit
from labelsieve.learners.given_labels import TINY, GivenLabels
from labelsieve.learners.mixing import fit_mix
from labelsieve.learners.terms import in_chunks
from labelsieve.learners.top_probabilities import TopProbabilities
from labelsieve.tasks.classification.scoring.scores import (
    SHARPENING,
    InputKind,
    ModelScores,
    Scores,
)

MAX_STACKED_CLASSES = 100
_FEW = 30  # classes, below which the stack always serves
_MIN_ROWS_PER_CLASS = 50
_MAX_SCORES = 30_000_000  # rows × classes
_SHARPNESS = (1, 1, SHARPENING, SHARPENING)  # of each round
_STEPS = 6
_SCATTERS = 4.0 ** np.arange(-1, 6)
# Look-alike classes are confused more often than the model expects, which would pass for noise.
# So a pair's errors count only as far as they exceed this much of the expected confusion.
_BEYOND_OVERLAP = 0.5

Brought = np.ndarray | Probabilities  # a user's, read by rows


def are_many(labels: GivenLabels) -> bool:
    """Whether the stack would be slow, too large, or short of rows for its classes' parameters."""
    small = len(labels.labelled) < _MIN_ROWS_PER_CLASS * labels.classes
    large = len(labels.codes) * labels.classes > _MAX_SCORES
    return labels.classes > MAX_STACKED_CLASSES or (labels.classes >= _FEW and (small or large))


@dataclass(frozen=True)
class UserProbabilities:
    """Another model's out-of-sample probabilities, of which only the sharpness is fitted."""

    probabilities: Brought
    order: np.ndarray  # of their columns

    @property
    def bias(self) -> np.ndarray:
        return np.zeros(len(self.order), np.float32)

    def views(self, rows: np.ndarray) -> np.ndarray:
        floor = 0.01 / len(self.order)  # rounding leaves zeros
        return np.log(self.probabilities[rows][:, self.order] + floor, dtype=np.float32)[None]

    def held_out(self, mix: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rows = np.arange(len(self.probabilities))
        for part in in_chunks(len(rows), len(self.order)):
            yield rows[part], self.views(rows[part])[0] * np.float32(mix[0])


def score_many(
    kind: InputKind,
    fit: Callable[[sparse.csr_array], MeansFit | UserProbabilities],
    labels: GivenLabels,
    sample: np.ndarray,
) -> Scores:
    """Each round is refitted to the last one's corrections. `sample` has the rows to weigh on."""
    rows, codes = labels.labelled, labels.codes
    members, shares = labels.sparse_onehot(), labels.counts / len(rows)
    landing, models = shares[codes[sample], None].astype(np.float32), []
    with progress("Fitting models", len(_SHARPNESS)) as advance:
        for sharpness in _SHARPNESS:
            scorer = fit(members)
            mix = fit_mix(scorer.views(sample), scorer.bias, (labels.take(sample), landing))
            chunks = ((part, np.float32(sharpness) * logs) for part, logs in scorer.held_out(mix))
            belief = TopProbabilities.of(chunks, codes, labels.classes)
            noise = _Noise(belief[rows], labels.take(rows), sharpness > 1)
            weights = np.zeros_like(belief.values)
            weights[rows] = noise.posterior
            members = belief.holding(weights).tocsr()
            landing = noise.landing_of(np.searchsorted(rows, sample))
            odds = np.log(noise.wrong + TINY) - np.log(noise.right + TINY)
            models.append(ModelScores(belief, odds, expit(odds)))
            advance()
    first, noise_aware, clustered, settled = models
    return Scores(kind, (noise_aware, clustered, first, settled, settled))


class _Noise:
    """EM for the noise rate, and for where each class's errors land, on labelled rows.

    They land where its other rows' errors did, or else on each class in proportion to its size.
    `scatter` is the weight of the latter, in errors; the likelihood chooses it.
    """

    def __init__(self, belief: TopProbabilities, labels: GivenLabels, clustered: bool) -> None:
        self.belief, self.rivals = belief, belief.classes[:, 1:]
        self.doubted = ~labels.trusted
        self.shares = (labels.counts / len(belief))[labels.codes]
        self.unlisted = (1 - belief.values.sum(axis=1, dtype=float)).clip(0)
        pairs = self.rivals * np.int64(labels.classes) + labels.codes[:, None]
        self.pairs = np.unique(pairs.ravel(), return_inverse=True)[1].reshape(pairs.shape)
        self.confused = 0 if clustered else _expected_confusion(belief)
        self.rate, self.posterior = 0.1, np.zeros(belief.values.shape)
        self._count()
        self._update(1.0)
        for _ in range(_STEPS):
            self.rate = ((self.wrong / self.chances).sum() + 0.1) / (self.doubted.sum() + 1)
            self._count()
            self._update(max(_SCATTERS, key=self._likelihood))

    def landing_of(self, rows: np.ndarray) -> np.ndarray:
        """The chance that an error of each class lands on the label of each of `rows`."""
        scattered = self.scatter / (self.class_errors + self.scatter)
        landing = np.outer(self.shares[rows], scattered).astype(np.float32)
        np.put_along_axis(landing, self.rivals[rows], self._landing(self.scatter)[0][rows], axis=1)
        return landing

    def _count(self) -> None:
        """The errors of other rows, so that no row vouches for its own correction."""
        own = self.posterior[:, 1:]
        self.class_errors = np.bincount(self.rivals.ravel(), own.ravel(), self.belief.width)
        self._of_class = (self.class_errors[self.rivals] - own).clip(0)
        of_pair = np.bincount(self.pairs.ravel(), own.ravel())[self.pairs] - own
        self._of_pair = (of_pair - _BEYOND_OVERLAP * self.confused).clip(0)

    def _landing(self, scatter: float) -> tuple[np.ndarray, np.ndarray]:
        """On each row's label: from each of its rivals, and from a class that is not listed."""
        listed = (self._of_pair + scatter * self.shares[:, None]) / (self._of_class + scatter)
        return listed, self.shares * np.mean(scatter / (self.class_errors + scatter))

    def _joint(self, scatter: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The chance of the label and of: its being right, each rival, and any error."""
        (listed, other), rates = self._landing(scatter), self.rate * self.doubted
        listed *= self.belief.values[:, 1:] * rates[:, None]
        wrong = listed.sum(axis=1) + rates * other * self.unlisted
        return self.belief.values[:, 0] * (1 - rates), listed, wrong

    def _likelihood(self, scatter: float) -> float:
        right, _, wrong = self._joint(scatter)
        return float(np.log(right + wrong).sum())

    def _update(self, scatter: float) -> None:
        self.scatter = scatter
        self.right, listed, self.wrong = self._joint(scatter)
        self.chances = self.right + self.wrong
        self.posterior = np.column_stack([self.right, listed]) / self.chances[:, None]


def _expected_confusion(belief: TopProbabilities) -> np.ndarray:
    """How many rows overlap alone should confuse between each row's label and each rival."""
    table = belief.holding(belief.values * (belief.values > 1e-3)).tocsr()
    table.eliminate_zeros()
    confused = (table.T @ table).tocsr()
    confused.sort_indices()
    givens, rivals = np.broadcast_arrays(belief.classes[:, :1], belief.classes[:, 1:])
    return confused[givens.flatten(), rivals.flatten()].reshape(rivals.shape)
