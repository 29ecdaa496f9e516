"""Making some of a set's classes wrong, and estimating T from the result."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import hstack
from scipy.special import softmax

from labelsieve.data import Dataset, Kind
from labelsieve.features import Features
from labelsieve.features.encoders import decoded
from labelsieve.io.images import Images
from labelsieve.learners import Stacker
from labelsieve.noise import add_noise, estimate_transition, parse_noise, realised_matrix
from labelsieve.noise.corruption import READ_INPUTS
from labelsieve.tasks.base import Corruption, Noise, Settings
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation

PIXELS_SIDE = 32


def corrupt(dataset: Dataset, noise: Noise, settings: Settings) -> Corruption:
    codes, classes, seed, inputs = dataset.labels.codes, dataset.labels.classes, settings.seed, None
    features = cache(lambda: settings.featurizer().fit_transform(dataset.inputs))
    if parse_noise(noise.noise)[0] in READ_INPUTS:
        column = dataset.inputs.columns[0]  # of a folder, the only one, and not the user's name
        raw = not dataset.schema.named and column.kind == Kind.IMAGE and not settings.image_encoder
        inputs = _pixels(column.values) if raw else _joined(features())
    scale = 1.0 if noise.scale is None else noise.scale
    noisy = add_noise(
        codes, classes, noise.noise, seed, inputs=inputs, class_map=noise.class_map, scale=scale
    )
    found = {"realised": realised_matrix(codes, noisy.codes, len(classes))}
    if noise.estimate:
        found[noise.estimate] = _estimate(noise.estimate, dataset, features(), noisy.codes, seed)
    rows = np.flatnonzero(noisy.wrong).tolist()
    return Corruption({row: classes[noisy.codes[row]] for row in rows}, found)


def _pixels(images: Images) -> np.ndarray:
    """From 0 to 255, as in the published benchmark. An unreadable image is black."""
    pixels = np.zeros((len(images), PIXELS_SIDE, PIXELS_SIDE, 3), np.uint8)
    for position, image in decoded(images, range(len(images)), PIXELS_SIDE):
        pixels[position] = image
    return pixels


def _joined(features: Features) -> Any:
    return features.matrix() if features.dense else hstack(list(features.sparse.values()))


def _estimate(
    name: str, dataset: Dataset, features: Features, codes: np.ndarray, seed: int
) -> np.ndarray:
    """From the noisy labels alone, with the out-of-sample probabilities of the audit's models."""
    classes = len(dataset.labels.classes)
    if name == "hoc":
        return estimate_transition(
            name, codes, classes, features=_joined(features), random_state=seed
        )
    cv = CrossValidation.of(
        replace(dataset, labels=replace(dataset.labels, codes=codes)), features, seed
    )
    stacker = Stacker(cv.labels.codes, cv.rng("stack"))
    logits = stacker.plain(cv.fits, cv.labels.onehot()).held_out()[:, cv.inner_of]
    return estimate_transition(name, codes, classes, probabilities=softmax(logits, axis=1))
