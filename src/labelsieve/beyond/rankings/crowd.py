"""What is believed of the items and the annotators, and the online update that changes it."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError, refusing
from labelsieve._utils.seeds import RandomState, as_seed

SHUFFLED = (
    "The rankings are read in a random order, since a file that is sorted by annotator would let "
    "the first few decide who is honest."
)


class Consensus(NamedTuple):
    """One order of the items, and how each annotator errs.

    Attributes:
        order: The items, best first.
        scores: The mean μ of each item's score, by item.
        variances: The variance v of each item's score, by item.
        annotators: A row for each annotator with their mean η. Column 0 is their quality.

    Examples:
        >>> from labelsieve.beyond import aggregate_rankings
        >>> order, scores, variances, annotators = aggregate_rankings([["a", "b"]], ["ann"])
        >>> order, annotators[0].round(2).to_dict()
        (['a', 'b'], {'ann': 0.91})
    """

    order: list[Hashable]
    scores: pd.Series
    variances: pd.Series
    annotators: pd.DataFrame


class Terms(NamedTuple):
    """Each c_r at θ = μ, with its first and second derivative by each item's θ."""

    values: np.ndarray
    first: np.ndarray
    second: np.ndarray


def stage_terms(scores: np.ndarray) -> Terms:
    """Each item's chance of being picked first."""
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()
    slopes = np.eye(len(scores)) - chances  # of the logarithms
    curves = slopes**2 - chances * (1 - chances)
    return Terms(chances, chances[:, None] * slopes, chances[:, None] * curves)


class Crowd:
    """Scores θ ~ N(means, variances), and for each annotator η ~ Dirichlet(counts)."""

    def __init__(self, rankings: Any, annotators: Any) -> None:
        lists = [_items(ranking, row) for row, ranking in enumerate(_rows(rankings, "rankings"))]
        names = _rows(annotators, "annotators")
        if not lists or len(names) != len(lists):
            raise InputError(
                "Give at least one ranking, and an annotator for each; got "
                f"{len(lists):,} rankings and {len(names):,} annotators."
            )
        self.lengths = [len(items) for items in lists]
        codes, self.items = _codes((item for items in lists for item in items), "rankings")
        who, self.annotators = _codes(names, "annotators")
        coded = (tuple(items.tolist()) for items in np.split(codes, np.cumsum(self.lengths)[:-1]))
        self.reports = list(zip(who.tolist(), coded, strict=True))
        for row, (_, items) in enumerate(self.reports):
            if len(set(items)) < len(items):
                raise InputError(f"Ranking {row} lists an item twice: {lists[row]!r}.")

    def learn(
        self,
        observe: Callable[[int, np.ndarray], None],
        prior: Any,
        default: np.ndarray,
        random_state: RandomState,
    ) -> Consensus:
        """One pass, which calls `observe` with each annotator and their items, best first."""
        self.counts = self._prior(default if prior is None else prior, len(default))
        self.means, self.variances = np.zeros(len(self.items)), np.ones(len(self.items))
        reports = sorted(self.reports)  # so that the order of the rows changes nothing
        for row in np.random.default_rng(as_seed(random_state)).permutation(len(reports)):
            observe(reports[row][0], np.array(reports[row][1]))
        return Consensus(
            self.items[np.argsort(-self.means, kind="stable")].tolist(),
            pd.Series(self.means, self.items),
            pd.Series(self.variances, self.items),
            pd.DataFrame(self.counts / self.counts.sum(axis=1, keepdims=True), self.annotators),
        )

    def update(self, annotator: int, items: np.ndarray, terms: Terms) -> None:
        """Match moments after an observation of likelihood Σ η_r c_r, over η's first entries."""
        counts = self.counts[annotator, : len(terms.values)]
        total, variances = counts.sum(), self.variances[items]
        likelihood = counts @ terms.values
        slope = counts @ terms.first / likelihood
        curve = counts @ terms.second / likelihood - slope**2
        self.means[items] += variances * slope
        self.variances[items] *= np.maximum(1 + variances * curve, 1e-4)

        shares = counts * np.maximum(terms.values + terms.second @ variances / 2, 1e-6)
        shares /= shares.sum()
        means = (counts + shares) / (total + 1)
        squares = (counts + 1) * (counts + 2 * shares) / ((total + 1) * (total + 2))
        counts[:] = means * (means - squares).sum() / (squares - means**2).sum()

    def _prior(self, prior: Any, entries: int) -> np.ndarray:
        rule = (
            f"prior must be {entries} positive numbers for these rankings, or a frame with one "
            "such row for each annotator"
        )
        with refusing(rule):
            if isinstance(prior, pd.DataFrame):
                prior = prior.reindex(self.annotators)
            counts = np.array(prior, dtype=float)
        shape = len(self.annotators), entries
        if counts.shape not in (shape, shape[1:]) or not ((counts > 0) & (counts < np.inf)).all():
            raise InputError(f"{rule}; got {prior!r}.")
        return np.broadcast_to(counts, shape).copy()


def _is_ordered(values: Any) -> bool:
    return np.iterable(values) and not isinstance(values, str | bytes | Set | Mapping)


def _is_missing(value: Any) -> bool:
    return not value if isinstance(value, str) else pd.isna(value) is True


def _rows(values: Any, name: str) -> list[Any]:
    if not _is_ordered(values):
        raise InputError(f"{name} must be a list with an entry for each ranking; got {values!r}.")
    return list(values.to_numpy() if isinstance(values, pd.DataFrame) else values)


def _items(ranking: Any, row: int) -> list[Any]:
    items = list(ranking) if _is_ordered(ranking) else []
    while items and _is_missing(items[-1]):  # a table pads its shorter rankings
        items.pop()
    if len(items) < 2:
        raise InputError(
            f"Ranking {row} must be a list of two or more items, best first; got {ranking!r}."
        )
    return items


def _codes(values: Iterable[Any], name: str) -> tuple[np.ndarray, pd.Index]:
    plain = (
        value.item() if hasattr(value, "item") and not value.ndim else value for value in values
    )
    with refusing(f"{name} must hold names or numbers"):
        codes, distinct = pd.factorize(np.fromiter(plain, dtype=object), sort=True)
    if (codes < 0).any() or any(map(_is_missing, distinct)):
        raise InputError(f"{name} has a missing value. Fill it in, or leave its ranking out.")
    return codes, pd.Index(distinct.tolist(), tupleize_cols=False)
