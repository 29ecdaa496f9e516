"""From a detector's votes to the odds of each box, and of each image, being wrong."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from labelsieve.estimation.parts import Parts
from labelsieve.estimation.rates import ErrorModel, rate_weights
from labelsieve.tasks.boxes.evidence import Given, Objects, Seen, as_if_unseen
from labelsieve.tasks.boxes.geometry import Drawn, Votes, areas, inside, overlaps
from labelsieve.tasks.boxes.mixture import unmix
from labelsieve.tasks.boxes.slips import FAINT, MISCLASSED, MISPLACED, MISSING, SURPLUS

_SLIPPED_IMAGES = 1500
_LEAST_KEPT = -7.0  # log-odds of a missing box
_CERTAIN, _DOUBLE = 10.0, 3.0  # log-odds of a box with no area in its image, and of one drawn twice
_LEAST_FOUND = 0.15  # the share of the boxes that a detector must find, to judge them
_NO_BOXES = Drawn(np.zeros((0, 4), np.float32), np.zeros(0, np.int64), np.zeros((0, 4), np.float32))


@dataclass(frozen=True)
class Found:
    parts: Parts
    corners: np.ndarray  # for each part, of the suggested box; NaN for none
    codes: np.ndarray
    error_model: ErrorModel
    disputed: np.ndarray
    conclusive: bool


class _Entries(NamedTuple):
    """Of parts."""

    rows: np.ndarray
    odds: np.ndarray
    faults: np.ndarray
    corners: np.ndarray
    codes: np.ndarray


def score(
    votes: Iterable[tuple[int, Votes]],
    labels: Sequence[Drawn | None],
    sizes: np.ndarray,
    trusted: np.ndarray,
    classes: int,
    rng: np.random.Generator,
) -> Found:
    """`votes` leaves out the rows that cannot be judged."""
    drawn, every = [label or _NO_BOXES for label in labels], np.arange(len(labels))
    counts = np.bincount(np.concatenate([one.codes for one in drawn]), None, classes)
    slipping = _SLIPPED_IMAGES / sum(len(one.codes) > 0 for one in drawn)
    givens, objects = {}, {}
    slipped: list[tuple[np.ndarray, np.ndarray]] = []
    for row, own in votes:
        seen, corners = Seen(own, sizes[row]), inside(drawn[row].corners, sizes[row])
        clipped = drawn[row]._replace(corners=corners)
        givens[row], objects[row] = seen.given(corners, clipped.codes), seen.found(clipped)
        if not slipped or rng.random() < slipping:
            slipped.append(seen.slipped(clipped, np.sqrt(counts + 1e-9), rng))
    (given_rows, given), (object_rows, found) = _joined(givens), _joined(objects)
    misplaced, misclassed = map(np.vstack, zip(*slipped, strict=True))
    labelled = np.array([label is not None for label in labels])
    doubted = labelled & ~trusted & np.isin(every, list(givens))

    recall = (found.likenesses[found.boxed] > 0.3).sum() / max(len(given_rows), 1)
    conclusive = recall > _LEAST_FOUND  # or else every box would look wrong
    place = unmix(given.place, misplaced[: None if conclusive else 0])
    has_rivals = conclusive and np.count_nonzero(counts) > 1
    naming = unmix(given.naming, misclassed[: None if has_rivals else 0])
    plain = np.concatenate([_plain_odds(drawn[row], sizes[row]) for row in sorted(givens)])
    codes = np.concatenate([drawn[row].codes for row in sorted(givens)])
    boxes = _boxes(given_rows, given, codes, plain, place.odds, naming.odds)
    lacking, most_lacking = _lacking(object_rows, found, labelled[object_rows], recall)

    # Unjudged boxes are parts too, and an image with no part may still lack a box.
    blanks = np.array([len(one.codes) * (row not in givens) for row, one in enumerate(drawn)])
    blanks += doubted & ~np.isin(every, np.append(boxes.rows, lacking.rows))
    entries = _Entries(*map(np.concatenate, zip(boxes, lacking, _blank(blanks), strict=True)))
    order = np.argsort(entries.rows, kind="stable")
    rows, odds, faults, corners, codes = (one[order] for one in entries)
    parts = Parts(len(every), rows, np.where(doubted[rows], odds, -np.inf).astype("f4"), faults)
    most = (place.most + naming.most + most_lacking) / max(doubted.sum(), 1)
    disputed = np.bincount(rows, parts.odds > logit(0.1), len(every)) > 0
    return Found(parts, corners.astype("f4"), codes, _belief(parts, most), disputed, conclusive)


def _boxes(
    rows: np.ndarray,
    given: Given,
    codes: np.ndarray,
    plain: np.ndarray,
    place: np.ndarray,
    naming: np.ndarray,
) -> _Entries:
    """The last three are the odds of each sort of error. The likeliest makes the suggestion."""
    odds, has_target = np.logaddexp(place, naming), ~np.isnan(given.target[:, 0])
    signs = [plain > odds, naming > place, has_target]
    faults = np.select(signs, [SURPLUS, MISCLASSED, MISPLACED], SURPLUS)
    targets = np.where((faults == MISPLACED)[:, None], given.target, np.nan)
    codes = np.where(faults == MISCLASSED, given.rival, codes)
    return _Entries(rows, np.maximum(odds, plain), faults, targets, codes)


def _lacking(
    rows: np.ndarray, found: Objects, labelled: np.ndarray, recall: float
) -> tuple[_Entries, float]:
    """The objects that may lack a box, and the most that do."""
    free, boxed = ~found.boxed & labelled, found.measures[found.boxed]
    missing = unmix(found.measures[free], boxed, as_if_unseen(boxed[::10]))
    clear, faint = np.full((2, len(free)), -np.inf)
    clear[free], faint[free] = missing.odds, _faint_odds(found, free, missing.odds, recall)
    odds, faults = np.maximum(clear, faint), np.where(faint > clear, FAINT, MISSING)
    kept = np.where(labelled, odds > _LEAST_KEPT, found.likenesses > 0.5)
    every = rows, odds, faults, found.corners, found.codes
    return _Entries(*(one[kept] for one in every)), missing.most


def _blank(counts: np.ndarray) -> _Entries:
    rows = np.repeat(np.arange(len(counts)), counts)
    zeros = np.zeros_like(rows)
    return _Entries(
        rows, zeros + _LEAST_KEPT, zeros + MISSING, np.full((len(rows), 4), np.nan), zeros
    )


def _faint_odds(found: Objects, free: np.ndarray, odds: np.ndarray, recall: float) -> np.ndarray:
    """Of objects that labellers skip by habit, such as crowded ones, which look unlike the boxed.

    A poor detector's false alarms look the same. So these are believed only if there are many,
    and the detector finds nearly every given box, and finds it closely.
    """
    boxed, likenesses = max(found.boxed.sum(), 1), found.likenesses[free]
    many, closeness = expit(-odds[likenesses > 0.5]).sum() / boxed, found.fits.sum() / boxed
    signs = (many - 0.2) / 0.015, (recall - 0.9) / 0.01, (closeness - 0.77) / 0.01
    return logit((expit(signs).prod() * likenesses**0.28).clip(1e-9, 0.98))


def _plain_odds(drawn: Drawn, size: np.ndarray) -> np.ndarray:
    """Of the faults that need no detector."""
    twins = (overlaps(drawn.corners, drawn.corners) > 0.95) & (drawn.codes[:, None] == drawn.codes)
    is_empty = areas(inside(drawn.corners, size)) == 0
    return np.select([is_empty, np.tril(twins, -1).any(1)], [_CERTAIN, _DOUBLE], -np.inf)


def _belief(parts: Parts, most: float) -> ErrorModel:
    """Noise is proved as far as the expected errors lie in parts that are likely wrong.

    `most` is the upper limit of the errors in an image.
    """
    odds, errors = parts.row_odds(), expit(parts.odds)
    seen = expit(odds).sum() / max(np.isfinite(odds).sum(), 1)
    proof = 3 * (errors**2).sum() / (errors.sum() + 2)
    return ErrorModel.of(odds, rate_weights(seen / 0.9, proof, -np.expm1(-most)), central=True)


def _joined(by_row: dict[int, Any]) -> tuple[np.ndarray, Any]:
    """The row of each entry, and the entries of all rows in their order."""
    rows = sorted(by_row)
    records: list[Given | Objects] = [by_row[row] for row in rows]
    joined = type(records[0])(*map(np.concatenate, zip(*records, strict=True)))
    return np.repeat(rows, [len(record[0]) for record in records]), joined
