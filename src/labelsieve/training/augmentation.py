"""Random views of a whole batch, made on its device."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, pad

_NOISE_OFFSETS = 2048


def plain(raw: Tensor) -> Tensor:
    """What a network takes: features as they are, and images of bytes as floats in [0, 1]."""
    return raw.float().div_(255) if raw.dtype == torch.uint8 else raw


@dataclass(frozen=True)
class Augmentation:
    """Each maps a batch as it is stored to one that a network takes."""

    weak: Callable[[Tensor], Tensor]
    strong: Callable[[Tensor], Tensor]
    needs_images: bool = False


def crop(images: Tensor, share: float) -> Tensor:
    """Each image is moved by up to a share of its sides; black fills the gap."""
    rows, _, height, width = images.shape
    down, across = math.ceil(height * share), math.ceil(width * share)
    padded = pad(images.permute(0, 2, 3, 1), (0, 0, across, across, down, down))
    windows = padded.unfold(1, height, 1).unfold(2, width, 1).permute(0, 1, 2, 4, 5, 3)
    top, left = (torch.randint(2 * m + 1, (rows,), device=images.device) for m in (down, across))
    return windows[torch.arange(rows, device=images.device), top, left].permute(0, 3, 1, 2)


def flip(images: Tensor) -> Tensor:
    return torch.where(_uniform(images, 1) < 0, images.flip(3), images)


def cutout(images: Tensor) -> Tensor:
    """A grey box of half the sides, centred anywhere in each image."""

    def band(side: int) -> Tensor:
        centres = torch.rand(len(images), 1, device=images.device) * side
        return (torch.arange(side, device=images.device) + 0.5 - centres).abs() < side / 4

    box = band(images.shape[2])[:, None, :, None] & band(images.shape[3])[:, None, None, :]
    return torch.where(box, 0.5, images)


def recolour(images: Tensor) -> Tensor:
    """Saturation, contrast and brightness each change by up to 50%."""
    for dims in (1, (1, 2, 3)):
        images = torch.lerp(images.mean(dims, keepdim=True), images, 1 + _uniform(images, 0.5))
    return (images * (1 + _uniform(images, 0.5))).clamp_(0, 1)


def warp(images: Tensor) -> Tensor:
    """Rotation by up to 20°, and shear and zoom by up to 20%."""
    angle, shear, zoom = (_uniform(images, limit).flatten() for limit in (0.35, 0.2, 0.2))
    cos, sin, zero = angle.cos() * (1 + zoom), angle.sin() * (1 + zoom), torch.zeros_like(angle)
    aspect = images.shape[2] / images.shape[3]  # the grid's coordinates run to 1 on both sides
    maps = torch.stack([cos, (shear - sin) * aspect, zero, sin / aspect, cos, zero], dim=1)
    grid = affine_grid(maps.view(-1, 2, 3), list(images.shape), align_corners=False)
    return grid_sample(images, grid, align_corners=False)


def _uniform(images: Tensor, limit: float) -> Tensor:
    """For each image, a number between −limit and limit."""
    return torch.empty(len(images), 1, 1, 1, device=images.device).uniform_(-limit, limit)


def _for_images(share: float, flips: bool = False, cuts: bool = False) -> Augmentation:
    def moved(raw: Tensor) -> Tensor:
        return plain(flip(crop(raw, share)) if flips else crop(raw, share))

    def strong(raw: Tensor) -> Tensor:
        return cutout(warp(recolour(moved(raw)))).contiguous(memory_format=torch.channels_last)

    return Augmentation((lambda raw: cutout(moved(raw))) if cuts else moved, strong, True)


def _draws(like: Tensor, draw: Callable[..., Tensor]) -> Tensor:
    """Each row is a window on one short run of draws: far cheaper than a draw for each value."""
    width = math.prod(like.shape[1:])
    windows = draw(width + _NOISE_OFFSETS, device=like.device).unfold(0, width, 1)
    starts = torch.randint(_NOISE_OFFSETS, (len(like),), device=like.device)
    return windows.index_select(0, starts).view(like.shape)


def _jitter(raw: Tensor, spread: float = 0.2) -> Tensor:
    return torch.add(plain(raw), _draws(raw, torch.randn), alpha=spread)


def _swap(raw: Tensor) -> Tensor:
    """Some features of each row are taken from its neighbour in the shuffled batch."""
    share = min(0.2, math.sqrt(math.prod(raw.shape[1:])) / 100)  # few columns have few to spare
    return _jitter(torch.where(_draws(raw, torch.rand) < share, raw.roll(1, 0), raw))


AUGMENTATIONS = {
    "none": Augmentation(plain, plain),
    "jitter": Augmentation(_jitter, _swap),
    "heavy-jitter": Augmentation(lambda raw: _jitter(raw, 1.0), _swap),
    "light-crop": _for_images(1 / 32),
    "light-crop-flip": _for_images(1 / 32, flips=True),
    "crop": _for_images(1 / 8),
    "crop-flip": _for_images(1 / 8, flips=True),
    "crop-flip-cutout": _for_images(1 / 8, flips=True, cuts=True),
}
