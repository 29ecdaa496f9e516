"""From a detector's votes to the odds of each box, and of each image, being wrong."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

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


def score(
    votes: Iterable[tuple[int, Votes]],
    labels: Sequence[Drawn | None],
    sizes: np.ndarray,
    trusted: np.ndarray,
    classes: int,
    rng: np.random.Generator,
) -> Found:
    """`votes` leaves out the rows that cannot be judged."""
    drawn = [label or _NO_BOXES for label in labels]
    shares = np.sqrt(
        np.bincount(np.concatenate([one.codes for one in drawn]), None, classes) + 1e-9
    )
    slipping = _SLIPPED_IMAGES / sum(len(one.codes) > 0 for one in drawn)
    givens, objects, slipped = {}, {}, []
    for row, own in votes:
        seen = Seen(own, sizes[row])
        clipped = drawn[row]._replace(corners=inside(drawn[row].corners, sizes[row]))
        givens[row], objects[row] = seen.given(*clipped[:2]), seen.found(clipped)
        if not slipped or rng.random() < slipping:
            slipped.append(seen.slipped(clipped, shares, rng))
    (given_rows, given), (object_rows, found) = _joined(givens), _joined(objects)
    misplaced, misclassed = map(np.vstack, zip(*slipped, strict=True))
    labelled = np.array([label is not None for label in labels])
    doubted = labelled & ~trusted & np.isin(np.arange(len(labels)), list(givens))

    recall = (found.likenesses[found.boxed] > 0.3).sum() / max(len(given_rows), 1)
    if recall <= _LEAST_FOUND:  # every box would look wrong
        misplaced, misclassed = misplaced[:0], misclassed[:0]
    place = unmix(given.place, misplaced)
    naming = unmix(given.naming, misclassed[: None if (shares >= 1).sum() > 1 else 0])
    free = ~found.boxed & labelled[object_rows]
    boxed = found.measures[found.boxed]
    missing = unmix(found.measures[free], boxed, as_if_unseen(boxed[::10]))
    absent, faint = np.full((2, len(free)), -np.inf)
    absent[free], faint[free] = missing.odds, _faint_odds(found, free, missing.odds, recall)

    renamed, moved = naming.odds > place.odds, ~np.isnan(given.target[:, 0])
    given_codes = np.concatenate([drawn[row].codes for row in sorted(givens)])
    plain = np.concatenate([_plain_odds(drawn[row], sizes[row]) for row in sorted(givens)])
    odds = np.logaddexp(place.odds, naming.odds)
    faults = np.select([plain > odds, renamed, moved], [SURPLUS, MISCLASSED, MISPLACED], SURPLUS)
    targets = np.where((faults == MISPLACED)[:, None], given.target, np.nan)
    lacking = np.maximum(absent, faint)
    kept = np.where(labelled[object_rows], lacking > _LEAST_KEPT, found.likenesses > 0.5)
    # Unjudged boxes are parts too, and an image with no part may still lack a box.
    counts = np.array([len(one.codes) * (row not in givens) for row, one in enumerate(drawn)])
    counts += doubted & ~np.isin(np.arange(len(labels)), np.append(given_rows, object_rows[kept]))
    blank = np.repeat(np.arange(len(labels)), counts)
    columns = zip(
        (
            given_rows,
            np.maximum(odds, plain),
            faults,
            targets,
            np.where(faults == MISCLASSED, given.rival, given_codes),
        ),
        (
            object_rows[kept],
            lacking[kept],
            np.where(faint > absent, FAINT, MISSING)[kept],
            found.corners[kept],
            found.codes[kept],
        ),
        (
            blank,
            np.full(len(blank), _LEAST_KEPT),
            0 * blank,
            np.full((len(blank), 4), np.nan),
            0 * blank,
        ),
        strict=True,
    )
    rows, *rest = map(np.concatenate, columns)
    rows, odds, faults, corners, codes = (
        one[np.argsort(rows, kind="stable")] for one in (rows, *rest)
    )
    parts = Parts(
        len(labels), rows, np.where(doubted[rows], odds, -np.inf).astype(np.float32), faults
    )
    most = (place.most + naming.most + missing.most) / max(doubted.sum(), 1)
    disputed = np.bincount(rows, parts.odds > logit(0.1), len(labels)) > 0
    return Found(
        parts,
        corners.astype(np.float32),
        codes,
        _belief(parts, most),
        disputed,
        recall > _LEAST_FOUND,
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
