"""The encoders, decoders and distributions of the variational methods."""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn.functional import hardtanh

LEVELS = 4  # stride-2 convolutions, each with twice the channels of the one before
MAX_LOG_VARIANCE = 10.0

Shape = tuple[int, ...]  # of one input: (features,) or (channels, height, width)


class Encoder(nn.Module):
    """An input and a vector to `outputs` numbers. To an image the vector is one more channel."""

    def __init__(self, shape: Shape, conditions: int, outputs: int, width: int) -> None:
        super().__init__()
        self.embed: nn.Module
        if len(shape) == 1:
            self.embed = nn.Identity()
            self.layers = _perceptron(shape[0] + conditions, outputs, width)
            return
        channels, sizes = _pyramid(shape, width)
        self.embed = nn.Sequential(
            nn.Linear(conditions, math.prod(sizes[0])), nn.Unflatten(1, (1, *sizes[0]))
        )
        self.layers = nn.Sequential()
        for before, after in pairwise([shape[0] + 1, *channels]):
            self.layers += _normalised(nn.Conv2d(before, after, 3, 2, 1, bias=False))
        self.layers.extend([nn.Flatten(), nn.Linear(channels[-1] * math.prod(sizes[-1]), outputs)])

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        return self.layers(_channels_last(torch.cat([x, self.embed(condition)], dim=1)))


def decoder(inputs: int, shape: Shape, width: int) -> nn.Sequential:
    """A vector to an image in [0, 1], or to features, which have no bounds."""
    if len(shape) == 1:
        return _perceptron(inputs, shape[0], width)
    channels, sizes = _pyramid(shape, width)
    layers = nn.Sequential(
        nn.Linear(inputs, channels[-1] * math.prod(sizes[-1])),
        nn.Unflatten(1, (channels[-1], *sizes[-1])),
        _ChannelsLast(),
    )
    for level in reversed(range(LEVELS)):
        # Doubling gives 2n − 1 pixels, so an even side needs one more.
        extra = (1 - sizes[level][0] % 2, 1 - sizes[level][1] % 2)
        after = channels[level - 1] if level else shape[0]
        doubling = nn.ConvTranspose2d(channels[level], after, 3, 2, 1, extra, bias=not level)
        layers += _normalised(doubling) if level else nn.Sequential(doubling, nn.Sigmoid())
    return layers


def gaussian(encoded: Tensor) -> Normal:
    """The diagonal Gaussian whose means and log-variances are the halves of `encoded`."""
    mean, log_variance = encoded.chunk(2, dim=1)
    scale = (hardtanh(log_variance, -MAX_LOG_VARIANCE, MAX_LOG_VARIANCE) / 2).exp()
    return Normal(mean, scale, validate_args=False)  # validation would wait for the device


def gaussian_kl(q: Normal, mean: Tensor, scale: Tensor) -> Tensor:
    """Each row's KL(q ‖ N(mean, scale²)), summed over coordinates."""
    return _GaussianKL.apply(q.loc, q.scale, mean, scale)


class _GaussianKL(torch.autograd.Function):
    """With its gradients written out, which takes a quarter of the operations."""

    @staticmethod
    def forward(context: Any, loc: Tensor, spread: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
        ratio, gap = spread / scale, (loc - mean).div_(scale)
        excess = (ratio * ratio).addcmul_(gap, gap).sub_(1)
        context.save_for_backward(ratio, gap, excess, scale)
        return torch.sub(excess, ratio.log(), alpha=2).sum(dim=1).div_(2)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        ratio, gap, excess, scale = context.saved_tensors
        scaled = gradient[:, None] / scale
        of_loc = scaled * gap
        return of_loc, scaled * (ratio - ratio.reciprocal()), -of_loc, (scaled * excess).neg_()


def uniform_kl(logits: Tensor) -> Tensor:
    """Each row's KL(softmax(logits) ‖ uniform)."""
    log_p = logits.log_softmax(dim=1)
    return (log_p.exp() * log_p).sum(dim=1) + math.log(logits.shape[1])


def relaxed_label(logits: Tensor) -> Tensor:
    """A soft Gumbel-softmax sample at temperature 1."""
    uniform = torch.rand_like(logits).clamp_(min=1e-20)  # keeps both logarithms finite
    return (logits - uniform.log_().neg_().log_()).softmax(dim=1)


class _ChannelsLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return _channels_last(x)


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x


def _pyramid(shape: Shape, width: int) -> tuple[list[int], list[tuple[int, int]]]:
    """The channels of each level, and the sizes of the image and of each level."""
    sizes = [(math.ceil(shape[1] / 2**n), math.ceil(shape[2] / 2**n)) for n in range(LEVELS + 1)]
    return [width * 2**n for n in range(LEVELS)], sizes


def _normalised(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    norm = nn.BatchNorm2d(convolution.out_channels)
    return nn.Sequential(convolution, norm, nn.LeakyReLU(inplace=True))


def _perceptron(inputs: int, outputs: int, width: int) -> nn.Sequential:
    hidden = width * 2 ** (LEVELS - 1)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.LeakyReLU(), nn.Linear(hidden, outputs))
