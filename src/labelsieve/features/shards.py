"""Embedding in shards, on the workers of a Ray cluster."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from labelsieve._utils.cluster import spread
from labelsieve._utils.errors import InputError
from labelsieve._utils.hub import fingerprint
from labelsieve.features.cache import Batches
from labelsieve.io.images import Images

TEXTS_IN_SHARD, IMAGES_IN_SHARD = 4096, 256


class Encoder(Protocol):
    name: str

    def folder(self) -> Path: ...

    def embed(self, items: Any, /) -> np.ndarray: ...


def in_shards(encoder: Encoder, items: Any, positions: list[int]) -> Batches:
    """The items travel with each shard, so a worker needs only the encoder's files."""
    images = isinstance(items, Images)
    size, files = IMAGES_IN_SHARD if images else TEXTS_IN_SHARD, fingerprint(encoder.folder())

    def piece(shard: np.ndarray) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        content = items.detached(shard) if images else [items[position] for position in shard]
        return shard, partial(_embed, encoder, files, content)

    shards = np.split(np.array(positions), range(size, len(positions), size))
    for shard, vectors in spread(map(piece, shards)):
        if isinstance(vectors, Exception):
            raise vectors
        if (readable := vectors.any(axis=1)).any():  # a damaged image is never cached
            yield shard[readable].tolist(), vectors[readable]


def _embed(encoder: Encoder, files: str, items: Any) -> np.ndarray:
    if fingerprint(encoder.folder()) != files:
        raise InputError(f"The files of {encoder.name} differ. Copy the same ones to every node.")
    return np.array(encoder.embed(items))
