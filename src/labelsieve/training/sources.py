"""Where inputs are kept during training."""

import hashlib
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.progress import progress
from labelsieve.io.images import Images

MEMORY_BYTES = 2**30  # of images held by a CPU or MPS; a CUDA device gives a quarter of its own
_SAMPLE = 64  # images looked at to choose a size and channels
_DECODED_AT_ONCE = 256
_BATCHES_AHEAD = 4
_THREADS = min(16, os.cpu_count() or 1)


class Source(Protocol):
    shape: tuple[int, ...]  # of one input: (features,), (channels, height, width), or () for tokens
    device: torch.device

    def __len__(self) -> int: ...

    def load(self, batches: Iterable[Tensor]) -> Iterator[Tensor]:
        """For each tensor of positions, float32 features, uint8 channels-last images or tokens."""

    def fingerprint(self) -> str:
        """Changes when the inputs do."""


class InMemory:
    """Features (n × d floats), images (n × height × width × channels bytes) or int32 tokens."""

    def __init__(self, values: Tensor, device: torch.device) -> None:
        self.values, self.device = values.contiguous().to(device), device
        are_tokens = values.dtype == torch.int32
        self.shape = () if are_tokens else tuple(self._for_networks(values).shape[1:])

    def __len__(self) -> int:
        return len(self.values)

    def load(self, batches: Iterable[Tensor]) -> Iterator[Tensor]:
        return (self._for_networks(self.values.index_select(0, batch)) for batch in batches)

    def fingerprint(self) -> str:
        return hashlib.sha256(self.values.cpu().numpy().data).hexdigest()

    @staticmethod
    def _for_networks(values: Tensor) -> Tensor:
        return values.permute(0, 3, 1, 2) if values.ndim == 4 else values


class Streamed:
    """Images decoded a few batches ahead, in threads: Pillow releases the interpreter's lock."""

    def __init__(self, images: Images, shape: tuple[int, ...], device: torch.device) -> None:
        self.images, self.shape, self.device = images, shape, device

    def __len__(self) -> int:
        return len(self.images)

    def load(self, batches: Iterable[Tensor]) -> Iterator[Tensor]:
        for pixels in self.decoded(batches):
            staged = pixels.pin_memory() if self.device.type == "cuda" else pixels
            yield staged.to(self.device, non_blocking=staged is not pixels).permute(0, 3, 1, 2)

    def decoded(self, batches: Iterable[Tensor]) -> Iterator[Tensor]:
        """Each batch as n × height × width × channels bytes on the CPU."""
        if not (batches := list(batches)):
            return
        # One copy from the device for all batches, so that no step waits for it.
        wanted = torch.cat(batches).cpu().split([len(batch) for batch in batches])
        ahead: deque[Iterator[np.ndarray]] = deque()
        with ThreadPoolExecutor(_THREADS) as pool:
            for positions in wanted:
                ahead.append(pool.map(self._pixels, np.array_split(positions.numpy(), _THREADS)))
                if len(ahead) > _BATCHES_AHEAD:
                    yield torch.from_numpy(np.concatenate(list(ahead.popleft())))
            for parts in ahead:
                yield torch.from_numpy(np.concatenate(list(parts)))

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.shape).encode())
        for position in range(len(self)):
            digest.update(self.images.digest(position))
        return digest.hexdigest()

    def _pixels(self, positions: np.ndarray) -> np.ndarray:
        channels, height, width = self.shape
        pixels = np.zeros((len(positions), height, width, channels), np.uint8)
        for position, target in zip(positions, pixels, strict=True):
            if (image := self.images.open(position, max(height, width))) is not None:
                image = image.convert("L") if channels == 1 else image
                resized = image.resize((width, height), Image.Resampling.BICUBIC)
                target[:] = np.asarray(resized).reshape(target.shape)
        return pixels


def image_source(
    images: Images, size: int | None, device: torch.device, channels: int | None = None
) -> Source:
    """Images as squares of `size` pixels with 1 or 3 `channels`; an unreadable one is black.

    Both are chosen from the images when None. To read other images in the same way, give the
    `shape[1]` and `shape[0]` of this source.
    """
    if channels not in (None, 1, 3) or (size is not None and size < 1):
        raise InputError(
            f"Images need a size of at least 1 and 1 or 3 channels; got {size} and {channels}."
        )
    if size is None or channels is None:
        side, colours = _typical(images)
        size, channels = size or min(side, 64 if device.type == "cpu" else 224), channels or colours
    streamed = Streamed(images, (channels, size, size), device)
    room = MEMORY_BYTES
    if device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory // 4
    fits = len(images) * math.prod(streamed.shape) <= room
    array, layout = images.array, (len(images), size, size, channels)
    if array is not None and array.shape == layout and (fits or device.type == "cpu"):
        # The caller's array is shared and never written to, but torch refuses a read-only one.
        return InMemory(torch.from_numpy(np.require(array, requirements=["C", "W"])), device)
    if not fits:
        return streamed
    values = torch.empty(layout, dtype=torch.uint8, device=device)
    decoded = streamed.decoded(torch.arange(len(images)).split(_DECODED_AT_ONCE))
    with progress("Reading images", len(images)) as advance:
        for part, pixels in zip(values.split(_DECODED_AT_ONCE), decoded, strict=True):
            part.copy_(pixels)
            advance(len(part))
    return InMemory(values, device)


def _typical(images: Images) -> tuple[int, int]:
    """The median of the longer side in a sample, and 1 channel for a grey array."""
    if (array := images.array) is not None:
        return max(array.shape[1:3]), 1 if array.shape[3] <= 2 else 3
    sample = np.linspace(0, len(images) - 1, min(len(images), _SAMPLE)).astype(int)
    sides = [max(image.size) for image in map(images.open, sample) if image is not None]
    if not sides:
        raise InputError("The images cannot be read. Check their paths and their format.")
    # Colour may be what marks a rare class, so a sample cannot rule it out.
    return int(np.median(sides)), 3
