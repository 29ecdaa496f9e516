"""A finished audit as a plain record, which knows neither its store nor the review log."""

from collections.abc import Hashable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from labelsieve.data import LabelKind, Labels
from labelsieve.estimation.crowd import Crowd
from labelsieve.estimation.rates import Estimate
from labelsieve.estimation.review_model import FirstAudit, ReviewModel
from labelsieve.results.answers import is_wrong, new_classes
from labelsieve.results.label_model import LabelModel
from labelsieve.results.splits import SplitFindings
from labelsieve.results.votes import ModelVotes

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Revision:
    """What reviews replaced in an audit, and what they taught."""

    replaced: dict[str, Any]
    review_model: ReviewModel


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record:
    """Positions count input rows from 0. `AuditResult` describes the fields that users read."""

    rows: pd.DataFrame
    noise_rate: float
    noise_rate_interval: tuple[float, float] | None = None  # format 1 needs answers for it
    model: LabelModel
    ids: np.ndarray  # object array
    codes: np.ndarray  # int64: rows with the same label share a number; -1 where missing
    trusted: np.ndarray  # bool: the true label is known: as given, or from a review
    groups: np.ndarray  # int64: copies and rows of one group share a number
    conclusive: bool = True
    conflicting_duplicates: tuple[tuple[int, ...], ...] = ()
    near_duplicates: tuple[tuple[int, ...], ...] = ()
    by_split: SplitFindings | None = None
    outliers: tuple[int, ...] = ()
    unreadable: tuple[int, ...] = ()
    defects: dict[str, tuple[int, ...]] = field(default_factory=dict)  # see `find_defects`
    columns: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    previews: dict[int, dict[str, Any]] = field(default_factory=dict)  # see `make_previews`
    evidence: dict[str, np.ndarray] = field(default_factory=dict)  # numeric; stored as they are
    source: dict[str, Any] | None = None  # the input's path, checksum and reading options
    crowd: Crowd | None = None  # with annotations
    check: dict[str, Any] | None = None  # against a model: its part of the summary
    reviews: dict[int, Any] = field(default_factory=dict)  # position: a label or DROP
    picked: frozenset[int] = frozenset()  # reviewed rows that the queue did not offer
    votes: ModelVotes = field(default_factory=ModelVotes)
    revision: Revision | None = None
    # The reviews as of loading. Saving records only what was changed since, and so undoes nothing
    # that was decided elsewhere meanwhile.
    loaded: dict[int, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Plain Python values, so that NumPy's never reach JSON or a truth test.
        plain = {
            "noise_rate": float(self.noise_rate),
            "conclusive": bool(self.conclusive),
            "outliers": tuple(map(int, self.outliers)),
            "unreadable": tuple(map(int, self.unreadable)),
            "defects": {name: tuple(map(int, rows)) for name, rows in self.defects.items()},
        }
        for name in ("conflicting_duplicates", "near_duplicates"):
            plain[name] = tuple(tuple(map(int, group)) for group in getattr(self, name))
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    @property
    def kind(self) -> LabelKind:
        return self.model.kind

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.kind.classes

    @property
    def new_classes(self) -> tuple[Hashable, ...]:
        return new_classes(self.reviews.values())

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.codes, self.rows["given"].to_numpy(object), self.kind)

    def label(self, row: int) -> Any:
        """As given, and parsed; None where there is none."""
        return self.kind.parse(self.labels.given[row]) if self.codes[row] >= 0 else None

    def has(self, labels: Labels) -> bool:
        """Whether these are the labels that were audited."""
        kind, rows = labels.kind, np.unique(self.codes, return_index=True)[1].tolist()
        return (
            (kind.task, kind.classes) == (self.kind.task, self.classes)
            and np.array_equal(labels.codes, self.codes)
            and all(
                self.label(r) == kind.parse(labels.given[r]) for r in rows if self.codes[r] >= 0
            )
        )

    def without_reviews(self) -> Self:
        return replace(self, **self.revision.replaced, revision=None) if self.revision else self

    @cached_property
    def review_model(self) -> ReviewModel:
        if self.revision:
            return self.revision.review_model
        errors = self.rows["error_probability"].to_numpy(float)
        return self.learning(FirstAudit(self.codes >= 0, self.trusted, errors, self.evidence), {})

    def learning(
        self, first: FirstAudit, answers: Mapping[int, Any], picked: frozenset[int] = frozenset()
    ) -> ReviewModel:
        """What `answers`, in the order of their rows, make of the audit before any review."""
        wrong = {
            row: self.codes[row] >= 0 and is_wrong(self.kind, self.label(row), answer)
            for row, answer in answers.items()
        }
        cast = self.votes.beside(self.labels, self.model) if self.votes else None
        return ReviewModel(first, wrong, partial(_odds, self.model, answers), picked, cast)

    @property
    def errors_remaining(self) -> float:
        return float(self.review_model.errors[self.review_model.open].sum())

    @cached_property
    def splits(self) -> dict[str, dict[str, Any]]:
        if self.by_split is None:
            return {}
        interval = self.noise_rate_interval if self.conclusive else None
        overall = Estimate(self.noise_rate, *map(float, interval)) if interval else None
        flagged, classes = self.rows["flagged"].to_numpy(bool), [*map(json_label, self.classes)]
        return self.by_split.summary(self.review_model, overall, flagged, classes)

    @property
    def split_leaks(self) -> tuple[int, ...]:
        return tuple(self.by_split.leaks.tolist()) if self.by_split else ()

    def summary(self) -> dict[str, Any]:
        interval, classes = self.noise_rate_interval, [json_label(c) for c in self.classes]
        crowd, check = {}, deepcopy(self.check or {})
        new = [*check.pop("new_classes", ()), *map(json_label, self.new_classes)]
        if self.crowd:
            names = [json_label(name) for name in self.crowd.names]
            crowd = self.crowd.summary(names, classes, self.trusted)
        return {
            "task": self.kind.task,
            "rows": len(self.rows),
            "classes": classes,
            "flagged": int(self.rows["flagged"].sum()),
            "noise_rate": self.noise_rate,
            "noise_rate_interval": None if interval is None else [float(v) for v in interval],
            "reviewed": len(self.reviews),
            "new_classes": new,
            **self.model.summary(),
            "columns": dict(self.columns),
            "warnings": list(self.warnings),
            "conclusive": self.conclusive,
            "conflicting_duplicates": [list(group) for group in self.conflicting_duplicates],
            "near_duplicates": [list(group) for group in self.near_duplicates],
            "splits": deepcopy(self.splits),
            "split_leaks": list(self.split_leaks),
            "outliers": list(self.outliers),
            "unreadable": list(self.unreadable),
            "defects": {name: list(rows) for name, rows in self.defects.items()},
            **crowd,
            **({"judge": self.votes.summary(self.labels, self.reviews)} if self.votes else {}),
            **check,
            "format_version": FORMAT_VERSION,
        }

    def issues(self) -> pd.DataFrame:
        table = self.rows.reset_index(drop=True)
        table.insert(0, "row", np.arange(len(table)))
        table.insert(1, "id", pd.Series(self.ids, dtype=object))
        if self.votes:
            shown = {row: self.votes.shown(row, self.kind) for row in self.votes.answers}
            table["model_vote"] = pd.Series(shown, dtype=object)
        return table.iloc[suspect_order(self.rows)].reset_index(drop=True)


def _odds(
    model: LabelModel, answers: Mapping[int, Any], first: FirstAudit, wrong: np.ndarray
) -> np.ndarray:
    """Not a closure, since results are pickled."""
    return model.odds(first, answers, wrong)


def suspect_order(rows: pd.DataFrame) -> np.ndarray:
    """Positions by falling error probability; among equals, flagged first, then input order."""
    return np.lexsort((~rows["flagged"].to_numpy(bool), -rows["error_probability"].to_numpy(float)))


def json_label(label: Hashable) -> Any:
    value = label.item() if isinstance(label, np.number | np.bool_) else label
    is_json = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_json else str(label)
