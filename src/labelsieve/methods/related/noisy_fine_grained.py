"""Noisy fine-grained recognition: drop what was filed under two classes, and ask for more."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from operator import index
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labelsieve._utils.errors import InputError, refusing
from labelsieve._utils.options import checked
from labelsieve.data.near_points import components, links, projection, tight_sets
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.filtering import (
    LAST_ROW_DEPARTURE,
    SAME_STEPS_DEPARTURE,
    train_on_kept,
)
from labelsieve.methods.parts.selection import row_losses
from labelsieve.methods.parts.standalone import numbers
from labelsieve.noise.arrays import as_probabilities
from labelsieve.training import Run, Stage, Verdict


@dataclass(frozen=True)
class NoisyFineGrained(Method):
    READS_TOKENS = False

    def fit(self, run: Run) -> Stage:
        conflicts = cross_filed(copy_sets(run), run.rows.labels)
        stage = train_on_kept(run, Verdict(conflicts.float(), conflicts))
        assert stage.verdict
        dropped, doubt = stage.verdict.flagged, 1 - (-row_losses(stage)).exp()
        stage.verdict = Verdict(dropped + doubt / 2, dropped)
        return stage


def copy_sets(run: Run) -> Tensor:
    """A number for each row, shared by its copies and near copies.

    A group alone may be the user's, such as a patient. Likeness alone may be chance, as in a table
    of a few categories, where the library has joined no groups. Copies have both.
    """
    directions = torch.tensor(projection(math.prod(run.rows.source.shape)), device=run.device)
    points = run.evaluate(torch.nn.Identity(), lambda batch: batch.plain.flatten(1) @ directions)
    alike = components(len(points), [links(tight_sets(points.cpu().numpy())[0])])
    keys = run.rows.groups * len(points) + torch.tensor(alike, device=run.device)
    return keys.unique(return_inverse=True)[1]


def cross_filed(sets: Tensor, labels: Tensor) -> Tensor:
    """The rows whose set holds more than one label."""
    lowest, highest = (
        torch.zeros_like(labels).scatter_reduce(0, sets, labels, end, include_self=False)
        for end in ("amin", "amax")
    )
    return (lowest != highest)[sets]


def questions(
    probabilities: Any, budget: int, prior: Any = None, asked: Iterable[tuple[int, int]] = ()
) -> list[tuple[int, int]]:
    """One round of active collection: which pool rows to ask "is this a k?" about.

    Add the rows that are confirmed to the training set, retrain, and call this again.

    Args:
        probabilities: The current model's on an unlabelled pool, rows × classes.
        budget: b. Class k gets ⌈bπ_k⌉ questions.
        prior: π, the wanted share of each class; even if not given.
        asked: The (row, class) pairs of earlier rounds, which are not asked again.

    Returns:
        (row, class) pairs: for each class its likeliest rows, not its most uncertain.

    Examples:
        >>> from labelsieve.methods.related.noisy_fine_grained import questions
        >>> questions([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]], budget=2, asked=[(0, 0)])
        [(1, 0), (2, 1)]
    """
    scores = as_probabilities(numbers(probabilities, "probabilities"))
    budget, (rows, classes) = checked("budget", budget, int, ge=1), scores.shape
    with refusing("prior must be a share for each class"):
        shares = np.full(classes, 1 / classes) if prior is None else np.asarray(prior, float)
    if shares.shape != (classes,) or not (shares.min() >= 0 and abs(shares.sum() - 1) < 0.011):
        raise InputError(f"prior must be {classes} shares that sum to 1; got {prior!r}.")
    with refusing("asked must be (row, class) pairs of whole numbers"):
        pairs = [(index(row), index(k)) for row, k in asked]
    for row, k in pairs:
        if not (0 <= row < rows and 0 <= k < classes):
            raise InputError(f"asked must lie in {rows} rows and {classes} classes; got {row, k}.")
        scores[row, k] = -1
    return [
        (int(row), k)
        for k, share in enumerate(shares)
        for row in np.argsort(-scores[:, k], kind="stable")[: math.ceil(budget * share - 1e-9)]
        if scores[row, k] >= 0
    ]


RECORD = MethodRecord(
    name="noisy-fine-grained",
    method=NoisyFineGrained,
    family=Family.DATA,
    paper="Krause, Sapp, Howard, Zhou, Toshev, Duerig, Philbin and Fei-Fei, The Unreasonable "
    "Effectiveness of Noisy Data for Fine-Grained Recognition, ECCV 2016",
    idea="Every copy of an input that was filed under more than one class is dropped, and the "
    "rest is learnt plainly. Where no copies disagree, it is `ce`.",
    departures=(
        "Copies are found by this library's own search, not by a learned binary hash. Copies of "
        "test inputs are not dropped, since training sees no test set.",
        "Beneath the rows dropped, the others are ranked by the trained network's doubt.",
        "Active collection is the separate function `questions`; raters and rounds are the "
        "caller's.",
        SAME_STEPS_DEPARTURE,
        LAST_ROW_DEPARTURE,
    ),
    source="From the paper as recalled, not checked. google/goldfinch holds only its data.",
    passes=1,
    judges_rows=True,
    designed_for=("real",),
)
