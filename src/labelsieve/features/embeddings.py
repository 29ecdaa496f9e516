"""A column of texts, images or sounds through one encoder, centred and scaled as in training."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.hub import WEIGHTS, fingerprint
from labelsieve.features.cache import blank_vectors
from labelsieve.features.encoders import LEAST_SIDE, Encoder, ImageEncoder, TextEncoder, decoded
from labelsieve.features.scaling import Scaling
from labelsieve.features.sounds import SoundEncoder

PIXELS = "pixels"
PIXELS_SIZE = 16


@dataclass
class Embedding:
    encoder: str
    size: int | None  # the side of an image in pixels; None for texts and sounds
    weights: str  # a hash, to notice when the name has come to mean another model
    scaling: Scaling
    integers: bool = False  # whether 8-bit products were allowed in training
    least_side: int = 0  # to which a JPEG may be reduced while it is decoded, if above `size`

    @classmethod
    def fit_transform(cls, name: str, values: Any, *, images: bool) -> tuple[Embedding, np.ndarray]:
        if images and name == PIXELS:
            vectors = _pixels(values, PIXELS_SIZE, LEAST_SIDE)
            return cls._scaled(name, PIXELS_SIZE, "", vectors)
        return cls.of(ImageEncoder(name) if images else TextEncoder(name), values)

    @classmethod
    def of(cls, encoder: Encoder, values: Any) -> tuple[Embedding, np.ndarray]:
        size = encoder.size if isinstance(encoder, ImageEncoder) else None
        weights = fingerprint(encoder.folder(), WEIGHTS)
        return cls._scaled(encoder.name, size, weights, _embed(encoder, values))

    @classmethod
    def _scaled(
        cls, name: str, size: int | None, weights: str, vectors: np.ndarray
    ) -> tuple[Embedding, np.ndarray]:
        scaling = Scaling.fit(vectors, per_dimension=False)
        fitted = cls(name, size, weights, scaling, True, LEAST_SIDE if size else 0)
        return fitted, scaling.apply(vectors, out=vectors)

    def transform(self, values: Any) -> np.ndarray:
        name, size = self.encoder, self.size
        if size and name == PIXELS:
            vectors = _pixels(values, size, self.least_side)
            return self.scaling.apply(vectors, out=vectors)
        vectors = _embed(self.checked_encoder(), values)
        return self.scaling.apply(vectors, out=vectors)

    def checked_encoder(self) -> Encoder:
        encoder = self._encoder()
        if fingerprint(encoder.folder(), WEIGHTS) != self.weights:
            raise InputError(
                f"The weights of the encoder {self.encoder} are not those that this model was "
                "trained with. Restore the encoder's earlier files, or train the model again."
            )
        return encoder

    def _encoder(self) -> Encoder:
        if self.size:
            return ImageEncoder(self.encoder, self.size, self.integers, self.least_side)
        return TextEncoder(self.encoder, self.integers)


class SoundEmbedding(Embedding):
    def _encoder(self) -> Encoder:
        return SoundEncoder(self.encoder)


def _embed(encoder: Encoder, values: Any) -> np.ndarray:
    vectors = encoder.embed(values)
    vectors[~vectors.any(axis=1)] = np.nan  # a damaged file stays out of the mean, and lands on it
    return vectors


def _pixels(images: Any, size: int, least_side: int) -> np.ndarray:
    vectors = blank_vectors(len(images), 3 * size * size)
    vectors[:] = np.nan
    for position, pixels in decoded(images, range(len(images)), size, least_side):
        vectors[position] = pixels.ravel()
    return vectors
