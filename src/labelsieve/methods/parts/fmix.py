"""The masks of FMix (Harris et al., 2020), which joins two rows without blending any value."""

import torch
from torch import Tensor

_DECAY_POWER = 3


def fmix_mask(x: Tensor, share: float) -> Tensor:
    """One mask for a batch, true on a `share` of it: smooth blobs of an image, or any features."""
    if x.ndim == 4:
        height, width = x.shape[2:]
        down = torch.fft.fftfreq(height, device=x.device)[:, None]
        across = torch.fft.rfftfreq(width, device=x.device)
        frequencies = torch.hypot(down, across).clamp(min=1 / max(height, width))
        spectrum = torch.complex(*torch.randn(2, *frequencies.shape, device=x.device))
        field = torch.fft.irfft2(spectrum / frequencies**_DECAY_POWER, s=(height, width))
    else:
        field = torch.rand(x.shape[1:], device=x.device)
    ranks = field.flatten().argsort().argsort().view(field.shape)
    return ranks < round(share * field.numel())
