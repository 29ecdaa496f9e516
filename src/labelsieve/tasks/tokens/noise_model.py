"""From a tagger's view of each word, and the tag that it was given, to its true tag."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from scipy.special import softmax

from labelsieve.tasks.tokens.scheme import Scheme

RIGHT, MISSED, SURPLUS, MISTYPED, BOUNDARY, BOTH = range(6)
_START = np.array([0, -2, -6, -2.5, -3.5, -5])  # each fault's log-odds against being right
_PRIORS = 10.0, 2.0, 0.05, 2.0  # the precision of views, biases, faults and pairs of types


def faults_between(scheme: Scheme) -> np.ndarray:
    """By true and given tag."""
    types, prefixes = scheme.type_codes, scheme.prefix_codes
    retyped, moved = types[:, None] != types, prefixes[:, None] != prefixes
    cases = [~retyped & ~moved, types == 0, (types == 0)[:, None], ~moved, ~retyped]
    return np.select(cases, range(BOTH), BOTH)


def elsewhere(
    values: np.ndarray, words: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each word, the sum and the number of the `values` of the same word in other groups."""

    def totals(keys: np.ndarray) -> np.ndarray:
        members = sparse.csr_matrix((np.ones(len(keys), np.float32), (keys, np.arange(len(keys)))))
        return (members @ np.column_stack([values, np.ones(len(keys), np.float32)]))[keys]

    others = totals(words) - totals(pd.factorize(words * (groups.max() + 1) + groups)[0])
    return others[:, :-1], others[:, -1:]


@dataclass(frozen=True)
class NoiseModel:
    """The true tag is a softmax of weighted views, and the given one is drawn from `transition`."""

    weights: np.ndarray
    bias: np.ndarray
    transition: np.ndarray  # by true and given tag
    likelihood: float  # its logarithm, less the priors' penalty

    @classmethod
    def fit(
        cls,
        views: list[np.ndarray],
        given: np.ndarray,
        weights: np.ndarray,
        scheme: Scheme,
        noisy: bool,
    ) -> Self:
        """Noise shows as a ceiling: however sure the tagger, some share of the tags disagrees."""
        stack, count = np.array(views, np.float32), len(scheme.tags)
        faults, types = faults_between(scheme), scheme.type_codes
        pairs = types[:, None] * (types.max() + 1) + types
        shares = np.bincount(given, weights, count) + 0.5
        spread = np.ones(faults.shape)  # a wrong tag is drawn by how common it is
        for fault in range(MISSED, BOTH + 1):
            among = (faults == fault) * shares
            spread = np.where(among, among / (among.sum(axis=1, keepdims=True) + 1e-9), spread)
        sizes = len(views), count, len(_START), pairs.max() + 1
        start = np.concatenate([np.eye(len(views))[0], np.zeros(count), _START, np.zeros(sizes[3])])
        precision = np.repeat(_PRIORS, sizes)
        marks = sparse.csr_matrix((weights, (given, np.arange(len(given)))), (count, len(given)))

        def parts(vector: np.ndarray) -> list[np.ndarray]:
            slopes, bias, by_fault, by_pair = np.split(vector, np.cumsum(sizes)[:-1])
            odds = np.where(faults, by_fault[faults] + by_pair[pairs] - 10 * (not noisy), 0)
            transition = softmax(odds + np.log(spread), axis=1)
            return [one.astype(np.float32) for one in (slopes, bias, transition)]

        def loss(vector: np.ndarray) -> tuple[float, np.ndarray]:
            slopes, bias, transition = parts(vector)
            prior = softmax(np.tensordot(slopes, stack, 1) + bias, axis=1)
            joint = prior * transition.T[given] + 1e-20
            chances = joint.sum(axis=1, keepdims=True)
            gaps = (prior - joint / chances) * weights[:, None].astype(np.float32)
            counts = (marks @ (joint / chances)).T
            by_cell = (counts.sum(axis=1, keepdims=True) * transition - counts) * (faults > 0)
            by_cell *= noisy
            tied = ((faults, sizes[2]), (pairs, sizes[3]))
            gradient = [np.tensordot(stack, gaps), gaps.sum(axis=0)]
            gradient += [np.bincount(codes.ravel(), by_cell.ravel(), size) for codes, size in tied]
            pull = precision * (vector - start)
            value = pull @ (vector - start) / 2 - weights @ np.log(chances[:, 0])
            return value, np.concatenate(gradient) + pull

        # The views' slopes bend the loss far more than the rest.
        unit = np.repeat([0.1, 1, 1, 1], sizes)

        def scaled(vector: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = loss(vector * unit)
            return value, gradient * unit

        options = {"maxiter": 80, "ftol": 1e-6}
        best = optimize.minimize(scaled, start / unit, jac=True, method="L-BFGS-B", options=options)
        return cls(*parts(best.x * unit), -float(best.fun))  # type: ignore[call-arg,arg-type]

    def logits(self, views: list[np.ndarray]) -> np.ndarray:
        return sum((w * view for w, view in zip(self.weights, views, strict=True)), self.bias)
