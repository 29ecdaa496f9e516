"""A frozen encoder's features for each patch of each image, kept on disk."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from PIL.Image import Resampling

from labelsieve._utils.effort import DEFAULT_IMAGE_ENCODER
from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import best_device, fast_dtype
from labelsieve._utils.hub import fingerprint
from labelsieve._utils.progress import progress
from labelsieve.features.cache import Store
from labelsieve.features.embeddings import PIXELS
from labelsieve.features.encoders import ImageEncoder, check_finite
from labelsieve.features.shelf import Shelf
from labelsieve.io.images import Images

MIN_PATCHES, MAX_PATCHES = 16**2, 32**2  # smaller and larger images are scaled to these
_STRIDE = 14  # of encoders that have no patches of their own


class Patches:
    """`patches[row]` is rows × columns × `width` float16, on a grid that spans the whole image.

    A patch has the encoder's middle layer, which knows where edges are, and then its last.
    `sizes` has each image's own width and height, which are 0 if it is damaged.
    """

    def __init__(self, images: Images, encoder: str | None = None) -> None:
        self.images, self.width = images, 0
        self.sizes = np.zeros((len(images), 2), np.int64)
        self._encoder = None if encoder == PIXELS else _Encoder(encoder or DEFAULT_IMAGE_ENCODER)
        self._stride = self._encoder.stride if self._encoder else _STRIDE
        self._shelf = Shelf()
        with progress("Embedding images", len(images)) as advance:
            for row in range(len(images)):
                if (image := images.open(row)) is not None and min(image.size):
                    self.sizes[row] = image.size
                    vectors = np.frombuffer(self._content(row), "<f2").reshape(*self.grid(row), -1)
                    self._shelf[row], self.width = vectors, vectors.shape[2]
                advance()

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, row: int) -> np.ndarray:
        return self._shelf[row]

    @property
    def readable(self) -> np.ndarray:
        return self.sizes[:, 0] > 0

    def grid(self, row: int) -> tuple[int, int]:
        """The number of rows and of columns of patches of a readable image."""
        across, down = self.sizes[row] / self._stride
        scale = math.sqrt(np.clip(across * down, MIN_PATCHES, MAX_PATCHES) / (across * down))
        rows, columns = (min(max(round(side * scale), 1), MAX_PATCHES) for side in (down, across))
        return rows, columns

    def pixels(self, row: int, per_patch: int) -> np.ndarray:
        """The image as RGB bytes, scaled so that a patch is `per_patch` pixels a side."""
        rows, columns = self.grid(row)
        if (image := self.images.open(row, max(rows, columns) * per_patch)) is None:
            raise InputError(f"The image of row {row} changed during the audit. Audit again.")
        return np.array(image.resize((columns * per_patch, rows * per_patch), Resampling.BICUBIC))

    def _content(self, row: int) -> bytes:
        if self._encoder is None:
            rows, columns = self.grid(row)
            blocks = self.pixels(row, 4).reshape(rows, 4, columns, 4, 3).swapaxes(1, 2)
            return (blocks / 64 - 2).astype("<f2").tobytes()
        digest, store = self.images.digest(row), self._encoder.store
        if found := store.read([digest]):
            return found[0][1]
        vectors = self._encoder(self.pixels(row, self._stride), self.grid(row))
        store.write([digest], vectors[None], "<f2")
        return vectors.tobytes()


class _Encoder:
    def __init__(self, name: str) -> None:
        encoder, self.device = ImageEncoder(name), best_device()
        self.name, self.dtype = name, fast_dtype(self.device)
        self.network: Any = encoder.of_any_size(self.device, self.dtype)
        if not hasattr(self.network, "forward_intermediates"):
            raise InputError(f"The encoder {name} gives no patches. Give --image-encoder another.")
        embedding = getattr(self.network, "patch_embed", None)
        self.stride = getattr(embedding, "patch_size", (_STRIDE,))[0]
        files = fingerprint(encoder.folder())
        self.store = Store(f"patches {files} {MIN_PATCHES} {MAX_PATCHES} {self.dtype}")

    def __call__(self, pixels: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
        import torch
        from torch.nn import functional

        mean, std = (torch.tensor(self.network.pretrained_cfg[key]) for key in ("mean", "std"))
        batch = ((torch.from_numpy(pixels) / 255 - mean) / std).permute(2, 0, 1)[None]
        with torch.inference_mode():
            layers = self.network.forward_intermediates(
                batch.to(self.device, self.dtype), norm=True, intermediates_only=True
            )
            chosen = (layers[(len(layers) - 1) // 2], layers[-1])
            maps = [functional.interpolate(one.float(), grid, mode="bilinear") for one in chosen]
            vectors = torch.cat(maps, dim=1)[0].permute(1, 2, 0).half().cpu().numpy()
        check_finite(vectors, self.name)
        return vectors
