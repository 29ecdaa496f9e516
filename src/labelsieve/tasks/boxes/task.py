"""Boxes around the objects in an image."""

from typing import Any, cast

import numpy as np

from labelsieve._utils.effort import find_effort
from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.seeds import stream
from labelsieve.data import Dataset, Kind
from labelsieve.features import Features
from labelsieve.features.patches import Patches
from labelsieve.io.images import Images
from labelsieve.noise import parse_noise
from labelsieve.results.label_model import Arrays, Scores
from labelsieve.tasks.base import Corruption, Noise, Settings
from labelsieve.tasks.boxes import scoring, slips
from labelsieve.tasks.boxes.cells import Label
from labelsieve.tasks.boxes.geometry import Drawn, inside
from labelsieve.tasks.boxes.kind import Boxes
from labelsieve.tasks.boxes.label_model import STORED, BoxModel
from labelsieve.tasks.boxes.predictions import brought_votes
from labelsieve.tasks.common import AuditOnlyTask, scores_of
from labelsieve.tasks.parts import stored_parts

_OVERHANG = 0.02  # of an image's side, by which a box may leave it unremarked


class Detection(AuditOnlyTask):
    kind = Boxes()

    def score(self, dataset: Dataset, settings: Settings) -> Scores:
        kind, given = cast(Boxes, dataset.labels.kind), dataset.labels.given
        images = _images(dataset)
        labels = [None if cell is None else kind.drawn(kind.parse(cell)) for cell in given]
        rng, sizes = stream(settings.seed, "scores"), _sizes(images, labels)
        warnings: list[str] = []
        if settings.pred_probs is not None:
            votes = brought_votes(dataset, settings.pred_probs, labels, images, sizes, warnings)
        elif images is None:
            raise InputError(
                "There is nothing to learn from. Give images (X), or bring pred_probs."
            )
        else:
            from labelsieve.tasks.boxes.detecting import out_of_sample  # which loads torch

            patches, effort = Patches(images, settings.image_encoder), find_effort(settings.effort)
            votes = out_of_sample(patches, labels, dataset.groups, len(kind.classes), effort, rng)
        found = scoring.score(votes, labels, sizes, dataset.trusted, len(kind.classes), rng)
        if outside := [row for row, one in enumerate(labels) if one and _leaves(one, sizes[row])]:
            warnings.append(
                f"Rows with a box that is empty or outside its image: {len(outside):,} (row "
                f"{listing(outside)}). Such a box is judged by what lies inside."
            )
        model = BoxModel(kind, given, found.parts, found.corners, found.codes, sizes)
        scores = scores_of(model, found, Features(len(given)), _contents(labels, kind), warnings)
        for row in np.flatnonzero(scores.flagged).tolist():
            scores.reasons[row] = model.reason(row)
        scores.reasons[np.isneginf(found.error_model.odds)] = "Not judged: it has no predictions."
        scores.reasons[outside] += " A box is empty or outside the image."
        return scores

    def corrupt(self, dataset: Dataset, noise: Noise, settings: Settings) -> Corruption:
        """One slip in each of a share of the images."""
        kind, rng = cast(Boxes, dataset.labels.kind), stream(settings.seed, "noise")
        labels = {row: kind.parse(c) for row, c in enumerate(dataset.labels.given) if c is not None}
        drawn = [kind.drawn(labels[row]) if row in labels else None for row in range(len(dataset))]
        sizes = _sizes(_images(dataset), drawn)
        every = np.vstack([one.corners for one in drawn if one])
        rows = rng.permutation(list(labels))[: round(parse_noise(noise.noise)[1] * len(labels))]
        noisy = {
            row: _slip(kind, labels[row], every, sizes[row], rng) for row in sorted(rows.tolist())
        }
        return Corruption({row: one for row, one in noisy.items() if one != labels[row]})

    def unpack(self, config: dict[str, Any], arrays: Arrays, given: np.ndarray) -> BoxModel:
        kept = (arrays[f"box_{name}"] for name in STORED)
        return BoxModel(self.stored_kind(config), given, stored_parts(arrays), *kept)


def _images(dataset: Dataset) -> Images | None:
    columns = [column for column in dataset.inputs.columns if column.kind is Kind.IMAGE]
    if len(columns) > 1:
        raise InputError(
            f"Boxes lie on one image, but {listing(column.name for column in columns)} hold "
            "images. Leave out the others with --ignore."
        )
    return columns[0].values if columns else None


def _sizes(images: Images | None, labels: list[Drawn | None]) -> np.ndarray:
    """Where there is no image, the least size that holds every box of the set."""
    ends = np.vstack([[1, 1], *(one.corners[:, 2:] for one in labels if one)])
    sizes = np.tile(np.ceil(ends.max(0)).astype(np.int64), (len(labels), 1))
    for row in range(len(images or ())):
        if images and (image := images.open(row)):
            sizes[row] = image.size
    return sizes


def _leaves(drawn: Drawn, size: np.ndarray) -> bool:
    clipped, slack = inside(drawn.corners, size), np.tile(_OVERHANG * size + 1, 2)
    return bool(
        (abs(clipped - drawn.corners) > slack).any() or (clipped[:, 2:] <= clipped[:, :2]).any()
    )


def _contents(labels: list[Drawn | None], kind: Boxes) -> Features:
    """Images are alike if they hold the same classes about as often."""
    width = min(len(kind.classes), 64)
    counts = [np.bincount(one.codes % width if one else [], None, width) for one in labels]
    return Features(len(labels), {"classes": np.log1p(counts, dtype=np.float32)})


def _slip(
    kind: Boxes, label: Label, every: np.ndarray, size: np.ndarray, rng: np.random.Generator
) -> Label:
    (corners, codes, _), boxes = kind.drawn(label), [box for box in label if not box[5]]
    for fault in rng.permutation(4) if boxes else [slips.SURPLUS]:
        place, other = int(rng.integers(max(len(boxes), 1))), int(rng.integers(len(kind.classes)))
        before, after = boxes[:place], boxes[place + 1 :]
        if fault == slips.MISSING:
            return (*before, *after)
        if fault == slips.MISCLASSED and len(kind.classes) > 1:
            name = rng.choice(np.delete(np.arange(len(kind.classes)), codes[place]))
            return (*before, (kind.classes[name], *boxes[place][1:]), *after)
        if (
            fault == slips.MISPLACED
            and (new := slips.misplaced(corners[place], corners, size, rng)) is not None
        ):
            return (*before, kind.box(codes[place], new), *after)
        if (
            fault == slips.SURPLUS
            and (new := slips.invented(rng.choice(every), corners, size, rng)) is not None
        ):
            return (*boxes, kind.box(other, new))
    return label


TASK = Detection()
