"""What an audit found."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath
from labelsieve.estimation.rates import Estimate
from labelsieve.estimation.review_model import ReviewModel
from labelsieve.learners.top_probabilities import ByClass
from labelsieve.results import answers, reviewing
from labelsieve.tasks.classification import transitions
from labelsieve.tasks.classification.crowd import Crowd

FORMAT_VERSION = 2


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AuditResult:
    """Which labels look wrong, and how noisy the set is. Positions count input rows from 0."""

    # In input order, with X's index: given, suggested, error_probability, flagged, reason.
    rows: pd.DataFrame
    noise_rate: float  # the estimated share of given labels that are wrong
    noise_rate_interval: tuple[float, float] | None = None  # 90%; format 1 needs answers for it
    transition: pd.DataFrame  # true class × given class, in the order of `classes`
    classes: tuple[Hashable, ...]
    ids: np.ndarray  # object array
    codes: np.ndarray  # int64: the given class as a position in `classes`; -1 where missing
    probabilities: ByClass  # n × K float32: each true class, from inputs alone, out of sample
    trusted: np.ndarray  # bool: the true label is known: as given, or from a review
    groups: np.ndarray  # int64: copies and rows of one group share a number
    conclusive: bool = True  # False: the inputs say too little for the audit to tell
    conflicting_duplicates: tuple[tuple[int, ...], ...] = ()  # same inputs, different labels
    near_duplicates: tuple[tuple[int, ...], ...] = ()  # nearly the same inputs, whatever the labels
    outliers: tuple[int, ...] = ()  # rows that fit no class
    unreadable: tuple[int, ...] = ()  # rows whose image is damaged or missing
    columns: dict[str, str] = field(default_factory=dict)  # how each was used, or why not
    warnings: tuple[str, ...] = ()
    previews: dict[int, dict[str, Any]] = field(default_factory=dict)  # see `make_previews`
    evidence: dict[str, np.ndarray] = field(default_factory=dict)  # numeric; stored as they are
    source: dict[str, Any] | None = None  # the input's path, checksum and reading options
    crowd: Crowd | None = None  # with annotations; `probabilities` then include the votes
    reviews: dict[int, Hashable] = field(default_factory=dict)  # position: label, DROP or NewClass
    picked: frozenset[int] = frozenset()  # reviewed rows that the queue did not offer
    revision: reviewing.Revision | None = None  # set by `with_reviews`

    def __post_init__(self) -> None:
        # Plain Python values, so that NumPy's never reach JSON or a truth test.
        plain = {
            "noise_rate": float(self.noise_rate),
            "conclusive": bool(self.conclusive),
            "outliers": tuple(map(int, self.outliers)),
            "unreadable": tuple(map(int, self.unreadable)),
        }
        for name in ("conflicting_duplicates", "near_duplicates"):
            plain[name] = tuple(tuple(map(int, group)) for group in getattr(self, name))
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    def next_to_review(self, n: int = 20, skip: Iterable[int] = ()) -> list[int]:
        """Positions worth a person's time: a random sample, mixed with the likeliest errors."""
        skipped = np.array([reviewing.checked_position(self, row) for row in skip], np.int64)
        return self.review_model.queue(reviewing.checked_count(n), skipped)

    def with_reviews(self, reviews: Mapping[int, Any], picked: Iterable[int] = ()) -> AuditResult:
        """A new audit that has also learned from these answers: position to true label.

        `labelsieve.DROP` says that a row fits no class, `labelsieve.NewClass(label)` gives it one
        that the data lacks, and None withdraws an earlier answer. `picked` names the rows that
        did not come from `next_to_review`, so that they are not taken for a random sample.
        """
        return reviewing.with_reviews(self, reviews, picked)

    @property
    def new_classes(self) -> tuple[Hashable, ...]:
        """The classes that reviews gave and the data lacks. They are not among `classes`."""
        return answers.new_classes(self.reviews.values())

    def without_reviews(self) -> AuditResult:
        """The audit as it was first made."""
        return replace(self, **self.revision.replaced, revision=None) if self.revision else self

    @property
    def errors_remaining(self) -> float:
        """The expected number of wrong labels among the rows that nobody has reviewed."""
        return float(self.review_model.errors[self.review_model.open].sum())

    @property
    def draw_chances(self) -> np.ndarray:
        """Each row's chance of being hit by any one draw of the queue's random sample."""
        return self.review_model.first.draws.chances.copy()

    def similar(self, position: int, n: int = 5) -> list[int]:
        """The rows whose inputs are most like this row's, nearest first."""
        row, count = reviewing.checked_position(self, position), reviewing.checked_count(n)
        return self.review_model.first.similar(row, count)

    def true_accuracy(self, predictions: Any) -> Estimate:
        """A model's accuracy against the true classes of the labelled rows, with a 90% interval.

        Give one predicted label for each audited row. Until about 15 rows of the queue are
        reviewed, the interval spans all that is possible.
        """
        return self.review_model.accuracy(reviewing.predicted_codes(self, predictions))

    @property
    def annotators(self) -> pd.DataFrame | None:
        """By annotator: `votes`, and `quality`, the estimated share of them that are right."""
        return self.crowd.table() if self.crowd else None

    def annotator_confusion(self, annotator: Hashable) -> pd.DataFrame:
        """True class by the class that this annotator votes for. Rows sum to 1."""
        crowd, axes = self._crowd(), self.transition
        shares = crowd.confusion(crowd.position(annotator), len(self.classes))
        return pd.DataFrame(shares, axes.index, axes.columns.rename("vote"))

    def next_to_vote(self, n: int = 20) -> list[int]:
        """The positions where one more vote would help most."""
        return self._crowd().wanted(reviewing.checked_count(n), self.trusted)

    def _crowd(self) -> Crowd:
        if self.crowd is None:
            raise InputError("This audit has no annotators. Audit again with annotations.")
        return self.crowd

    @cached_property
    def review_model(self) -> ReviewModel:
        return self.revision.review_model if self.revision else reviewing.first_review_model(self)

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        interval, classes = self.noise_rate_interval, [json_label(c) for c in self.classes]
        crowd = {}
        if self.crowd:
            names = [json_label(name) for name in self.crowd.names]
            crowd = self.crowd.summary(names, classes, self.trusted)
        return {
            "rows": len(self.rows),
            "classes": classes,
            "flagged": int(self.rows["flagged"].sum()),
            "noise_rate": self.noise_rate,
            "noise_rate_interval": None if interval is None else [float(v) for v in interval],
            "reviewed": len(self.reviews),
            "new_classes": [json_label(label) for label in self.new_classes],
            "transition": transitions.as_json(self.transition),
            "columns": dict(self.columns),
            "warnings": list(self.warnings),
            "conclusive": self.conclusive,
            "conflicting_duplicates": [list(group) for group in self.conflicting_duplicates],
            "near_duplicates": [list(group) for group in self.near_duplicates],
            "outliers": list(self.outliers),
            "unreadable": list(self.unreadable),
            **crowd,
            "format_version": FORMAT_VERSION,
        }

    def issues(self) -> pd.DataFrame:
        """The contents of issues.csv: every row, most suspect first."""
        table = self.rows.reset_index(drop=True)
        table.insert(0, "row", np.arange(len(table)))
        table.insert(1, "id", pd.Series(self.ids, dtype=object))
        return table.iloc[suspect_order(self.rows)].reset_index(drop=True)

    def save(self, folder: StrPath) -> None:
        """Write issues.csv, summary.json, report.html and what `load_audit` reads."""
        from labelsieve.results.store import save_audit

        save_audit(self, folder)

    def _repr_html_(self) -> str:
        from labelsieve.results.report.notebook import SUSPECTS_SHOWN, render_notebook

        issues = self.issues()
        suspects = issues[issues["flagged"]].head(SUSPECTS_SHOWN)
        return render_notebook(self.summary(), suspects, self.previews)

    def __repr__(self) -> str:
        rate = f"noise rate {self.noise_rate:.1%}" if self.conclusive else "cannot tell"
        if self.conclusive and self.noise_rate_interval:
            rate += " ({:.1%} to {:.1%})".format(*self.noise_rate_interval)
        return (
            f"<AuditResult: {len(self.rows):,} rows, {len(self.classes):,} classes, "
            f"{int(self.rows['flagged'].sum()):,} flagged, {rate}>"
        )


def suspect_order(rows: pd.DataFrame) -> np.ndarray:
    """Positions by falling error probability; among equals, flagged first, then input order."""
    return np.lexsort((~rows["flagged"].to_numpy(bool), -rows["error_probability"].to_numpy(float)))


def json_label(label: Hashable) -> Any:
    value = label.item() if isinstance(label, np.number | np.bool_) else label
    is_json = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_json else str(label)
