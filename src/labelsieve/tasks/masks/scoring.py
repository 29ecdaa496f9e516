"""From predictions to each row's doubted regions, with a bounded number of images in memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import logit

from labelsieve._utils.progress import progress
from labelsieve.data import Dataset
from labelsieve.estimation.parts import Parts
from labelsieve.estimation.rates import ErrorModel
from labelsieve.tasks.masks import label_model
from labelsieve.tasks.masks.counting import belief
from labelsieve.tasks.masks.disputes import LOSS, OF_DRAWN, OF_PREDICTED, Disputes, Scene
from labelsieve.tasks.masks.kind import Masks
from labelsieve.tasks.masks.label_model import RegionModel, packed_maps
from labelsieve.tasks.masks.scenes import resized
from labelsieve.tasks.masks.weighing import Weigher, try_slips

_TRIED_ROWS, _PARTS, _GAP = 500, 6, 5
_LEAST_SKILL = 0.2


@dataclass(frozen=True)
class Found:
    model: RegionModel
    error_model: ErrorModel
    disputed: np.ndarray
    conclusive: bool


def score(
    dataset: Dataset,
    kind: Masks,
    scene_of: Callable[[int], Scene],
    shapes: np.ndarray,
    folds: np.ndarray,
    slips: int,
    rng: np.random.Generator,
) -> Found:
    """`folds` is negative where a mask cannot be judged, and `shapes` 0 where there is no image."""
    given, count, classes = dataset.labels.given, len(dataset), len(kind.classes) - kind.void
    tried, trials, predictions = rng.permutation(np.flatnonzero(folds >= 0))[:_TRIED_ROWS], {}, {}
    confusion, each = np.zeros((classes, classes)), min(-(-200 * slips // len(tried)), slips) + 1
    with progress("Trying slips", len(tried)) as advance:
        for row in tried.tolist():
            scene = scene_of(row)
            mask = resized(kind.judged(given[row]), scene.shape)
            trials[row] = try_slips(scene, mask, each, confusion, rng)
            predictions[row] = scene.predicted
            advance()
    weigher = Weigher(list(trials.values()), folds[tried])

    lines, maps = [np.zeros((0, 9))], [b""] * count
    with progress("Judging masks", count) as advance:
        for row in range(count):
            if given[row] is None and shapes[row].all():
                predicted = scene_of(row).predicted
                maps[row] = packed_maps(0 * predicted, predicted)
            elif folds[row] >= 0:
                if row in trials:
                    disputes, predicted = trials[row].own, predictions[row]
                else:
                    scene = scene_of(row)
                    mask, predicted = resized(kind.judged(given[row]), scene.shape), scene.predicted
                    disputes = scene.disputes(mask)
                odds = weigher.odds(disputes.evidence, folds[row])
                parts, table = _parts(disputes, odds, predicted.shape, shapes[row])
                table[0, 0] = np.log(weigher.unseen)
                lines.append(np.column_stack([np.full(len(table), row), table]))
                maps[row] = packed_maps(parts, predicted)
            advance()

    table = np.concatenate(lines)
    rows, odds, faults = table[:, 0].astype(np.int64), table[:, 1], table[:, 2].astype(np.int64)
    doubted = (folds >= 0) & ~dataset.trusted
    scores = np.log(np.bincount(rows, np.exp(odds), count).clip(1e-30))
    row_odds = np.full(count, -np.inf)
    row_odds[doubted], weights = belief(
        scores[doubted] - np.log(weigher.unseen), weigher.wrong_scores
    )
    error_model = ErrorModel.of(row_odds, weights, central=True)
    errors = error_model.probabilities()
    alone = (
        np.interp(odds, np.sort(scores[doubted]), np.sort(errors[doubted]))
        if doubted.any()
        else 0 * odds
    )
    odds = _shared(errors[rows], np.exp(odds - scores[rows]), alone)
    found = Parts(count, rows, np.where(doubted[rows], odds, -np.inf).astype(np.float32), faults)
    stored = np.frombuffer(b"".join(maps), np.uint8), np.cumsum([0, *map(len, maps)])
    model = RegionModel(kind, given, found, table[:, 3:].astype(np.int32), *stored, shapes)
    seen = np.stack([trial.counts for trial in trials.values()])
    conclusive = len(weigher.wrong_scores) > 0 and _skill(seen) > _LEAST_SKILL
    disputed = doubted & (np.append(faults, 0)[found.worst()] != label_model.ELSEWHERE)
    return Found(model, error_model, disputed & conclusive, bool(conclusive))


def _parts(
    disputes: Disputes, odds: np.ndarray, shape: tuple[int, ...], full: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest disputes, with those that are the same region joined: a map, and a table.

    Its columns are the odds, the fault and `RegionModel.details`; its first line is for the rest.
    """
    parts, table = np.zeros(np.prod(shape), np.uint8), np.zeros((1 + _PARTS, 8))
    table[0, 1], heads = label_model.ELSEWHERE, list[np.ndarray]()
    for k in np.argsort(-odds, kind="stable")[: 3 * _PARTS]:
        pixels, evidence = (disputes.numbers == k).any(axis=0), disputes.evidence[k]
        taken = np.bincount(parts[pixels])
        part = 1 + taken[1:].argmax() if taken[0] < taken.sum() / 2 else 0
        # The pieces of one thing, with a pole or the like between them, are mended together.
        alike = [
            place
            for place, head in enumerate(heads, 1)
            if (head[-2:] == evidence[-2:]).all() and evidence[LOSS] > 0.7 * head[LOSS]
        ]
        if alike and not part:
            near = parts[ndimage.maximum_filter(pixels.reshape(shape), 2 * _GAP + 1).ravel()]
            part = next((place for place in alike if place in near), 0)
            parts[pixels & (parts == 0)] = part
        if part:
            table[part, 0] = np.logaddexp(table[part, 0], odds[k])
        elif len(heads) < _PARTS:
            heads.append(evidence)
            parts[pixels & (parts == 0)] = len(heads)
            fault = label_model.MISSED if evidence[OF_PREDICTED] > 0.7 else label_model.SPILLED
            fault = label_model.RECLASSED if evidence[OF_DRAWN] > 0.75 else fault
            table[len(heads), :4] = odds[k], fault, *evidence[-2:]
    for line, (down, across) in zip(
        table[1:], ndimage.find_objects(parts.reshape(shape)), strict=False
    ):
        box = np.array([[across.start, down.start], [across.stop, down.stop]])
        line[4:] = (box * (full / shape)[::-1]).round().ravel()

    return parts.reshape(shape), table[: len(heads) + 1]


def _shared(errors: np.ndarray, shares: np.ndarray, alone: np.ndarray) -> np.ndarray:
    """Log-odds for parts, such that the chance that any is wrong is their row's in `errors`.

    A part that would get its row flagged `alone` is not explained away by a worse one.
    """
    surprise = -np.log1p(-errors.clip(1e-9, 1 - 1e-9)) * shares.clip(1e-12)
    return np.maximum(np.log(np.expm1(surprise)), logit(alone.clip(0, 1 - 1e-9) * (alone > 0.7)))


def _skill(counts: np.ndarray) -> float:
    """Cohen's kappa of pixels, less two standard errors of its mean over the rows."""
    agreed, given, predicted = np.moveaxis(
        counts / counts[:, 1].sum(1).clip(1)[:, None, None], 1, 0
    )
    chance = given @ predicted.mean(axis=0)
    kappas = (agreed.sum(axis=1) - chance) / (1 - chance.mean() + 1e-9)
    return float(kappas.mean() - 2 * kappas.std(ddof=1) / len(kappas) ** 0.5)
