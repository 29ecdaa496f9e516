"""Comparing models on the true labels."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath
from labelsieve.api.result import AuditResult, load_audit
from labelsieve.estimation.comparing import Outcomes, Trial
from labelsieve.estimation.subsets import subset_rate
from labelsieve.io.formats import file_format, split_name
from labelsieve.results.placing import Placer
from labelsieve.results.predictions import read_predictions
from labelsieve.results.record import Record
from labelsieve.results.reviewing import checked_count

_BEYOND_CHANCE = 2  # standard errors
_FEWEST_FOR_WARNING = 50


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How models do against the true labels of the rows that all of them predict.

    Attributes:
        models (DataFrame): By name: `accuracy`, the ends `low` and `high` of its 90% interval,
            and `on_given_labels`.
        differences (DataFrame): For each pair, `first` and `second`: the `difference` of their
            accuracies with `low` and `high`, the number of rows that they `disagree` on, and the
            `better` one, which is None while the interval holds 0.
        rows (int): How many rows were scored.
        reviewed (int): How many of them have an answer.
        warnings (tuple): Sentences about the predictions.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> labelsieve.evaluate(labelsieve.audit(X, y), {"zeros": 0 * y}).rows
        150
    """

    models: pd.DataFrame
    differences: pd.DataFrame
    rows: int
    reviewed: int
    warnings: tuple[str, ...]
    _queue: np.ndarray = field(repr=False)

    def next_to_review(self, n: int = 20) -> list[int]:
        """A random sample, mostly of rows on which the models disagree.

        Answer them in order, and give them to `with_reviews` as `picked` too.
        """
        return self._queue[: checked_count(n)].tolist()

    def verdicts(self) -> list[str]:
        """A sentence for each pair."""

        def said(one: dict[Any, Any]) -> str:
            verdict = "cannot tell yet" if one["low"] < one["high"] else "they are equal"
            verdict = verdict if one["better"] is None else f"{one['better']} is better"
            line = "{first} - {second}: {difference:+.1%} ({low:+.1%} to {high:+.1%})"
            return f"{line.format(**one)}; {verdict}"

        return [*map(said, self.differences.to_dict("records"))]

    def summary(self, n: int = 20) -> dict[str, Any]:
        """What `labelsieve evaluate --json` prints, with `n` rows to review."""

        def lines(table: pd.DataFrame) -> list[dict[Any, Any]]:
            return [
                one | {"interval": [one["low"], one["high"]]} for one in table.to_dict("records")
            ]

        return {
            "rows": self.rows,
            "reviewed": self.reviewed,
            "models": lines(self.models.reset_index()),
            "differences": lines(self.differences),
            "next_to_review": self.next_to_review(n),
            "warnings": list(self.warnings),
        }


def evaluate(
    audit: AuditResult | StrPath, predictions: Any, split: str | None = None
) -> Evaluation:
    """Estimate models' accuracies against the true labels, and the differences between them.

    Args:
        audit: An audit or its folder. Its answers narrow the intervals.
        predictions: A dict by the models' names, a list of files, or one model's. Each is a file,
            table or array of labels or probabilities, made without those rows' labels or answers.
            Lines are matched by id or `row`, or else stand in order for all rows or the test rows.
        split: Score only the rows of this split.

    Returns:
        The estimates with 90% intervals, and the rows to review next.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_wine
        >>> X, truth = load_wine(return_X_y=True)
        >>> y = labelsieve.noise.corrupt(truth, "symmetric:0.2")
        >>> result, models = labelsieve.audit(X, y), {"copier": y, "perfect": truth}
        >>> rows = labelsieve.evaluate(result, models).next_to_review(30)
        >>> result = result.with_reviews({row: truth[row] for row in rows}, picked=rows)
        >>> labelsieve.evaluate(result, models).differences["better"].tolist()
        ['perfect']
    """
    record = (audit if isinstance(audit, AuditResult) else load_audit(audit)).record
    labels, counted, warnings = _read(record, _by_name(predictions), split)
    learnt, names = record.review_model, list(labels)
    apart = {(a, b): counted & (labels[a] != labels[b]) for a, b in combinations(names, 2)}
    trial = Trial(learnt, counted, np.any([*apart.values(), counted & False], axis=0))
    model, errors = record.without_reviews().model, _errors_left(record, counted)
    rest = record.reviews, record.labels.given
    outcomes = {k: model.outcomes(learnt, *rest, one, trial.sampled) for k, one in labels.items()}
    models = pd.DataFrame(
        [trial.mean(one, counted, errors) for one in outcomes.values()],
        pd.Index(names, name="name", dtype=object),
        ["accuracy", "low", "high"],
    ).assign(on_given_labels=[one.if_right[counted].mean() for one in outcomes.values()])
    pairs = [
        (
            a,
            b,
            *_difference(trial, outcomes[a].lead_over(outcomes[b]), rows, errors),
            int(rows.sum()),
        )
        for (a, b), rows in apart.items()
    ]
    differences = pd.DataFrame(
        pairs, columns=["first", "second", "difference", "low", "high", "disagree"]
    )
    _reconcile(models, differences)
    better = [a if low > 0 else b if high < 0 else None for a, b, _, low, high, _ in pairs]
    differences["better"] = pd.Series(better, dtype=object)
    for name in names:
        warnings += _order_notes(record, name, labels[name], counted, outcomes[name])
    counts = int(counted.sum()), int(learnt.reviewed[counted].sum())
    return Evaluation(models, differences, *counts, tuple(warnings), trial.queue())


def _by_name(predictions: Any) -> Mapping[Any, Any]:
    if isinstance(predictions, Mapping):
        return predictions
    items: Iterable[Any] = [predictions] if isinstance(predictions, str | os.PathLike) else ()
    if isinstance(predictions, list | tuple) and all(map(_is_file, predictions)):
        items = predictions
    if not (paths := list(dict.fromkeys(map(Path, items)))):
        return {"model": predictions}
    stems = [split_name(path)[0] for path in paths]
    return {
        stem if stems.count(stem) == 1 else str(p): p for stem, p in zip(stems, paths, strict=True)
    }


def _is_file(item: Any) -> bool:
    """A list of texts may also be one model's labels."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    return bool(file_format(Path(item))) or item.lower().endswith(".npy")


def _read(
    record: Record, predictions: Mapping[Any, Any], split: str | None
) -> tuple[dict[Any, np.ndarray], np.ndarray, list[str]]:
    """Each model's label for every row, the rows to score, and warnings."""
    if not predictions:
        raise InputError("Give the predictions of at least one model.")
    placer, labels, warnings = Placer(record, split), {}, []
    wanted, covered = placer.wanted & (record.codes >= 0), np.zeros(len(record.codes), np.int64)
    for name, value in predictions.items():
        notes: list[str] = []
        try:
            rows, own = read_predictions(record, value, placer, notes)
        except InputError as error:
            raise InputError(f"The predictions of {name} cannot be used. {error}") from None
        labels[name] = np.full(len(covered), None)
        labels[name][rows], covered[rows] = own, covered[rows] + 1
        warnings += [f"Of the predictions of {name}: {note}" for note in notes]
    counted = wanted & (covered == len(labels))
    if not counted.any():
        raise InputError(
            "No labelled row has a prediction from every model. Predict the same rows."
        )
    if partly := int((wanted & (covered > 0) & ~counted).sum()):
        warnings.append(f"Rows left out, as only some models predict them: {partly:,}.")
    tested = record.by_split.test_rows[counted] if record.by_split else np.zeros(0, bool)
    if tested.any() and not tested.all():
        warnings.append(
            "Training rows are scored too, which flatters a model that learnt from them. To leave "
            "them out, name the test split with --split."
        )
    return labels, counted, warnings


def _errors_left(record: Record, counted: np.ndarray) -> float:
    """The most open labels that the audit allows to be wrong."""
    learnt, interval = record.review_model, record.noise_rate_interval
    if record.kind.approximate or not (record.conclusive and interval and learnt.error_model):
        return np.inf
    whole = counted[learnt.first.labelled].all()
    high = interval[1] if whole else subset_rate(learnt, counted, conclusive=True).high
    left = max(high * counted.sum() - learnt.wrong[counted[learnt.rows]].sum(), 0)
    return left + np.sqrt(left) + 1  # the count scatters about the rate


def _difference(trial: Trial, lead: Outcomes, rows: np.ndarray, errors: float) -> list[float]:
    """It arises only on the `rows` where the two disagree."""
    if not rows.any():
        return [0.0] * 3
    share = rows.sum() / trial.counted.sum()
    return [round(float((2 * one - 1) * share), 12) for one in trial.mean(lead, rows, errors)]


def _reconcile(models: pd.DataFrame, differences: pd.DataFrame) -> None:
    """Pairs are measured best, so the accuracies are moved to agree with them."""
    leads = (differences.groupby(side)["difference"].sum() for side in ("first", "second"))
    won, lost = (one.reindex(models.index, fill_value=0).astype(float) for one in leads)
    offsets = (won - lost) / len(models)
    # The level that they share is best told by the narrowest interval, and must fit them all.
    weights = 1 / (models["high"] - models["low"] + 1e-9) ** 2
    level = np.average(models["accuracy"] - offsets, weights=weights)
    level = np.clip(level, (models["low"] - offsets).max(), (models["high"] - offsets).min())
    models["accuracy"] = (level + offsets).clip(models["low"], models["high"])


def _order_notes(
    record: Record, name: Any, labels: np.ndarray, counted: np.ndarray, outcomes: Outcomes
) -> list[str]:
    """Lines in the wrong order agree with the labels as often as shuffled ones do."""
    if not record.kind.codes_are_classes or counted.sum() < _FEWEST_FOR_WARNING:
        return []
    given = np.fromiter(record.classes, object)[record.codes[counted]]
    shares = (pd.Series(one).value_counts() / counted.sum() for one in (labels[counted], given))
    own, theirs = shares
    chance = sum(share * theirs.get(label, 0) for label, share in own.items())
    margin = _BEYOND_CHANCE * np.sqrt(chance * (1 - chance) / counted.sum())
    if len(own) < 2 or outcomes.if_right[counted].mean() > chance + margin:
        return []
    return [f"{name} agrees with the labels no more than by chance. Check the order of its lines."]
