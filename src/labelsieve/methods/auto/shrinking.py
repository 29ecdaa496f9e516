"""Coarse copies of images, on any device."""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d


def shrunk(images: Tensor, side: int) -> Tensor:
    """What adaptive_avg_pool2d gives, which on MPS takes only sizes that divide."""
    down, across = (_averaging(length, side, images.device) for length in images.shape[2:])
    return down.T @ (images @ across)


@cache
def _averaging(length: int, side: int, device: torch.device) -> Tensor:
    return adaptive_avg_pool1d(torch.eye(length), side).to(device)
