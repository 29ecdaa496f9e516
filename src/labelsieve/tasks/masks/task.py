"""A class for each pixel of an image."""

from typing import Any, cast

import numpy as np

from labelsieve._utils.effort import find_effort
from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.seeds import stream
from labelsieve.data import Dataset, Kind
from labelsieve.features import Features
from labelsieve.io.images import Images
from labelsieve.learners.folds import assign_folds
from labelsieve.noise import parse_noise
from labelsieve.results.label_model import Arrays, Scores
from labelsieve.tasks.base import Corruption, Noise, Settings
from labelsieve.tasks.common import AuditOnlyTask, scores_of
from labelsieve.tasks.masks import scoring
from labelsieve.tasks.masks.disputes import Scene
from labelsieve.tasks.masks.kind import Masks
from labelsieve.tasks.masks.label_model import STORED, RegionModel
from labelsieve.tasks.masks.predictions import UserPredictions
from labelsieve.tasks.masks.scenes import VOID, picture, resized, working_shape
from labelsieve.tasks.masks.slips import slipped
from labelsieve.tasks.parts import stored_parts

_LIKENESS = (6, 6)  # a mask this small tells similar rows


class Segmentation(AuditOnlyTask):
    kind = Masks()

    def score(self, dataset: Dataset, settings: Settings) -> Scores:
        kind, given = cast(Masks, dataset.labels.kind), dataset.labels.given
        images = next((c.values for c in dataset.inputs.columns if c.kind is Kind.IMAGE), None)
        if images is None and settings.pred_probs is None:
            raise InputError(
                "There is nothing to learn from. Give images (X), or bring pred_probs."
            )
        shapes, likenesses, misfits = _measured(kind, given, images)
        judged = (dataset.labels.codes >= 0) & shapes.all(axis=1)
        judged[list(misfits)] = False
        warnings = [
            f"Masks of another size than their image were not judged: {len(misfits):,} "
            f"(row {listing(misfits, 20)}). In row {row}: {said}"
            for row, said in list(misfits.items())[:1]
        ]
        if judged.sum() < 2:
            raise InputError(" ".join(["At least two images with masks are needed.", *warnings]))
        rng, classes = stream(settings.seed, "scores"), len(kind.classes) - kind.void
        folds = assign_folds(judged - 1, dataset.groups, rng, limit=len(dataset))
        effort = find_effort(settings.effort)
        if settings.pred_probs is None:
            from labelsieve.features.patches import Patches
            from labelsieve.tasks.masks.segmenting import Segmenter

            patches = Patches(cast(Images, images), settings.image_encoder)
            predict: Any = Segmenter(
                patches, lambda row: kind.judged(given[row]), classes, folds, effort.landmarks, rng
            )
        else:
            predict = UserPredictions(settings.pred_probs, kind, dataset.inputs.ids)

        def scene_of(row: int) -> Scene:
            colours = picture(images, row, working_shape(*shapes[row]))
            return Scene(predict(row, colours), colours)

        slips = int(effort.landmarks / 300) ** 2
        found = scoring.score(dataset, kind, scene_of, shapes, folds, slips, rng)
        similar = Features(len(dataset), {"masks": likenesses})
        scores = scores_of(found.model, found, Features(len(dataset)), similar, warnings)
        for row in np.flatnonzero(scores.flagged).tolist():
            scores.reasons[row] = found.model.reason(row)
        scores.reasons[list(misfits)] = [f"Not judged. {said}" for said in misfits.values()]
        return scores

    def corrupt(self, dataset: Dataset, noise: Noise, settings: Settings) -> Corruption:
        kind, rng = cast(Masks, dataset.labels.kind), stream(settings.seed, "noise")
        rows = rng.permutation(np.flatnonzero(dataset.labels.codes >= 0)).tolist()
        wanted = round(parse_noise(noise.noise)[1] * len(rows))
        related, labels = np.ones((len(kind.classes) - kind.void,) * 2), dict[int, bytes]()
        for row in rows:
            if len(labels) < wanted:
                given = dataset.labels.given[row]
                new = kind.label(slipped(kind.judged(given), related, rng))
                if kind.differs(new, given):
                    labels[row] = new
        return Corruption(labels)

    def unpack(self, config: dict[str, Any], arrays: Arrays, given: np.ndarray) -> RegionModel:
        own = (arrays[f"region_{name}"] for name in STORED)
        return RegionModel(self.stored_kind(config), given, stored_parts(arrays), *own)


def _measured(
    kind: Masks, given: np.ndarray, images: Images | None
) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    """Each row's height and width, a likeness of its mask, and the masks that do not fit."""
    shapes, misfits = np.zeros((len(given), 2), np.int64), {}
    codes = np.random.default_rng(0).normal(size=(VOID + 1, 4)).astype(np.float32)
    likenesses = np.zeros((len(given), 4 * np.prod(_LIKENESS)), np.float32)
    for row, cell in enumerate(given):
        if images is not None and (image := images.open(row)) is not None:
            shapes[row] = image.size[::-1]
        if cell is not None:
            mask = kind.judged(cell)
            likenesses[row] = codes[resized(mask, _LIKENESS)].ravel() / likenesses.shape[1] ** 0.5
            if images is None:
                shapes[row] = mask.shape
            elif shapes[row].all() and mask.shape != tuple(shapes[row]):
                sizes = (*mask.shape[::-1], *shapes[row][::-1])
                misfits[row] = "The mask is {} × {}, and its image {} × {}.".format(*sizes)
    return shapes, likenesses, misfits


TASK = Segmentation()
