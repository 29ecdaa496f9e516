"""Keeping test rows, and all that was learnt from their labels, out of training."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve.api.auditing import audit_record
from labelsieve.data import Dataset, LabelKind, aligned_rows
from labelsieve.data.labels import one_per_row
from labelsieve.results.answers import DROP, NewClass
from labelsieve.results.record import Record
from labelsieve.results.reviewing import with_only_reviews
from labelsieve.tasks.base import Settings

_OF_A_METHOD = ("options", "network", "epochs", "image_size", "checkpoints", "confidences")


def training_values(dataset: Dataset, values: Any, name: str) -> Any:
    """Those of the training rows, out of one for each row."""
    if values is None or dataset.read_training_rows is None:
        return values
    return one_per_row(values, name, len(dataset))[dataset.training_rows].tolist()


def training_predictions(dataset: Dataset, predictions: Any) -> Any:
    """A user's own, which may cover all rows or just those for training."""
    with suppress(InputError):
        if dataset.read_training_rows:
            return aligned_rows(dataset, predictions).take(dataset.training_rows, axis=0)
    return predictions


def training_audit(
    dataset: Dataset, training: Dataset, record: Record | None, settings: Settings
) -> Record | None:
    """An audit of the training rows alone, with the answers that `record` has on them.

    The scores in `record` came from models that saw the test labels, so they cannot be used. Its
    queue followed those scores, so the answers do not count as a random sample either.
    """
    rows = dataset.training_rows
    reviews = record.reviews if record else {}
    answered = np.flatnonzero(np.isin(rows, list(reviews))).tolist()
    if not answered:
        return None
    assert record is not None
    plain: dict[str, Any] = dict.fromkeys(_OF_A_METHOD) | {"pretrained": False, "frozen": False}
    own = audit_record(training, replace(settings, method="auto", **plain))
    answers = {place: _carried(reviews[rows[place]], record.kind, own.kind) for place in answered}
    return with_only_reviews(own, answers, answered)


def _carried(answer: Any, old: LabelKind, new: LabelKind) -> Any:
    """It may name a class that only test rows have."""
    if answer is not DROP:
        with suppress(InputError):
            return new.parse(old.shaped(answer))
        if new.codes_are_classes:
            return new.parse(NewClass(old.shaped(answer)))
    return DROP
