"""What an audit found, and all that users can do with it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath
from labelsieve.data import Inputs
from labelsieve.estimation.crowd import Crowd
from labelsieve.estimation.rates import Estimate
from labelsieve.estimation.sketches import nearest
from labelsieve.results.label_model import Arrays, LabelModel
from labelsieve.results.record import Record
from labelsieve.results.report.notebook import SUSPECTS_SHOWN, render_notebook
from labelsieve.results.reviewing import checked_count, checked_position, with_reviews, with_votes
from labelsieve.results.store import load_record, save_audit
from labelsieve.results.votes import ModelVotes
from labelsieve.tasks import DEFAULT_TASK, find_task


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult:
    """Which labels look wrong, and how noisy the set is. Positions count input rows from 0.

    Attributes:
        rows (DataFrame): In input order, with X's index: `given`, `suggested`,
            `error_probability`, `flagged` and `reason`.
        noise_rate (float): The estimated share of given labels that are wrong.
        noise_rate_interval (tuple): Its 90% interval, with or without reviews.
        errors_remaining (float): The expected number of wrong labels that nobody has reviewed.
        conclusive (bool): False if the inputs say too little for the audit to tell.
        classes (tuple): The classes; empty for regression.
        reviews (dict): The answers so far, by position.
        conflicting_duplicates (tuple): Groups of rows with the same inputs and different labels.
        near_duplicates (tuple): Groups of rows with nearly the same inputs.
        splits (dict): By name, each split's `rows`, `flagged`, `reviewed`, `noise_rate`,
            `noise_rate_interval`, `leaks`, `missing_classes`, and whether it is a `test` split.
        split_leaks (tuple): Rows with a copy or near copy in another split.
        outliers (tuple): Rows unlike all others; after `check`, unlike those in training.
        unreadable (tuple): Rows whose image or sound is damaged or missing.
        defects (dict): The rows with "blank_images", "blurred_images", "tiny_images",
            "silent_sounds", "empty_texts" or "garbled_texts"; a key that no row has is left out.
        columns (dict): How each column was used, or why not.
        warnings (tuple): Sentences about the data.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_wine
        >>> X, truth = load_wine(return_X_y=True)
        >>> result = labelsieve.audit(X, labelsieve.noise.corrupt(truth, "symmetric:0.2"))
        >>> answers = {row: truth[row] for row in result.next_to_review(40)}
        >>> low, high = result.with_reviews(answers).noise_rate_interval
        >>> 0.1 < low < high < 0.3
        True
    """

    record: Record

    def __getattr__(self, name: str) -> Any:
        if name == "record" or name.startswith("_"):  # as while it is unpickled
            raise AttributeError(name)
        return getattr(self.record, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self.record)})

    @property
    def task(self) -> str:
        """The kind of label."""
        return self.record.kind.task

    @property
    def new_classes(self) -> tuple[Hashable, ...]:
        """After `check`, those that the model lacks. Then those that only reviews gave."""
        count, classes = len((self.record.check or {}).get("new_classes", ())), self.record.classes
        return (*classes[len(classes) - count :], *self.record.new_classes)

    @property
    def drift(self) -> bool | None:
        """After `check`: whether the batch differs from the training rows. None if not tested."""
        return (self.record.check or {}).get("drift")

    @property
    def drift_findings(self) -> pd.DataFrame:
        """A line for each difference: `of` (inputs or labels), `what`, two shares and a p-value."""
        columns = ["of", "what", "share", "training_share", "p_value"]
        return pd.DataFrame((self.record.check or {}).get("drift_findings", []), columns=columns)

    @property
    def parts(self) -> pd.DataFrame | None:
        """Where a label has parts, a line for each; else None.

        The columns are `row`, `part`, `given`, `suggested`, `error_probability` and `flagged`.
        """
        return self.record.model.parts(self.record.rows)

    @property
    def probabilities(self) -> Any:
        """Rows × classes: each class's probability, from the inputs alone and out of sample."""
        return self.record.model.probabilities

    @property
    def transition(self) -> pd.DataFrame | None:
        """For classification: true class by given class. Rows sum to 1."""
        return self.record.model.transition

    @property
    def tolerance(self) -> float | None:
        """For regression: a value further than this from the truth counts as wrong."""
        return self.record.kind.form().get("tolerance")

    def issues(self) -> pd.DataFrame:
        """The contents of issues.csv: every row, most suspect first."""
        return self.record.issues()

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        return self.record.summary()

    def next_to_review(self, n: int = 20, skip: Iterable[int] = ()) -> list[int]:
        """Rows worth a person's time: a random sample, mixed with the likeliest errors.

        Args:
            n: How many.
            skip: Positions not to offer.

        Returns:
            Positions, in the order in which to answer them.
        """
        skipped = np.array([checked_position(self.record, row) for row in skip], np.int64)
        return self.record.review_model.queue(checked_count(n), skipped)

    def with_reviews(self, reviews: Mapping[int, Any], picked: Iterable[int] = ()) -> "AuditResult":
        """Learn from people's answers.

        Args:
            reviews: By position, the row's whole true label. `DROP` says that it has none,
                `NewClass(label)` gives it a class that the data lacks, and None withdraws an
                earlier answer.
            picked: The rows that did not come from `next_to_review`, so that they are not taken
                for a random sample.

        Returns:
            A new audit, with these answers and the earlier ones.
        """
        return AuditResult(with_reviews(self.record, reviews, picked))

    def with_votes(self, votes: Mapping[int, Any], model: str = "model") -> "AuditResult":
        """Add a model's votes, as `ask` does. They count as far as reviews bear them out.

        Args:
            votes: By position, the label that the model gave without seeing the row's own, or None
                for unsure. To narrow the interval, they must be on the rows of `next_for_model`.
            model: Its name. Only the votes of the model that voted last count.

        Returns:
            A new audit, with these votes and the earlier ones. A model's first vote on a row stays.
        """
        return AuditResult(with_votes(self.record, votes, model))

    def next_for_model(self, n: int = 500) -> list[int]:
        """The rows that `ask` puts to a model: the first `n` of the queue, reviewed or not."""
        first = replace(self.record.without_reviews(), votes=ModelVotes())
        return AuditResult(first).next_to_review(n)

    def without_reviews(self) -> "AuditResult":
        """The audit as it was first made."""
        return AuditResult(self.record.without_reviews()) if self.record.revision else self

    @property
    def draw_chances(self) -> np.ndarray:
        """Each row's chance of being hit by any one draw of the queue's random sample."""
        return self.record.review_model.first.draws.probabilities.copy()

    def similar(self, position: int, n: int = 5) -> list[int]:
        """The `n` rows whose inputs are most like those at `position`, nearest first."""
        row, count = checked_position(self.record, position), checked_count(n)
        return nearest(self.record.review_model.first.sketches, row, count)

    def true_accuracy(self, predictions: Any) -> Estimate:
        """The share of a model's predictions that are right, against the true labels.

        Args:
            predictions: A predicted label for each audited row.

        Returns:
            `estimate`, and the ends `low` and `high` of a 90% interval. Until about 15 rows of
                the queue are reviewed, the interval spans all that is possible.
        """
        record, model = self.record, self.record.without_reviews().model
        return model.accuracy(record.review_model, record.reviews, record.labels.given, predictions)

    @property
    def annotators(self) -> pd.DataFrame | None:
        """By annotator: `votes`, and `quality`, the estimated share of them that are right."""
        return self.record.crowd.table() if self.record.crowd else None

    def annotator_confusion(self, annotator: Hashable) -> pd.DataFrame:
        """True class by the class that `annotator` votes for. Rows sum to 1."""
        crowd, axes = self._crowd(), self.transition
        assert axes is not None
        shares = crowd.confusion(crowd.position(annotator), len(axes))
        return pd.DataFrame(shares, axes.index, axes.columns.rename("vote"))

    def next_to_vote(self, n: int = 20) -> list[int]:
        """The `n` positions where one more vote would help most."""
        return self._crowd().wanted(checked_count(n), self.record.trusted)

    def save(self, folder: StrPath) -> None:
        """Write issues.csv, summary.json, report.html and what `load_audit` reads to `folder`."""
        save_record(self.record, folder)

    def _crowd(self) -> Crowd:
        if self.record.crowd is None:
            raise InputError("This audit has no annotators. Audit again with annotations.")
        return self.record.crowd

    def _repr_html_(self) -> str:
        issues = self.issues()
        suspects = issues[issues["flagged"]].head(SUSPECTS_SHOWN)
        return render_notebook(self.summary(), suspects, self.record.previews, self.record.kind)

    def __repr__(self) -> str:
        record = self.record
        rate = f"noise rate {record.noise_rate:.1%}" if record.conclusive else "cannot tell"
        if record.conclusive and record.noise_rate_interval:
            rate += " ({:.1%} to {:.1%})".format(*record.noise_rate_interval)
        classes = f"{len(record.classes):,} classes, " * bool(record.classes)
        flagged = int(record.rows["flagged"].sum())
        return f"<AuditResult: {len(record.rows):,} rows, {classes}{flagged:,} flagged, {rate}>"


def load_audit(folder: StrPath) -> AuditResult:
    """Restore a saved audit, with all decisions. Its CSV, summary and report are not read.

    Args:
        folder: What `AuditResult.save` or `labelsieve audit` wrote.

    Returns:
        The audit, which has learned from the decisions made since.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_iris
        >>> labelsieve.audit(*load_iris(return_X_y=True)).save("audit")
        >>> len(labelsieve.load_audit("audit").rows)
        150
    """
    return AuditResult(load_record(folder, _unpack))


def save_record(record: Record, folder: StrPath, inputs: Inputs | None = None) -> Record:
    return save_audit(record, folder, _unpack, inputs)


def _unpack(config: dict[str, Any], arrays: Arrays, given: np.ndarray) -> LabelModel:
    return find_task(config.get("task", DEFAULT_TASK)).unpack(config, arrays, given)
